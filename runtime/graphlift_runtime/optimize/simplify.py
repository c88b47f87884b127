"""Constant folding, common subexpressions and identities, in one walk."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..ir import INT64, Block, Effect, Node, Op, Program, TensorType, Value, symbols_in
from .rewriter import Rewriter

# A folded result may have this many elements more than its operands; larger ones are cheaper as ops.
MAX_GROWTH = 128


def constant_of(value: Value) -> np.ndarray | None:
    return value.node.op.value if value.node and isinstance(value.node.op, ops.Constant) else None


def simplify(program: Program, keep_gradients: bool = False) -> Program:
    return Simplifier(keep_gradients).rewrite(program)


class Simplifier(Rewriter):
    """Each node is emitted before it is replaced, so its requirements stay for `remove_dead` to keep."""

    def __init__(self, keep_gradients: bool = False) -> None:
        super().__init__()
        self._keep_gradients = keep_gradients
        self._seen: collections.ChainMap[tuple[Any, ...], Any] = collections.ChainMap()

    def emit(self, op: Op, *operands: Value) -> Any:
        key = (op, *operands)
        if (known := self._seen.get(key)) is not None:
            return known
        if isinstance(op, ops.Check) and constant_of(operands[0]):
            return ()
        result = self.builder.emit(op, *operands)
        node = self.builder.block.nodes[-1]
        if node.effect == Effect.OBSERVED:
            return result
        if (
            isinstance(result, Value)
            and isinstance(result.type, TensorType)
            and not isinstance(op, ops.Constant)
        ):
            simpler = self._folded(node, result) or self._identity(node, result)
            if simpler and node.effect == Effect.RAISES and not node.requires:
                self.builder.block.nodes.remove(node)  # it is now known not to raise
            result = simpler or result
        self._seen[key] = result
        return result

    def _folded(self, node: Node, result: Value) -> Value | None:
        data = result.type.data
        is_whole = (
            data and result.dtype.kind != "f" and all(isinstance(d, int) and abs(d) < 2**63 for d in data)
        )
        if is_whole and not node.effect:
            return self.emit(ops.Constant(np.array(data, result.dtype).reshape(result.shape)))
        arrays: list[Any] = [constant_of(value) for value in node.inputs]
        if any(array is None for array in arrays) or symbols_in(node.op):
            return None
        size = result.type.size
        if isinstance(size, int) and size > MAX_GROWTH + sum(array.size for array in arrays):
            return None
        try:
            with np.errstate(all="ignore"):
                return self.emit(ops.Constant(np.asarray(node.op.kernel(*arrays))))
        except (ArithmeticError, IndexError, ValueError):
            return None  # it fails when, and if, it runs

    def _identity(self, node: Node, result: Value) -> Value | None:
        x = node.inputs[0] if node.inputs else result
        inner = x.node
        is_same = (x.dtype, x.shape) == (result.dtype, result.shape)
        match node.op, inner and inner.op:
            case ops.WithGradientOf(), _:
                return None if self._keep_gradients else x
            case ops.Reshape() | ops.Expand() | ops.Conform() | ops.Cast() | ops.Pad(), _ if is_same:
                return x
            case ops.Concat(), _ if len(node.inputs) == 1:
                return x
            case ops.Slice(index), _ if index == tuple(ops.Span(0, dim) for dim in x.shape):
                return x
            case ops.Transpose(order), _ if order == tuple(range(x.ndim)):
                return x
            case ops.Transpose(order), ops.Transpose(first) if inner:
                return self.emit(ops.Transpose(tuple(first[axis] for axis in order)), *inner.inputs)
            case (ops.Reshape(), ops.Reshape()) | (ops.Expand(), ops.Expand()) if inner:
                return self.emit(node.op, *inner.inputs)
            case ops.Not(), ops.Not() if inner:
                return inner.inputs[0]
            case ops.Mul() | ops.Div() | ops.Pow(), _ if is_same and _is_all(node.inputs[1], 1):
                return x
            case ops.Pow(), _ if is_same and _is_all(node.inputs[1], 2):
                return self.emit(ops.Mul(), x, x)
            case ops.DimValue(), _:
                return None
        data = result.type.data
        is_size = result.dtype == INT64 and not result.shape and data and data[0] is not None
        if is_size and not node.defines and not node.effect:
            return self.emit(ops.DimValue(data[0]))
        return None

    def nested(self, old: Block, new: Block) -> Block:
        self._seen = self._seen.new_child()
        try:
            return super().nested(old, new)
        finally:
            self._seen = self._seen.parents

    def cond(self, node: Node, test: Value) -> Sequence[Value]:
        if (known := _decided(test)) is not None:
            return self.block(node.blocks[0 if known else 1])
        results = super().cond(node, test)
        then, otherwise = self.builder.block.nodes[-1].blocks
        return [a if a is b else result for result, a, b in zip(results, then.results, otherwise.results)]

    def loop(self, node: Node, test: Value, first: list[Value]) -> Sequence[Value]:
        if _decided(test) is False:
            return first
        (old,) = node.blocks
        body = self.builder.loop_body([self.carried_type(param, old) for param in old.params])
        is_fixed = [param is after for param, after in zip(old.params, old.results[1:])]
        params = [value if fixed else param for value, param, fixed in zip(first, body.params, is_fixed)]
        self.define(old.params, params, old.defines)
        results = self.builder.loop(test, first, self.nested(old, body))
        return [value if fixed else result for value, result, fixed in zip(first, results, is_fixed)]


def _decided(test: Value) -> bool | None:
    known = constant_of(test)
    return None if known is None else bool(known)


def _is_all(value: Value, number: int) -> bool:
    known = constant_of(value)
    return known is not None and known.size == 1 and known.item() == number
