"""Branches, loops, checks and lists.

A branch or a loop has one result more than in the Program: that its checks passed. So it has a
result even if it only checks, and what comes after it waits for those checks.
"""

from __future__ import annotations

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, INT64, Node

from .graph import FLAG, Wire, element_type
from .table import Translator, maps


@maps(ops.Cond, widens=False)
def cond(g: Translator, node: Node, test: Wire) -> list[Wire]:
    types = [*(value.type for value in node.outputs), FLAG]
    branches = []
    for block in node.blocks:
        with g.nested():
            branches.append(g.subgraph([], list(zip([*g.block(block), g.after_checks()], types))))
    outputs = [g.wire("if", type.dtype) for type in types]
    g.add("If", [g.after_checks(test)], outputs, then_branch=branches[0], else_branch=branches[1])
    g.scope.checks.append(outputs.pop())
    return outputs


@maps(ops.While, widens=False)
def loop(g: Translator, node: Node, test: Wire, *first: Wire) -> list[Wire]:
    (body,) = node.blocks

    def trip(*carried: Wire) -> list[Wire]:
        g.wires.update(zip(body.params, carried))
        g.define(body.defines, body.params, carried)
        return [*g.block(body), g.after_checks()]

    types = [*(param.type for param in body.params), FLAG]
    outputs = g.loop(g.after_checks(test), [*first, g.constant(True, BOOL)], types, trip)
    g.scope.checks.append(outputs.pop())
    return outputs


@maps(ops.Check)
def check(g: Translator, node: Node, holds: Wire) -> None:
    g.check(holds, node.op.message)


@maps(ops.Require)
def require(g: Translator, node: Node) -> None:
    """The translator checks the requirements of every node."""


@maps(ops.ListOf, widens=False)
def list_of(g: Translator, node: Node, *items: Wire) -> Wire:
    if items:
        return g.op("SequenceConstruct", *items)
    empty = g.wire("list", node.op.dtype)
    g.add("SequenceEmpty", [], [empty], dtype=element_type(empty.dtype))
    return empty


@maps(ops.ListLength, widens=False)
def list_length(g: Translator, node: Node, items: Wire) -> Wire:
    return g.op("SequenceLength", items, dtype=INT64)


@maps(ops.ListAppend, ops.ListGet, ops.ListDelete, widens=False)
def list_access(g: Translator, node: Node, items: Wire, operand: Wire) -> Wire:
    kinds = {ops.ListAppend: "SequenceInsert", ops.ListGet: "SequenceAt", ops.ListDelete: "SequenceErase"}
    return g.op(kinds[type(node.op)], items, operand)


@maps(ops.ListSet, widens=False)
def list_set(g: Translator, node: Node, items: Wire, position: Wire, item: Wire) -> Wire:
    from_start = g.where(position < 0, position + list_length(g, node, items), position)
    return g.op("SequenceInsert", g.op("SequenceErase", items, position), item, from_start)


@maps(ops.ListConcat, widens=False)
def list_concat(g: Translator, node: Node, items: Wire) -> Wire:
    return g.op("ConcatFromSequence", items, axis=node.op.axis, new_axis=int(node.op.stack))
