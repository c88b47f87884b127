"""Nests that work row by row share tiles of rows, so that what passes between them stays in cache.

Tiles are also the unit of work for threads. Their size does not depend on the number of threads, and
so neither does any result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from graphlift_runtime.ir import Dim, dims
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.expr import Buffer, Expr, Load, Position, rewriter
from graphlift_runtime.native.loops.layout import Layout, estimate
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.loops.steps import (
    TILE,
    TILE_ROWS,
    Action,
    Buffers,
    Step,
    Tiled,
    outer_index,
    work_of,
)

# Instructions times elements from which a second thread saves more than it costs.
THREADED_WORK = 150_000
_MOST_NESTS = 16
# Elements in a tile: where nests pass data on, and where one nest is only being shared out.
_CACHED_TILE, _STREAMED_TILE = 2048, 4096
_LONGEST_CACHED_ROW = 1 << 14


@dataclass(eq=False)
class RowGroup(Action):
    """Nests whose first `axes` axes agree, and which pass data only within one index of those axes."""

    nests: list[Nest]
    axes: int

    @staticmethod
    def of(nest: Nest) -> RowGroup:
        axes = min(nest.reduced, default=len(nest.shape))
        # A scatter's indices move along other axes of its target than its strides do.
        place = Load(nest.writes[0].place.buffer, nest.writes[0].place.layout)
        while nest.is_ordered and axes and not _stays_in_row(place, nest.shape[:axes]):
            axes -= 1
        return RowGroup([nest], axes)

    @cached_property
    def read(self) -> Buffers:
        return {buffer: None for nest in self.nests for buffer in nest.read}

    @cached_property
    def written(self) -> Buffers:
        return {buffer: None for nest in self.nests for buffer in nest.written}

    def joined(self, other: RowGroup) -> RowGroup | None:
        nests = [*self.nests, *other.nests]
        if len(nests) > _MOST_NESTS or not any(buffer in self.written for buffer in other.read):
            return None
        passed = [access for nest in nests for access in nest.accesses if access.buffer in self.written]
        shape = nests[0].shape
        for axes in range(min(self.axes, other.axes), 0, -1):
            if nests[-1].shape[:axes] == shape[:axes] and all(_stays_in_row(a, shape[:axes]) for a in passed):
                # Long rows are worth it only where a reduction leaves no shorter ones.
                is_finest = any(axes in nest.reduced for nest in nests)
                longest = max(estimate(dims.product(nest.shape[axes:])) for nest in nests)
                return RowGroup(nests, axes) if is_finest or longest <= _LONGEST_CACHED_ROW else None
        return None

    def steps(self, users: Mapping[Buffer, int], target: Target) -> list[Step]:
        """The steps that run the group. `users` counts the steps that touch each buffer."""
        work: Dim = sum(map(work_of, self.nests))
        is_small = dims.bounds(work)[1] < THREADED_WORK
        if len(self.nests) == 1 and not self.nests[0].is_ordered and not is_small:
            return _shared_out(self.nests[0], work)
        passed = sum(
            estimate(buffer.size) * buffer.dtype.itemsize for buffer in self.written if buffer in self.read
        )
        if not self.axes or is_small and (len(self.nests) == 1 or 2 * passed <= target.l1_bytes):
            return list(self.nests)
        touches = Counter(buffer for nest in self.nests for buffer in nest.read | nest.written)
        local = [buffer for buffer in self.written if touches[buffer] == users[buffer] > 1]
        local = [
            b for b in local if all(_stays_in_row(a, self.nests[0].shape[: self.axes]) for a in self._uses(b))
        ]
        common = [axis for axis in range(1, self.axes) if all(nest.continues(axis) for nest in self.nests)]
        nests = [nest.joined(common) for nest in self.nests]
        return [_overlapped(_tiled(nests, self.axes - len(common), local, _CACHED_TILE, work), target)]

    def _uses(self, buffer: Buffer) -> list[Load]:
        return [access for nest in self.nests for access in nest.accesses if access.buffer is buffer]


def _stays_in_row(access: Load, rows: tuple[Dim, ...]) -> bool:
    """Whether the buffer divides into `rows`, and `access` keeps to the row of its own index.

    The strides prove it: an access that strayed would leave the buffer in the first row or the last.
    """
    stride = access.layout.strides[len(rows) - 1]
    for axis in reversed(range(len(rows))):
        if access.layout.strides[axis] != stride:
            return False
        stride = stride * rows[axis]
    return not access.args and stride == access.buffer.size


def _shared_out(nest: Nest, work: Dim) -> list[Step]:
    """One nest in tiles, so that threads can share it."""
    nest = nest.collapsed()
    kept = [axis for axis in range(len(nest.shape)) if axis not in nest.reduced]
    splits = all(write.reduction not in ("argmax", "argmin") for write in nest.writes)
    if splits and 0 in nest.reduced and kept in ([], [len(nest.shape) - 1]):
        return _split_reduction(nest, kept, work)
    if not kept:
        return [nest]
    return [_tiled([nest.picked([*kept, *sorted(nest.reduced)])], len(kept), [], _STREAMED_TILE, work)]


def _split_reduction(nest: Nest, kept: list[int], work: Dim) -> list[Step]:
    """Reduce each tile of the first axis, then the tiles' results. That also keeps long sums accurate."""
    # A tile should reduce a good many elements for each result that it writes.
    least = -(-32 // max(estimate(dims.product(nest.shape[1:-1])), 1)) if kept else 1
    rows = _rows(nest.shape[0], dims.product(nest.shape[1:]), _STREAMED_TILE, least)
    shape = ((nest.shape[0] + rows - 1) // rows, *(nest.shape[axis] for axis in kept))
    tile = _on_tile(nest, 0, rows, {})
    first, second = [], []
    for write, whole in zip(tile.writes, nest.writes):
        if write.reduction:
            partial = Buffer(write.place.dtype, dims.product(shape))
            strides = tuple(int(axis in kept) for axis in range(len(nest.shape)))
            place = Load(partial, Layout(TILE.dim * dims.product(shape[1:]), strides))
            write = replace(write, place=place)
            total = Load(whole.place.buffer, whole.place.layout.picked([None, *kept]))
            second.append(Write(total, Load(partial, Layout.row_major(shape)), write.reduction))
        first.append(write)
    extent = nest.shape[0]
    return [
        Tiled(
            [_sized(replace(tile, writes=tuple(first)), extent, rows)],
            (),
            extent,
            rows,
            [],
            work,
            location=nest.location,
        ),
        Nest(shape, tuple(second), frozenset([0]), location=nest.location),
    ]


def _tiled(nests: list[Nest], axes: int, local: list[Buffer], elements: int, work: Dim) -> Tiled:
    def row(axis: int) -> Dim:
        return max((dims.product(nest.shape[axis + 1 :]) for nest in nests), key=estimate)

    axis = next((axis for axis in range(axes) if estimate(row(axis)) <= elements), axes - 1)
    turned = [nest.transposed_axis for nest in nests if nest.transposed_axis is not None]
    axis = min([axis, *turned])
    outer, extent = nests[0].shape[:axis], nests[0].shape[axis]
    # A nest that reduces down columns, or turns squares, needs whole vectors along the tiled axis.
    by_columns = any(
        load.layout.strides[axis] == 1 and load.layout.strides[reduced] != 0
        for nest in nests
        for load in nest.loads
        for reduced in nest.reduced
    )
    least = 64 if by_columns else 16 if axis in turned else 1
    rows = _rows(extent, row(axis), elements, least)
    strides = {access.buffer: access.layout.strides[axis] for nest in nests for access in nest.accesses}
    shrunk = {buffer: Buffer(buffer.dtype, rows * strides[buffer]) for buffer in local}
    tiles = [_sized(_on_tile(nest, axis, rows, shrunk), extent, rows) for nest in nests]
    return Tiled(tiles, outer, extent, rows, list(shrunk.values()), work, location=nests[-1].location)


def _overlapped(step: Tiled, target: Target) -> Tiled:
    """While the nest with the most arithmetic runs, fetch what the others will read and write next."""
    busiest = max(step.nests, key=lambda nest: estimate(work_of(nest), {TILE_ROWS: 1}))
    position, hints = step.nests.index(busiest), dict[Buffer, Load]()
    for at, nest in enumerate(step.nests):
        for access in nest.accesses if nest.shape == busiest.shape else ():
            buffer, (offset, strides) = access.buffer, access.layout
            is_large = estimate(buffer.size) * buffer.dtype.itemsize > target.l2_bytes
            if (
                is_large
                and buffer not in step.local
                and strides[-1] == 1
                and strides[0] != 0
                and not access.args
            ):
                ahead = strides[0] * step.rows if at <= position else 0
                hints.setdefault(buffer, Load(buffer, Layout(offset + ahead, strides)))
    step.nests[position] = replace(busiest, hints=tuple(hints.values()))
    return step


def _rows(extent: Dim, row: Dim, elements: int, least: int = 1) -> Dim:
    """How many rows make a tile of about `elements`."""
    if not isinstance(row, int):
        return dims.maximum(elements // dims.maximum(row, 1), least)
    rows = max(elements // max(row, 1), least)
    rows = 1 << rows.bit_length() - 1
    return min(rows, max(extent, 1)) if isinstance(extent, int) else rows


def _on_tile(nest: Nest, axis: int, rows: Dim, shrunk: Mapping[Buffer, Buffer]) -> Nest:
    """`nest` from the corner of the current tile, without the axes before `axis`."""
    corner = [*(outer_index(outer).dim for outer in range(axis)), TILE.dim * rows]

    def move(leaf: Load | Position) -> Expr:
        is_local = isinstance(leaf, Load) and leaf.buffer in shrunk
        layout = Layout(
            (leaf.layout if is_local else leaf.layout.shifted(corner)).offset, leaf.layout.strides[axis:]
        )
        return (
            Load(shrunk.get(leaf.buffer, leaf.buffer), layout, *leaf.args)
            if isinstance(leaf, Load)
            else Position(layout)
        )

    reduced = frozenset(old - axis for old in nest.reduced)
    return replace(nest.rewritten(rewriter(move)), shape=nest.shape[axis:], reduced=reduced)


def _sized(nest: Nest, extent: Dim, rows: Dim) -> Nest:
    is_even = isinstance(rows, int) and extent % rows == 0
    return replace(nest, shape=(rows if is_even else TILE_ROWS.dim, *nest.shape[1:]))
