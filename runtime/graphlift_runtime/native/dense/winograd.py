"""3x3 convolution by Winograd's method, which takes up to four times fewer multiplications.

The result is cut into squares of `side` pixels. The patch of input under a square, and each filter, are
seen as polynomials and evaluated at `(side + 2) ** 2` points. There the convolution is one matrix product
for each point, and interpolation gives the square back.

An infinity or a NaN spreads over a whole square that way, so such a square is computed again, directly.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import chain
from operator import add

import numpy as np

from graphlift_runtime.ir import Shape, dims
from graphlift_runtime.native.dense.conv import Windowed, is_inside, zero_pixel
from graphlift_runtime.native.dense.indices import ceil_div, is_worth_sharing, unravel, volume
from graphlift_runtime.native.dense.matmul import matmul
from graphlift_runtime.native.dense.tile import Panel, Tile, lookahead, tile_height, with_height, with_width
from graphlift_runtime.native.kernel import Call, kernel
from graphlift_runtime.native.launch.layouts import FilterPoints
from graphlift_runtime.native.llvm import F32, Builder, Index, Target, Value
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.ops.rules import attributes

# The points are zero, each of these with its negative, and infinity. These round better than 1 and 2.
_MAGNITUDES = {2: (1.0,), 4: (0.625, 1.5)}
_MOST_FILTER_BYTES = 16 << 20
# In multiply-adds of a vector: to transform a vector at one point, and to fetch one of the filters. That
# takes longer the larger they are, since they then come from further off.
_TRANSFORM_COST, _LEAST_FETCH_COST, _FILTER_BYTES_FOR_EACH_COST = 8, 10, 1 << 19


@attributes
class WinogradConv(Windowed):
    """The operands are the input, `[panels, points, channels, width]`, and the filters as they were."""

    side: int


kernel(FilterPoints, contiguous_axes=lambda node: [0, 1])(matmul)


def squares_of(shape: Shape, side: int) -> Shape:
    """How many squares there are along the batch, height and width of a channels-last result."""
    return shape[0], ceil_div(shape[1], side), ceil_div(shape[2], side)


def best_side(shape: Shape, channels: int, target: Target) -> int | None:
    """The side of the squares that is fastest for a result of this shape, or None if direct is faster."""
    outputs, lanes = estimate(shape[-1]), target.vector_bytes // F32.size
    matrix_bytes = channels * outputs * F32.size

    def multiplying(points: int, rows: int) -> int:
        return points * max(rows, _LEAST_FETCH_COST, points * matrix_bytes // _FILTER_BYTES_FOR_EACH_COST)

    transforms = _TRANSFORM_COST * (1 / channels + ceil_div(channels, lanes) * lanes / (channels * outputs))
    costs: dict[int | None, float] = {None: multiplying(9, estimate(dims.product(shape[:3])))}
    for side in _MAGNITUDES:
        points, squares = (side + 2) ** 2, estimate(dims.product(squares_of(shape, side)))
        if points * matrix_bytes <= _MOST_FILTER_BYTES:
            costs[side] = multiplying(points, squares) + points * squares * transforms
    return min(costs, key=costs.__getitem__)


def _finite_points(side: int) -> list[float]:
    return [0.0, *(sign * magnitude for magnitude in _MAGNITUDES[side] for sign in (1, -1))]


def filter_transform(side: int) -> np.ndarray:
    """The `[points, 9]` matrix that evaluates a filter, with the divisors of the interpolation in it."""
    points = _finite_points(side)
    rows = [np.array([1, p, p * p]) / np.prod([p - q for q in points if q != p]) for p in points]
    along_one_axis = np.array([*rows, [0, 0, 1]])
    return np.kron(along_one_axis, along_one_axis).astype(np.float32)


def _weighted_sum(terms: Sequence[tuple[float, Value]]) -> Value:
    (weight, total), *rest = sorted((term for term in terms if term[0]), key=lambda term: term[0] != 1)
    total = total if weight == 1 else total * weight
    for weight, value in rest:
        total = total + value if weight == 1 else total.builder.fma(value, weight, total)
    return total


@cache
def _vanishing_weights(side: int) -> list[list[float]]:
    """For each point, the polynomial that is zero at all the others, lowest power first."""
    points = _finite_points(side)
    return [np.poly([q for q in points if q != p])[::-1].tolist() for p in (*points, np.inf)]


def _to_points(side: int, line: Sequence[Value]) -> list[Value]:
    """Transform one line of a patch. A point and its negative share the even and the odd terms."""
    results = []
    for weights in _vanishing_weights(side):
        halves = []
        for parity in (0, 1):
            if terms := [term for term in list(zip(weights, line))[parity::2] if term[0]]:
                lead = terms[-1][0]
                halves.append((lead, _weighted_sum([(weight / lead, value) for weight, value in terms])))
        results.append(_weighted_sum(halves))
    return results


def _to_pixels(side: int, line: Sequence[Value]) -> list[Value]:
    """Interpolate one line of a square."""
    at_zero, *pairs, at_infinity = line
    results = []
    for power in range(side):
        terms = [(float(power == 0), at_zero), (float(power == side - 1), at_infinity)]
        for magnitude, plus, minus in zip(_MAGNITUDES[side], pairs[::2], pairs[1::2]):
            terms.append((magnitude**power, plus - minus if power % 2 else plus + minus))
        results.append(_weighted_sum(terms))
    return results


class _Winograd:
    """A thread takes a block of squares through all three stages, so that they stay in its cache."""

    def __init__(self, call: Call) -> None:
        self.call, self.b, self.op = call, call.b, call.node.op
        self.x, self.packed, self.filters = call.inputs
        self.outputs, self.channels = call.node.inputs[2].shape[:2]
        self.width, self.lanes = call.node.inputs[1].shape[-1], self.b.lanes(F32)
        self.side, self.extent = self.op.side, self.op.side + 2
        self.points = self.extent**2
        self.shape = [call.dim(size) for size in self.op.shape]
        self.before = [call.dim(before) for before, _ in self.op.pads]
        self.grid = [call.dim(size) for size in squares_of(self.op.shape, self.side)]
        self.squares = volume(self.grid)
        target = self.b.target
        self.height = tile_height(target, ceil_div(self.width, self.lanes), self.squares)
        self.is_resident = self.points * self.channels * self.outputs * F32.size <= target.l2_bytes * 2 // 3
        self.block_tiles = 1 if self.is_resident else ceil_div(28, self.height)
        self.in_pitch, self.out_pitch = (
            ceil_div(n, self.lanes) * self.lanes for n in (self.channels, self.width)
        )
        # The spare vector keeps the points of one square out of each other's cache sets.
        self.in_plane, self.out_plane = (
            self.block_tiles * self.height * pitch + self.lanes for pitch in (self.in_pitch, self.out_pitch)
        )
        self.zeros = zero_pixel(call, self.channels)

    def emit(self) -> None:
        b, threads = self.b, self.b.target.threads
        share = self.points * (self.in_plane + self.out_plane)
        scratch = self.call.scratch(F32, threads * share)
        tiles, panels = ceil_div(self.squares, self.height), ceil_div(self.outputs, self.width)
        blocks = ceil_div(tiles, self.block_tiles)
        # With too few blocks to go round, threads take the same squares and different panels.
        groups = b.least(ceil_div(threads, blocks), panels)
        blocks = b.least(ceil_div(blocks * groups, threads) * threads // groups, tiles)
        work = self.squares * (self.points * self.channels * ceil_div(self.outputs, self.lanes))
        with parallel_for(b, blocks * groups, is_worth_sharing(work)) as (item, thread):
            block, group = unravel(item, (blocks, groups))
            first, last = block * tiles // blocks, (block + 1) * tiles // blocks
            begin, end = first * self.height, b.least(last * self.height, self.squares)
            patches = scratch + thread * share
            products = patches + self.points * self.in_plane
            # The stages that the epilogue has no part in are outlined, so that alike layers share them.
            with b.outlined(), b.loop(begin, end, nonempty=True) as square:
                self._transform(square, patches + (square - begin) * self.in_pitch)
            with b.loop(group * panels // groups, (group + 1) * panels // groups, nonempty=True) as panel:
                multiply = partial(self._multiply, patches, products, first, last, panel)
                with b.outlined():
                    with_width(b, self.outputs, panel, self.width, multiply)
                with b.loop(begin, end, nonempty=True) as square:
                    self._finish(square, products + (square - begin) * self.out_pitch, panel)

    def _pixel_at(self, square: Index) -> Callable[[Index, Index], Value]:
        """Gives the channels at a row and column of the patch under `square`."""
        b, x = self.b, self.x
        image, *position = unravel(square, self.grid)
        top, left = (at * self.side - pad for at, pad in zip(position, self.before))

        def pixel(row: Index, column: Index) -> Value:
            inside = is_inside(b, top + row, x.dims[1]) & is_inside(b, left + column, x.dims[2])
            return b.select(
                inside, x.at(image, top, left) + (row * x.strides[1] + column * x.strides[2]), self.zeros
            )

        return pixel

    def _transform(self, square: Index, destination: Value) -> None:
        b, pixel, axis = self.b, self._pixel_at(square), range(self.extent)

        def transform(channel: Index, mask: Value | None) -> None:
            lines = [
                _to_points(
                    self.side, [b.load(pixel(row, column) + channel, self.lanes, mask) for column in axis]
                )
                for row in axis
            ]
            for column, line in enumerate(zip(*lines)):
                for row, value in enumerate(_to_points(self.side, line)):
                    b.store(destination + channel + (row * self.extent + column) * self.in_plane, value)

        _each_vector(b, self.channels, self.lanes, transform)

    def _multiply(
        self, patches: Value, products: Value, first: Index, last: Index, number: Index, columns: Index
    ) -> None:
        b, size = self.b, self.channels * self.width
        assert isinstance(columns, int)

        def compute(rows: int) -> None:
            tile, top = Tile(b, F32, rows, columns), (index - first) * self.height
            start = patches + point * self.in_plane + top * self.in_pitch
            ahead = None
            if not self.is_resident:
                ahead = lookahead(
                    b, weights + size, self.width, self.channels, index - first, last - first, 3
                )
            starts = [start + row * self.in_pitch for row in range(rows)]
            tile.add_products(starts, 1, Panel(weights, self.width), self.channels, ahead)
            tile.save(products + point * self.out_plane + top * self.out_pitch, self.out_pitch)

        with b.loop(0, self.points) as point, b.loop(first, last, nonempty=True) as index:
            weights = self.packed.at(number, point)
            with_height(b, self.squares, self.squares - index * self.height, self.height, compute)

    def _finish(self, square: Index, products: Value, panel: Index) -> None:
        b, side, lanes = self.b, self.side, self.lanes
        image, *position = unravel(square, self.grid)
        top, left = (at * side for at in position)
        kept, first = b.stack(F32, side * side * lanes), panel * self.width
        with b.loop(first, b.least(first + self.width, self.outputs), lanes, nonempty=True) as output:
            source = products + (output - first)
            with b.outlined():
                self._interpolate(square, output, source, kept)
            mask = self._mask(output)
            with (
                b.loop(0, b.least(self.shape[1] - top, side), nonempty=True) as row,
                b.loop(0, b.least(self.shape[2] - left, side), nonempty=True) as column,
            ):
                value = b.load(kept + (row * side + column) * lanes, lanes)
                self.call.store([image, top + row, left + column, output], value, mask)

    def _mask(self, output: Index) -> Value | None:
        return self.b.first_lanes(self.outputs - output, self.lanes) if self.outputs % self.lanes else None

    def _interpolate(self, square: Index, output: Index, products: Value, destination: Value) -> None:
        """Write the pixels of `square`, for one vector of outputs."""
        b, mask = self.b, self._mask(output)
        values = [b.load(products + point * self.out_plane, self.lanes, mask) for point in range(self.points)]
        rows = [
            _to_pixels(self.side, values[start : start + self.extent])
            for start in range(0, self.points, self.extent)
        ]
        columns = [_to_pixels(self.side, line) for line in zip(*rows)]
        for place, value in enumerate(chain(*zip(*columns))):
            b.store(destination + place * self.lanes, value)
        total = reduce(add, [reduce(add, line) for line in columns])
        with b.when(b.bits((total - total).is_nan()).ne(0), rare=True):
            self._compute_directly(square, output, mask, destination)

    def _compute_directly(self, square: Index, output: Index, mask: Value | None, sums: Value) -> None:
        b, side, lanes, pixel = self.b, self.side, self.lanes, self._pixel_at(square)
        with b.loop(0, side * side) as place:
            b.store(sums + place * lanes, b.constant(0, F32.vector(lanes)))
        with b.loop(0, self.channels) as channel, b.loop(0, 3) as down, b.loop(0, 3) as across:
            start = self.filters.at(output, channel, down, across)
            weights = b.gather(start, b.iota(lanes) * self.filters.strides[0], mask)
            with b.loop(0, side) as row, b.loop(0, side) as column:
                total = sums + (row * side + column) * lanes
                factor = b.load(pixel(row + down, column + across) + channel)
                b.store(total, b.fma(factor, weights, b.load(total, lanes)))


def _each_vector(b: Builder, count: int, lanes: int, body: Callable[[Index, Value | None], None]) -> None:
    """Like `vector_loop`, for a body too long to write twice."""
    with b.loop(0, count, lanes) as start:
        body(start, b.first_lanes(count - start, lanes) if count % lanes else None)


@kernel(WinogradConv, contiguous_axes=lambda node: [1, 4, 0], has_epilogue=True)
def winograd_conv(call: Call) -> None:
    _Winograd(call).emit()
