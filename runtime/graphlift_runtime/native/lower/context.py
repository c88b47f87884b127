"""What every lowering rule works with: when a tensor is stored, and the steps that store it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphlift_runtime.errors import Location
from graphlift_runtime.ir import BOOL, Dim, Op, Relation, Shape, Symbol, Value, dims
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.expr import Apply, Buffer, Const, Expr, Load, Position, reshaper, walk
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.loops.steps import PRIVATE, Define, Guard, Step, Stored, Take
from graphlift_runtime.native.lower.tensor import Tensor, dim_expr

# A rule takes the context, the node and its lowered operands. It gives the results, or NotImplemented.
Rule = Callable[..., Any]
RULES: dict[type[Op], Rule] = {}


def rule(*ops: type[Op]) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, function))
        return function

    return register


class Context:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.steps: list[Step] = []
        self.location: Location | None = None
        self.constants: dict[Buffer, np.ndarray] = {}
        # Buffers of positions, each of which is known to lie in `range(limit)`.
        self.limits: dict[Buffer, Dim] = {}
        # What later nodes of the current block still need: its own values, and those from outside.
        self.live: dict[Value, Any] = {}
        self.outer: dict[Value, Any] = {}
        self._numbers = itertools.count()

    # Storing

    def constant(self, array: np.ndarray) -> Tensor:
        tensor = Tensor.unwritten(array.dtype, array.shape)
        self.constants[tensor.load.buffer] = array
        return tensor

    def write(self, place: Tensor, value: Tensor, is_ordered: bool = False) -> None:
        writes = (Write(place.load, self.broadcast(value, place.shape).expr),)
        location = value.location or self.location
        self.steps.append(Nest(place.shape, writes, frozenset(), is_ordered, location).squeezed())

    def copy(self, tensor: Tensor) -> Tensor:
        result = Tensor.unwritten(tensor.dtype, tensor.shape)
        self.write(result, tensor)
        return result

    def computed(self, tensor: Tensor) -> Tensor:
        """The tensor in a form that costs nothing to evaluate again."""
        return self.copy(tensor) if tensor.is_computed else tensor

    def in_memory(self, tensor: Tensor) -> Tensor:
        return tensor if tensor.is_view else self.copy(tensor)

    def stored(self, tensor: Tensor) -> Stored:
        return tensor.as_stored or Stored(self.copy(tensor).load.buffer, tensor.shape)

    def reduce(self, x: Tensor, axes: Sequence[int], reduction: str, dtype: np.dtype | None = None) -> Tensor:
        """The result keeps the reduced axes, with size 1. `dtype` is given where it holds positions."""
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        if shape == x.shape and reduction == "add":  # a sum is never -0.0
            return Tensor(shape, Apply(lambda element: element + 0, x.dtype, x.expr))
        if shape == x.shape:
            return x if dtype is None else Tensor(shape, Const(dtype, 0))
        result = Tensor.unwritten(x.dtype if dtype is None else dtype, shape)
        writes = (Write(result.load, x.expr, reduction),)
        self.steps.append(Nest(x.shape, writes, frozenset(axes), location=self.location).squeezed())
        return result

    def detach(self, buffer: Buffer) -> None:
        """Compute the live values that read part of `buffer`, so that they do not keep it from changing."""
        readers = {v: t for v, t in self.live.items() if isinstance(t, Tensor) and buffer in t.buffers}
        if not any(tensor.is_view and tensor.size == buffer.size for tensor in readers.values()):
            self.live.update({value: self.copy(tensor) for value, tensor in readers.items()})

    def writable(self, x: Tensor, shape: Shape, *operands: Tensor) -> tuple[Tensor, ...]:
        """A tensor of `shape` that starts with the elements of `x`, and `operands` made safe to use."""
        old = self.stored(x).buffer
        self.detach(old)
        operands = tuple(
            self.copy(tensor) if old in tensor.buffers and tensor.size != 0 else tensor for tensor in operands
        )
        result = Tensor.unwritten(x.dtype, shape)
        self.steps.append(Take(result.load.buffer, old, x.size, location=self.location))
        return result, *operands

    # Views

    def broadcast(self, tensor: Tensor, shape: Shape) -> Tensor:
        """Stretch the dims that are missing or literally 1. Each element is still worked out once."""
        if tensor.shape == shape:
            return tensor
        if tensor.size != dims.product(shape):
            is_scattered = tensor.is_view and tensor.rank and tensor.load.layout.strides[-1] not in (0, 1)
            tensor = self.copy(tensor) if is_scattered and tensor.shape[-1] != 1 else self.computed(tensor)
        lead = len(shape) - tensor.rank
        axes = [None] * lead + [None if size == 1 else axis for axis, size in enumerate(tensor.shape)]
        return tensor.viewed(shape, lambda layout: layout.picked(axes))

    def reshape(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        layouts = {expr.layout for expr in walk([tensor.expr]) if isinstance(expr, Load | Position)}
        if rewrite := reshaper(layouts, tensor.shape, shape):
            return replace(tensor, shape=shape, expr=rewrite(tensor.expr))
        return Tensor.of(Stored(self.stored(tensor).buffer, shape))

    def concat(self, parts: Sequence[Tensor], axis: int, grows: bool = False) -> Tensor:
        """With `grows`, the first part is extended in place if nothing else needs it."""
        first = parts[0]
        shape = (*first.shape[:axis], sum(part.shape[axis] for part in parts), *first.shape[axis + 1 :])
        start: Dim = 0
        if grows and first.as_stored and dims.product(shape[:axis]) == 1:
            result, *parts = self.writable(first, shape, *parts[1:])
            start = first.shape[axis]
        elif dims.product(shape) == 0:
            return Tensor(shape, Const(first.dtype, 0))
        else:
            result = Tensor.unwritten(first.dtype, shape)
        for part in (part for part in parts if part.size != 0):
            self.write(result.along(axis, start, part.shape[axis]), part)
            start = start + part.shape[axis]
        return result

    # Scalars and checks

    def fresh_symbol(self, low: int | None = 0) -> Symbol:
        return Symbol(f"{PRIVATE}{next(self._numbers)}", low)

    def define(self, value: Expr, symbol: Symbol | None = None) -> Dim:
        """An int64 scalar as a dim."""
        symbol = symbol or self.fresh_symbol(None)
        self.steps.append(Define(symbol, value, location=self.location))
        return symbol.dim

    def scalar(self, tensor: Tensor) -> Expr:
        """The expression of a tensor's only element."""
        return self.reshape(tensor, ()).expr

    def guard(self, holds: Expr, describe: Callable[..., str], *details: Expr) -> None:
        self.steps.append(Guard(holds, describe, details, location=self.location))

    def require(self, relation: Relation, describe: Callable[..., str], *details: Dim) -> None:
        if not relation.decide():
            test = {"==": "eq", "!=": "ne", ">=": "ge"}[relation.test]
            holds = Apply(lambda dim: dim.builder.compare(test, dim, 0), BOOL, dim_expr(relation.dim))
            self.guard(holds, describe, *map(dim_expr, details))
