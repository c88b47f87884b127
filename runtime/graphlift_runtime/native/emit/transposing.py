"""Nests that read some operands down their columns. Those are loaded in squares and turned in registers."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack

from graphlift_runtime.ir import Symbol
from graphlift_runtime.native.emit.point import Point
from graphlift_runtime.native.emit.storage import Storage
from graphlift_runtime.native.llvm import Builder, Index, Target, Value
from graphlift_runtime.native.loops.expr import Load, machine_type
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.loops.nest import Nest


def square_side(nest: Nest, target: Target, known: Mapping[Symbol, int]) -> int:
    """The side of the squares in which `nest` should run, or 0."""
    if (down := nest.transposed_axis) is None:
        return 0
    side = min(target.vector_bytes // max(load.dtype.itemsize for load in _turned(nest, down)), 16)
    return side if 2 * min(estimate(nest.shape[axis], known) for axis in (down, -1)) > side >= 4 else 0


def emit_in_squares(storage: Storage, nest: Nest, side: int) -> None:
    b, down, last = storage.b, nest.transposed_axis, len(nest.shape) - 1
    assert down is not None
    sizes = [storage.frame.dim(size) for size in nest.shape]
    with ExitStack() as loops:
        index = [
            loops.enter_context(b.loop(0, size, side if axis in (down, last) else 1, nonempty=True))
            for axis, size in enumerate(sizes)
        ]
        rows, columns = (_left(b, sizes[axis], index[axis], side) for axis in (down, last))

        def moved(axis: int, step: Index) -> list[Index]:
            return [*index[:axis], index[axis] + step, *index[axis + 1 :]]

        squares = {load: b.stack(machine_type(load.dtype), side * side) for load in _turned(nest, down)}
        for load, square in squares.items():
            # A column beyond the edge repeats the last one.
            corners = [moved(last, b.least(column, columns - 1)) for column in range(side)]
            points = [Point(storage, at, down, side, b.first_lanes(rows, side)) for at in corners]
            # More streams than the hardware follows by itself.
            for point in points:
                b.prefetch(point.address(load) + 4 * side, locality=2)
            vectors = [point.value(load) for point in points]
            for row, vector in enumerate(_turn(b, vectors)):
                b.store(square + row * side, vector)
        with b.loop(0, rows, nonempty=True) as line:
            point = Point(storage, moved(down, line), last, side, b.first_lanes(columns, side))
            point.known.update({load: b.load(square + line * side, side) for load, square in squares.items()})
            point.write(nest.writes)


def _turned(nest: Nest, down: int) -> list[Load]:
    return [load for load in nest.loads if load.layout.runs_down(down)]


def _left(b: Builder, size: Index, start: Index, side: int) -> Index:
    return side if isinstance(size, int) and size % side == 0 else b.least(size - start, side)


def _turn(b: Builder, vectors: list[Value]) -> list[Value]:
    """The transpose of a square. Each round swaps the off-diagonal quarters of smaller blocks."""
    side, vectors = len(vectors), list(vectors)
    for step in (1 << bit for bit in range(side.bit_length() - 1)):
        low = [lane + (side - step if lane & step else 0) for lane in range(side)]
        for row in (row for row in range(side) if not row & step):
            x, y = vectors[row], vectors[row + step]
            vectors[row], vectors[row + step] = b.shuffle(x, low, y), b.shuffle(x, [n + step for n in low], y)
    return vectors
