"""Rearranges a matrix at run time: into panels, or into its transpose."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift_runtime.native.dense.indices import (
    ceil_div,
    is_exactly,
    is_worth_sharing,
    only_if,
    unravel,
    volume,
)
from graphlift_runtime.native.kernel import Call, View, kernel
from graphlift_runtime.native.launch.layouts import Pack, SwapAxes
from graphlift_runtime.native.llvm import Builder, Index, Type, Value
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.support.pool import parallel_for

# What moving one vector costs, in multiply-adds.
_MOVE_COST = 6
_ROWS_AHEAD, _TURNED_SQUARES = 16, 8


def unzip(b: Builder, first: Value, second: Value) -> tuple[Value, Value]:
    """The even and the odd lanes of two vectors laid end to end."""
    lanes = 2 * first.type.lanes
    return b.shuffle(first, range(0, lanes, 2), second), b.shuffle(first, range(1, lanes, 2), second)


def _copy_transposed(
    b: Builder, columns: Sequence[Value], height: Index, destination: Value, pitch: Index, mask: Value | None
) -> None:
    """Read `height` elements down each of a vector's worth of `columns`, and write them as rows."""
    lanes = len(columns)
    vectors = [b.load(column, lanes, b.first_lanes(height, lanes)) for column in columns]
    for _ in range(lanes.bit_length() - 1):
        evens, odds = zip(*(unzip(b, *pair) for pair in zip(vectors[::2], vectors[1::2])))
        vectors = [*evens, *odds]
    for row, vector in enumerate(vectors[: height if isinstance(height, int) else lanes]):
        with only_if(b, row == 0 or height > row):
            b.store(destination + row * pitch, vector, mask)


def _part(b: Builder, size: Index, start: Index, lanes: int) -> Index:
    """How much of the vector at `start` lies within `size`."""
    return lanes if is_exactly(size % lanes, 0) else b.least(size - start, lanes)


class Columns:
    """Up to `width` columns of a matrix, from column `left`, to be copied into a panel."""

    def __init__(self, b: Builder, x: View, start: Value, left: Index, width: int) -> None:
        assert start.type.pointee
        self.b, self.start, self.left, self.width = b, start, left, width
        self.count, (self.down, self.across) = x.dims[-1], x.strides[-2:]
        self.lanes = b.lanes(start.type.pointee)
        self.is_whole = is_exactly(self.count % width, 0) and width % self.lanes == 0

    def copy(self, top: Index, bottom: Index, panel: Value) -> None:
        """Write the rows from `top` to `bottom` at `panel`. Spare columns get zeros or repeat the last."""
        b, lanes = self.b, self.lanes

        def straight(row: Index, column: Index, mask: Value | None) -> None:
            at = self.left + column
            present = None if self.is_whole else b.first_lanes(b.greatest(self.count - at, 0), lanes)
            source = self.start + row * self.down + at * self.across
            b.prefetch(source + _ROWS_AHEAD * self.down, 2)
            b.store(
                panel + (row - top) * self.width + column, b.load(source, lanes, present, self.across), mask
            )

        def turned(column: Index, mask: Value | None) -> None:
            positions = [self.left + column + lane for lane in range(lanes)]
            positions = [at if self.is_whole else b.least(at, self.count - 1) for at in positions]
            with b.loop(top, bottom, lanes) as row:
                starts = [self.start + at * self.across + row for at in positions]
                for stream in starts:  # more of them than the hardware follows by itself
                    b.prefetch(stream + 3 * lanes, 2)
                destination = panel + (row - top) * self.width + column
                _copy_transposed(b, starts, b.least(bottom - row, lanes), destination, self.width, mask)

        if is_transposed(self.down, self.across):
            b.vector_loop(self.width, lanes, turned)
        else:
            with b.loop(top, bottom) as row:
                for column in range(0, self.width, lanes):
                    straight(row, column, b.first_lanes(self.width - column, lanes))

    def prefetch(self, top: Index, rows: int, turn: Index, turns: int) -> None:
        """Fetch the share that falls to one of `turns` turns, of `rows` rows from `top`."""
        b, corner = self.b, self.start + top * self.down + self.left * self.across
        streams, length, step = rows, self.width, self.down
        if is_transposed(self.down, self.across):
            streams, length, step = self.width, rows, self.across
        lines = ceil_div(length, self.lanes) + 1  # a stream need not start with a line
        share = ceil_div(streams * lines, turns)
        with b.loop(turn * share, b.least((turn + 1) * share, streams * lines)) as line:
            b.prefetch(corner + line // lines * step + line % lines * self.lanes, 2)


def is_transposed(down: Index, across: Index) -> bool:
    return is_exactly(down, 1) and not is_exactly(across, 1)


@kernel(Pack, contiguous_axes=lambda node: [0])
def pack(call: Call) -> None:
    b, (x,), (packed,), width = call.b, call.inputs, call.outputs, call.node.op.width
    depth, panel_axis = x.dims[-2], len(x.dims) - 1 - call.node.op.depth_axes
    lanes = b.lanes(Type.of(call.node.outputs[0].dtype))
    rows = lanes * (_TURNED_SQUARES if is_transposed(*x.strides[-2:]) else 1)
    # Across the panels first, which is how most sources lie.
    sizes = (*x.dims[:-2], ceil_div(depth, rows), packed.dims[panel_axis])
    work = volume(packed.dims) // lanes * _MOVE_COST
    with parallel_for(b, volume(sizes), is_worth_sharing(work)) as (item, _):
        *leading, block, number = unravel(item, sizes)
        top = block * rows
        panel = packed.at(*leading[:panel_axis], number, *leading[panel_axis:], top)
        Columns(b, x, x.at(*leading), number * width, width).copy(top, b.least(top + rows, depth), panel)


@kernel(SwapAxes, contiguous_axes=lambda node: [1])
def swap_axes(call: Call) -> None:
    b, (x,), (swapped,) = call.b, call.inputs, call.outputs
    batch, rows, columns = swapped.dims
    lanes = b.lanes(Type.of(call.node.outputs[0].dtype))
    # Threads share out the longer axis, that of the pixels, as they do in the convolutions on either side.
    is_tall = estimate(call.node.outputs[0].shape[1]) > estimate(call.node.outputs[0].shape[2])
    shared, own = (rows, columns) if is_tall else (columns, rows)
    sizes = (batch, ceil_div(shared, lanes))
    with parallel_for(b, volume(sizes), is_worth_sharing(volume(sizes) * own * _MOVE_COST)) as (item, _):
        image, block = unravel(item, sizes)
        with b.loop(0, own, lanes, nonempty=True) as position:
            top, left = (block * lanes, position) if is_tall else (position, block * lanes)
            width = _part(b, columns, left, lanes)
            starts = [x.at(image, left + b.least(lane, width - 1), top) for lane in range(lanes)]
            destination, mask = swapped.at(image, top, left), b.first_lanes(width, lanes)
            # The hardware does not follow this many streams by itself.
            for stream in starts if is_tall else [destination + row * columns for row in range(lanes)]:
                b.prefetch(stream + 2 * lanes, 2)
            _copy_transposed(b, starts, _part(b, rows, top, lanes), destination, columns, mask)
