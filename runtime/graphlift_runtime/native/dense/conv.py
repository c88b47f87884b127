"""Direct convolution on channels-last tensors: a product whose left rows are windows, read where they lie."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from graphlift_runtime.ir import Dim, Node, dims
from graphlift_runtime.native.dense.indices import dot, ravel, unravel_rows
from graphlift_runtime.native.dense.matmul import Shaped
from graphlift_runtime.native.dense.product import Product, Run
from graphlift_runtime.native.dense.tile import Panel
from graphlift_runtime.native.kernel import Call, kernel
from graphlift_runtime.native.llvm import U64, Builder, Index, Type, Value
from graphlift_runtime.ops.layout import Pads
from graphlift_runtime.ops.rules import attributes


@attributes
class Windowed(Shaped, abstract=True):
    """Slides a window over `[batch, *space, channels]`."""

    window: tuple[int, ...]
    strides: tuple[int, ...]
    pads: Pads
    dilations: tuple[int, ...]

    @property
    def is_padded(self) -> bool:
        return any(pair != (0, 0) for pair in self.pads)


class DirectConv(Windowed):
    """The filters are packed as `[groups, panels, taps, channels of a group, width]`."""


def is_inside(b: Builder, position: Index, size: Index) -> Value:
    return b.cast(b.value(position), U64) < b.cast(b.value(size), U64)


def zero_pixel(call: Call, channels: Dim) -> Value:
    """Zeros to read in place of a pixel of the padding."""
    b, element = call.b, Type.of(call.node.outputs[0].dtype)
    zeros, lanes = call.scratch(element, channels), b.lanes(element)
    zero = b.constant(0, element.vector(lanes))
    b.vector_loop(call.dim(channels), lanes, lambda channel, mask: b.store(zeros + channel, zero, mask))
    return zeros


class _Conv(Product):
    def __init__(self, call: Call) -> None:
        self.op: DirectConv = call.node.op
        groups, _, taps, self.channels, width = call.node.inputs[1].shape
        depth = taps * self.channels
        *pixels, outputs = self.op.shape
        shape = (groups, dims.product(pixels), depth, outputs // groups)
        super().__init__(call, shape, width, is_packed=True, grain=depth // self.op.window[0])
        self.pixels = [call.dim(size) for size in pixels]
        self.before = [call.dim(before) for before, _ in self.op.pads]
        self.zeros = zero_pixel(call, self.channels) if self.op.is_padded else None

    @contextmanager
    def runs(self, batch: Index, rows: Sequence[Index], begin: Index, end: Index) -> Iterator[Run]:
        b, op, x = self.b, self.op, self.call.inputs[0]
        corners, starts = [], []
        for image, *position in unravel_rows(b, rows, self.pixels):
            corners.append([at * step - pad for at, step, pad in zip(position, op.strides, self.before)])
            starts.append(x.at(image, *corners[-1], batch * self.channels))
        grain = self.channels * math.prod(op.window[1:])
        bounds = [(begin // grain, end // grain), *((0, size) for size in op.window[1:])]
        with ExitStack() as loops:
            taps = [loops.enter_context(b.loop(low, high, nonempty=True)) for low, high in bounds]
            shifts = [tap * dilation for tap, dilation in zip(taps, op.dilations)]
            offset = dot(shifts, x.strides[1:])
            starts = [start + offset for start in starts]
            if self.zeros is not None:
                for axis in (axis for axis, pair in enumerate(op.pads) if pair != (0, 0)):
                    starts = [
                        b.select(
                            is_inside(b, corner[axis] + shifts[axis], x.dims[1 + axis]), start, self.zeros
                        )
                        for corner, start in zip(corners, starts)
                    ]
            yield Run(starts, x.strides[-1], ravel(taps, op.window) * self.channels, self.channels)

    def panel(self, batch: Index, number: Index) -> Panel:
        return Panel(self.call.inputs[1].at(batch, number), self.width)

    def store(self, batch: Index, row: Index, column: Index, value: Value, mask: Value | None) -> None:
        self.call.store_flat(row, batch * self.columns + column, value, mask)


def _contiguous_axes(node: Node) -> list[int]:
    return [int(node.op.is_padded), 5]


@kernel(DirectConv, contiguous_axes=_contiguous_axes, has_epilogue=True)
def direct_conv(call: Call) -> None:
    _Conv(call).emit()
