"""Ops that read or replace part of a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence

from graphlift_runtime import ops
from graphlift_runtime.ir import INT32, INT64, Dim, Node, Shape, dims
from graphlift_runtime.ops.rules import replace_at

from .graph import Wire
from .table import Translator, maps


def _ascending(g: Translator, x: Wire, spans: dict[int, ops.Span]) -> Wire:
    starts = [span.start for span in spans.values()]
    stops = [span.start + span.size * span.step for span in spans.values()]
    steps = [span.step for span in spans.values()]
    return g.op("Slice", x, g.sizes(starts), g.sizes(stops), g.ints(spans), g.ints(steps)) if spans else x


def _flipped(g: Translator, x: Wire, axes: Sequence[int]) -> Wire:
    last, past_first = g.ints([-1] * len(axes)), g.ints([-(2**63)] * len(axes))
    return g.op("Slice", x, last, past_first, g.ints(axes), last) if axes else x


def _partial_spans(index: ops.Index, shape: Shape) -> tuple[dict[int, ops.Span], list[int]]:
    """The spans that take less than their axis, each made to ascend; and the axes of those that did not.

    ONNX clamps the ends of a descending slice in such a way that it cannot state every empty one.
    """
    spans, descending = {}, []
    for axis, span in enumerate(index):
        if isinstance(span, ops.Span):
            if span.step < 0:
                span = ops.Span(span.start + (span.size - 1) * span.step, span.size, -span.step)
                descending.append(axis)
            if span != ops.Span(0, shape[axis]):
                spans[axis] = span
    return spans, descending


@maps(ops.Slice, widens=False)
def slice_of(g: Translator, node: Node, x: Wire) -> Wire:
    spans, descending = _partial_spans(node.op.index, node.inputs[0].shape)
    x = _flipped(g, _ascending(g, x, spans), descending)
    for axis, entry in reversed(list(enumerate(node.op.index))):
        if not isinstance(entry, ops.Span):
            x = g.op("Gather", x, g.scalar(entry), axis=axis)
    return x


def _from_start(position: Dim, size: Dim) -> Dim:
    if dims.is_nonnegative(position):
        return position
    return position + size if isinstance(position, int) else position % size


def _replaced(g: Translator, x: Wire, shape: Shape, spans: dict[int, ops.Span], value: Wire) -> Wire:
    if not spans:
        return value
    (axis, span), *others = spans.items()
    inner = replace_at(shape, axis, span.size)
    if others:
        value = _replaced(g, _ascending(g, x, {axis: span}), inner, dict(others), value)
    if span.step == 1:
        before, after = g.cut(x, axis, 0, span.start), g.cut(x, axis, span.start + span.size, shape[axis])
        return g.op("Concat", before, value, after, axis=axis)
    positions = g.iota(span.size) * span.step + g.size(span.start)
    positions = g.reshape(positions, (span.size, *[1] * (len(shape) - axis - 1)))
    return g.op("ScatterElements", x, g.expand(positions, inner), value, axis=axis)


@maps(ops.SetValue, widens=False)
def set_value(g: Translator, node: Node, x: Wire, value: Wire) -> Wire:
    shape, given = node.inputs[0].shape, node.op.index
    region = tuple(entry.size for entry in given if isinstance(entry, ops.Span))
    index = [e if isinstance(e, ops.Span) else ops.Span(_from_start(e, n), 1) for e, n in zip(given, shape)]
    if node.inputs[1].shape != region:
        value = g.expand(value, region)
    if dropped := [axis for axis, entry in enumerate(given) if not isinstance(entry, ops.Span)]:
        value = g.op("Unsqueeze", value, g.ints(dropped))
    spans, descending = _partial_spans(tuple(index), shape)
    return _replaced(g, x, shape, spans, _flipped(g, value, descending))


def _flat_positions(g: Translator, sizes: Shape, indices: Sequence[Wire]) -> Wire:
    # Looking an index up among the positions of its axis both checks it and counts it from the start.
    first, *others = (g.op("Gather", g.iota(size), index) for size, index in zip(sizes, indices))
    for size, position in zip(sizes[1:], others):
        first = first * g.scalar(size) + position
    return first


def _split(node: Node, count: int) -> tuple[Shape, Shape, Shape]:
    """The sizes of the first operand: before the indexed axes, of them, and after them."""
    shape, axis = node.inputs[0].shape, node.op.axis
    return shape[:axis], shape[axis : axis + count], shape[axis + count :]


@maps(ops.Gather, widens=False)
def gather(g: Translator, node: Node, x: Wire, *indices: Wire) -> Wire:
    lead, picked, trail = _split(node, len(indices))
    if len(indices) > 1:
        x = g.reshape(x, (*lead, dims.product(picked), *trail))
        indices = (_flat_positions(g, picked, indices),)
    return g.op("Gather", x, indices[0], axis=node.op.axis)


@maps(ops.Scatter)
def scatter(g: Translator, node: Node, x: Wire, value: Wire, *indices: Wire) -> Wire:
    lead, picked, trail = _split(node, len(indices))
    rank = max(index.ndim for index in node.inputs[2:])
    columns = zip(*[(1,) * (rank - index.ndim) + index.shape for index in node.inputs[2:]])
    picks = tuple(dims.broadcast(*column) for column in columns)
    flat = (dims.product(lead), dims.product(picks), dims.product(trail))
    positions = g.expand(g.reshape(_flat_positions(g, picked, indices), (flat[1], 1)), flat)
    value = g.reshape(g.expand(value, (*lead, *picks, *trail)), flat)
    x = g.reshape(x, (flat[0], dims.product(picked), flat[2]))

    # Not ScatterND: ONNX Runtime shares its rows among threads, so repeats of an index would race.
    def combined(x: Wire, value: Wire, combine: str) -> Wire:
        reduction = "none" if combine == "set" else combine
        return g.op("ScatterElements", x.ordered(), positions, value.ordered(), axis=1, reduction=reduction)

    result = combined(x, value, node.op.combine)
    if node.op.combine in ("max", "min") and x.dtype.kind == "f":
        result = g.where(combined(x.is_nan().to(INT32), value.is_nan(), "add") > 0, math.nan, result)
    return g.reshape(result, node.outputs[0].shape)


@maps(ops.Nonzero)
def nonzero(g: Translator, node: Node, mask: Wire) -> Wire:
    return g.op("Squeeze", g.op("NonZero", mask, dtype=INT64), g.ints([0]))
