"""Ops along axes: reductions, scans, sorting and normalisation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, FLOAT64, INT32, INT64, Dim, Node, Shape, TensorType, Value, dims

from .arithmetic import extreme
from .graph import Wire
from .table import PATTERNS, Translator, maps


def _reduce(g: Translator, kind: str, op: Any, x: Wire) -> Wire:
    return g.op(f"Reduce{kind}", x, g.ints(op.axes), keepdims=int(op.keepdim)) if op.axes else x


def _rows(g: Translator, node: Node, x: Wire) -> tuple[Wire, Shape]:
    """`x` as a matrix whose rows are what the node reduces, and the shape of that."""
    shape, axes = node.inputs[0].shape, node.op.axes
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    matrix = (dims.product(shape[axis] for axis in kept), dims.product(shape[axis] for axis in axes))
    if (order := [*kept, *axes]) != sorted(order):
        x = g.op("Transpose", x, perm=order)
    return g.reshape(x, matrix), matrix


@maps(ops.Sum, ops.Prod)
def sum_or_product(g: Translator, node: Node, x: Wire) -> Wire:
    is_sum = isinstance(node.op, ops.Sum)
    if x.dtype.kind == "f":
        return _reduce(g, type(node.op).__name__, node.op, x)
    # ONNX Runtime reduces integers in float64, which rounds large ones and saturates. A scan is exact.
    rows, (count, length) = _rows(g, node, x)
    rows = g.op("Concat", g.expand(g.constant(int(not is_sum), x.dtype), (count, 1)), rows, axis=1)
    totals = _scan(g, rows, (count, length + 1), 1, "add" if is_sum else "mul")
    return g.reshape(g.op("Gather", totals, g.scalar(-1), axis=1), node.outputs[0].shape)


@maps(ops.AnyTrue, ops.AllTrue)
def any_or_all(g: Translator, node: Node, x: Wire) -> Wire:
    if isinstance(node.op, ops.AnyTrue):
        return _reduce(g, "Sum", node.op, x.to(FLOAT32)) > 0
    return _reduce(g, "Sum", node.op, (~x).to(FLOAT32)).equals(0)


@maps(ops.Max, ops.Min, ops.Peak)
def max_or_min(g: Translator, node: Node, x: Wire) -> Wire:
    kind = "Min" if isinstance(node.op, ops.Min) else "Max"
    if x.dtype == INT64:  # see `integers.maximum`
        rows, _ = _rows(g, node, x)
        found = g.op("GatherElements", rows, g.op(f"Arg{kind}", rows, axis=1), axis=1)
        return g.reshape(found, node.outputs[0].shape)
    result = _reduce(g, kind, node.op, x.ordered())
    if x.dtype.kind != "f":
        return result
    # ONNX Runtime may pass NaN over. A sum of magnitudes is NaN exactly if one of them is.
    return g.where(_reduce(g, "L1", node.op, x).is_nan(), math.nan, result)


@maps(ops.ArgMax, ops.ArgMin)
def position_of_extreme(g: Translator, node: Node, x: Wire) -> Wire:
    axis, keepdims = node.op.axis, int(node.op.keepdim)
    found = g.op(type(node.op).__name__, x.ordered(), dtype=INT64, axis=axis, keepdims=keepdims)
    if x.dtype.kind != "f":
        return found
    first_nan = g.op("ArgMax", x.is_nan().to(INT32), dtype=INT64, axis=axis, keepdims=keepdims)
    return g.where(g.op("ReduceL1", x, g.ints([axis]), keepdims=keepdims).is_nan(), first_nan, found)


def _scan(g: Translator, x: Wire, shape: Shape, axis: int, combine: str) -> Wire:
    if combine == "add":
        return g.op("CumSum", x, g.scalar(axis))

    # Each trip doubles how many of the elements before it an element has taken in.
    def trip(x: Wire, reach: Wire) -> list[Wire]:
        def cut(start: Wire, stop: Wire) -> Wire:
            return g.op("Slice", x, start, stop, g.ints([axis]))

        earlier, later = cut(g.size(0), -reach), cut(reach, g.size(shape[axis]))
        later = earlier * later if combine == "mul" else extreme(combine, earlier, later)
        return [goes_on(reach * 2), g.op("Concat", cut(g.size(0), reach), later, axis=axis), reach * 2]

    def goes_on(reach: Wire) -> Wire:
        return g.reshape(reach < g.size(shape[axis]), ())

    types = [TensorType(x.dtype, shape), TensorType(INT64, (1,))]
    return g.loop(goes_on(g.size(1)), [x, g.size(1)], types, trip)[0]


@maps(ops.Cumulate)
def cumulate(g: Translator, node: Node, x: Wire) -> Wire:
    return _scan(g, x, node.inputs[0].shape, node.op.axis, node.op.combine)


@maps(ops.Argsort)
def argsort(g: Translator, node: Node, x: Wire) -> Wire:
    axis, count = node.op.axis, node.op.count

    def order(keys: Wire, count: Dim) -> Wire:
        outputs = [g.wire("sorted", keys.dtype), g.wire("order", INT64)]
        g.add("TopK", [keys, g.size(count)], outputs, axis=axis, largest=int(node.op.descending))
        return outputs[1]

    if count == 0:  # ONNX's checker refuses it
        return g.expand(g.scalar(0), node.outputs[0].shape)
    if x.dtype.kind != "f":
        return order(x.ordered(), count)
    # TopK keeps ties in order, but has no place for NaN. float64 has room above float32's infinity.
    if x.dtype == FLOAT32:
        return order(g.where(x.is_nan(), math.inf, g.op("Min", x.to(FLOAT64), 1e300)), count)
    by_value = order(g.where(x.is_nan(), 0, x), node.inputs[0].shape[axis])
    nans = g.op("GatherElements", x.is_nan().to(INT32), by_value, axis=axis)
    return g.op("GatherElements", by_value, order(nans, count), axis=axis)


@maps(ops.Softmax)
def softmax(g: Translator, node: Node, x: Wire) -> Wire:
    return g.op("Softmax", x, axis=node.op.axis)


def _is_layer_norm(op: ops.Normalize, x: Value) -> bool:
    first = x.ndim - len(op.axes)
    is_last = bool(op.axes) and sorted(op.axes) == list(range(first, x.ndim))
    return is_last and x.dtype != FLOAT64 and all(isinstance(n, int) and n for n in x.shape[first:])


def _layer_norm(g: Translator, node: Node, x: Wire, *scale_and_shift: Wire) -> Wire:
    axis, epsilon = min(node.op.axes), float(node.op.epsilon)
    return g.op("LayerNormalization", x, *scale_and_shift, axis=axis, epsilon=epsilon)


@maps(ops.Normalize, takes=_is_layer_norm)
def normalize(g: Translator, node: Node, x: Wire) -> Wire:
    ones = g.expand(g.constant(np.ones((), x.dtype)), node.inputs[0].shape[min(node.op.axes) :])
    return _layer_norm(g, node, x, ones)


def _weighted_layer_norm(g: Translator, node: Node) -> Wire | None:
    """`normalize(x) * scale + shift`."""
    if not isinstance(node.op, ops.Add) or node.outputs[0].dtype != FLOAT32:
        return None
    scaled, shift = node.inputs
    if not scaled.node or not isinstance(scaled.node.op, ops.Mul):
        return None
    normal, scale = scaled.node.inputs
    if not normal.node or not isinstance(normal.node.op, ops.Normalize):
        return None
    if not scale.shape == shift.shape == normal.shape[min(normal.node.op.axes) :]:
        return None
    return _layer_norm(g, normal.node, *[g.wires[value] for value in (*normal.node.inputs, scale, shift)])


PATTERNS.append(_weighted_layer_norm)
