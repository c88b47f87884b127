"""The table from ops to ONNX, and the walk that applies it to a Program."""

from __future__ import annotations

import collections
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from graphlift_runtime.ir import FLOAT16, FLOAT32, INT32, Block, Effect, Node, Op, Program, Value

from .graph import Wire
from .sizes import SizedGraph

F = TypeVar("F", bound=Callable[..., Any])

# ONNX Runtime has few kernels for these dtypes, so arithmetic on them is done in wider ones.
WIDER = {FLOAT16: FLOAT32, **dict.fromkeys(map(np.dtype, ("uint8", "int8", "int16")), INT32)}


@dataclass(frozen=True)
class Mapping:
    """`emit(translator, node, *operands)` gives a wire or a list of them.

    Where `takes(op, *operand values)` is false, the op's decomposition is exported instead.
    """

    emit: Callable[..., Any]
    widens: bool
    takes: Callable[..., bool]


MAPPINGS: dict[type[Op], Mapping] = {}
# Each is given a node. If that ends a run of nodes which ONNX has one op for, it gives that op's result.
PATTERNS: list[Callable[[Translator, Node], Wire | None]] = []


def maps(
    *kinds: type[Op], widens: bool = True, takes: Callable[..., bool] = lambda *_: True
) -> Callable[[F], F]:
    def register(emit: F) -> F:
        MAPPINGS.update(dict.fromkeys(kinds, Mapping(emit, widens, takes)))
        return emit

    return register


def needs_decomposing(op: Op, *operands: Value) -> bool:
    return type(op) not in MAPPINGS or not MAPPINGS[type(op)].takes(op, *operands)


class Translator(SizedGraph):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.wires: dict[Value, Wire] = {}
        self.rectified: set[Wire] = set()
        self.users: dict[Value, list[Node]] = collections.defaultdict(list)
        for node in program.body.walk():
            for value in (*node.inputs, *(result for block in node.blocks for result in block.results)):
                self.users[value].append(node)

    def block(self, block: Block) -> list[Wire]:
        for node in block.nodes:
            self.location = node.location
            for requirement in node.requires:
                self.check(self.holds(requirement.relation), requirement.describe())
            results = self._node(node)
            if node.op.effect(*[value.type for value in node.inputs]) == Effect.RAISES:
                self.scope.kept += results
            self.wires.update(zip(node.outputs, results))
            self.define(node.defines, node.outputs, results)
        return [self.wires[value] for value in block.results]

    def _node(self, node: Node) -> list[Wire]:
        for pattern in PATTERNS:
            if fused := pattern(self, node):
                return [fused]
        mapping, operands = MAPPINGS[type(node.op)], [self.wires[value] for value in node.inputs]
        if mapping.widens:
            operands = [wire.to(WIDER.get(wire.dtype, wire.dtype)) for wire in operands]
        results = mapping.emit(self, node, *operands)
        results = [results] if isinstance(results, Wire) else results or []
        return [wire.to(value.dtype) for wire, value in zip(results, node.outputs, strict=True)]
