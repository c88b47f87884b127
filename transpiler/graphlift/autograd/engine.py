"""Walks the tape from results to leaves."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeAlias

from graphlift_runtime.ir import Op

from ..tensor.core import Tensor, present, setting, wrap
from ..tensor.core.tape import LINEAR, Origin, Step
from .rules import filled, pull_back

# Where a gradient goes: to the step that made a tensor, or to a leaf.
Source: TypeAlias = Origin | Tensor
Gradients: TypeAlias = list[Tensor | None]


class Composite:
    """The `op` of a step that is more than one op: a call of a Program or of a `PyLayer`."""

    def pull_back(self, step: Step, grads: Gradients) -> Gradients:
        """The gradients of the operands, given those of the results."""
        raise NotImplementedError

    def unfold(self, step: Step) -> None:
        """Put the ops that this step stands for on the tape, if that can be done."""

    def hides_uses_of(self, position: int) -> bool:
        """Whether other results of the step were computed from this one."""
        return False


class Relay(Composite):
    """What is left of an unfolded step: it hands each gradient to the source at the same position."""

    def pull_back(self, step: Step, grads: Gradients) -> Gradients:
        return grads

    def hides_uses_of(self, position: int) -> bool:
        return True


def source_of(tensor: Tensor) -> Source:
    tensor = present(tensor)
    return tensor if tensor._origin is None else tensor._origin


def meeting_point(tensor: Tensor) -> Source:
    """Where the gradients from all uses of `tensor` come together, uses inside a Program included."""
    source = source_of(tensor)
    if isinstance(source, Origin) and isinstance(op := source.step.op, Composite):
        if op.hides_uses_of(source.position):
            op.unfold(source.step)
            return source.step.sources[source.position] or source
    return source


def revived(array: Any, source: Source | None) -> Tensor:
    """A tensor for a saved array, whose gradient goes to `source`."""
    tensor = wrap(array)
    tensor._shared = True
    if source is not None:
        tensor._origin, tensor._stop_gradient = source, False  # type: ignore[assignment]
    return tensor


def propagate(
    seeds: Sequence[tuple[Source, Tensor]],
    targets: Collection[Source] | None = None,
    barriers: Collection[Source] = frozenset(),
    retain_graph: bool = False,
    create_graph: bool = False,
) -> dict[Any, Tensor]:
    """The gradients of `targets`, or else of each leaf and each tensor that retains its gradient.

    No gradient passes one of `barriers`. Both are sets, since `==` on tensors compares elements.
    """
    steps = _steps_in_order([source for source, _ in seeds], create_graph)
    useful = set(steps) if targets is None else _leading_to(targets, steps)

    def is_wanted(source: Source | None) -> bool:
        if source is None or source in barriers:
            return False
        if type(source) is Origin:
            return source.step in useful or (targets is not None and source in targets)
        return targets is None or source in targets

    pending: dict[Any, Tensor] = {}
    found: dict[Any, Tensor] = {}
    with setting(grad_enabled=create_graph):
        for source, grad in seeds:
            _add(pending, source, grad)
        for step in reversed(steps):
            grads = _take_gradients(step, pending, targets, found)
            if step in useful and any(grad is not None for grad in grads):
                _pull_back(step, grads, [is_wanted(source) for source in step.sources], pending)
                if not retain_graph and type(step.op) not in LINEAR and type(step.op) is not Relay:
                    step.op, step.operands, step.results = None, [], [None] * len(step.results)
        for leaf, grad in pending.items():
            if not leaf._stop_gradient:
                found[leaf] = _after_hooks(getattr(leaf, "_hooks", None), grad)
    return found


def _steps_in_order(roots: Sequence[Source], unfold: bool) -> list[Step]:
    """Each step that the roots depend on, after those that it depends on."""
    order: list[Step] = []
    seen: set[Step] = set()
    stack = [(root.step, False) for root in roots if type(root) is Origin]
    while stack:
        step, is_finished = stack.pop()
        if is_finished:
            order.append(step)
        elif step not in seen:
            seen.add(step)
            if unfold and isinstance(step.op, Composite):
                step.op.unfold(step)
            stack.append((step, True))
            stack += [(source.step, False) for source in step.sources if type(source) is Origin]
    return order


def _leading_to(targets: Collection[Source], steps: Iterable[Step]) -> set[Step]:
    useful: set[Step] = set()
    for step in steps:
        # A freed step with no sources may have led anywhere.
        if not step.sources or any(
            s in targets or (type(s) is Origin and s.step in useful) for s in step.sources
        ):
            useful.add(step)
    return useful


def _take_gradients(
    step: Step, pending: dict[Any, Tensor], targets: Collection[Source] | None, found: dict[Any, Tensor]
) -> Gradients:
    grads: Gradients = []
    for position in range(len(step.results)):
        origin = (step, position)
        if (grad := pending.pop(origin, None)) is not None:
            if step.hooks:
                grad = _after_hooks(step.hooks.get(position), grad)
            if targets is not None and origin in targets:
                found[origin] = grad
            elif targets is None and step.retained and position in step.retained:
                if (tensor := step.retained[position]()) is not None:
                    found[tensor] = grad
        grads.append(grad)
    return grads


def _after_hooks(hooks: dict[Any, Any] | None, grad: Tensor) -> Tensor:
    for hook in list(hooks.values()) if hooks else ():
        given = grad.clone()  # other tensors may share this gradient, and a hook may write to it
        changed = hook(given)
        grad = given if changed is None else fitted(changed, grad, "a hook")
    return grad


def fitted(grad: Any, like: Any, giver: str) -> Tensor:
    """Check a gradient that the user's code gave."""
    if not isinstance(grad, Tensor):
        raise TypeError(f"{giver} gave {type(grad).__name__} as a gradient, which must be a Tensor")
    if list(grad.dims) != list(like.shape):
        raise ValueError(
            f"{giver} gave a gradient of shape {grad.shape} for a tensor of shape {list(like.shape)}"
        )
    return present(grad).astype(like.dtype)


def _add(pending: dict[Any, Tensor], source: Source, grad: Tensor) -> None:
    total = pending.get(source)
    pending[source] = grad if total is None else total + grad


def _pull_back(step: Step, grads: Gradients, wanted: list[bool], pending: dict[Any, Tensor]) -> None:
    op = step.op
    if op is None:
        raise RuntimeError(
            "this graph was freed by an earlier backward pass; give that one `retain_graph=True`"
        )
    if not isinstance(op, Op):
        for source, is_wanted, grad in zip(step.sources, wanted, op.pull_back(step, grads)):
            if is_wanted and grad is not None:
                _add(pending, source, grad)
        return
    operands = list(map(revived, step.operands, step.sources))
    results = [
        revived(array, Origin(step, position) if array.dtype.kind in "fc" else None)
        for position, array in enumerate(step.results)
    ]
    given: Any = grads[0]
    out: Any = results[0]
    if len(results) > 1:
        given = tuple(filled(result, 0) if grad is None else grad for grad, result in zip(grads, results))
        out = tuple(results)
    for position, source in enumerate(step.sources):
        if wanted[position]:
            pending[source] = pull_back(op, position, given, out, operands, pending.get(source))
