"""Moves work that is the same on every trip out of its loop."""

from __future__ import annotations

from .. import ops
from ..ir import Block, Node, Program, Symbol, Value


def hoist(program: Program) -> Program:
    """Edits `program` and gives it back. Only what cannot fail moves, since a loop may make no trip."""
    _hoist_within(program.body)
    return program


def _hoist_within(block: Block) -> None:
    nodes = []
    for node in block.nodes:
        for nested in node.blocks:
            _hoist_within(nested)
        if isinstance(node.op, ops.While):
            nodes += _take_invariants(node.blocks[0])
        nodes.append(node)
    block.nodes = nodes


def _take_invariants(body: Block) -> list[Node]:
    varying: set[Value | Symbol] = {*body.params, *body.defines}
    moved, kept = [], []
    for node in body.nodes:
        may_fail = node.blocks or node.effect or isinstance(node.op, ops.Bind) and node.op.low is not None
        if may_fail or not varying.isdisjoint(node.inputs) or not varying.isdisjoint(node.symbols_used()):
            varying.update(node.outputs, node.defines)
            kept.append(node)
        else:
            moved.append(node)
    body.nodes = kept
    return moved
