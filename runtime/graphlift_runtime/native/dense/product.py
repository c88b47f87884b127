"""The loops around the micro-kernel: cache blocking, threads, edges and the epilogue.

A thread takes one block of rows and one panel at a time. The panel stays in the L2 cache while the
tiles of the block pass over it, and meanwhile they fetch the panel that comes next.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

from graphlift_runtime.ir import Dim
from graphlift_runtime.native.dense.indices import ceil_div, is_worth_sharing, only_if, unravel
from graphlift_runtime.native.dense.packing import Columns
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

# A tile this small is finished straight from its registers. A larger one goes through memory, so
# that the epilogue is written once for all its rows.
_MOST_INLINED_VECTORS = 8
# So is any tile of a large product this shallow, where the trip through memory would show.
_MOST_INLINED_DEPTH, _LEAST_INLINED_TILES = 24, 100
_MOST_BLOCK_TILES = 48
_PARTS = 8


class Run(NamedTuple):
    """Evenly spaced elements of some rows of the left operand: `length` of them, from depth `offset`."""

    starts: Sequence[Value]
    step: Index
    offset: Index
    length: Index


class _Block(NamedTuple):
    """One thread's piece of work: tiles `first` to `last` over one panel, and room for their sums."""

    batch: Index
    first: Index
    last: Index
    panel: Index
    sums: Value
    own_panel: Value | None


class Product:
    """A stack of `batch` products of `[rows, depth]` by `[depth, columns]`, in panels `width` wide.

    A subclass says where the operands and the result are. The depth is cut only at multiples of `grain`.
    With `is_alone`, the product is a small part of one thread's work. With `packs_panels`, a thread packs
    each panel for itself just before it is used.
    """

    # Whether `runs` is cheap to open, for any part of the depth.
    has_long_runs = False

    def __init__(
        self,
        call: Call,
        shape: tuple[Dim, Dim, Dim, Dim],
        width: int,
        is_packed: bool,
        grain: int = 1,
        is_alone: bool = False,
        packs_panels: bool = False,
    ) -> None:
        self.call, self.b, self.width, self.is_packed = call, call.b, width, is_packed
        self.is_alone = is_alone
        self.element = Type.of(call.node.outputs[0].dtype)
        self.batch, self.rows, self.depth, self.columns = map(call.dim, shape)
        _, rows, depth, columns = map(estimate, shape)
        target, size = self.b.target, self.element.size
        self.lanes = self.b.lanes(self.element)
        self.pitch = ceil_div(width, self.lanes) * self.lanes
        self.height = tile_height(target, self.pitch // self.lanes, self.rows)

        # A deep product goes over its tiles several times, each with a stretch of the panel that fits.
        self.stretch = max(target.l2_bytes // 8 // (width * size * grain), 1) * grain
        is_deep = isinstance(self.depth, Value) or depth > self.stretch
        if isinstance(self.depth, int) and is_deep:
            self.stretch = ceil_div(depth // grain, ceil_div(depth, self.stretch)) * grain
        self.is_deep = is_deep and not is_alone and (isinstance(self.rows, Value) or rows > self.height)

        # Where all the panels stay in L2, a block's rows stay in L1. Otherwise they take half of L2.
        tile_bytes = max(depth, 1) * self.height * size
        self.is_resident = depth * columns * size <= target.l2_bytes // 4 and not packs_panels
        if self.is_resident:
            self.block_tiles = min(max(target.l1_bytes // 2 // tile_bytes, 4), 16)
        else:
            self.block_tiles = min(max(target.l2_bytes // 2 // tile_bytes, 24), _MOST_BLOCK_TILES)

        if packs_panels:
            self.block_tiles = _MOST_BLOCK_TILES
        self.own_depth = packs_panels and (self.stretch if self.is_deep else shape[2])

        self.likely_tiles, self.likely_depth = ceil_div(rows, self.height), depth
        self.looks_ahead = is_packed and not (self.is_resident or packs_panels) and self.likely_tiles > 1
        is_long = depth >= 8 * _PARTS and self.has_long_runs
        self.expects_stores = is_long and rows * columns * size > target.l2_bytes // 4
        self.fetches_source = is_long and packs_panels and depth * columns * size > target.l2_bytes // 4
        self.is_scattered = not is_packed and not self.is_resident
        self.is_shallow = isinstance(self.depth, int) and depth <= _MOST_INLINED_DEPTH
        self.is_shallow &= is_alone or self.likely_tiles >= _LEAST_INLINED_TILES

    def runs(
        self, batch: Index, rows: Sequence[Index], begin: Index, end: Index
    ) -> AbstractContextManager[Run]:
        """Open the loops that cover these rows of the left operand, from depth `begin` to `end`."""
        raise NotImplementedError

    def panel(self, batch: Index, number: Index) -> Panel:
        raise NotImplementedError

    def source(self, batch: Index, number: Index) -> Columns:
        """With `packs_panels`: what a panel is packed from."""
        raise NotImplementedError

    def expect(self, batch: Index, row: Index, column: Index) -> None:
        """Announce a later `store`."""

    def store(self, batch: Index, row: Index, column: Index, value: Value, mask: Value | None) -> None:
        raise NotImplementedError

    def emit(self) -> None:
        b = self.b
        tiles, panels = ceil_div(self.rows, self.height), ceil_div(self.columns, self.width)
        work = self.batch * self.rows * self.depth * ceil_div(self.columns, self.lanes)
        if isinstance(self.rows, int) and self.rows == 1:
            work = work * 3  # the loads, not the products, set the pace
        is_shared = not self.is_alone and is_worth_sharing(work)
        blocks = self._block_count(tiles, self.batch * panels) if is_shared is not False else 1
        blocks = b.greatest(blocks, ceil_div(tiles, self.block_tiles))
        share = self.block_tiles * self.height * self.pitch
        scratch = self.call.scratch(self.element, b.target.threads * share) if self.is_deep else None
        room = self.own_depth * self.pitch
        own = None if self.own_depth is False else self.call.scratch(self.element, b.target.threads * room)
        with parallel_for(b, self.batch * blocks * panels, is_shared) as (item, thread):
            batch, number, panel = unravel(item, (self.batch, blocks, panels))
            sums = (
                b.stack(self.element, self.height * self.pitch)
                if scratch is None
                else scratch + thread * share
            )
            own_panel = None if own is None else own + thread * self.call.dim(room)
            first, last = number * tiles // blocks, (number + 1) * tiles // blocks
            block = _Block(batch, first, last, panel, sums, own_panel)
            with_width(b, self.columns, panel, self.width, partial(self._cover, block))

    def _block_count(self, tiles: Index, items: Index) -> Index:
        """Threads share out the rows, unless it is better that each reads only its own panels."""
        threads, blocks = self.b.target.threads, ceil_div(tiles, self.block_tiles)
        is_even = isinstance(items, int) and (items % threads == 0 or items >= 8 * threads)
        is_few = isinstance(tiles, int) and tiles < 2 * threads
        if is_even and (is_few or not self.is_resident):
            return blocks
        return self.b.least(ceil_div(blocks, threads) * threads, tiles)

    def _cover(self, block: _Block, columns: Index) -> None:
        """All the work on a block, whose panel has this many columns."""
        b, height = self.b, self.height
        computed = columns if isinstance(columns, int) else self.width
        spans = spans_of(computed, self.lanes)
        is_inlined = self.is_shallow or height * len(spans) <= _MOST_INLINED_VECTORS
        is_inlined &= isinstance(self.rows, int) and not self.is_deep

        def finish(row: Index, span: Span, total: Value) -> None:
            mask = b.first_lanes(columns - span.start, span.lanes)
            self.store(block.batch, top + row, block.panel * self.width + span.start, total, mask)

        def compute(rows: int) -> None:
            tile = Tile(b, self.element, rows, computed)
            if self.is_deep:
                with b.when(b.compare("gt", begin, 0)):
                    tile.restore(sums, self.pitch)
            self._accumulate(tile, block, index, columns, begin, end)
            if is_inlined:
                for row, span, total in tile.sums():
                    finish(row, span, total)
            else:
                tile.save(sums, self.pitch)

        with b.loop(
            0, b.greatest(self.depth, 1) if self.is_deep else 1, self.stretch, nonempty=True
        ) as begin:
            end = b.least(begin + self.stretch, self.depth) if self.is_deep else self.depth
            if block.own_panel is not None:
                self.source(block.batch, block.panel).copy(begin, end, block.own_panel)
            with b.loop(block.first, block.last, nonempty=True) as index:
                top = index * height
                sums = block.sums + ((index - block.first) * (height * self.pitch) if self.is_deep else 0)
                with_height(b, self.rows, self.rows - top, height, compute)
                if not is_inlined:
                    with (
                        only_if(b, end >= self.depth if self.is_deep else True),
                        b.loop(0, b.least(self.rows - top, height), nonempty=True) as row,
                    ):
                        for span in spans:
                            finish(row, span, b.load(sums + row * self.pitch + span.start, span.lanes))

    def _accumulate(
        self, tile: Tile, block: _Block, index: Index, columns: Index, begin: Index, end: Index
    ) -> None:
        """Add to the tile of this `index` its products from depth `begin` to `end`."""
        b = self.b
        if block.own_panel is None:
            panel = self.panel(block.batch, block.panel)
        else:
            panel = Panel(block.own_panel - begin * self.width, self.width)
        rows = [index * self.height + row for row in range(tile.rows)]
        if isinstance(self.rows, Value):
            rows[1:] = [b.least(row, self.rows - 1) for row in rows[1:]]
        with self._parts(block, index, begin, end) as depths, self.runs(block.batch, rows, *depths) as run:
            ahead = None
            if self.looks_ahead:
                # What follows in memory is needed next, be it in this panel or the one after.
                following = panel.pointer + end * self.width
                turn = index - block.first, block.last - block.first
                ahead = lookahead(b, following, self.width, end - begin, *turn, self.likely_tiles)
                ahead = ahead._replace(pointer=ahead.pointer + (run.offset - begin) * ahead.pace)
            readable = None if self.is_packed else columns
            part = Panel(panel.pointer + run.offset * panel.step, panel.step, readable, self.is_scattered)
            tile.add_products(run.starts, run.step, part, run.length, ahead)

    @contextmanager
    def _parts(self, block: _Block, index: Index, begin: Index, end: Index) -> Iterator[tuple[Index, Index]]:
        """Cut the depth into parts, and between them fetch for the epilogue and for the next packing.

        Prefetches that came all at once would wait for each other.
        """
        if not (self.expects_stores or self.fetches_source):
            yield begin, end
            return
        b, length = self.b, ceil_div(end - begin, _PARTS)
        is_last = b.compare("ge", end, self.depth)
        with b.loop(0, _PARTS) as part:
            if self.expects_stores:
                with b.when(is_last & (part < self.height)):
                    for column in range(0, self.width, self.lanes):
                        self.expect(
                            block.batch, index * self.height + part, block.panel * self.width + column
                        )
            if self.fetches_source:
                source = self.source(block.batch, block.panel + b.select(is_last, 1, 0))
                turn = (
                    (index - block.first) * _PARTS + part,
                    min(self.likely_tiles, self.block_tiles) * _PARTS,
                )
                source.prefetch(b.select(is_last, 0, end), min(self.stretch, self.likely_depth), *turn)
            yield b.least(begin + part * length, end), b.least(begin + (part + 1) * length, end)
