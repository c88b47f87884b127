"""A 1x1 convolution, a depthwise one and another 1x1, a line of the image at a time.

The wide activations between them then exist only as a few lines in one thread's cache.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from graphlift_runtime.ir import Dim
from graphlift_runtime.native.dense.conv import Windowed
from graphlift_runtime.native.dense.depthwise import Slider
from graphlift_runtime.native.dense.formula import Formula, evaluate
from graphlift_runtime.native.dense.indices import ceil_div, is_exactly, is_worth_sharing, unravel
from graphlift_runtime.native.dense.matmul import packed_panel
from graphlift_runtime.native.dense.product import Product, Run
from graphlift_runtime.native.dense.tile import Panel
from graphlift_runtime.native.kernel import Call, View, kernel
from graphlift_runtime.native.llvm import Index, Type, Value
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.ops.rules import attributes

# A thread takes a band of about this many lines. Neighbouring bands both widen the lines that they share.
_BAND_LINES = 32


@attributes
class Bottleneck(Windowed):
    """Takes the input, the three filters (the 1x1 ones packed), and the operands of the two formulas.

    Those operands have an element for each channel, or just one.
    """

    before: Formula
    after: Formula


class _LineProduct(Product):
    """One line of pixels times packed filters."""

    def __init__(
        self, call: Call, shape: tuple[Dim, Dim, Dim], pixels: View, packed: View, finish: Callable[..., None]
    ) -> None:
        assert isinstance(packed.dims[-1], int)
        super().__init__(call, (1, *shape), packed.dims[-1], is_packed=True, is_alone=True)
        self.pixels, self.packed, self.finish = pixels, packed, finish

    @contextmanager
    def runs(self, batch: Index, rows: Sequence[Index], begin: Index, end: Index) -> Iterator[Run]:
        yield Run([self.pixels.at(row, begin) for row in rows], self.pixels.strides[1], begin, end - begin)

    def panel(self, batch: Index, number: Index) -> Panel:
        return packed_panel(self.packed, (), number)

    def store(self, batch: Index, row: Index, column: Index, value: Value, mask: Value | None) -> None:
        self.finish(row, column, value, mask)


@kernel(
    Bottleneck, contiguous_axes=lambda node: [1, 3, 4, 3, *[1] * (len(node.inputs) - 4)], has_epilogue=True
)
def bottleneck(call: Call) -> None:
    b, op, (x, widening, filters, narrowing, *operands) = call.b, call.node.op, call.inputs
    _, _, in_length, narrow = call.node.inputs[0].shape
    _, _, out_length, outputs = op.shape
    wide, element = call.node.inputs[2].shape[-1], Type.of(call.node.outputs[0].dtype)
    lanes, threads = b.lanes(element), b.target.threads
    pitch, reach = ceil_div(wide, lanes) * lanes, (op.window[0] - 1) * op.dilations[0] + 1
    share = (reach * in_length + out_length) * pitch
    scratch, line_size = call.scratch(element, threads * share), call.dim(in_length * pitch)
    share, images, lines, pad = map(call.dim, (share, *op.shape[:2], op.pads[0][0]))
    per_line = call.dim(op.strides[0] * in_length * narrow + out_length * (math.prod(op.window) + outputs))
    bands = b.least(ceil_div(lines, threads * _BAND_LINES) * threads, lines)

    def keep(
        formula: Formula, line: Value, pixel: Index, channel: Index, value: Value, mask: Value | None
    ) -> None:
        def outside(number: int) -> Value:
            if is_exactly(operands[number].dims[0], 1):
                return b.load(operands[number].pointer, fixed=True)
            return b.load(operands[number].at(channel), value.type.lanes, mask, fixed=True)

        b.store(line + pixel * pitch + channel, evaluate(formula, value, outside))

    is_shared = is_worth_sharing(images * lines * per_line * (pitch // lanes))
    with parallel_for(b, images * bands, is_shared) as (item, thread):
        image, band = unravel(item, (images, bands))
        ring = scratch + thread * share
        mixed, unread = ring + reach * line_size, b.variable(0)
        slider = Slider(
            call,
            (*op.shape[:3], wide),
            View(ring, (*x.dims[:3], wide), (0, line_size, pitch, 1)),
            filters,
            lambda index, value, mask: keep(op.after, mixed, index[-2], index[-1], value, mask),
            ring_lines=reach,
        )
        with b.loop(band * lines // bands, (band + 1) * lines // bands, nonempty=True) as line:
            top = line * op.strides[0] - pad
            with b.loop(b.greatest(unread.value, top), b.least(top + reach, x.dims[1])) as row:
                pixels = View(x.at(image, row), x.dims[2:], x.strides[2:])
                finish = partial(keep, op.before, ring + row % reach * line_size)
                _LineProduct(call, (in_length, narrow, wide), pixels, widening, finish).emit()
            unread.set(b.greatest(top + reach, 0))
            slider.emit_line([image, line])

            def store(pixel: Index, channel: Index, value: Value, mask: Value | None) -> None:
                call.store([image, line, pixel, channel], value, mask)

            pixels = View(mixed, (call.dim(out_length), wide), (pitch, 1))
            _LineProduct(call, (out_length, wide, outputs), pixels, narrowing, store).emit()
