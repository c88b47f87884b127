"""Which values of a Program a gradient can flow through."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from graphlift_runtime import ops
from graphlift_runtime.ir import Block, Node, Value


def carriers(node: Node) -> Iterable[tuple[int, Value]]:
    """The operands that the gradient of a plain node goes to, with their positions."""
    skipped = int(isinstance(node.op, ops.WithGradientOf))
    return enumerate(node.inputs[skipped:], start=skipped)


def depending_on(sources: Iterable[Value], block: Block, barriers: Collection[Value] = ()) -> set[Value]:
    """`sources`, and the values whose gradient would reach one of them without passing a barrier."""
    active = set(sources)

    def mark(values: Iterable[Value]) -> None:
        active.update(value for value in values if value.dtype.kind in "fc" and value not in barriers)

    def flow(sources: Sequence[Value], targets: Sequence[Value]) -> None:
        mark(target for source, target in zip(sources, targets) if source in active)

    def visit(block: Block) -> None:
        for node in block.nodes:
            if isinstance(node.op, ops.While):
                (body,) = node.blocks
                flow(node.inputs[1:], body.params)
                known = -1
                while known != len(active):
                    known = len(active)
                    visit(body)
                    flow(body.results[1:], body.params)
                flow(body.params, node.outputs)
            elif node.blocks:
                for side in node.blocks:
                    visit(side)
                    flow(side.results, node.outputs)
            elif any(value in active for _, value in carriers(node)):
                mark(node.outputs)

    visit(block)
    return active
