"""Runs a Program's ops one by one on eager tensors, which puts each on the tape."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Block, Dim, Node, Program, Symbol, Value, dims, map_dims

from ...tensor.core import Tensor, apply, wrap
from .cotangents import is_list


def replay(program: Program, arguments: Sequence[Tensor]) -> list[Any]:
    """The outputs of a run that has succeeded before; so checks and reports are left out."""
    run = _Replay()
    parameters = [*program.inputs, *program.weights]
    run.define(parameters, arguments, [symbol for value in parameters for symbol, _ in value.bare_symbols()])
    return run.block(program.body)


class _Replay:
    def __init__(self) -> None:
        self.values: dict[Value, Any] = {}
        self.sizes: dict[Symbol, Dim] = {}

    def define(self, values: Sequence[Value], items: Sequence[Any], symbols: Iterable[Symbol]) -> None:
        symbols = set(symbols)
        for value, item in zip(values, items):
            self.values[value] = item
            for symbol, axis in value.bare_symbols() if symbols else ():
                if symbol in symbols:
                    self.sizes[symbol] = int(item) if axis is None else item.dims[axis]

    def block(self, block: Block) -> list[Any]:
        for node in block.nodes:
            if node.outputs:
                self.define(
                    node.outputs, self.node(node, [self.values[v] for v in node.inputs]), node.defines
                )
        return [self.values[value] for value in block.results]

    def node(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        match node.op:
            case ops.Cond():
                return self.block(node.blocks[0 if operands[0] else 1])
            case ops.While():
                (body,), (test, *carried) = node.blocks, operands
                while test:
                    self.define(body.params, carried, body.defines)
                    test, *carried = self.block(body)
                return carried
            case ops.ListLength():
                return [wrap(np.array(len(operands[0]), INT64))]
            case ops.ListConcat(axis, stack):
                items = [item.unsqueeze(axis) if stack else item for item in operands[0]]
                return [apply(ops.Concat(axis), *items)]
        if any(map(is_list, (*node.inputs, *node.outputs))):
            return [node.op.kernel(*operands)]  # these move items without looking at them
        result = apply(map_dims(node.op, lambda dim: dims.substitute(dim, self.sizes)), *operands)
        return result if isinstance(result, tuple) else [result]
