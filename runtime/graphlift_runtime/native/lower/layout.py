"""Ops that rearrange elements. Most only change the layouts in an expression."""

from __future__ import annotations

import operator

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Node, Shape, dims
from graphlift_runtime.native.loops.expr import Apply, Const
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.tensor import Tensor


@rule(ops.Reshape)
def _reshape(cx: Context, node: Node, x: Tensor) -> Tensor:
    return cx.reshape(x, node.op.shape)


@rule(ops.Conform)
def _conform(cx: Context, node: Node, x: Tensor) -> Tensor:
    return Tensor(node.op.shape, x.expr)


@rule(ops.Transpose)
def _transpose(cx: Context, node: Node, x: Tensor) -> Tensor:
    return x.transposed(node.op.order)


def _moves(size: Dim) -> Dim:
    """0 where `size` turns out to be 1 at run time, and 1 where it is more."""
    return 0 if dims.bounds(size)[1] <= 1 else dims.minimum(size - 1, 1)


@rule(ops.Expand)
def _expand(cx: Context, node: Node, x: Tensor) -> Tensor:
    shape = node.op.shape
    pairs = list(zip(x.shape, shape[len(shape) - x.rank :]))
    if any(given != wanted and dims.bounds(given)[1] <= 1 for given, wanted in pairs):
        x = cx.computed(x)
    moves = [1 if given == wanted else _moves(given) for given, wanted in pairs]
    x = x.viewed(
        tuple(1 if given == 1 else wanted for given, wanted in pairs),
        lambda layout: Layout(layout.offset, tuple(map(operator.mul, layout.strides, moves))),
    )
    return cx.broadcast(x, shape)


@rule(ops.Concat)
def _concat(cx: Context, node: Node, *parts: Tensor) -> Tensor:
    axis, shape = node.op.axis, node.outputs[0].shape
    alike = [
        Tensor((*shape[:axis], part.shape[axis], *shape[axis + 1 :]), part.expr, part.location)
        for part in parts
    ]
    return cx.concat(alike, axis, grows=not isinstance(parts[0].shape[axis], int))


@rule(ops.Pad)
def _pad(cx: Context, node: Node, x: Tensor, fill: Tensor) -> Tensor:
    result = Tensor.unwritten(x.dtype, node.outputs[0].shape)
    cx.write(result, fill)
    cx.write(result.window([before for before, _ in node.op.pads], x.shape), x)
    return result


def _windows_over(x: Tensor, shape: Shape, op: ops.Windows | ops.Fold) -> Tensor:
    lead = x.rank - len(op.strides)

    def slide(layout: Layout) -> Layout:
        steps: list[Dim] = [*map(operator.mul, layout.strides[lead:] * 2, (*op.strides, *op.dilations))]
        return Layout(layout.offset, (*layout.strides[:lead], *steps))

    return x.viewed(shape, slide)


@rule(ops.Windows)
def _windows(cx: Context, node: Node, x: Tensor) -> Tensor:
    return _windows_over(cx.computed(x), node.outputs[0].shape, node.op)


@rule(ops.Fold)
def _fold(cx: Context, node: Node, x: Tensor) -> Tensor:
    result = cx.copy(Tensor(node.outputs[0].shape, Const(x.dtype, 0)))
    place = _windows_over(result, x.shape, node.op)
    total = Tensor(x.shape, Apply(operator.add, x.dtype, place.expr, x.expr))
    # With the positions within a window outermost, a row of windows is added as vectors.
    rank, lead = len(node.op.shape), x.rank - 2 * len(node.op.shape)
    order = [*range(lead), *range(lead + rank, x.rank), *range(lead, lead + rank)]
    cx.write(place.transposed(order), total.transposed(order), is_ordered=True)
    return result
