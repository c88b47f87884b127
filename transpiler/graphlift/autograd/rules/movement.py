"""Gradients of ops that move, pick or replace elements."""

from __future__ import annotations

from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Poly, dims

from ...tensor.core import Tensor, apply, cast
from .table import SPARSE_RULES, along, choose, expanded, filled, reshaped, rule, same, scalar


@rule(ops.Reshape, ops.Conform)
def _reshape(op: Any, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return reshaped(grad, x.dims)


@rule(ops.Transpose)
def _transpose(op: ops.Transpose, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return apply(ops.Transpose(tuple(map(op.order.index, range(x.ndim)))), grad)


@rule(ops.Expand)
def _expand(op: ops.Expand, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    for axis, size in enumerate(x.dims, start=grad.ndim - x.ndim):
        if isinstance(size, Poly) and size != grad.dims[axis]:
            # The size is 1 or the whole, which only a run will tell: the quotient counts the copies.
            split = (*grad.dims[:axis], size, grad.dims[axis] // size, *grad.dims[axis + 1 :])
            grad = apply(ops.Sum((axis + 1,)), reshaped(grad, split))
    return grad


@rule(ops.Concat)
def _concat(op: ops.Concat, position: int, grad: Tensor, out: Tensor, *parts: Tensor) -> Tensor:
    start = sum(part.dims[op.axis] for part in parts[:position])
    return apply(ops.Slice(along(grad.dims, op.axis, ops.Span(start, parts[position].dims[op.axis]))), grad)


@rule(ops.Pad)
def _pad(op: ops.Pad, position: int, grad: Tensor, out: Tensor, x: Tensor, fill: Tensor) -> Tensor:
    inside = tuple(ops.Span(before, size) for (before, _), size in zip(op.pads, x.dims))
    return apply(ops.SetValue(inside), grad, scalar(grad, 0)) if position else apply(ops.Slice(inside), grad)


@rule(ops.Windows)
def _windows(op: ops.Windows, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return apply(ops.Fold(x.dims[-len(op.size) :], op.strides, op.dilations), grad)


@rule(ops.Fold)
def _fold(op: ops.Fold, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    size: Any = x.dims[-len(op.shape) :]
    return apply(ops.Windows(size, op.strides, op.dilations), grad)


@rule(ops.Slice, table=SPARSE_RULES)
def _add_to_slice(op: ops.Slice, total: Tensor, grad: Tensor, x: Tensor) -> Tensor:
    return apply(ops.SetValue(op.index), total, apply(op, total) + grad)


@rule(ops.Slice)
def _slice(op: ops.Slice, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return apply(ops.SetValue(op.index), filled(x, 0), grad)


@rule(ops.SetValue)
def _set_value(op: ops.SetValue, position: int, grad: Tensor, *unused: Tensor) -> Tensor:
    return apply(ops.Slice(op.index), grad) if position else apply(op, grad, scalar(grad, 0))


@rule(ops.Gather, table=SPARSE_RULES)
def _add_to_picks(op: ops.Gather, total: Tensor, grad: Tensor, x: Tensor, *indices: Tensor) -> Tensor:
    return apply(ops.Scatter(op.axis, "add"), total, grad, *indices)


@rule(ops.Scatter)
def _scatter(
    op: ops.Scatter, position: int, grad: Tensor, out: Tensor, x: Tensor, value: Tensor, *indices: Tensor
) -> Tensor:
    def picked(source: Tensor) -> Tensor:
        return apply(ops.Gather(op.axis), source, *indices)

    def counted(start: Tensor, marks: Tensor) -> Tensor:
        return apply(ops.Scatter(op.axis, "add"), start, cast(marks, start.np_dtype), *indices)

    match op.combine, position:
        case "add", _:
            return picked(grad) if position else grad
        case "set", 0:
            return apply(op, grad, scalar(grad, 0), *indices)
        case "set", _:
            return choose(_is_last_repeat(x, op.axis, indices), picked(grad), 0)
        case "mul", 0:
            return apply(op, grad, value, *indices)
        case "mul", _:
            is_zero = same(value, 0)
            factor = choose(is_zero, 1, value)
            others = picked(grad * apply(op, x, factor, *indices)) / factor
            is_only_zero = same(picked(counted(filled(x, 0), is_zero)), cast(is_zero, x.np_dtype))
            return choose(is_only_zero, others, 0)
    # The elements that tie for "max" or "min" share the gradient.
    kept, written = same(x, out), same(value, picked(out))
    each = grad / counted(cast(kept, x.np_dtype), written)
    return choose(written, picked(each), 0) if position else choose(kept, each, 0)


def _is_last_repeat(x: Tensor, axis: int, indices: tuple[Tensor, ...]) -> Tensor:
    """Whether each write survives the later ones, ready to broadcast to the shape of the picks."""
    end = axis + len(indices)
    picks = sum(indices[1:], indices[0]).dims
    turns = reshaped(apply(ops.Iota(dims.product(picks))), picks)
    winners = apply(ops.Scatter(), expanded(scalar(turns, 0), x.dims[axis:end]), turns, *indices)
    return reshaped(same(apply(ops.Gather(), winners, *indices), turns), (*picks, *[1] * (x.ndim - end)))
