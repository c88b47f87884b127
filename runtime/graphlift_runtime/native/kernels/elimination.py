"""LU and Cholesky factorisations, in place and in float64, of each of a stack of matrices.

The matrices come padded: their rows to whole vectors, and their columns to whole `STRIP`s of vectors. LU
and Cholesky eliminate a vector's worth of rows at a time, which they hold in registers a strip at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from graphlift_runtime.native.kernel import Call, View
from graphlift_runtime.native.llvm import F64, Builder, Index, Value
from graphlift_runtime.native.loops.tiling import THREADED_WORK
from graphlift_runtime.native.support.pool import parallel_for

STRIP = 2


class _Matrix:
    def __init__(self, b: Builder, stack: View, number: Index) -> None:
        self.b, self.start, self.lanes = b, stack.at(number), b.lanes(F64)
        (self.rows, self.columns), self.pitch = stack.dims[1:], stack.dims[2]
        self.strip = STRIP * self.lanes

    def at(self, row: Index, column: Index) -> Value:
        return self.start + row * self.pitch + column

    def get(self, row: Index, column: Index) -> Value:
        return self.b.load(self.at(row, column))

    def vectors(self, row: Index, column: Index) -> list[Value]:
        return [self.b.load(self.at(row, column) + n * self.lanes, self.lanes) for n in range(STRIP)]

    def put(self, row: Index, column: Index, vectors: list[Value]) -> None:
        for n, vector in enumerate(vectors):
            self.b.store(self.at(row, column) + n * self.lanes, vector)

    def change_row(self, row: Index, left: Index, change: Callable[[Value, Index], Value]) -> None:
        with self.b.loop(left, self.columns, self.lanes) as column:
            self.b.store(self.at(row, column), change(self.b.load(self.at(row, column), self.lanes), column))

    def subtract_row(self, row: Index, other: Index, factor: Value, left: Index) -> None:
        b = self.b
        self.change_row(
            row, left, lambda own, at: b.fma(-factor, b.load(self.at(other, at), self.lanes), own)
        )

    def eliminate(
        self,
        top: Index,
        left: Index,
        rows: Callable[[Index], tuple[Index, Index]],
        factor: Callable[..., Value],
    ) -> None:
        """In each strip from `left` on, take `factor(row, k)` times each row `k` of a block from `rows`."""
        b = self.b
        with b.loop(left, self.columns - self.lanes, self.strip) as column:
            block = [[-vector for vector in self.vectors(top + k, column)] for k in range(self.lanes)]
            with b.loop(*rows(column)) as row:
                totals = self.vectors(row, column)
                for k, vectors in enumerate(block):
                    times = factor(row, top + k)
                    totals = [b.fma(times, vector, total) for vector, total in zip(vectors, totals)]
                self.put(row, column, totals)


@contextmanager
def _each_matrix(call: Call) -> Iterator[tuple[_Matrix, Index]]:
    b, (given,), stack = call.b, call.inputs, call.outputs[0]
    count, rows, columns = stack.dims
    with parallel_for(b, count, count * rows * rows * columns > THREADED_WORK) as (number, _):
        b.copy(stack.at(number), given.at(number), rows * columns)
        yield _Matrix(b, stack, number), number


def emit_cholesky(call: Call) -> None:
    """Leaves the transposed factor in the upper triangle. A pivot that is not positive gives NaN or zero."""
    with _each_matrix(call) as (m, _), m.b.loop(0, m.rows, m.lanes) as top:
        b, below = m.b, top + m.lanes
        with b.loop(top, below) as row:
            with b.loop(top, row) as k:
                m.subtract_row(row, k, m.get(k, row), top)
            root = b.intrinsic("sqrt", m.get(row, row))
            m.change_row(row, top, lambda own, _: own / root)
        m.eliminate(
            top, below, lambda column: (below, b.least(column + m.strip, m.rows)), lambda i, k: m.get(k, i)
        )


def emit_lu(call: Call, solves: bool) -> None:
    """Also gives the sign of the row exchanges. With `solves`, it solves the columns beyond the square."""
    with _each_matrix(call) as (m, number):
        b = m.b
        sign = b.variable(1.0, F64)
        with b.loop(0, m.rows, m.lanes) as top:
            below = top + m.lanes
            with b.loop(top, below) as column:
                sign.set(b.select(_pivot(m, top, column), -sign.value, sign.value))
                _clear_below(m, top, column)
            with b.loop(top + 1, below) as row, b.loop(top, row) as k:
                m.subtract_row(row, k, m.get(row, k), below)
            m.eliminate(top, below, lambda _: (below, m.rows), m.get)
        b.store(call.outputs[1].at(number), sign.value)
        if solves:
            _substitute_back(m)


def _pivot(m: _Matrix, top: Index, column: Index) -> Value:
    """Bring the largest element of a column up to the diagonal. Gives whether that exchanged two rows."""
    b = m.b
    best, largest = b.variable(column), b.variable(abs(m.get(column, column)))
    with b.loop(column + 1, m.rows) as row, b.when(abs(m.get(row, column)) > largest.value, rare=True):
        best.set(row)
        largest.set(abs(m.get(row, column)))
    with b.when(best.value.ne(column)), b.loop(top, m.columns, m.lanes) as at:
        places = m.at(column, at), m.at(best.value, at)
        for place, vector in zip(places, [b.load(place, m.lanes) for place in places[::-1]]):
            b.store(place, vector)
    return best.value.ne(column)


def _clear_below(m: _Matrix, top: Index, column: Index) -> None:
    """Within the block's own columns. Each row's multiplier takes the place of what it cleared."""
    b, pivot = m.b, m.get(column, column)
    place, above = b.iota(m.lanes) + top, b.load(m.at(column, top), m.lanes)
    with b.when(pivot.ne(0.0)), b.loop(column + 1, m.rows) as row:
        own, factor = b.load(m.at(row, top), m.lanes), m.get(row, column) / pivot
        rest = b.select(place > column, b.fma(-factor, above, own), own)
        b.store(m.at(row, top), b.select(place.eq(column), factor, rest))


def _substitute_back(m: _Matrix) -> None:
    b = m.b
    with b.loop(0, m.rows, m.lanes) as done:
        below = m.rows - done
        top = below - m.lanes
        with b.loop(0, m.lanes) as step:
            row = below - 1 - step
            with b.loop(row + 1, below) as k:
                m.subtract_row(row, k, m.get(row, k), m.rows)
            pivot = m.get(row, row)
            m.change_row(row, m.rows, lambda own, _: own / pivot)
        m.eliminate(top, m.rows, lambda _: (0, top), m.get)
