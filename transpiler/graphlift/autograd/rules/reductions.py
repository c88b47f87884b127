"""Gradients of reductions, scans and normalisations."""

from __future__ import annotations

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT16, FLOAT32, Shape, dims

from ...tensor.core import Tensor, apply, as_tensor, cast
from .table import along, choose, expanded, filled, flipped, positions, reshaped, rule, same, scalar


def _with_axes(reduced: Tensor, axes: tuple[int, ...], shape: Shape) -> Tensor:
    return reshaped(reduced, tuple(1 if axis in axes else dim for axis, dim in enumerate(shape)))


@rule(ops.Sum)
def _sum(op: ops.Sum, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return expanded(_with_axes(grad, op.axes, x.dims), x.dims)


@rule(ops.Max, ops.Min, ops.Peak)
def _extreme(op: ops.Reduce, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    """The elements that tie share the gradient."""
    wins = same(x, _with_axes(out, op.axes, x.dims))
    winners = apply(ops.Sum(op.axes, True), cast(wins, x.np_dtype))
    return choose(wins, _with_axes(grad, op.axes, x.dims) / winners, 0)


@rule(ops.Prod)
def _prod(op: ops.Prod, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    """The product of the other elements, found without dividing, since one may be zero."""
    grad = _with_axes(grad, op.axes, x.dims)
    for axis in op.axes:
        grad = grad * _product_before(x, axis) * flipped(_product_before(flipped(x, axis), axis), axis)
        x = apply(ops.Prod((axis,), True), x)
    return grad


def _product_before(x: Tensor, axis: int) -> Tensor:
    pads = tuple((int(other == axis), 0) for other in range(x.ndim))
    running = apply(ops.Cumulate(axis, "mul"), apply(ops.Pad(pads), x, scalar(x, 1)))
    return apply(ops.Slice(along(x.dims, axis, ops.Span(0, x.dims[axis]))), running)


@rule(ops.Cumulate)
def _cumulate(op: ops.Cumulate, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    axis = op.axis

    def sum_from_here(terms: Tensor) -> Tensor:
        return flipped(apply(ops.Cumulate(axis), flipped(terms, axis)), axis)

    if op.combine == "add":
        return sum_from_here(grad)
    if op.combine == "mul":
        # Dividing by an element fails only at zeros, and of those only the first has a gradient.
        is_zero = same(x, 0)
        is_first = is_zero & same(apply(ops.Cumulate(axis), cast(is_zero, FLOAT32)), 1)
        at_first = sum_from_here(grad * apply(op, choose(is_first, 1, x)))
        return choose(is_first, at_first, sum_from_here(grad * out) / choose(is_zero, 1, x))
    indices = [positions(x.dims, other) for other in range(x.ndim)]
    indices[axis] = apply(ops.Cumulate(axis, "max"), choose(same(x, out), indices[axis], 0))
    return apply(ops.Scatter(0, "add"), filled(x, 0), grad, *indices)


@rule(ops.Softmax)
def _softmax(op: ops.Softmax, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return out * (grad - apply(ops.Sum((op.axis,), True), grad * out))


@rule(ops.Normalize)
def _normalize(op: ops.Normalize, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    if x.np_dtype == FLOAT16:
        return cast(_normalize(op, position, *[cast(part, FLOAT32) for part in (grad, out, x)]), FLOAT16)
    count = as_tensor(dims.product(x.dims[axis] for axis in op.axes), x.np_dtype)

    def mean(terms: Tensor) -> Tensor:
        return apply(ops.Sum(op.axes, True), terms) / count

    # These are the steps of the op's decomposition, so a whole training step computes them once.
    centred = x - mean(x)
    scale = 1 / apply(ops.Sqrt(), mean(centred * centred) + op.epsilon)
    return (grad - mean(grad) - out * mean(grad * out)) * scale
