"""`backward` and `grad`. The rules load on first use, which keeps `import graphlift` quick."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..tensor.core import Tensor, context, setting
from .stored import accumulate, own_copy

Tensors = Tensor | Sequence[Tensor]


def backward(tensors: Tensors, grad_tensors: Any = None, retain_graph: bool = False) -> None:
    """Add the gradient of `tensors` to the `grad` of each leaf that they depend on."""
    from . import engine, recorded

    seeds = _seeds(tensors, grad_tensors)
    if not seeds:
        return
    if context.recorder:
        found = recorded.leaf_gradients(seeds, retain_graph)
    else:
        found = engine.propagate(
            [(engine.source_of(x), seed) for x, seed in seeds], retain_graph=retain_graph
        )
    for tensor, total in found.items():
        accumulate(tensor, total)


def tensor_backward(self: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    """Add the gradient of this tensor (of its sum, without `grad_tensor`) to the `grad` of each leaf."""
    backward([self], [grad_tensor], retain_graph)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
) -> list[Tensor | None]:
    """The gradient of `outputs` for each of `inputs`. With `create_graph` it can be differentiated."""
    from . import engine, recorded

    if not only_inputs:
        raise NotImplementedError("grad() does not support only_inputs=False")
    seeds, inputs = _seeds(outputs, grad_outputs), _listed(inputs, "inputs")
    retain_graph = create_graph if retain_graph is None else retain_graph
    barriers = [] if no_grad_vars is None else _listed(no_grad_vars, "no_grad_vars")
    if context.recorder:
        grads = recorded.gradients(seeds, inputs, barriers, retain_graph, create_graph)
    else:
        targets = [None if x.stop_gradient else engine.meeting_point(x) for x in inputs]
        found = engine.propagate(
            [(engine.source_of(x), seed) for x, seed in seeds],
            {target for target in targets if target is not None},
            set(map(engine.meeting_point, barriers)),
            retain_graph,
            create_graph,
        )
        grads = [found.get(target) for target in targets]
    for position, (x, found_grad) in enumerate(zip(inputs, grads)):
        if found_grad is None and not allow_unused:
            cause = "it has stop_gradient=True" if x.stop_gradient else "the outputs do not depend on it"
            raise ValueError(
                f"input {position} has no gradient: {cause}. `allow_unused=True` gives None for it"
            )
    with setting(grad_enabled=create_graph):
        return [None if found_grad is None else own_copy(found_grad) for found_grad in grads]


def _listed(tensors: Any, name: str) -> list[Tensor]:
    listed = list(tensors) if isinstance(tensors, list | tuple | set) else [tensors]
    for item in listed:
        if not isinstance(item, Tensor):
            raise TypeError(f"{name} must be a Tensor or a list of them, not {type(item).__name__}")
    return listed


def _seeds(outputs: Tensors, grads: Any) -> list[tuple[Tensor, Tensor]]:
    """Each output that needs a gradient, with the gradient that it starts from."""
    from .engine import fitted
    from .rules import filled

    outputs = _listed(outputs, "the outputs")
    if grads is None:
        grads = [None] * len(outputs)
    grads = grads if isinstance(grads, list | tuple) else [grads]
    if len(grads) != len(outputs):
        raise ValueError(f"there are {len(outputs)} outputs but {len(grads)} gradients for them")
    return [
        (x, filled(x, 1) if seed is None else fitted(seed, x._data, "the caller"))
        for x, seed in zip(outputs, grads)
        if not x.stop_gradient
    ]
