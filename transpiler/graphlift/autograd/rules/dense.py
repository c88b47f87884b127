"""Gradients of matrix products, convolution and pooling."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Shape, dims

from ...tensor.core import Tensor, apply, constant
from .table import choose, expanded, flipped, reshaped, rule, same, scalar, transposed


@rule(ops.Matmul)
def _matmul(op: ops.Matmul, position: int, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if position == 0:
        return apply(op, grad, transposed(b))
    if b.ndim == 2:  # one product sums over the batch too
        a, grad = (reshaped(x, (dims.product(x.dims[:-1]), x.dims[-1])) for x in (a, grad))
    if _is_transposed(b):  # the gradient then comes out in the layout of the tensor that `b` is a view of
        return transposed(apply(op, transposed(grad), a))
    return apply(op, transposed(a), grad)


def _is_transposed(x: Tensor) -> bool:
    data = x._data
    if isinstance(data, np.ndarray):
        return data.strides[-1] > data.strides[-2]
    return data.node is not None and data.node.op == ops.Transpose(
        (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)
    )


def _padded(x: Tensor, pads: Any, fill: float = 0) -> Tensor:
    if all(pair == (0, 0) for pair in pads):
        return x
    return apply(ops.Pad(((0, 0),) * (x.ndim - len(pads)) + pads), x, scalar(x, fill))


def _folded(op: Any, windows: Tensor, shape: Shape) -> Tensor:
    """Add windows back into a tensor of `shape`, which was padded before they were taken."""
    lead = len(shape) - len(op.pads)
    padded = tuple(size + before + after for size, (before, after) in zip(shape[lead:], op.pads))
    total = apply(ops.Fold(padded, op.strides, op.dilations), windows)
    starts = (0,) * lead + tuple(before for before, _ in op.pads)
    return apply(ops.Slice(tuple(map(ops.Span, starts, shape))), total)


@rule(ops.Conv)
def _conv(op: ops.Conv, position: int, grad: Tensor, out: Tensor, x: Tensor, filters: Tensor) -> Tensor:
    return _conv_filters(op, grad, x, filters) if position else _conv_input(op, grad, x, filters)


def _conv_input(op: ops.Conv, grad: Tensor, x: Tensor, filters: Tensor) -> Tensor:
    rank, groups = len(op.strides), op.groups
    outputs, inputs, *window = filters.dims
    pads = tuple(
        ((width - 1) * dilation - before, (width - 1) * dilation - after)
        for width, dilation, (before, after) in zip(window, op.dilations, op.pads)
    )
    if set(op.strides) == {1} and all(dims.is_nonnegative(pad) for pair in pads for pad in pair):
        # A convolution again, with each filter turned round and the two kinds of channel swapped.
        grouped = reshaped(filters, (groups, outputs // groups, inputs, *window))
        swapped = apply(ops.Transpose((0, 2, 1, *range(3, 3 + rank))), grouped)
        turned = flipped(
            reshaped(swapped, (groups * inputs, outputs // groups, *window)), *range(2, 2 + rank)
        )
        return apply(ops.Conv(op.strides, pads, op.dilations, groups), grad, turned)
    batch, _, *counts = grad.dims
    rows = reshaped(filters, (groups, outputs // groups, inputs * dims.product(window)))
    grad = reshaped(grad, (batch, groups, outputs // groups, dims.product(counts)))
    columns = reshaped(apply(ops.Matmul(), transposed(rows), grad), (batch, x.dims[1], *window, *counts))
    order = (0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))
    return _folded(op, apply(ops.Transpose(order), columns), x.dims)


def _conv_filters(op: ops.Conv, grad: Tensor, x: Tensor, filters: Tensor) -> Tensor:
    rank, groups = len(op.strides), op.groups
    outputs, inputs, *window = filters.dims
    places = grad.dims[0] * dims.product(grad.dims[2:])
    size: Any = tuple(window)
    windows = apply(ops.Windows(size, op.strides, op.dilations), _padded(x, op.pads))
    columns = apply(ops.Transpose((1, *range(2 + rank, 2 + 2 * rank), 0, *range(2, 2 + rank))), windows)
    columns = reshaped(columns, (groups, inputs * dims.product(window), places))
    rows = apply(ops.Transpose((1, 0, *range(2, 2 + rank))), grad)
    rows = reshaped(rows, (groups, outputs // groups, places))
    return reshaped(apply(ops.Matmul(), rows, transposed(columns)), filters.dims)


@rule(ops.Pool)
def _pool(op: ops.Pool, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    per_window = (*grad.dims, *[1] * len(op.size))
    grad = reshaped(grad, per_window)
    if op.combine == "add":
        return _folded(op, expanded(grad, (*out.dims, *op.size)), x.dims)
    # Of the elements that tie for the maximum, the first takes the gradient.
    windows = apply(ops.Windows(op.size, op.strides, op.dilations), _padded(x, op.pads, op.fill))
    count = math.prod(op.size)
    turns = constant(np.arange(count, dtype=np.float32).reshape(op.size))
    candidates = choose(same(windows, reshaped(out, per_window)), turns, count)
    first = apply(ops.Min(tuple(range(out.ndim, windows.ndim)), True), candidates)
    return _folded(op, choose(same(turns, first), grad, 0), x.dims)
