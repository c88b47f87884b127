"""Rearranges a matrix into panels: once for a weight, and at run time for any other operand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from graphlift_runtime.ir import Inference, Op, TensorType
from graphlift_runtime.native.dense.indices import (
    ceil_div,
    is_exactly,
    is_worth_sharing,
    only_if,
    unravel,
    volume,
)
from graphlift_runtime.native.kernel import Call, kernel
from graphlift_runtime.native.llvm import Builder, Index, Type, Value
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.ops.rules import attributes

# What moving one vector costs, in multiply-adds.
_MOVE_COST = 6


@attributes
class Pack(Op):
    """`[..., *depth, columns]` as `[..., panels, *depth, width]`. The last panel has spare columns."""

    width: int
    depth_axes: int = 1

    def _shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        split = -1 - self.depth_axes
        return (*shape[:split], ceil_div(shape[-1], self.width), *shape[split:-1], self.width)

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        return TensorType(x.dtype, self._shape(x.shape))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        packed, columns = aligned_empty(self._shape(x.shape), x.dtype), x.shape[-1]
        panels = np.moveaxis(packed, -2 - self.depth_axes, 0)
        panels[-1:] = 0
        for panel, start in zip(panels, range(0, columns, self.width)):
            panel[..., : columns - start] = x[..., start : start + self.width]
        return packed


@attributes
class SwapAxes(Op):
    """`[batch, a, b]` copied to `[batch, b, a]`, in squares that are transposed in registers."""

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        return TensorType(x.dtype, (x.shape[0], x.shape[2], x.shape[1]))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return x.swapaxes(1, 2)


def aligned_empty(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line, so that the backend need not copy it to one."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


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


@kernel(Pack, contiguous_axes=lambda node: [0])
def pack(call: Call) -> None:
    b, (x,), (packed,) = call.b, call.inputs, call.outputs
    depth, columns = x.dims[-2:]
    down, across = x.strides[-2:]
    width, lanes = call.node.op.width, b.lanes(Type.of(call.node.outputs[0].dtype))
    is_transposed = is_exactly(down, 1) and not is_exactly(across, 1)
    is_whole = is_exactly(columns % width, 0) and width % lanes == 0
    panel_axis = len(x.dims) - 1 - call.node.op.depth_axes
    sizes = (*packed.dims[:-2], ceil_div(depth, lanes))
    with parallel_for(b, volume(sizes), is_worth_sharing(volume(sizes) * width * _MOVE_COST)) as (item, _):
        *leading, block = unravel(item, sizes)
        if not is_transposed:
            # Across the panels first, which is how the source lies.
            *leading, block, number = unravel(item, (*x.dims[:-2], sizes[-1], sizes[panel_axis]))
            leading.insert(panel_axis, number)
        top, left = block * lanes, leading[panel_axis] * width
        height = _part(b, depth, top, lanes)
        source = x.at(*leading[:panel_axis], *leading[panel_axis + 1 :], top)
        destination = packed.at(*leading, top)

        def copy(row: Index, column: Index, mask: Value | None) -> None:
            present = None if is_whole else b.first_lanes(b.greatest(columns - left - column, 0), lanes)
            vector = b.load(source + row * down + (left + column) * across, lanes, present, across)
            b.store(destination + row * width + column, vector, mask)

        def turn(column: Index, mask: Value | None) -> None:
            positions = [left + column + lane for lane in range(lanes)]
            starts = [source + (at if is_whole else b.least(at, columns - 1)) * across for at in positions]
            _copy_transposed(b, starts, height, destination + column, width, mask)

        if is_transposed:
            b.vector_loop(width, lanes, turn)
        else:
            with b.loop(0, height) as row:
                b.vector_loop(width, lanes, partial(copy, row))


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
