"""Builds Programs. Every node goes through its op's type rule, so what is built is well typed."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import ops
from .errors import Location
from .ir import (
    BOOL,
    INT64,
    Block,
    Dim,
    Inference,
    ListType,
    Node,
    Op,
    Poly,
    Program,
    Symbol,
    TensorType,
    Type,
    Value,
    symbols_in,
)
from .ir.dims import bounds, symbols_of


class Builder:
    """Appends nodes to `block`, at `location`."""

    def __init__(self, name: str = "main") -> None:
        self.program = Program(name)
        self.block = self.program.body
        self.location: Location | None = None
        self._symbol_names: set[str] = set()
        self._numbers = itertools.count()

    def symbol(self, low: int | None = 0, name: str | None = None) -> Symbol:
        """A new symbol, called `name` if that is free."""
        while name is None or name in self._symbol_names:
            name = f"d{next(self._numbers)}"
        self._symbol_names.add(name)
        return Symbol(name, low)

    def input(self, type: Type, name: str | None = None) -> Value:
        self._symbol_names.update(symbol.text for symbol in symbols_in(type))
        self.program.inputs.append(Value(type, name))
        return self.program.inputs[-1]

    def weight(self, type: Type, name: str | None = None) -> Value:
        self.program.weights.append(Value(type, name))
        return self.program.weights[-1]

    def finish(self, outputs: Sequence[Value]) -> Program:
        self.program.body.results = list(outputs)
        return self.program

    # Plain ops

    def emit(self, op: Op, *operands: Value) -> Any:
        """Add a node. Gives its result, or a tuple if the op has several or none."""
        inference = Inference(self.symbol)
        inferred = op.infer(inference, *[operand.type for operand in operands])
        if inference.expansions:
            stretched = list(operands)
            for position, shape in inference.expansions.items():
                stretched[position] = self.emit(ops.Expand(shape), operands[position])
            return self.emit(op, *stretched)
        requires = tuple(dict.fromkeys(inference.requires))
        node = Node(op, operands, (), (), requires, tuple(inference.defines), self.location)
        if isinstance(inferred, tuple):
            return self._add(node, inferred)
        return self._add(node, [_with_data(op, inferred, operands)])[0]

    def constant(self, value: Any, dtype: Any = None) -> Value:
        return self.emit(ops.Constant(np.asarray(value, dtype)))

    def _add(self, node: Node, types: Sequence[Type]) -> tuple[Value, ...]:
        node.outputs = tuple(Value(type, None, node) for type in types)
        self.block.nodes.append(node)
        return node.outputs

    # Control flow

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def cond(self, test: Value, then: Block, otherwise: Block) -> tuple[Value, ...]:
        """Join two finished blocks. A size on which they differ becomes a fresh symbol."""
        _check_test(test)
        if len(then.results) != len(otherwise.results):
            raise ValueError("the two sides of a branch give different numbers of values")
        local = then.local_symbols() | otherwise.local_symbols()
        fresh: dict[tuple[Dim, Dim], Symbol] = {}

        def join(a: Any, b: Any, in_list: bool) -> Dim | None:
            if a == b and local.isdisjoint(symbols_of(a)):
                return a
            if in_list:
                return None
            if (a, b) not in fresh:
                fresh[a, b] = self.symbol(int(min(bounds(a)[0], bounds(b)[0]) >= 1))
            return fresh[a, b].dim

        types = []
        for a, b in zip(then.results, otherwise.results):
            _check_alike(a.type, b.type, "the two sides of a branch give")
            shape: Any = tuple(join(*pair, isinstance(a.type, ListType)) for pair in zip(a.shape, b.shape))
            types.append(type(a.type)(a.dtype, shape))
        blocks = (then, otherwise)
        return self._add(
            Node(ops.Cond(), (test,), (), blocks, (), tuple(fresh.values()), self.location), types
        )

    def loop_body(self, carried: Sequence[Type]) -> Block:
        """An empty body for `loop`. In a tensor's type, `None` marks a size that changes between trips."""
        body = Block()
        for given in carried:
            shape: Any = given.shape
            if isinstance(given, TensorType):
                fresh = {axis: self.symbol() for axis, dim in enumerate(shape) if dim is None}
                shape = tuple(fresh[axis].dim if axis in fresh else dim for axis, dim in enumerate(shape))
                body.defines += fresh.values()
            body.params.append(Value(type(given)(given.dtype, shape)))
        return body

    def loop(self, test: Value, first: Sequence[Value], body: Block) -> tuple[Value, ...]:
        """Close a `while`, whose body gives the next test and then the next carried values."""
        if not len(first) == len(body.params) == len(body.results) - 1:
            raise ValueError("a loop takes and gives different numbers of values")
        _check_test(test)
        _check_test(body.results[0])
        varying = {None, *(symbol.dim for symbol in body.defines)}
        first = [self._fit(value, param, varying) for value, param in zip(first, body.params)]
        with self.inside(body):
            body.results[1:] = [self._fit(v, p, varying) for v, p in zip(body.results[1:], body.params)]
        final = {symbol.dim: self.symbol() for symbol in body.defines}
        types = [
            type(param.type)(param.dtype, tuple(final[d].dim if d in final else d for d in param.shape))
            for param in body.params
        ]
        node = Node(ops.While(), (test, *first), (), (body,), (), tuple(final.values()), self.location)
        return self._add(node, types)

    def _fit(self, value: Value, param: Value, varying: set[Poly | None]) -> Value:
        _check_alike(param.type, value.type, "a loop carries")
        shape = tuple(given if dim in varying else dim for given, dim in zip(value.shape, param.shape))
        if shape == value.shape:
            return value
        if isinstance(value.type, ListType):
            raise ValueError(f"a loop carries {param.type} and {value.type}")
        return self.emit(ops.Conform(shape), value)


def _check_test(test: Value) -> None:
    if test.type != TensorType(BOOL, ()):
        raise TypeError(f"a test must be a bool scalar, not {test.type}")


def _check_alike(a: Type, b: Type, subject: str) -> None:
    if (type(a), a.dtype, a.rank) != (type(b), b.dtype, b.rank):
        raise TypeError(f"{subject} {a} and {b}, which differ in dtype or rank")


def _with_data(op: Op, result: Type, operands: Sequence[Value]) -> Type:
    """Add to a small result the elements that follow from the data of the operands."""
    if not (hasattr(op, "infer_data") and isinstance(result, TensorType) and result.may_carry_data):
        return result
    if operands and not any(value.type.data for value in operands):
        return result
    if symbols_in(op) or not all(value.type.may_carry_data for value in operands):
        return result
    arrays = [np.array(v.type.data or [None] * v.type.size, object).reshape(v.shape) for v in operands]
    found = op.infer_data(*arrays)
    data = tuple(_stored(item, result.dtype) for item in np.asarray(found, object).ravel().tolist())
    is_known = len(data) == result.size and any(item is not None for item in data)
    return TensorType(result.dtype, result.shape, data) if is_known else result


def _stored(item: Dim | None, dtype: np.dtype) -> Dim | None:
    """`item`, if a tensor of `dtype` holds it exactly. Sizes are taken to fit in 32 bits."""
    if isinstance(item, int):
        exact = 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == "f" else 0
        low, high = (-exact, exact) if exact else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return item if low <= item <= high else None
    is_size = all(symbol.low >= 0 for symbol in symbols_of(item))
    return item if dtype == INT64 or (dtype == np.int32 and is_size) else None
