"""Attention, a few queries at a time: their scores live only in one thread's cache."""

from __future__ import annotations

import math
from functools import partial

from graphlift_runtime.native.dense.formula import Formula, evaluate
from graphlift_runtime.native.dense.indices import (
    broadcast_at,
    ceil_div,
    is_exactly,
    is_worth_sharing,
    unravel,
    volume,
)
from graphlift_runtime.native.dense.matmul import Shaped, packed_panel
from graphlift_runtime.native.dense.tile import Tile, tile_height, with_width
from graphlift_runtime.native.kernel import Call, kernel
from graphlift_runtime.native.llvm import Index, Type, Value
from graphlift_runtime.native.llvm.math import exp
from graphlift_runtime.native.support.pool import parallel_for
from graphlift_runtime.ops.rules import attributes


@attributes
class Attention(Shaped):
    """Takes the queries, the packed keys and values, and the operands of the formula for the scores.

    With `heads_last` the result is `[batch, queries, heads, width]`, as the next layer wants it.
    """

    formula: Formula
    heads_last: bool


class _Attention:
    def __init__(self, call: Call) -> None:
        self.call, self.b, self.op = call, call.b, call.node.op
        self.queries, self.keys, self.values, *self.operands = call.inputs
        self.element = Type.of(call.node.outputs[0].dtype)
        self.lanes = self.b.lanes(self.element)
        shape = [call.dim(size) for size in self.op.shape]
        if self.op.heads_last:
            shape[1:3] = shape[2], shape[1]
        *self.batch, self.rows, self.columns = shape
        self.length = self.values.dims[-2]
        keys, values = call.node.inputs[1:3]
        self.key_width, self.value_width = keys.shape[-1], values.shape[-1]
        vectors = ceil_div(max(self.key_width, self.value_width), self.lanes)
        self.height = tile_height(self.b.target, vectors, self.rows)
        # The spare vector keeps the rows out of each other's cache sets.
        pitch = keys.shape[-3] * ceil_div(self.key_width, self.lanes) * self.lanes + self.lanes
        self.scratch = call.scratch(self.element, self.b.target.threads * self.height * pitch)
        self.pitch = call.dim(pitch)

    def emit(self) -> None:
        b, sizes = self.b, (*self.batch, ceil_div(self.rows, self.height))
        work = (
            volume(self.batch)
            * self.rows
            * self.length
            * (self.queries.dims[-1] + self.columns)
            // self.lanes
        )
        with parallel_for(b, volume(sizes), is_worth_sharing(work)) as (item, thread):
            *leading, tile = unravel(item, sizes)
            top = tile * self.height
            count = b.least(self.rows - top, self.height)
            scores = self.scratch + thread * self.height * self.pitch
            peaks, factors = b.stack(self.element, self.height), b.stack(self.element, self.height)
            with b.loop(0, self.keys.dims[-3]) as panel:
                with_width(
                    b, self.length, panel, self.key_width, partial(self._score, leading, top, panel, scores)
                )
            # Apart, these loops let the work of one row overlap the reduction that ends the last.
            with b.loop(0, count, nonempty=True) as row:
                b.store(peaks + row, self._adjust([*leading, top + row], scores + row * self.pitch))
            with b.loop(0, count, nonempty=True) as row:
                total = self._exponentiate(scores + row * self.pitch, b.load(peaks + row))
                b.store(factors + row, b.select(b.compare("gt", self.length, 0), 1 / total, 0))
            with b.loop(0, self.values.dims[-3], nonempty=True) as panel:
                mix = partial(self._mix, leading, top, count, panel, scores, factors)
                with_width(b, self.columns, panel, self.value_width, mix)

    def _score(self, leading: list[Index], top: Index, panel: Index, scores: Value, columns: Index) -> None:
        b, queries = self.b, self.queries
        tile = Tile(b, self.element, self.height, columns if isinstance(columns, int) else self.key_width)
        rows = [b.least(top + row, self.rows - 1) for row in range(self.height)]
        starts = [broadcast_at(queries, leading) + row * queries.strides[-2] for row in rows]
        tile.add_products(
            starts, queries.strides[-1], packed_panel(self.keys, leading, panel), queries.dims[-1]
        )
        tile.save(scores + panel * self.key_width, self.pitch)

    def _adjust(self, index: list[Index], scores: Value) -> Value:
        """Scale and mask one row of scores, and give the greatest."""
        b = self.b
        peak = b.variable(-math.inf, self.element.vector(self.lanes))

        def adjust(column: Index, mask: Value | None) -> None:
            outside = partial(self._operand, index, column, mask)
            score = evaluate(self.op.formula, b.load(scores + column, self.lanes), outside)
            b.store(scores + column, score)
            # A NaN may be passed over here, since it makes the sum NaN all the same.
            is_greater = score > peak.value
            peak.set(b.select(is_greater if mask is None else is_greater & mask, score, peak.value))

        b.vector_loop(self.length, self.lanes, adjust)
        return b.reduce(peak.value, lambda x, y: b.select(x > y, x, y))

    def _operand(self, index: list[Index], column: Index, mask: Value | None, number: int) -> Value:
        view = self.operands[number]
        start = broadcast_at(view, index, 1) if view.dims else view.pointer
        if not view.dims or is_exactly(view.dims[-1], 1) or is_exactly(view.strides[-1], 0):
            return self.b.load(start, fixed=True)
        return self.b.load(start + column * view.strides[-1], self.lanes, mask, view.strides[-1])

    def _exponentiate(self, scores: Value, peak: Value) -> Value:
        """Turn one row of scores into weights, and give their sum."""
        b = self.b
        total = b.variable(0, self.element.vector(self.lanes))

        def exponentiate(column: Index, mask: Value | None) -> None:
            weight = exp(b.load(scores + column, self.lanes) - peak)
            b.store(scores + column, weight)
            total.set(total.value + (weight if mask is None else b.select(mask, weight, 0)))

        b.vector_loop(self.length, self.lanes, exponentiate)
        return b.reduce(total.value)

    def _mix(
        self,
        leading: list[Index],
        top: Index,
        count: Index,
        panel: Index,
        weights: Value,
        factors: Value,
        columns: Index,
    ) -> None:
        b, pitch = self.b, ceil_div(self.value_width, self.lanes) * self.lanes
        tile = Tile(b, self.element, self.height, columns if isinstance(columns, int) else self.value_width)
        starts = [weights + row * self.pitch for row in range(self.height)]
        tile.add_products(starts, 1, packed_panel(self.values, leading, panel), self.length)
        kept = b.stack(self.element, self.height * pitch)
        tile.save(kept, pitch)
        with b.loop(0, count, nonempty=True) as row:
            index = [leading[0], top + row, leading[1]] if self.op.heads_last else [*leading, top + row]
            for span in tile.spans:
                mixed = b.load(kept + row * pitch + span.start, span.lanes) * b.load(factors + row)
                mask = b.first_lanes(columns - span.start, span.lanes)
                self.call.store([*index, panel * self.value_width + span.start], mixed, mask)


@kernel(Attention, contiguous_axes=lambda node: [0, 3, 3, *[0] * (len(node.inputs) - 3)], has_epilogue=True)
def attention(call: Call) -> None:
    _Attention(call).emit()
