"""The micro-kernel: a tile of sums in registers, and the choice of its shape.

Each step loads one row of a *panel* of the right operand, broadcasts one element from each row of the
left operand, and adds every product of the two to its own register.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple

from graphlift_runtime.ir import Dim
from graphlift_runtime.native.dense.indices import branch, ceil_div
from graphlift_runtime.native.llvm import Builder, Index, Target, Type, Value
from graphlift_runtime.native.loops.layout import estimate

CACHE_LINE = 64
# Each row may need a pointer, and so a general register, of its own.
_MOST_ROWS = 8
# This many independent sums hide the latency of a multiply-add.
_BUSY_SUMS = 8
_ROWS_AHEAD = 16
_MOST_UNROLLED_PRODUCTS = 96


class Span(NamedTuple):
    """The columns that one vector holds."""

    start: int
    lanes: int


class Panel(NamedTuple):
    """Columns of the right operand, whose rows are `step` apart. Only `readable` of them exist, if given.

    The rows of a scattered panel are not in the caches, and too far apart for the hardware to prefetch.
    """

    pointer: Value
    step: Index
    readable: Index | None = None
    is_scattered: bool = False


class Lookahead(NamedTuple):
    """Memory to bring into the L2 cache meanwhile: `pace` elements a step, which is at most `limit`."""

    pointer: Value
    pace: Index
    limit: int


def lookahead(
    b: Builder, start: Value, width: int, depth: Index, tile: Index, tiles: Index, likely_tiles: int
) -> Lookahead:
    """The share that falls to one of `tiles` tiles of fetching `depth` rows of a panel, from `start`."""
    assert start.type.pointee
    limit = max(ceil_div(width, likely_tiles), CACHE_LINE // 2 // start.type.pointee.size)
    pace = b.least(ceil_div(width, tiles), limit)
    return Lookahead(start + tile * depth * pace, pace, limit)


def spans_of(columns: int, lanes: int) -> list[Span]:
    """Whole vectors, and then the narrowest one that holds the rest."""
    return [
        Span(start, min(lanes, max(2, 1 << (columns - start - 1).bit_length())))
        for start in range(0, columns, lanes)
    ]


def tile_height(target: Target, vectors: int, rows: Index) -> int:
    """The rows of a tile that is `vectors` wide, for a product of `rows` rows."""
    most = max(1, min(_MOST_ROWS, (target.registers - 1 - vectors) // vectors))
    return ceil_div(rows, ceil_div(rows, most)) if isinstance(rows, int) else most


def panel_width(target: Target, element_size: int, shape: tuple[Dim, Dim]) -> int:
    """The columns of the tile that covers a result of this shape in the least time."""
    lanes = target.vector_bytes // element_size
    rows = max(estimate(shape[0]), 1)
    # Unknown sizes are most often multiples of a power of two.
    columns = max(shape[1], 1) if isinstance(shape[1], int) else target.registers // 8 * lanes
    needed = ceil_div(columns, lanes)

    def cost(vectors: int) -> float:
        height = tile_height(target, vectors, rows)
        panels = [
            sum(_step_cost(tall, wide) * count for tall, count in _pieces(rows, height))
            for wide, repeats in _pieces(needed, vectors)
            for _ in range(repeats)
        ]
        if rows > 3 * height or needed < _BUSY_SUMS:
            return sum(panels)
        # With so few rows, threads share out whole panels, and the one with the most sets the pace.
        return target.threads * sum(panels[: ceil_div(len(panels), target.threads)])

    vectors = min(range(min(needed, _BUSY_SUMS), 0, -1), key=cost)
    return sum(span.lanes for span in spans_of(min(columns, vectors * lanes), lanes))


def with_height(b: Builder, rows: Index, left: Index, height: int, compute: Callable[[int], None]) -> None:
    """Call `compute` with the height of the tile that starts `left` rows from the end of `rows`.

    Where `rows` is unknown, the height may exceed `left`: a few heights serve every remainder.
    """
    if isinstance(rows, int):
        heights = [size for size, count in _pieces(rows, height) if count]
    else:
        heights = sorted({height, ceil_div(height, 2), 1}, reverse=True)

    def choose(taller: int, *shorter: int) -> None:
        if shorter:
            branch(b, left > shorter[0], partial(compute, taller), partial(choose, *shorter))
        else:
            compute(taller)

    choose(*heights)


def with_width(b: Builder, columns: Index, number: Index, width: int, cover: Callable[[Index], None]) -> None:
    """Call `cover` with how many of `columns` lie in the panel of this number."""
    whole, rest = columns // width, columns % width
    if isinstance(rest, int) and isinstance(whole, int) and not (whole and rest):
        cover(rest or width)
    else:
        branch(b, number < whole, partial(cover, width), partial(cover, rest))


def _pieces(total: int, size: int) -> list[tuple[int, int]]:
    """The sizes that `total` is cut into, each with its count."""
    return [(size, total // size)] + [(total % size, 1)] * (total % size > 0)


def _step_cost(rows: int, vectors: int) -> float:
    # Panels come from the L2 cache, so their loads weigh more than the broadcasts.
    return rows * vectors + 0.3 * rows + 0.5 * vectors + 0.5


class Tile:
    """`rows` by `columns` sums, which start at zero."""

    def __init__(self, b: Builder, element: Type, rows: int, columns: int) -> None:
        self.b, self.element, self.rows, self.columns = b, element, rows, columns
        self.spans = spans_of(columns, b.lanes(element))
        self.size = rows * len(self.spans)
        # A small tile takes turns between several sets of sums.
        self._sets = [
            [b.variable(0, element.vector(span.lanes)) for _ in range(rows) for span in self.spans]
            for _ in range(max(1, min(4, _BUSY_SUMS // self.size)))
        ]

    def add_products(
        self, starts: Sequence[Value], step: Index, panel: Panel, depth: Index, ahead: Lookahead | None = None
    ) -> None:
        """Add `starts[row][k * step] * panel[k, column]` for each `k` below `depth`."""
        if isinstance(depth, int) and depth * self.size <= _MOST_UNROLLED_PRODUCTS:
            self._steps(starts, step, panel, 0, depth, ahead)
            return
        together = max(len(self._sets), 2 if self.size <= 12 else 1)
        whole = depth - depth % together if together > 1 else depth
        with self.b.loop(0, whole, together) as k:
            self._steps(starts, step, panel, k, together, ahead)
        if isinstance(depth, int):
            self._steps(starts, step, panel, whole, depth % together, None)
        elif together > 1:
            with self.b.loop(whole, depth) as k:
                self._steps(starts, step, panel, k, 1, None)

    def _steps(
        self,
        starts: Sequence[Value],
        step: Index,
        panel: Panel,
        first: Index,
        count: int,
        ahead: Lookahead | None,
    ) -> None:
        b = self.b
        sets = [[cell.value for cell in cells] for cells in self._sets[:count]]
        masks = [
            None if panel.readable is None else b.first_lanes(panel.readable - span.start, span.lanes)
            for span in self.spans
        ]
        if ahead:
            for offset in range(0, count * ahead.limit, CACHE_LINE // self.element.size):
                b.prefetch(ahead.pointer + first * ahead.pace + offset, 2)
        for k in range(count):
            line = panel.pointer + first * panel.step + k * panel.step
            vectors = [b.load(line + span.start, span.lanes, mask) for span, mask in zip(self.spans, masks)]
            for column in range(
                0, self.columns if panel.is_scattered else 0, CACHE_LINE // self.element.size
            ):
                b.prefetch(line + _ROWS_AHEAD * panel.step + column, 2)
            sums = sets[k % len(sets)]
            for row, start in enumerate(starts):
                factor = b.load(start + first * step + k * step)
                for cell, vector in enumerate(vectors, row * len(vectors)):
                    sums[cell] = b.fma(factor, vector, sums[cell])
        for cells, sums in zip(self._sets, sets):
            for variable, total in zip(cells, sums):
                variable.set(total)

    def sums(self) -> Iterator[tuple[int, Span, Value]]:
        """Each vector of sums, with its row and columns."""
        for position, cells in enumerate(zip(*self._sets)):
            row, column = divmod(position, len(self.spans))
            yield row, self.spans[column], reduce(add, [cell.value for cell in cells])

    def save(self, pointer: Value, stride: Index) -> None:
        """Write whole vectors, in rows that are `stride` apart."""
        for row, span, total in self.sums():
            self.b.store(pointer + row * stride + span.start, total)

    def restore(self, pointer: Value, stride: Index) -> None:
        for position, cell in enumerate(self._sets[0]):
            row, column = divmod(position, len(self.spans))
            cell.set(self.b.load(pointer + row * stride + self.spans[column].start, self.spans[column].lanes))
