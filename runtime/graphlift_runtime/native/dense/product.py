"""The loops around the micro-kernel: cache blocking, threads, edges and the epilogue.

A thread takes one block of rows and one panel at a time. The panel stays in the L2 cache while the
tiles of the block pass over it, and meanwhile they fetch the panel that comes next.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from graphlift_runtime.ir import Dim
from graphlift_runtime.native.dense.indices import ceil_div, is_worth_sharing, only_if, unravel
from graphlift_runtime.native.dense.tile import (
    Panel,
    Span,
    Tile,
    lookahead,
    spans_of,
    tile_height,
    with_height,
    with_width,
)
from graphlift_runtime.native.kernel import Call
from graphlift_runtime.native.llvm import Index, Type, Value
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.support.pool import parallel_for

# A tile this small is finished straight from its registers. A larger one goes through the stack, so
# that the epilogue is written once for all its rows.
_MOST_INLINED_VECTORS = 8


class Run(NamedTuple):
    """Evenly spaced elements of some rows of the left operand: `length` of them, from depth `offset`."""

    starts: Sequence[Value]
    step: Index
    offset: Index
    length: Index


class Product:
    """A stack of `batch` products of `[rows, depth]` by `[depth, columns]`, in panels `width` wide.

    A subclass says where the operands and the result are. The depth is cut only at multiples of `grain`.
    """

    def __init__(
        self, call: Call, shape: tuple[Dim, Dim, Dim, Dim], width: int, is_packed: bool, grain: int = 1
    ) -> None:
        self.call, self.b, self.width = call, call.b, width
        self.element = Type.of(call.node.outputs[0].dtype)
        self.batch, self.rows, self.depth, self.columns = map(call.dim, shape)
        _, rows, depth, columns = map(estimate, shape)
        target, size = self.b.target, self.element.size
        self.lanes = self.b.lanes(self.element)
        self.vectors = ceil_div(width, self.lanes)
        self.height = tile_height(target, self.vectors, self.rows)

        most_depth = max(target.l2_bytes // 8 // (width * size * grain), 1) * grain
        self.is_deep = isinstance(self.depth, Value) or depth > most_depth
        if isinstance(self.depth, int) and self.is_deep:
            most_depth = ceil_div(depth // grain, ceil_div(depth, most_depth)) * grain
        self.is_deep &= isinstance(self.rows, Value) or rows > self.height
        self.depth_block = most_depth

        tile_bytes = max(depth, 1) * self.height * size
        self.is_resident = depth * columns * size <= target.l2_bytes // 4
        if self.is_resident:
            self.block_tiles = min(max(target.l1_bytes // 2 // tile_bytes, 4), 16)
        else:
            self.block_tiles = min(max(target.l2_bytes // 2 // tile_bytes, 24), 48)
        self.likely_tiles = ceil_div(rows, self.height)
        self.looks_ahead = is_packed and not self.is_resident and self.likely_tiles > 1

    def runs(
        self, batch: Index, rows: Sequence[Index], begin: Index, end: Index
    ) -> AbstractContextManager[Run]:
        """Open the loops that cover these rows of the left operand, from depth `begin` to `end`."""
        raise NotImplementedError

    def panel(self, batch: Index, number: Index) -> Panel:
        raise NotImplementedError

    def store(self, batch: Index, row: Index, column: Index, value: Value, mask: Value | None) -> None:
        raise NotImplementedError

    def emit(self) -> None:
        b = self.b
        tiles, panels = ceil_div(self.rows, self.height), ceil_div(self.columns, self.width)
        work = self.batch * self.rows * self.depth * ceil_div(self.columns, self.lanes)
        if isinstance(self.rows, int) and self.rows == 1:
            work = work * 3  # the loads, not the products, set the pace
        is_shared = is_worth_sharing(work)
        blocks = self._block_count(tiles, self.batch * panels) if is_shared is not False else 1
        blocks = b.greatest(blocks, ceil_div(tiles, self.block_tiles))
        with parallel_for(b, self.batch * blocks * panels, is_shared) as (item, _):
            batch, block, panel = unravel(item, (self.batch, blocks, panels))
            cover = partial(self._block, batch, block * tiles // blocks, (block + 1) * tiles // blocks, panel)
            with_width(b, self.columns, panel, self.width, cover)

    def _block_count(self, tiles: Index, items: Index) -> Index:
        """Threads share out the rows, unless it is better that each reads only its own panels."""
        threads, blocks = self.b.target.threads, ceil_div(tiles, self.block_tiles)
        is_even = isinstance(items, int) and (items % threads == 0 or items >= 8 * threads)
        is_few = isinstance(tiles, int) and tiles < 2 * threads
        if is_even and (is_few or not self.is_resident):
            return blocks
        return self.b.least(ceil_div(blocks, threads) * threads, tiles)

    def _block(self, batch: Index, first: Index, last: Index, number: Index, columns: Index) -> None:
        """The tiles from `first` to `last`, over the leading `columns` of one panel."""
        b, height = self.b, self.height
        panel = self.panel(batch, number)
        panel = panel._replace(readable=None if panel.readable is None else columns)
        computed = columns if isinstance(columns, int) else self.width
        spans = spans_of(computed, self.lanes)
        is_inlined = not self.is_deep and height * len(spans) <= _MOST_INLINED_VECTORS
        is_inlined &= isinstance(self.rows, int)
        pitch = self.vectors * self.lanes
        kept = b.stack(self.element, height * pitch * (self.block_tiles if self.is_deep else 1))

        def finish(row: Index, span: Span, total: Value) -> None:
            mask = b.first_lanes(columns - span.start, span.lanes)
            self.store(batch, row, number * self.width + span.start, total, mask)

        def compute(rows: int) -> None:
            tile = Tile(b, self.element, rows, computed)
            if self.is_deep:
                with b.when(b.compare("gt", begin, 0)):
                    tile.restore(spot, pitch)
            indices = [top + row for row in range(rows)]
            if isinstance(self.rows, Value):
                indices[1:] = [b.least(index, self.rows - 1) for index in indices[1:]]
            with self.runs(batch, indices, begin, end) as run:
                ahead = None
                if self.looks_ahead:
                    # What follows in memory is needed next, be it in this panel or the one after.
                    following, share = panel.pointer + end * self.width, (index - first, last - first)
                    ahead = lookahead(b, following, self.width, end - begin, *share, self.likely_tiles)
                    ahead = ahead._replace(pointer=ahead.pointer + (run.offset - begin) * ahead.pace)
                part = panel._replace(pointer=panel.pointer + run.offset * panel.step)
                tile.add_products(run.starts, run.step, part, run.length, ahead)
            if is_inlined:
                for row, span, total in tile.sums():
                    finish(top + row, span, total)
            else:
                tile.save(spot, pitch)

        stop = b.greatest(self.depth, 1) if self.is_deep else 1
        with b.loop(0, stop, self.depth_block, nonempty=True) as begin:
            end = b.least(begin + self.depth_block, self.depth) if self.is_deep else self.depth
            with b.loop(first, last, nonempty=True) as index:
                top = index * height
                spot = kept + (index - first) * (height * pitch) if self.is_deep else kept
                left = self.rows - top
                with_height(b, self.rows, left, height, compute)
                if not is_inlined:
                    with (
                        only_if(b, end >= self.depth if self.is_deep else True),
                        b.loop(0, b.least(left, height), nonempty=True) as row,
                    ):
                        for span in spans:
                            finish(top + row, span, b.load(spot + row * pitch + span.start, span.lanes))
