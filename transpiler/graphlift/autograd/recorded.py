"""`backward` and `grad` inside a traced function: the backward pass joins the Program being recorded."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift_runtime import ops
from graphlift_runtime.ir import Block, Value

from ..tensor.core import Tensor, context, present
from ..tensor.core.tape import LINEAR
from .programs.activity import depending_on
from .programs.cotangents import Cotangent, cleaned
from .programs.residuals import values_of
from .programs.reverse import Reversal
from .stored import stored_grad

Seeds = Sequence[tuple[Tensor, Tensor]]


def leaf_gradients(seeds: Seeds, retain_graph: bool) -> dict[Tensor, Tensor]:
    """The gradient of each leaf that the seeds reach."""
    leaves = context.recorder.leaves()
    found = _differentiate(seeds, [value for _, value in leaves], [], retain_graph)
    return {
        leaf: _as_tensor(found[value], must_be_reached=stored_grad(leaf) is None, needs_gradient=False)
        for leaf, value in leaves
        if value in found
    }


def gradients(
    seeds: Seeds, inputs: Sequence[Tensor], barriers: Sequence[Tensor], retain_graph: bool, create_graph: bool
) -> list[Tensor | None]:
    values = [None if x.stop_gradient else _carrier(x) for x in inputs]
    context.recorder.leaves()  # it refuses if the path leaves the traced function
    for value in filter(None, values):
        _expect_own_uses(value, seeds)
    found = _differentiate(seeds, list(filter(None, values)), list(map(_carrier, barriers)), retain_graph)
    return [
        _as_tensor(found[value], must_be_reached=True, needs_gradient=create_graph)
        if value in found
        else None
        for value in values
    ]


def _expect_own_uses(value: Value, seeds: Seeds) -> None:
    """A merged tensor is its source on some paths, and then gets the gradient of that one's uses too."""
    sources, pending = set[Value](), [value]
    while pending:
        merged = pending.pop()
        if (node := merged.node) and node.blocks:
            place = node.outputs.index(merged) - len(node.outputs)
            sides = [block.results for block in node.blocks] + [node.inputs] * isinstance(node.op, ops.While)
            found = {side[place] for side in sides} - sources
            sources |= found
            pending += found
    reached = depending_on(sources, context.recorder.builder.block, {value}) if sources else ()
    if any(present(x)._data in reached and present(x)._data is not value for x, _ in seeds):
        cause = "a gradient is taken for a tensor that is another on some paths, and both are used."
        context.recorder.refuse("maybe-aliased", cause)


def _carrier(x: Tensor) -> Value:
    """The value that collects the gradient of `x`, which an untracked write does not change."""
    value = present(x)._data
    while value.node and isinstance(value.node.op, ops.WithGradientOf) and len(value.node.inputs) == 2:
        value = value.node.inputs[1]
    return value


def _differentiate(
    seeds: Seeds, targets: list[Value], barriers: list[Value], retain_graph: bool
) -> dict[Value, Cotangent]:
    recorder = context.recorder
    builder, block = recorder.builder, recorder.builder.block
    given = [(present(x)._data, Cotangent(present(seed)._data)) for x, seed in seeds]
    entering = [] if block is builder.program.body else _entering(block, targets, [x for x, _ in given])
    active = depending_on([*targets, *entering], block, set(barriers))
    found = Reversal(builder, block, active).run(given)
    if not found.keys().isdisjoint(entering):
        recorder.refuse(
            "unsupported",
            "this gradient is taken inside a branch or loop on a tensor, but flows to values outside it.",
        )
    if not retain_graph:
        recorder.freed.update(value for value in found if _kept_arrays(value, active))
    return found


def _kept_arrays(value: Value, active: set[Value]) -> bool:
    """Whether eager mode would have had arrays to free, once the gradient had passed this value's op."""
    node = value.node
    return bool(node and not node.blocks and type(node.op) not in LINEAR and active.intersection(node.inputs))


def _entering(block: Block, targets: list[Value], outputs: list[Value]) -> list[Value]:
    """The values that come into a nested block and may depend on a target, by a path that is not in it."""
    if set(targets) <= set(values_of(block)).difference(block.params):
        return []
    program = context.recorder.builder.program
    known = {*targets, *program.inputs, *program.weights}
    outer = Block(nodes=block.nodes, results=outputs).free_values()
    return [
        value
        for value in outer
        if value.dtype.kind in "fc" and value not in known and not (value.node and not value.node.inputs)
    ]


def _as_tensor(cotangent: Cotangent, must_be_reached: bool, needs_gradient: bool) -> Tensor:
    recorder = context.recorder
    if must_be_reached and cotangent.reached is not None:
        # Python would see `None` here. The run fails, and the plain function takes that call.
        recorder.emit(ops.Check("no gradient reaches this tensor on the path taken"), cotangent.reached)
    value = cotangent.value if must_be_reached else cleaned(recorder.builder, cotangent)
    return recorder.tensor(
        value if needs_gradient else recorder.emit(ops.WithGradientOf(), value), needs_gradient
    )
