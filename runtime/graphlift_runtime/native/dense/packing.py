"""Rearranges a matrix into panels: once for a weight, and at run time for any other operand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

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
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.ops.rules import attributes


@attributes
class Pack(Op):
    """`[..., depth, columns]` as `[..., panels, depth, width]`. The last panel has spare columns."""

    width: int

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        *batch, depth, columns = x.shape
        return TensorType(x.dtype, (*batch, ceil_div(columns, self.width), depth, self.width))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        *batch, depth, columns = x.shape
        packed = aligned_zeros((*batch, ceil_div(columns, self.width), depth, self.width), x.dtype)
        for number, start in enumerate(range(0, columns, self.width)):
            packed[..., number, :, : columns - start] = x[..., start : start + self.width]
        return packed


def aligned_zeros(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line, so that the backend need not copy it to one."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def unzip(b: Builder, first: Value, second: Value) -> tuple[Value, Value]:
    """The even and the odd lanes of two vectors laid end to end."""
    lanes = 2 * first.type.lanes
    return b.shuffle(first, range(0, lanes, 2), second), b.shuffle(first, range(1, lanes, 2), second)


def transposed(b: Builder, vectors: Sequence[Value]) -> Sequence[Value]:
    """The columns of a square of vectors."""
    for _ in range(len(vectors).bit_length() - 1):
        evens, odds = zip(*(unzip(b, *pair) for pair in zip(vectors[::2], vectors[1::2])))
        vectors = [*evens, *odds]
    return vectors


@kernel(Pack, contiguous_axes=lambda node: [0])
def pack(call: Call) -> None:
    b, (x,), (packed,) = call.b, call.inputs, call.outputs
    *batch, depth, columns = x.dims
    down, across = x.strides[-2:]
    width, element = call.node.op.width, Type.of(call.node.outputs[0].dtype)
    lanes = b.lanes(element)
    is_transposed = is_exactly(down, 1) and not is_exactly(across, 1)
    sizes = (*batch, packed.dims[-3], ceil_div(depth, lanes))
    work = volume(sizes) * width * (6 if is_transposed else 3)
    with parallel_for(b, volume(sizes), is_worth_sharing(work)) as (item, _):
        *leading, number, block = unravel(item, sizes)
        top, left = block * lanes, number * width
        height = lanes if is_exactly(depth % lanes, 0) else b.least(depth - top, lanes)
        source, destination = x.at(*leading, top), packed.at(*leading, number, top)
        is_whole = is_exactly(columns % width, 0) and width % lanes == 0

        def copy(row: Index, column: Index, mask: Value | None) -> None:
            present = None if is_whole else b.first_lanes(b.greatest(columns - left - column, 0), lanes)
            vector = b.load(source + row * down + (left + column) * across, lanes, present, across)
            b.store(destination + row * width + column, vector, mask)

        def turn(column: Index, mask: Value | None) -> None:
            positions = [left + column + lane for lane in range(lanes)]
            if not is_whole:
                positions = [b.least(position, columns - 1) for position in positions]
            present = b.first_lanes(height, lanes)
            square = [b.load(source + position * across, lanes, present) for position in positions]
            for row, vector in enumerate(transposed(b, square)):
                if not isinstance(height, int) or row < height:
                    with only_if(b, row == 0 or height > row):
                        b.store(destination + row * width + column, vector, mask)

        if is_transposed:
            b.vector_loop(width, lanes, turn)
        else:
            with b.loop(0, height) as row:
                b.vector_loop(width, lanes, partial(copy, row))
