"""Products of vectors and matrices, and norms."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import dims

from .api import public, public_as
from .axes import copied, flat, listed, moved, reshaped, to_axes, to_axis
from .core import Tensor, apply, cast, fixed, promote
from .diagonals import triu_indices
from .joining import stack, unstack
from .manipulation import permute, unsqueeze
from .math import inexact, select, sqrt

MATMUL = ops.Matmul()


@public
def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    x, y = promote(x, y)
    if x._data.dtype.kind == "b":
        raise TypeError("matmul does not take bools")
    if transpose_x and x.ndim > 1:
        x = moved(x, x.ndim - 1, x.ndim - 2)
    if transpose_y and y.ndim > 1:
        y = moved(y, y.ndim - 1, y.ndim - 2)
    if x._data.ndim > 1 and y._data.ndim > 1:
        return apply(MATMUL, x, y)
    if not x.ndim or not y.ndim:
        raise ValueError("matmul cannot take a tensor of rank 0; use multiply")
    product = apply(MATMUL, x if x.ndim > 1 else unsqueeze(x, 0), y if y.ndim > 1 else unsqueeze(y, 1))
    return reshaped(product, (*product.dims[:-2], *x.dims[-2:-1], *y.dims[1:][-1:]))


@public
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    return matmul(input, mat2)


@public
def bmm(x: Tensor, y: Tensor) -> Tensor:
    if x.ndim != 3 or y.ndim != 3:
        raise ValueError(f"bmm takes tensors of rank 3, not of shapes {list(x.dims)} and {list(y.dims)}")
    return matmul(x, y)


@public
def mv(x: Tensor, vec: Tensor) -> Tensor:
    return matmul(x, vec)


@public_as("baddbmm")
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    return cast(beta * input + alpha * matmul(x, y), x.np_dtype)


@public
def multi_dot(x: Sequence[Tensor]) -> Tensor:
    return functools.reduce(matmul, x)


@public
def dot(x: Tensor, y: Tensor) -> Tensor:
    products = x * apply(ops.Conform(x.dims), y)
    return products.sum(-1, products.np_dtype)


@public
def vecdot(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    return (x.conj() * y).sum(axis)


@public
def inner(x: Tensor, y: Tensor) -> Tensor:
    return tensordot(x, y, [[-1], [-1]]) if x.ndim and y.ndim else x * y


@public_as("ger")
def outer(x: Tensor, y: Tensor) -> Tensor:
    return unsqueeze(flat(x), 1) * flat(y)


@public
def tensordot(x: Tensor, y: Tensor, axes: Any = 2) -> Tensor:
    axes = fixed(axes)
    if isinstance(axes, int):
        axes = [range(x.ndim - axes, x.ndim), range(axes)]
    left, right = map(
        listed, (axes[0], axes[:2][-1]) if axes and not isinstance(axes[0], int) else (axes, axes)
    )
    left, right = left + right[len(left) :], right + left[len(right) :]  # the shorter list is filled in
    left, right = [to_axis(axis, x.ndim) for axis in left], [to_axis(axis, y.ndim) for axis in right]
    rows, columns = ([a for a in range(z.ndim) if a not in taken] for z, taken in ((x, left), (y, right)))
    product = matmul(grouped(x, rows, left), grouped(y, right, columns))
    return reshaped(product, [*(x.dims[axis] for axis in rows), *(y.dims[axis] for axis in columns)])


def grouped(x: Tensor, *groups: Sequence[int]) -> Tensor:
    """`x` with one axis for each group of its axes."""
    ordered = permute(x, [axis for group in groups for axis in group])
    return reshaped(ordered, [dims.product([x.dims[axis] for axis in group]) for group in groups])


@public
def kron(x: Tensor, y: Tensor) -> Tensor:
    rank = max(x.ndim, y.ndim)
    outside, inside = ((1,) * (rank - z.ndim) + z.dims for z in (x, y))
    x = reshaped(x, [n for size in outside for n in (size, 1)])
    y = reshaped(y, [n for size in inside for n in (1, size)])
    return reshaped(x * y, [a * b for a, b in zip(outside, inside)])


@public
def cross(x: Tensor, y: Tensor, axis: int | None = 9) -> Tensor:
    """By default, along the first axis of size 3."""
    if axis in (9, None):
        axis = next((at for at, size in enumerate(x.shape) if size == 3), None)
    if axis is None:
        raise ValueError(f"cross needs an axis of size 3, and the shape is {list(x.dims)}")
    a, b = unstack(x, axis, 3), unstack(y, axis, 3)
    return stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], axis)


# Norms


@public
def vector_norm(x: Tensor, p: Any = 2.0, axis: Any = None, keepdim: bool = False) -> Tensor:
    x, p = inexact(x), fixed(p)
    if p == 2:
        size = abs(x) if x.np_dtype.kind == "c" else x
        return _root((size * size).sum(axis, None, keepdim), sqrt)
    size = abs(x)
    if abs(p) == math.inf:
        return size.max(axis, keepdim) if p > 0 else size.min(axis, keepdim)
    if p in (0, 1):
        return (size if p else size != 0).sum(axis, size.np_dtype, keepdim)
    return _root((size**p).sum(axis, None, keepdim), lambda total: total ** (1 / p))


def _root(total: Tensor, root: Any) -> Tensor:
    """A root is infinitely steep at zero, where the gradient of a norm is taken to be zero."""
    if total.stop_gradient:
        return root(total)
    is_zero = total == 0
    return select(is_zero, root(total.detach()), root(select(is_zero, 1, total)))


@public
def matrix_norm(x: Tensor, p: Any = "fro", axis: Sequence[int] = (-2, -1), keepdim: bool = False) -> Tensor:
    rows, columns = (to_axis(each, x.ndim) for each in axis)
    axes = to_axes([rows, columns], x.ndim)
    if p == "fro":
        return vector_norm(x, 2, axes, keepdim)
    if p in ("nuc", 2, -2):
        values = x.moveaxis([rows, columns], [-2, -1]).svdvals()
        result = values.sum(-1) if p == "nuc" else values.max(-1) if p > 0 else values.min(-1)
        return copied(unsqueeze(result, axes)) if keepdim else result
    if p not in (1, -1, math.inf, -math.inf):
        raise ValueError(f"the order of a matrix norm must be 'fro', 'nuc', ±1, ±2 or ±inf, not {p!r}")
    totals = abs(x).sum(rows if abs(p) == 1 else columns, None, True)
    return totals.max(axes, keepdim) if p > 0 else totals.min(axes, keepdim)


@public
def norm(x: Tensor, p: Any = None, axis: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    x = x if dtype is None else x.astype(dtype)
    if axis is not None and len(axes := listed(axis)) == 2:
        return matrix_norm(x, "fro" if p is None else p, axes, keepdim)
    if p == "nuc":
        return matrix_norm(x, p, (0, 1), keepdim)
    return vector_norm(x, 2 if p in (None, "fro") else p, axis, keepdim)


@public
def dist(x: Tensor, y: Tensor, p: float = 2) -> Tensor:
    return vector_norm(inexact(x) - y, p)


@public
def cdist(
    x: Tensor, y: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary"
) -> Tensor:
    """`compute_mode` only trades accuracy for speed; this is always the accurate way."""
    return vector_norm(unsqueeze(x, -2) - unsqueeze(y, -3), p, -1)


@public
def pdist(x: Tensor, p: float = 2.0) -> Tensor:
    first, second = triu_indices(x.dims[0], None, 1).unbind()
    return vector_norm(x[first] - x[second], p, -1)


@public
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    axis = to_axis(axis, x.ndim)
    sizes = vector_norm(unsqueeze(x, -1), p, [at for at in range(x.ndim + 1) if at != axis], True)[..., 0]
    return x * (max_norm / select(sizes > max_norm, sizes, max_norm))
