"""Windows that keep channels apart: pooling, and convolution depthwise or in small groups."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial, reduce
from itertools import product
from operator import add, and_
from typing import Any

from graphlift_runtime.ir import Shape
from graphlift_runtime.native.dense.conv import Windowed, is_inside
from graphlift_runtime.native.dense.indices import branch, ceil_div, is_worth_sharing, unravel, volume
from graphlift_runtime.native.kernel import Call, View, kernel
from graphlift_runtime.native.llvm import Index, Type, Value, Variable
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.ops.rules import attributes

# The last axis of the window is unrolled, for each channel of a group.
MOST_WINDOW_WIDTH = 32


class DepthwiseConv(Windowed):
    """The filters are `[*window, group, channels]`: a channel mixes with those of its group alone.

    The size of a group divides that of a vector, so that shuffles bring its channels together.
    """


@attributes
class ChannelPool(Windowed):
    combine: str


class Slider:
    """Works along a line of a result of `shape`, a few neighbouring pixels together.

    Without filters it pools. With `ring_lines`, `x` holds only that many lines, and they take turns.
    """

    def __init__(
        self,
        call: Call,
        shape: Shape,
        x: View,
        filters: View | None,
        store: Callable[[Sequence[Index], Value, Value | None], None],
        ring_lines: int | None = None,
    ) -> None:
        self.b, self.op, self.x, self.filters, self.store = call.b, call.node.op, x, filters, store
        self.ring_lines = ring_lines
        self.group: Any = filters.dims[-2] if filters else 1
        self.takes_maximum = not filters and self.op.combine == "max"
        element = Type.of(call.node.outputs[0].dtype)
        self.vector = element.vector(self.b.lanes(element))
        self.fill = self.b.constant(-math.inf if self.takes_maximum else 0, self.vector)
        *self.lines, self.length, self.channels = map(call.dim, shape)
        self.before = [call.dim(before) for before, _ in self.op.pads]

    def emit(self) -> None:
        vectors = volume(self.lines) * self.length * ceil_div(self.channels, self.vector.lanes)
        is_shared = is_worth_sharing(vectors * math.prod(self.op.window) * self.group)
        with parallel_for(self.b, volume(self.lines), is_shared) as (item, _):
            self.emit_line(unravel(item, self.lines))

    def emit_line(self, line: list[Index]) -> None:
        b, op = self.b, self.op
        stride, reach = op.strides[-1], (op.window[-1] - 1) * op.dilations[-1]
        # The windows from `first` to `last` are clear of the padding at both ends of a line.
        first = b.least(ceil_div(self.before[-1], stride), self.length)
        last = b.greatest(ceil_div(b.greatest(self.x.dims[-2] + self.before[-1] - reach, 0), stride), first)
        together, position = self._together(last - first), b.variable(0)
        last = last - (last - first) % together

        def advance(count: int, is_clear: bool) -> None:
            b.vector_loop(self.channels, self.vector.lanes, partial(self._pixels, line, at, count, is_clear))
            position.set(at + count)

        with b.repeat() as leave_if:
            at = position.value
            leave_if(at >= self.length)
            b.either(
                (at >= first) & (at < last), partial(advance, together, True), partial(advance, 1, False)
            )

    def _together(self, clear: Index) -> int:
        """How many pixels share their loads: enough to keep busy, and leaving few to do one by one."""
        if not isinstance(clear, int):
            return 4
        return min(range(6, 0, -1), key=lambda count: clear // count * (count + 1.5) + clear % count * 3)

    def _pixels(
        self, line: list[Index], at: Index, count: int, is_clear: bool, channel: Index, mask: Value | None
    ) -> None:
        b, op, x = self.b, self.op, self.x
        totals = [b.variable(self.fill) for _ in range(count)]
        left = at * op.strides[-1] - self.before[-1]

        def read(shift: int) -> Value:
            if is_clear:
                return b.load(start + left * x.strides[-2] + shift * x.strides[-2], self.vector.lanes, mask)
            pixel = b.variable(self.fill)
            with b.when(is_inside(b, left + shift, x.dims[-2])):
                pixel.set(b.load(start + (left + shift) * x.strides[-2], self.vector.lanes, mask))
            return pixel.value

        with ExitStack() as loops:
            taps = [loops.enter_context(b.loop(0, size)) for size in op.window[:-1]]
            rows = [
                position * stride - pad + tap * dilation
                for position, stride, pad, tap, dilation in zip(
                    line[1:], op.strides, self.before, taps, op.dilations
                )
            ]
            start = (
                x.at(line[0], *(row % self.ring_lines if self.ring_lines else row for row in rows)) + channel
            )
            weights = self.filters.at(*taps) + channel if self.filters else None
            checks = [
                is_inside(b, row, size)
                for row, size, pair in zip(rows, x.dims[1:], op.pads)
                if pair != (0, 0)
            ]
            branch(
                b,
                reduce(and_, checks) if checks else True,
                partial(self._combine, totals, weights, mask, read),
                # Zero times an infinite weight is NaN, so the padding counts.
                partial(self._combine, totals, weights, mask, lambda shift: self.fill),
            )
        for pixel, total in enumerate(totals):
            self.store([*line, at + pixel, channel], total.value, mask)

    def _combine(
        self, totals: list[Variable], weights: Value | None, mask: Value | None, read: Callable[[int], Value]
    ) -> None:
        """Take in one row of each window. `read` gives the pixel at a distance from the first."""
        b, op, lanes, read = self.b, self.op, self.vector.lanes, cache(read)
        results = [total.value for total in totals]
        for member, tap in product(range(self.group), range(op.window[-1])):
            values = [read(pixel * op.strides[-1] + tap * op.dilations[-1]) for pixel in range(len(totals))]
            if weights is None:
                results = list(map(b.maximum if self.takes_maximum else add, results, values))
                continue
            if self.group > 1:
                order = [lane - lane % self.group + member for lane in range(lanes)]
                values = [b.shuffle(value, order) for value in values]
            weight = b.load(weights + (tap * self.group + member) * self.channels, lanes, mask)
            results = [b.fma(value, weight, result) for value, result in zip(values, results)]
        for total, result in zip(totals, results):
            total.set(result)


@kernel(DepthwiseConv, contiguous_axes=lambda node: [1, 3], has_epilogue=True)
@kernel(ChannelPool, contiguous_axes=lambda node: [1], has_epilogue=True)
def slide(call: Call) -> None:
    x, *filters = call.inputs
    Slider(call, call.node.op.shape, x, filters[0] if filters else None, call.store).emit()
