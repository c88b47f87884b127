"""Ops along axes: reductions, softmax, scans and sorting."""

from __future__ import annotations

from functools import partial

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, INT64, Node
from graphlift_runtime.native.kernels.scan import emit_scan
from graphlift_runtime.native.kernels.sort import emit_argsort, sort_key
from graphlift_runtime.native.loops.expr import Apply, Const
from graphlift_runtime.native.loops.steps import Invoke
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.elementwise import apply, cast
from graphlift_runtime.native.lower.tensor import Tensor

_REDUCTIONS = {
    **{ops.Sum: "add", ops.Prod: "mul", ops.Max: "max", ops.Peak: "max", ops.Min: "min"},
    **{ops.AnyTrue: "max", ops.AllTrue: "min"},
}


@rule(*_REDUCTIONS)
def _reduce(cx: Context, node: Node, x: Tensor) -> Tensor:
    return cx.reshape(cx.reduce(x, node.op.axes, _REDUCTIONS[type(node.op)]), node.outputs[0].shape)


@rule(ops.ArgMax, ops.ArgMin)
def _arg_reduce(cx: Context, node: Node, x: Tensor) -> Tensor:
    x = cast(x, np.dtype("uint8")) if x.dtype == BOOL else x
    reduction = "argmax" if isinstance(node.op, ops.ArgMax) else "argmin"
    return cx.reshape(cx.reduce(x, [node.op.axis], reduction, INT64), node.outputs[0].shape)


@rule(ops.Softmax)
def _softmax(cx: Context, node: Node, x: Tensor) -> Tensor:
    """The decomposition, but with one division for each row: its total is at least 1, so that is safe."""
    axes, each = [node.op.axis], partial(apply, cx, dtype=x.dtype, shape=x.shape)
    x = cx.computed(x)
    weights = cx.copy(each(ops.Exp, [each(ops.Sub, [x, cx.reduce(x, axes, "max")])]))
    total = cx.reduce(weights, axes, "add")
    scale = apply(cx, ops.Div, [Tensor((), Const(x.dtype, 1)), total], x.dtype, total.shape)
    return each(ops.Mul, [weights, scale])


@rule(ops.Cumulate)
def _cumulate(cx: Context, node: Node, x: Tensor) -> Tensor:
    x, result = Tensor.of(cx.stored(x)), Tensor.unwritten(x.dtype, x.shape)
    cx.steps.append(Invoke(emit_scan, node, [(x.load, x.shape)], [cx.stored(result)], location=node.location))
    return result


@rule(ops.Argsort)
def _argsort(cx: Context, node: Node, x: Tensor) -> Tensor:
    order = [*(axis for axis in range(x.rank) if axis != node.op.axis), node.op.axis]
    x, unsigned = x.transposed(order), np.dtype(f"u{x.dtype.itemsize}")
    keys = cx.copy(Tensor(x.shape, Apply(partial(sort_key, node.op.descending), unsigned, x.expr, cost=6)))
    result = Tensor.unwritten(INT64, (*x.shape[:-1], node.op.count))
    inputs = [(keys.load, keys.shape)]
    cx.steps.append(Invoke(emit_argsort, node, inputs, [cx.stored(result)], location=node.location))
    cx.limits[result.load.buffer] = x.shape[-1]
    return result.transposed([order.index(axis) for axis in range(x.rank)])
