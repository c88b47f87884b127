"""Matrix products: on packed panels, on a right operand as it lies, and as dot products of rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, FLOAT64, INT32, INT64, Inference, Op, Shape, TensorType, dims
from graphlift_runtime.native.dense.indices import (
    broadcast_at,
    ceil_div,
    dot,
    is_worth_sharing,
    ravel,
    unravel,
    unravel_rows,
    volume,
)
from graphlift_runtime.native.dense.packing import Columns, unzip
from graphlift_runtime.native.dense.product import Product, Run
from graphlift_runtime.native.dense.tile import Panel, panel_width
from graphlift_runtime.native.kernel import Call, View, kernel
from graphlift_runtime.native.llvm import Index, Type, Value
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.ops.rules import attributes

MATMUL_DTYPES: tuple[np.dtype, ...] = (FLOAT32, FLOAT64, INT32, INT64)
_DOTS_AT_ONCE = 8


@attributes
class Shaped(Op, abstract=True):
    """An op that stands in for a public one, whose type rule has checked the operands and found `shape`."""

    shape: Shape

    def infer(self, check: Inference, x: TensorType, *others: TensorType) -> TensorType:
        return TensorType(x.dtype, self.shape)


class PackedMatmul(Shaped):
    """`matmul`, with the right operand as `pack` gives it."""


class PackingMatmul(Shaped):
    """`matmul`, in which each thread packs the panels that it needs, so that they never leave its cache."""


@attributes
class FoldedMatmul(Shaped):
    """A view times a packed matrix. The view's first `row_axes` axes count rows, and the rest the depth.

    Overlapping windows are multiplied this way without being copied out.
    """

    row_axes: int


class RowDots(Shaped):
    """`[..., m, k]` times the transpose of `[..., n, k]`."""


def packed_panel(packed: View, leading: Sequence[Index], number: Index) -> Panel:
    return Panel(broadcast_at(packed, leading, 3) + number * packed.strides[-3], packed.dims[-1])


class _Matmul(Product):
    has_long_runs = True

    def __init__(self, call: Call) -> None:
        left, right = call.node.inputs
        is_packed, packs = (isinstance(call.node.op, kind) for kind in (PackedMatmul, PackingMatmul))
        *batch, rows, columns = call.node.outputs[0].shape
        if is_packed:
            width = right.shape[-1]
        else:
            width = panel_width(call.b.target, left.dtype.itemsize, (rows, columns))
        shape = dims.product(batch), rows, left.shape[-1], columns
        super().__init__(call, shape, width, is_packed or packs, packs_panels=packs)
        self.leading = [call.dim(size) for size in batch]

    @contextmanager
    def runs(self, batch: Index, rows: Sequence[Index], begin: Index, end: Index) -> Iterator[Run]:
        left = self.call.inputs[0]
        down, across = left.strides[-2:]
        start = broadcast_at(left, unravel(batch, self.leading)) + begin * across
        yield Run([start + row * down for row in rows], across, begin, end - begin)

    def panel(self, batch: Index, number: Index) -> Panel:
        right, leading = self.call.inputs[1], unravel(batch, self.leading)
        if self.is_packed:
            return packed_panel(right, leading, number)
        return Panel(broadcast_at(right, leading) + number * self.width, right.strides[-2])

    def source(self, batch: Index, number: Index) -> Columns:
        right = self.call.inputs[1]
        start = broadcast_at(right, unravel(batch, self.leading))
        return Columns(self.b, right, start, number * self.width, self.width)

    def expect(self, batch: Index, row: Index, column: Index) -> None:
        self.call.expect([*unravel(batch, self.leading), row, column])

    def store(self, batch: Index, row: Index, column: Index, value: Value, mask: Value | None) -> None:
        self.call.store([*unravel(batch, self.leading), row, column], value, mask)


class _FoldedMatmul(Product):
    def __init__(self, call: Call) -> None:
        self.row_axes, (rows, columns) = call.node.op.row_axes, call.node.op.shape
        view, packed = call.node.inputs
        outer, *inner = view.shape[self.row_axes :]
        self.grain = math.prod(inner)
        super().__init__(call, (1, rows, outer * self.grain, columns), packed.shape[-1], True, self.grain)

    @contextmanager
    def runs(self, batch: Index, rows: Sequence[Index], begin: Index, end: Index) -> Iterator[Run]:
        b, view = self.b, self.call.inputs[0]
        starts = [view.at(*position) for position in unravel_rows(b, rows, view.dims[: self.row_axes])]
        _, *middle, length = view.dims[self.row_axes :]
        with ExitStack() as loops:
            index = [loops.enter_context(b.loop(begin // self.grain, end // self.grain))]
            index += [loops.enter_context(b.loop(0, size)) for size in middle]
            offset = dot(index, view.strides[self.row_axes :])
            done = ravel([*index, 0], view.dims[self.row_axes :])
            yield Run([start + offset for start in starts], view.strides[-1], done, length)

    def panel(self, batch: Index, number: Index) -> Panel:
        return packed_panel(self.call.inputs[1], (), number)

    def store(self, batch: Index, row: Index, column: Index, value: Value, mask: Value | None) -> None:
        self.call.store([row, column], value, mask)


@kernel(FoldedMatmul, contiguous_axes=lambda node: [0, 3], has_epilogue=True)
def folded_matmul(call: Call) -> None:
    _FoldedMatmul(call).emit()


@kernel(PackedMatmul, contiguous_axes=lambda node: [0, 3], has_epilogue=True)
@kernel(PackingMatmul, contiguous_axes=lambda node: [0, 0], has_epilogue=True)
@kernel(
    ops.Matmul,
    accepts=lambda node: node.outputs[0].dtype in MATMUL_DTYPES,
    contiguous_axes=lambda node: [0, 1],
    has_epilogue=True,
)
def matmul(call: Call) -> None:
    _Matmul(call).emit()


@kernel(RowDots, contiguous_axes=lambda node: [1, 1], has_epilogue=True)
def row_dots(call: Call) -> None:
    b, (left, right) = call.b, call.inputs
    *batch, rows, columns = map(call.dim, call.node.op.shape)
    element, depth = Type.of(call.node.outputs[0].dtype), left.dims[-1]
    lanes = b.lanes(element)
    group = min(lanes, _DOTS_AT_ONCE)
    sizes = (*batch, ceil_div(columns, group), rows)
    work = volume(sizes) * group * (ceil_div(depth, lanes) + 1) * 2
    with parallel_for(b, volume(sizes), is_worth_sharing(work)) as (item, _):
        *leading, block, row = unravel(item, sizes)
        first, matrix = block * group, broadcast_at(right, leading)
        own = broadcast_at(left, leading) + row * left.strides[-2]
        others = [matrix + b.least(first + n, columns - 1) * right.strides[-2] for n in range(group)]
        totals = [b.variable(0, element.vector(lanes)) for _ in others]

        def add(k: Index, mask: Value | None) -> None:
            factor = b.load(own + k, lanes, mask)
            for total, other in zip(totals, others):
                total.set(b.fma(factor, b.load(other + k, lanes, mask), total.value))

        b.vector_loop(depth, lanes, add)
        # Adding neighbouring lanes, again and again, leaves the sum of each vector in a lane of its own.
        sums = [total.value for total in totals]
        while len(sums) > 1:
            sums = [even + odd for even, odd in (unzip(b, *pair) for pair in zip(sums[::2], sums[1::2]))]
        (dots,) = sums
        while (count := dots.type.lanes) > group:
            dots = b.shuffle(dots, range(0, count, 2)) + b.shuffle(dots, range(1, count, 2))
        is_whole = isinstance(columns, int) and columns % group == 0
        call.store([*leading, row, first], dots, None if is_whole else b.first_lanes(columns - first, group))
