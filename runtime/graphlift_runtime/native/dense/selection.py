"""Chooses the kernel for each product, convolution and pool, and lays out its operands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, Block, Dim, Node, Op, Program, Shape, Value, dims, symbols_in
from graphlift_runtime.native.dense.attention import Attention
from graphlift_runtime.native.dense.bottleneck import Bottleneck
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
from graphlift_runtime.native.dense.patterns import (
    Chain,
    Readers,
    bottleneck_under,
    is_transposed,
    product_under,
    readers_in,
    scores_under,
    windows_in,
)
from graphlift_runtime.native.dense.tile import panel_width
from graphlift_runtime.native.dense.winograd import (
    WinogradConv,
    best_side,
    filter_transform,
    squares_of,
)
from graphlift_runtime.native.launch.layouts import FilterPoints, Pack, SwapAxes
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.optimize.weights import MAX_GROWTH

# Up to this many rows, a product is over before packing its right operand would have paid off.
_MOST_ROWS_UNPACKED = 24
_MOST_ROWS_AS_DOTS = 4
_LEAST_BAND_LINES = 8
_LEAST_REREADS = 4
_MOST_TABLE_BYTES = 8 << 20


class Selector(ChannelsLast):
    """Each op is emitted before it is replaced, so that its checks stay in the Program."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target
        # The values that follow from weights and constants alone, and so are worked out once.
        self._fixed: set[Value] = set()
        self._readers: Readers = {}

    def inline(self, program: Program, arguments: Sequence[Value]) -> list[Value]:
        self._fixed.update(self.builder.program.weights)
        return super().inline(program, arguments)

    def block(self, block: Block) -> list[Value]:
        self._readers |= readers_in(block)
        return super().block(block)

    def node(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        if isinstance(node.op, ops.Fold) and (product := product_under(node, self._readers)):
            filters, x = (self.values[value] for value in product.inputs)
            operands = [self._spread_windows(filters, x, operands[0].shape)]
        results = super().node(node, operands)
        if isinstance(node.op, ops.Matmul) and (scores := scores_under(node, self._readers)):
            return [self._attention(scores, operands[1], results[0].shape) or results[0]]
        if isinstance(node.op, ops.Conv) and (chains := bottleneck_under(node, self._readers)):
            return [self._bottleneck(*chains, operands[1], results[0].shape) or results[0]]
        return results

    def emit(self, op: Op, *operands: Value) -> Any:
        result = super().emit(op, *operands)
        if not isinstance(result, Value) or not result.node:
            return result
        if self._fixed.issuperset(operands) and not (result.node.effect or result.node.symbols_used()):
            self._fixed.add(result)
        elif isinstance(op, ops.Matmul) and result.dtype in MATMUL_DTYPES:
            left, right = result.node.inputs
            return self._looked_up(left, right) or self._matmul(left, right, result.shape) or result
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

    def _looked_up(self, left: Value, right: Value) -> Value | None:
        """Rows of an embedding times a weight are rows of their product, which is worked out once."""
        if not left.node or left.node.op != ops.Gather(0) or len(left.node.inputs) != 2 or right.ndim != 2:
            return None
        table, index = left.node.inputs
        if table.ndim != 2 or symbols_in((table.shape, right.shape)) or not {table, right} <= self._fixed:
            return None
        (entries, depth), columns = table.shape, right.shape[1]
        if entries * columns * right.dtype.itemsize > _MOST_TABLE_BYTES or columns > MAX_GROWTH * depth:
            return None
        return self.emit(left.node.op, self.emit(ops.Matmul(), table, right), index)

    def _folded_matmul(self, view: Value, row_axes: int, right: Value) -> Value:
        rows, columns = dims.product(view.shape[:row_axes]), right.shape[-1]
        right = self._packed(self._reshaped(right, *right.shape[-2:]), rows)
        return self.emit(FoldedMatmul((rows, columns), row_axes), view, right)

    def _matmul(self, left: Value, right: Value, shape: Shape) -> Value | None:
        """None where the operands are best used as they lie."""
        *batch, rows, columns = shape
        if dims.product(batch) == 1:
            if windows := windows_in(left):
                return self._reshaped(self._folded_matmul(*windows, right), *shape)
            # The gradient of a convolution's filters has the windows on the right.
            if is_transposed(right) and (windows := windows_in(self._transposed(right))):
                flipped = self._folded_matmul(*windows, self._transposed(left))
                return self._reshaped(self._transposed(flipped), *shape)
        if batch and dims.product(right.shape[:-2]) == 1:
            left = self._reshaped(left, dims.product(shape[:-1]), left.shape[-1])
            right = self._reshaped(right, *right.shape[-2:])
            return self._reshaped(self.emit(ops.Matmul(), left, right), *shape)
        if columns == 1 and rows != 1:
            flipped = self.emit(ops.Matmul(), self._transposed(right), self._transposed(left))
            return self._transposed(flipped)
        if right not in self._fixed or columns == 1:
            by_rows = columns == 1 or is_transposed(right)
            if by_rows and (columns == 1 or estimate(rows) <= _MOST_ROWS_AS_DOTS):
                return self.emit(RowDots(shape), left, self._transposed(right))
            is_small = estimate(left.shape[-1] * columns) * right.dtype.itemsize <= self.target.l1_bytes // 2
            if not by_rows and (is_small or estimate(rows) <= _MOST_ROWS_UNPACKED):
                return None
        packed = self._packed(right, rows)
        op = PackedMatmul(shape)
        return self.emit(op, self._along_rows(left, packed.shape[-3]), packed)

    def _along_rows(self, left: Value, panels: Dim) -> Value:
        """The elements of a transposed row lie a page apart, so a copy pays if several panels read them."""
        depth, rows = left.shape[-1], left.shape[-2]
        is_far = estimate(rows * depth) * left.dtype.itemsize > self.target.l2_bytes // 2
        if not (is_transposed(left) and left.ndim == 2 and is_far and estimate(panels) >= _LEAST_REREADS):
            return left
        swapped = self.emit(SwapAxes(), self._reshaped(self._transposed(left), 1, depth, rows))
        return self._reshaped(swapped, rows, depth)

    def _attention(self, scores: Chain, values: Value, shape: Shape) -> Value | None:
        """None where there are too few queries for their scores to matter."""
        queries, keys, *operands = (self.values[x] for x in (*scores.source.inputs, *scores.operands))
        rows, heads_last = shape[-2], len(shape) == 4
        if estimate(rows) <= _MOST_ROWS_AS_DOTS or queries in self._fixed or values.dtype not in FLOATS:
            return None
        order = (0, 2, 1, 3) if heads_last else tuple(range(len(shape)))
        op = Attention(tuple(shape[axis] for axis in order), scores.formula, heads_last)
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
        if self._is_depthwise(op, filters):
            if (copies := outputs // (op.groups * channels)) > 1:
                pixels = x.shape[:-1]
                x = self.emit(
                    ops.Expand((*pixels, op.groups, copies)), self._reshaped(x, *pixels, op.groups, 1)
                )
                x = self._reshaped(x, *pixels, outputs)
            by_tap = self.emit(ops.Transpose((*range(2, rank), 1, 0)), filters)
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

    def _bottleneck(self, before: Chain, after: Chain, narrowing: Value, shape: Shape) -> Value | None:
        """None where a thread would have too few lines, or the filters would not stay in its cache."""
        x, widening, filters = (
            self.values[value] for value in (*before.source.inputs, after.source.inputs[1])
        )
        conv, (wide, narrow), outputs = after.source.op, widening.shape[:2], narrowing.shape[0]
        if x in self._fixed or x.dtype not in FLOATS or not self._is_depthwise(conv, filters):
            return None
        is_resident = wide * (narrow + outputs) * x.dtype.itemsize <= self.target.l2_bytes // 4
        if not is_resident or min(map(estimate, x.shape[2:])) < _LEAST_BAND_LINES * max(
            self.target.threads, 2
        ):
            return None
        geometry = moved_last(shape), filters.shape[2:], conv.strides, conv.pads, conv.dilations
        result = self.emit(
            Bottleneck(*geometry, before.formula, after.formula),
            self.channels_last(x, 4),
            self._packed(self._transposed(self._reshaped(widening, wide, narrow)), x.shape[-1]),
            self.emit(ops.Transpose((2, 3, 1, 0)), filters),
            self._packed(self._transposed(self._reshaped(narrowing, outputs, wide)), shape[-1]),
            *(self._reshaped(self.values[value], self.values[value].type.size) for value in before.operands),
        )
        return self.channels_first(result)

    def _is_depthwise(self, op: ops.Conv, filters: Value) -> bool:
        """Whether a group's outputs are too few to fill a vector, and several groups can share one."""
        outputs, channels, *window = filters.shape
        lanes, own = self.target.vector_bytes // filters.dtype.itemsize, outputs // op.groups
        is_regular = channels == 1 or channels == own and lanes % own == 0
        return is_regular and own < lanes and channels * window[-1] <= MOST_WINDOW_WIDTH

    def _spread_windows(self, filters: Value, x: Value, shape: Shape) -> Value:
        """`filters @ x` as channels-last windows of this shape, which a transposed convolution adds up."""
        middle, depth = len(shape) // 2 + 1, filters.shape[-1]
        (batch, channels, *counts), window = shape[:middle], shape[middle:]
        by_channel = self._reshaped(filters, channels, dims.product(window), depth)
        by_tap = self.emit(ops.Transpose((2, 1, 0)), by_channel)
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
        return best_side(shape, filters.shape[1], self.target)

    def _pool(self, op: ops.Pool, x: Value, shape: Shape) -> Value | None:
        """None for a tensor that is not channels-last: fused loops do as well along its rows."""
        if not self.is_channels_last(x) or x.ndim != len(op.size) + 2 or op.size[-1] > MOST_WINDOW_WIDTH:
            return None
        pool = ChannelPool(moved_last(shape), op.size, op.strides, op.pads, op.dilations, op.combine)
        return self.channels_first(self.emit(pool, self.channels_last(x, x.ndim)))
