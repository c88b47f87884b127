"""Symbolic sizes in a graph. Each is an int64 vector of one element, read from the value that defines it."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence

from graphlift_runtime.ir import FLOAT64, INT64, Dim, Poly, Relation, Shape, Symbol, Value, dims

from .graph import Graph, Wire
from .integers import floor_divide, maximum, minimum, modulo


def _total(division: Callable[[Wire, Wire], Wire], a: Wire, b: Wire, by_zero: Wire | int) -> Wire:
    return division(a, b) if b.number else a.graph.where(b.equals(0), by_zero, division(a, b))


FUNCTIONS: dict[str, Callable[[Wire, Wire], Wire]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": lambda a, b: _total(floor_divide, a, b, 0),
    "mod": lambda a, b: _total(modulo, a, b, a),
    "min": minimum,
    "max": maximum,
    "broadcast": lambda a, b: a.graph.where(a.equals(1), b, a),
}


class SizedGraph(Graph):
    def __init__(self) -> None:
        super().__init__()
        self._definers: dict[Symbol, tuple[Wire, int | None]] = {}

    def define(self, symbols: Iterable[Symbol], values: Sequence[Value], wires: Sequence[Wire]) -> None:
        wanted = set(symbols)
        for value, wire in zip(values, wires):
            for symbol, axis in value.bare_symbols():
                if symbol in wanted:
                    self._definers.setdefault(symbol, (wire, axis))

    def extent(self, x: Wire, axis: int) -> Wire:
        return self.op("Shape", x, dtype=INT64, start=axis, end=axis + 1)

    def _symbol(self, symbol: Symbol) -> Wire:
        wire, axis = self._definers[symbol]
        return self.op("Reshape", wire, self.ints([1])) if axis is None else self.extent(wire, axis)

    def size(self, dim: Dim) -> Wire:
        return dims.fold(dim, lambda number: self.ints([number]), self._symbol, FUNCTIONS)

    def scalar(self, dim: Dim) -> Wire:
        if isinstance(dim, int):
            return self.constant(dim, INT64)
        if (symbol := dims.as_symbol(dim)) and self._definers[symbol][1] is None:
            return self._definers[symbol][0]
        return self.op("Reshape", self.size(dim), self.ints([]))

    def sizes(self, shape: Iterable[Dim]) -> Wire:
        parts: list[Wire] = []
        for is_constant, run in itertools.groupby(shape, lambda dim: isinstance(dim, int)):
            items = list(run)
            parts += [self.ints(items)] if is_constant else map(self.size, items)
        return self.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0] if parts else self.ints([])

    def holds(self, relation: Relation) -> Wire:
        size = self.size(relation.dim)
        return (
            size >= 0
            if relation.test == ">="
            else size.equals(0)
            if relation.test == "=="
            else ~size.equals(0)
        )

    def check_fits(self, dim: Dim) -> None:
        """Fail where Python's integer outgrows 64 bits and ONNX's wraps. Sizes of tensors never do."""
        if not isinstance(dim, Poly) or all(self._definers[s][1] is not None for s in dim.symbols):
            return
        for atom in (atom for monomial, _ in dim.terms for atom in monomial):
            for argument in atom.args if isinstance(atom, dims.Apply) else ():
                self.check_fits(argument)
        if not dims.as_atom(dim):
            terms = [
                functools.reduce(
                    operator.mul,
                    [self.size(atom.dim).to(FLOAT64) for atom in monomial],
                    self.constant(float(coefficient)),
                )
                for monomial, coefficient in dim.terms
            ]
            # The estimate is far nearer than the 2 ** 64 by which a wrapped result is off.
            error = functools.reduce(operator.add, terms) - self.size(dim).to(FLOAT64)
            self.check(abs(error) < 2.0**63, "the integer does not fit in 64 bits")

    # Tensors of symbolic shape

    def reshape(self, x: Wire, shape: Shape) -> Wire:
        unknown = [dim for dim in shape if not isinstance(dim, int)]
        if len(unknown) <= 1 and 0 not in shape:
            return self.op("Reshape", x, self.ints(dim if isinstance(dim, int) else -1 for dim in shape))
        return self.op("Reshape", x, self.sizes(shape), allowzero=1)

    def expand(self, x: Wire, shape: Shape) -> Wire:
        return self.op("Expand", x, self.sizes(shape))

    def iota(self, size: Dim) -> Wire:
        return self.op("Range", self.scalar(0), self.scalar(size), self.scalar(1))

    def cut(self, x: Wire, axis: int, start: Dim, stop: Dim) -> Wire:
        return self.op("Slice", x, self.size(start), self.size(stop), self.ints([axis]))
