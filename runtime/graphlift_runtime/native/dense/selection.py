"""Chooses the kernel for each product, convolution and pool, and lays out its operands."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import (
    FLOAT32,
    Block,
    Dim,
    Node,
    Op,
    Program,
    Shape,
    Value,
    dims,
    symbols_in,
)
from graphlift_runtime.native.dense.attention import Attention, Scores, scores_under, used_once
from graphlift_runtime.native.dense.channels_last import (
    FEW_CHANNELS,
    FLOATS,
    ChannelsLast,
    moved_last,
    to_last,
)
from graphlift_runtime.native.dense.conv import DirectConv
from graphlift_runtime.native.dense.depthwise import MOST_WINDOW_WIDTH, ChannelPool, DepthwiseConv
from graphlift_runtime.native.dense.matmul import MATMUL_DTYPES, FoldedMatmul, PackedMatmul, RowDots
from graphlift_runtime.native.dense.packing import Pack
from graphlift_runtime.native.dense.tile import panel_width
from graphlift_runtime.native.dense.winograd import (
    FilterPoints,
    WinogradConv,
    best_side,
    filter_transform,
    squares_of,
)
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.layout import estimate

# Up to this many rows, a product is over before packing its right operand would have paid off.
_MOST_ROWS_UNPACKED = 24
_MOST_ROWS_AS_DOTS = 4


class Selector(ChannelsLast):
    """Each op is emitted before it is replaced, so that its checks stay in the Program."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target
        self._fixed: set[Value] = set()
        self._used_once: set[Value] = set()

    def inline(self, program: Program, arguments: Sequence[Value]) -> list[Value]:
        self._fixed.update(self.builder.program.weights)
        return super().inline(program, arguments)

    def block(self, block: Block) -> list[Value]:
        self._used_once |= used_once(block)
        return super().block(block)

    def node(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        if isinstance(node.op, ops.Fold) and (product := _product_under(node, self._used_once)):
            filters, x = (self.values[value] for value in product.inputs)
            operands = [self._spread_windows(filters, x, operands[0].shape)]
        results = super().node(node, operands)
        if isinstance(node.op, ops.Matmul) and (scores := scores_under(node.inputs[0], self._used_once)):
            return [self._attention(scores, operands[1], results[0].shape) or results[0]]
        return results

    def emit(self, op: Op, *operands: Value) -> Any:
        result = super().emit(op, *operands)
        if not isinstance(result, Value) or not result.node:
            return result
        if self._fixed.issuperset(operands) and not result.node.symbols_used():
            self._fixed.add(result)
        elif isinstance(op, ops.Matmul) and result.dtype in MATMUL_DTYPES:
            left, right = result.node.inputs
            return self._matmul(left, right, result.shape) or result
        elif isinstance(op, ops.Conv) and result.dtype in FLOATS:
            x, filters = operands
            return self._conv(op, x, filters, result.shape) or op.decompose(self.emit, x, filters)
        elif isinstance(op, ops.Pool) and result.dtype in FLOATS:
            return self._pool(op, operands[0], result.shape) or result
        return result

    def _reshaped(self, x: Value, *shape: Dim) -> Value:
        return self.emit(ops.Reshape(shape), x)

    def _transposed(self, x: Value) -> Value:
        return self.emit(ops.Transpose((*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)), x)

    def _packed(self, right: Value, rows: Dim, depth_axes: int = 1) -> Value:
        width = panel_width(self.target, right.dtype.itemsize, (rows, right.shape[-1]))
        return self.emit(Pack(width, depth_axes), right)

    def _folded_matmul(self, view: Value, row_axes: int, right: Value) -> Value:
        rows, columns = dims.product(view.shape[:row_axes]), right.shape[-1]
        right = self._packed(self._reshaped(right, *right.shape[-2:]), rows)
        return self.emit(FoldedMatmul((rows, columns), row_axes), view, right)

    def _matmul(self, left: Value, right: Value, shape: Shape) -> Value | None:
        """None where the operands are best used as they lie."""
        *batch, rows, columns = shape
        if dims.product(batch) == 1:
            if windows := _windows_in(left):
                return self._reshaped(self._folded_matmul(*windows, right), *shape)
            # The gradient of a convolution's filters has the windows on the right.
            if _is_transposed(right) and (windows := _windows_in(self._transposed(right))):
                flipped = self._folded_matmul(*windows, self._transposed(left))
                return self._reshaped(self._transposed(flipped), *shape)
        if batch and dims.product(right.shape[:-2]) == 1:
            left = self._reshaped(left, dims.product(shape[:-1]), left.shape[-1])
            return self._reshaped(
                self.emit(ops.Matmul(), left, self._reshaped(right, *right.shape[-2:])), *shape
            )
        if columns == 1 and rows != 1:
            flipped = self.emit(ops.Matmul(), self._transposed(right), self._transposed(left))
            return self._transposed(flipped)
        if right not in self._fixed or columns == 1:
            is_transposed = columns == 1 or _is_transposed(right)
            if is_transposed and (columns == 1 or estimate(rows) <= _MOST_ROWS_AS_DOTS):
                return self.emit(RowDots(shape), left, self._transposed(right))
            size = estimate(left.shape[-1] * columns) * right.dtype.itemsize
            if not is_transposed and (
                estimate(rows) <= _MOST_ROWS_UNPACKED or size <= self.target.l1_bytes // 2
            ):
                return None
        return self.emit(PackedMatmul(shape), left, self._packed(right, rows))

    def _attention(self, scores: Scores, values: Value, shape: Shape) -> Value | None:
        """None where there are too few queries for their scores to matter."""
        queries, keys, *operands = (self.values[x] for x in (scores.queries, scores.keys, *scores.operands))
        rows, heads_last = shape[-2], len(shape) == 4
        if estimate(rows) <= _MOST_ROWS_AS_DOTS or queries in self._fixed or values.dtype not in FLOATS:
            return None
        order = (0, 2, 1, 3) if heads_last else tuple(range(len(shape)))
        op = Attention(tuple(shape[axis] for axis in order), scores.adjustments, heads_last)
        result = self.emit(op, queries, self._packed(keys, rows), self._packed(values, rows), *operands)
        return self.emit(ops.Transpose(order), result)

    def _conv(self, op: ops.Conv, x: Value, filters: Value, shape: Shape) -> Value | None:
        """None where the filters are empty, or their shape is unknown."""
        if symbols_in(filters.shape) or 0 in filters.shape:
            return None
        outputs, channels, *window = filters.shape
        rank, shape = x.ndim, moved_last(shape)
        if op.groups == 1 and channels < FEW_CHANNELS:
            return self.channels_first(self._conv_of_windows(op, x, filters, shape))
        x = self.channels_last(x, rank)
        geometry = shape, tuple(window), op.strides, op.pads, op.dilations
        taps = math.prod(window)
        grouped = self._reshaped(filters, op.groups, outputs // op.groups, channels, taps)
        grouped = self.emit(ops.Transpose((0, 3, 2, 1)), grouped)
        if channels == 1 and outputs == op.groups and window[-1] <= MOST_WINDOW_WIDTH:
            by_tap = self._reshaped(
                self._transposed(self._reshaped(filters, outputs, taps)), *window, outputs
            )
            result = self.emit(DepthwiseConv(*geometry), x, by_tap)
        elif {op.groups, taps, *op.strides} == {1} and x.shape[:-1] == shape[:-1]:
            result = self.emit(ops.Matmul(), x, self._transposed(self._reshaped(filters, outputs, channels)))
        elif side := self._winograd_side(op, filters, shape):
            packed = self._packed(grouped, dims.product(squares_of(shape, side)), depth_axes=2)
            result = self.emit(WinogradConv(*geometry, side), x, self._at_points(packed, side), filters)
        else:
            packed = self._packed(grouped, dims.product(shape[:-1]), depth_axes=2)
            result = self.emit(DirectConv(*geometry), x, packed)
        return self.channels_first(result)

    def _spread_windows(self, filters: Value, x: Value, shape: Shape) -> Value:
        """`filters @ x` as channels-last windows of this shape, which a transposed convolution adds up."""
        middle, depth = len(shape) // 2 + 1, filters.shape[-1]
        (batch, channels, *counts), window = shape[:middle], shape[middle:]
        by_tap = self.emit(
            ops.Transpose((2, 1, 0)), self._reshaped(filters, channels, dims.product(window), depth)
        )
        pixels = self.channels_last(self._reshaped(x, batch, depth, *counts), middle)
        windows = self.emit(ops.Matmul(), pixels, self._reshaped(by_tap, depth, filters.shape[-2]))
        return self.channels_first(self._reshaped(windows, *moved_last(shape)))

    def _conv_of_windows(self, op: ops.Conv, x: Value, filters: Value, shape: Shape) -> Value:
        """With few channels, a padded copy and runs along the window's rows beat runs across channels."""
        outputs, _, *window = filters.shape
        x = self.emit(ops.Pad(((0, 0), (0, 0), *op.pads)), x, ops.scalar(self.emit, 0, x.dtype))
        windows = self.emit(ops.Windows(tuple(window), op.strides, op.dilations), x)
        windows = self.emit(ops.Transpose((*to_last(x.ndim), *range(x.ndim, windows.ndim))), windows)
        matrix = self._transposed(self._reshaped(filters, outputs, math.prod(filters.shape[1:])))
        return self._reshaped(self._folded_matmul(windows, x.ndim - 1, matrix), *shape)

    def _at_points(self, packed: Value, side: int) -> Value:
        _, panels, taps, channels, width = packed.shape
        transform = self.emit(ops.Constant(filter_transform(side)))
        op = FilterPoints((panels, transform.shape[0], channels * width))
        points = self.emit(op, transform, self._reshaped(packed, panels, taps, channels * width))
        return self._reshaped(points, *op.shape[:2], channels, width)

    def _winograd_side(self, op: ops.Conv, filters: Value, shape: Shape) -> int | None:
        is_plain = filters.shape[2:] == (3, 3) and {op.groups, *op.strides, *op.dilations} == {1}
        if not is_plain or filters.dtype != FLOAT32 or filters.shape[1] < FEW_CHANNELS:
            return None
        return best_side(shape, filters.shape[1], self.target.vector_bytes // FLOAT32.itemsize)

    def _pool(self, op: ops.Pool, x: Value, shape: Shape) -> Value | None:
        """None for a tensor that is not channels-last: fused loops do as well along its rows."""
        if not self.is_channels_last(x) or x.ndim != len(op.size) + 2 or op.size[-1] > MOST_WINDOW_WIDTH:
            return None
        pool = ChannelPool(moved_last(shape), op.size, op.strides, op.pads, op.dilations, op.combine)
        return self.channels_first(self.emit(pool, self.channels_last(x, x.ndim)))


def _is_transposed(x: Value) -> bool:
    """Whether `x` is a view whose last axis was not the last."""
    while x.node and isinstance(x.node.op, ops.Slice | ops.Expand | ops.Conform):
        x = x.node.inputs[0]
    return bool(x.node and isinstance(x.node.op, ops.Transpose) and x.node.op.order[-1] != x.ndim - 1)


def _product_under(fold: Node, private: Collection[Value]) -> Node | None:
    """The `[channels * window, depth] @ [batch, depth, positions]` that `fold` adds up, if there is one."""
    chain = [fold]
    for kind in (ops.Transpose, ops.Reshape, ops.Matmul):
        value = chain[-1].inputs[0]
        if value not in private or not value.node or not isinstance(value.node.op, kind):
            return None
        chain.append(value.node)
    _, transpose, _, product = chain
    shape, middle = fold.inputs[0].shape, 2 + len(fold.op.shape)
    if transpose.op.order != (0, 1, *range(middle, 2 * middle - 2), *range(2, middle)):
        return None
    sizes = shape[1] * dims.product(shape[middle:]), dims.product(shape[2:middle])
    (filters, x), result = product.inputs, product.outputs[0]
    is_plain = dims.product(filters.shape[:-2]) == 1 and filters.shape[-1] == x.shape[-2]
    is_plain &= result.shape[-2:] == sizes and dims.product(x.shape[:-2]) == shape[0]
    return product if is_plain and estimate(shape[1]) >= FEW_CHANNELS else None


def _windows_in(matrix: Value) -> tuple[Value, int] | None:
    """The windows that `matrix` is a reshape of, and how many of their axes make its rows."""
    if not (matrix.node and isinstance(matrix.node.op, ops.Reshape)):
        return None
    view = source = matrix.node.inputs[0]
    if source.node and isinstance(source.node.op, ops.Transpose):
        source = source.node.inputs[0]
    if source.node and isinstance(source.node.op, ops.Windows):
        for split in range(1, view.ndim - 1):
            is_known = all(isinstance(size, int) and size for size in view.shape[split + 1 :])
            if is_known and matrix.shape[-2:] == (
                dims.product(view.shape[:split]),
                dims.product(view.shape[split:]),
            ):
                return view, split
    return None
