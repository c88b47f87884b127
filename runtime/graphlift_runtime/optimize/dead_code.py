"""Removes what no output and no effect depends on, results of branches and loops included."""

from __future__ import annotations

from collections.abc import Iterable

from .. import ops
from ..ir import Block, Effect, Node, Program, Requirement, Symbol, Value, symbols_in


def remove_dead(program: Program) -> Program:
    """Edits `program` and gives it back. A dead op's requirements stay, as `require` nodes."""
    liveness = _Liveness(program)
    liveness.sweep(program.body, set())
    return program


class _Liveness:
    def __init__(self, program: Program) -> None:
        self._definers = program.definers()
        self._loops: dict[Value, tuple[Node, int]] = {}
        self._parents: dict[Node, Node] = {}
        self._values: set[Value] = set()
        self._nodes: set[Node] = set()
        self._pending: list[Value] = list(program.outputs)
        self._need_symbols(symbols_in(tuple(value.type for value in program.outputs)))
        for node in program.body.walk():
            for block in node.blocks:
                self._parents.update(dict.fromkeys(block.nodes, node))
                self._loops.update({param: (node, slot) for slot, param in enumerate(block.params)})
            if not node.blocks and node.op.effect(*[value.type for value in node.inputs]) != Effect.NONE:
                self._need_node(node)
            elif node.requires:
                self._need_symbols(symbols_in(node.requires))
                self._need_node(self._parents.get(node))
        while self._pending:
            self._need_value(self._pending.pop())

    def _need_symbols(self, symbols: Iterable[Symbol]) -> None:
        self._pending += [self._definers[symbol] for symbol in symbols]

    def _need_node(self, node: Node | None) -> None:
        while node and node not in self._nodes:
            self._nodes.add(node)
            if node.blocks:
                self._pending.append(node.inputs[0])
                self._pending += node.blocks[0].results[:1] if isinstance(node.op, ops.While) else []
            else:
                self._pending += node.inputs
                self._need_symbols(node.symbols_used())
            node = self._parents.get(node)

    def _need_value(self, value: Value) -> None:
        if value in self._values:
            return
        self._values.add(value)
        self._need_symbols(symbols_in(value.shape))
        node, slot = self._loops.get(value, (value.node, None))
        self._need_node(node)
        if node and node.blocks:
            slot = node.outputs.index(value) if slot is None else slot
            if isinstance(node.op, ops.While):
                (body,) = node.blocks
                self._pending += [node.inputs[slot + 1], body.params[slot], body.results[slot + 1]]
            else:
                self._pending += [block.results[slot] for block in node.blocks]

    def sweep(self, block: Block, checked: set[object]) -> None:
        kept = []
        for node in block.nodes:
            unchecked = [need for need in node.requires if need.relation not in checked]
            checked.update(need.relation for need in unchecked)
            if node not in self._nodes:
                kept += [_requirement(need, node) for need in unchecked]
                continue
            if node.blocks:
                self._trim(node)
            for nested in node.blocks:
                self.sweep(nested, set(checked))
            kept.append(node)
        block.nodes = kept

    def _trim(self, node: Node) -> None:
        if isinstance(node.op, ops.While):
            (body,) = node.blocks
            slots = [slot for slot, param in enumerate(body.params) if param in self._values]
            node.inputs = (node.inputs[0], *(node.inputs[slot + 1] for slot in slots))
            body.results = [body.results[0], *(body.results[slot + 1] for slot in slots)]
            body.params = [body.params[slot] for slot in slots]
            body.defines = _still_defined(body.defines, body.params)
        else:
            slots = [slot for slot, value in enumerate(node.outputs) if value in self._values]
            for block in node.blocks:
                block.results = [block.results[slot] for slot in slots]
        node.outputs = tuple(node.outputs[slot] for slot in slots)
        node.defines = tuple(_still_defined(node.defines, node.outputs))


def _still_defined(symbols: Iterable[Symbol], values: Iterable[Value]) -> list[Symbol]:
    bare = {symbol for value in values for symbol, _ in value.bare_symbols()}
    return [symbol for symbol in symbols if symbol in bare]


def _requirement(requirement: Requirement, at: Node) -> Node:
    return Node(ops.Require(requirement), (), requires=(requirement,), location=at.location)
