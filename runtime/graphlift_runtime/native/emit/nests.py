"""The loops of a nest, and of nests that share tiles."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from graphlift_runtime.ir import Symbol, dims
from graphlift_runtime.native.emit.accumulators import Accumulator, PositionAccumulator
from graphlift_runtime.native.emit.plan import plan_nest
from graphlift_runtime.native.emit.point import Point
from graphlift_runtime.native.emit.storage import Storage
from graphlift_runtime.native.emit.transposing import emit_in_squares, square_side
from graphlift_runtime.native.llvm import BOOL, Index, Value
from graphlift_runtime.native.loops.expr import Buffer, relayout
from graphlift_runtime.native.loops.layout import Layout, estimate
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.loops.steps import TILE, TILE_ROWS, Tiled, outer_index
from graphlift_runtime.native.loops.tiling import THREADED_WORK
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.native.support.workspace import ALIGNMENT


def emit_tiled(storage: Storage, step: Tiled) -> None:
    b, frame = storage.b, storage.frame
    # One block for each thread, and a spare line between them.
    shares = [dims.floordiv(buffer.size, ALIGNMENT) * ALIGNMENT + 2 * ALIGNMENT for buffer in step.local]
    scratch = [Buffer(buffer.dtype, share * b.target.threads) for buffer, share in zip(step.local, shares)]
    for buffer in scratch:
        storage.allocate(buffer)
    tiles = (step.extent + step.rows - 1) // step.rows
    count, is_worthwhile = frame.dim(tiles * dims.product(step.outer)), frame.dim(step.work) >= THREADED_WORK
    with b.outlined(), parallel_for(b, count, is_worthwhile) as (item, thread):
        for symbol, extent in reversed(
            [*((outer_index(a), n) for a, n in enumerate(step.outer)), (TILE, tiles)]
        ):
            is_outermost = symbol == (outer_index(0) if step.outer else TILE)
            frame.tile[symbol] = item if is_outermost else item % frame.dim(extent)
            item = item if is_outermost else item // frame.dim(extent)
        rows = frame.dim(step.rows)
        frame.tile[TILE_ROWS] = b.least(frame.dim(step.extent) - frame.tile[TILE] * rows, rows)
        for buffer, whole, share in zip(step.local, scratch, shares):
            storage.place(buffer, storage.pointer(whole) + thread * frame.dim(share))
        for nest in step.nests:
            emit_nest(storage, nest, {TILE_ROWS: min(estimate(step.rows), estimate(step.extent))})
    frame.tile.clear()
    storage.release(scratch)


def emit_nest(storage: Storage, nest: Nest, known: Mapping[Symbol, int]) -> None:
    """`known` holds likely values of symbols."""
    b, frame = storage.b, storage.frame
    nest = nest.collapsed()
    runs = b.constant(True, BOOL)
    for axis, size in enumerate(nest.shape):
        if axis not in nest.reduced and not dims.is_nonnegative(size - 1):
            runs = b.compare("gt", frame.dim(size), 0) & runs
    # A stride that is 1 unless a size turns out to broadcast gets a version of the loops for that case.
    last = {
        stride for layout in nest.layouts for stride in layout.strides[-1:] if not isinstance(stride, int)
    }
    units = sorted((stride for stride in last if estimate(stride) == 1), key=str)

    def with_units(layout: Layout) -> Layout:
        return Layout(layout.offset, (*layout.strides[:-1], 1)) if layout.strides[-1] in units else layout

    # The branch also keeps loads from being hoisted above the nests that write what they read.
    with b.when(runs):
        if not units:
            if side := square_side(nest, b.target, known):
                emit_in_squares(storage, nest, side)
            else:
                _Loops(storage, nest, known).emit()
            return
        are_units = functools.reduce(Value.__and__, [b.compare("eq", frame.dim(s), 1) for s in units])
        unit_nest = nest.rewritten(relayout(with_units))
        b.either(are_units, _Loops(storage, unit_nest, known).emit, _Loops(storage, nest, known).emit)


class _Loops:
    def __init__(self, storage: Storage, nest: Nest, known: Mapping[Symbol, int]) -> None:
        self.storage, self.b = storage, storage.b
        self.nest, self.axis, self.lanes, self.unroll = plan_nest(nest, self.b.target, known)
        self.kept = len(nest.shape) - len(nest.reduced)
        self.fixed = nest.read.keys() - nest.written.keys()

    def emit(self) -> None:
        self._over(range(self.kept), [Point(self.storage, fixed=self.fixed)], self._reduce)

    def _over(self, axes: range, points: list[Point], body: Callable[[list[Point]], None]) -> None:
        """Loop over `axes` from `points`, and call `body` with the points that run side by side."""
        if not axes:
            body(points)
            return
        extent = self.storage.frame.dim(self.nest.shape[axes[0]])
        if axes[0] == self.axis:
            self._vectors(extent, points[0], lambda block: self._over(axes[1:], block, body))
            return
        with self.b.loop(0, extent, nonempty=axes[0] < self.kept) as position:
            self._over(axes[1:], [_moved(point, position) for point in points], body)

    def _vectors(self, extent: Index, outer: Point, body: Callable[[list[Point]], None]) -> None:
        b, lanes, step = self.b, self.lanes, self.lanes * self.unroll

        def vector(start: Index, mask: Value | None) -> Point:
            return replace(_moved(outer, start), axis=self.axis, lanes=lanes, mask=mask)

        whole = extent - extent % step
        if isinstance(whole, Value) or whole:
            with b.loop(0, whole, step) as start:
                body([vector(start + offset, None) for offset in range(0, step, lanes)])
        if isinstance(extent, Value) and self.unroll > 1:
            with b.loop(whole, extent, lanes) as start:
                body([vector(start, b.first_lanes(extent - start, lanes))])
        elif isinstance(extent, Value) and lanes > 1:
            with b.when(extent > whole):
                body([vector(whole, b.first_lanes(extent - whole, lanes))])
        elif isinstance(extent, int) and isinstance(whole, int) and whole < extent:
            body(
                [vector(start, b.first_lanes(extent - start, lanes)) for start in range(whole, extent, lanes)]
            )

    def _reduce(self, points: list[Point]) -> None:
        """All that happens at one index of the kept axes."""
        nest, across_lanes = self.nest, self.axis in self.nest.reduced
        count = len(points)
        if across_lanes:
            assert self.axis is not None
            extent = nest.shape[self.axis]
            count = (
                max(min(self.unroll, -(-extent // self.lanes)), 1) if isinstance(extent, int) else self.unroll
            )
        accumulators = [self._accumulator(write, count) for write in nest.writes if write.reduction]

        def visit(points: Sequence[Point]) -> None:
            for which, point in enumerate(points):
                for hint in nest.hints:
                    self.b.prefetch(point.address(hint), 2)
                for accumulator in accumulators:
                    accumulator.add(which, point, point.mask if across_lanes else None)
                point.write(write for write in nest.writes if not write.reduction)

        self._over(range(self.kept, len(nest.shape)), points, visit)
        for accumulator in accumulators:
            for which, point in enumerate(points):
                point.store(
                    accumulator.write.place,
                    accumulator.overall() if across_lanes else accumulator.each(which),
                )

    def _accumulator(self, write: Write, count: int) -> Accumulator:
        if write.reduction in ("argmax", "argmin"):
            return PositionAccumulator(self.b, write, self.lanes, count, self.nest.shape[-1])
        return Accumulator(self.b, write, self.lanes, count)


def _moved(point: Point, position: Index) -> Point:
    return Point(point.storage, (*point.index, position), point.axis, point.lanes, point.mask, point.fixed)
