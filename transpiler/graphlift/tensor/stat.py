"""Reductions and running totals."""

from __future__ import annotations

import math
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, FLOAT16, FLOAT32, INT64, dims

from .api import public, public_as
from .axes import along, part, positions, reshaped, to_axes, to_axis
from .core import Tensor, apply, as_tensor, cast, fixed, to_dtype
from .joining import concat
from .math import exp, inexact, log, maximum, select, sqrt


def _accumulator(x: Tensor, dtype: Any) -> Tensor:
    """`x` in the dtype that was asked for; by default, bools and integers add up as int64."""
    if dtype is not None:
        return cast(x, to_dtype(dtype))
    return x if x._data.dtype.kind in "fc" else cast(x, INT64)


def _count(x: Tensor, axes: tuple[int, ...]) -> Any:
    return dims.product([x.dims[axis] for axis in axes])


@public
def sum(x: Tensor, axis: Any = None, dtype: Any = None, keepdim: bool = False) -> Tensor:
    if isinstance(dtype, bool):  # PyTorch's order: sum(x, dim, keepdim)
        dtype, keepdim = None, dtype
    x = _accumulator(x, dtype)
    return apply((ops.AnyTrue if x._data.dtype == BOOL else ops.Sum)(to_axes(axis, x.ndim), bool(keepdim)), x)


@public
def prod(x: Tensor, axis: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    x = x if dtype is None else cast(x, to_dtype(dtype))
    return apply((ops.AllTrue if x.np_dtype == BOOL else ops.Prod)(to_axes(axis, x.ndim), bool(keepdim)), x)


@public
def mean(x: Tensor, axis: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    x = x if dtype is None else cast(x, to_dtype(dtype))
    axes = to_axes(axis, x.ndim)
    wide = cast(x, FLOAT32) if x._data.dtype == FLOAT16 else inexact(x)
    return cast(apply(ops.Sum(axes, bool(keepdim)), wide) / _count(x, axes), x._data.dtype)


@public_as(aliases=False)
def max(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return apply(ops.Max(to_axes(axis, x.ndim), bool(keepdim)), x)


@public_as(aliases=False)
def min(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return apply(ops.Min(to_axes(axis, x.ndim), bool(keepdim)), x)


@public
def amax(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return max(x, axis, keepdim)


@public
def amin(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return min(x, axis, keepdim)


@public
def any(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return apply(ops.AnyTrue(to_axes(axis, x.ndim), bool(keepdim)), cast(x, BOOL))


@public
def all(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return apply(ops.AllTrue(to_axes(axis, x.ndim), bool(keepdim)), cast(x, BOOL))


@public
def count_nonzero(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return sum(cast(x, BOOL), axis, None, keepdim)


@public
def nansum(x: Tensor, axis: Any = None, dtype: Any = None, keepdim: bool = False) -> Tensor:
    return sum(select(x != x, 0, x), axis, dtype, keepdim)


@public
def nanmean(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    return nansum(x, axis, None, keepdim) / sum(x == x, axis, None, keepdim)


@public
def var(
    x: Tensor, axis: Any = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: float = 1
) -> Tensor:
    wide = cast(x, FLOAT32) if x.np_dtype == FLOAT16 else inexact(x)
    centred = wide - mean(wide, axis, True)
    count = as_tensor(_count(x, to_axes(axis, x.ndim)), wide.np_dtype)
    freedom = maximum(count - (correction if unbiased is None else int(unbiased)), 0)
    return cast(sum(centred * centred, axis, None, keepdim) / freedom, inexact(x).np_dtype)


@public
def std(
    x: Tensor, axis: Any = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: float = 1
) -> Tensor:
    return sqrt(var(x, axis, unbiased, keepdim, correction=correction))


def _finite_peak(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """What to shift `x` by so that `exp` stays finite."""
    peak = apply(ops.Peak(axes, True), apply(ops.WithGradientOf(), x))
    return select(abs(peak) < math.inf, peak, 0)


@public
def logsumexp(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    x, axes = inexact(x), to_axes(axis, x.ndim)
    peak = _finite_peak(x, axes)
    total = log(sum(exp(x - peak), axes, None, keepdim))
    return total + reshaped(peak, total.dims)


@public
def softmax(x: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    x = inexact(x if dtype is None else cast(x, to_dtype(dtype)))
    vector, axis = along(x, int(x.ndim not in (0, 1, 3)) if axis is None else axis)
    return reshaped(apply(ops.Softmax(axis), vector), x.dims)


@public
def reduce_as(x: Tensor, target: Tensor) -> Tensor:
    new = x.ndim - target.ndim
    axes = tuple(axis for axis in range(x.ndim) if axis < new or target.dims[axis - new] == 1)
    return reshaped(apply(ops.Sum(axes), _accumulator(x, None)), target.dims)


# Along one axis


def _running(x: Tensor, axis: Any, combine: str) -> Tensor:
    vector, at = along(x, axis)
    result = apply(ops.Cumulate(at, combine), vector)
    return result if axis is None or x.ndim else reshaped(result, ())


@public
def cumsum(x: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    return _running(_accumulator(x, dtype), axis, "add")


@public
def cumprod(x: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    return _running(
        _accumulator(x, x.np_dtype if dtype is None and x.np_dtype != BOOL else dtype), dim, "mul"
    )


def _running_extreme(x: Tensor, axis: int | None, dtype: Any, combine: str) -> tuple[Tensor, Tensor]:
    x, axis = along(x, axis)
    is_record = (x == _running(x, axis, combine)) | (x != x)
    where = _running(select(is_record, positions(x.dims[axis], axis, x.ndim), 0), axis, "max")
    return x.take_along_axis(where, axis), cast(where, to_dtype(dtype))


@public
def cummax(x: Tensor, axis: int | None = None, dtype: Any = "int64") -> tuple[Tensor, Tensor]:
    return _running_extreme(x, axis, dtype, "max")


@public
def cummin(x: Tensor, axis: int | None = None, dtype: Any = "int64") -> tuple[Tensor, Tensor]:
    return _running_extreme(x, axis, dtype, "min")


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    size = x.dims[axis]
    count = dims.maximum(size - 1, 0)
    return part(x, axis, 0, count), part(x, axis, size - count, count)


@public
def diff(
    x: Tensor, n: int = 1, axis: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    axis = to_axis(axis, x.ndim)
    x = concat([each for each in (prepend, x, append) if each is not None], axis)
    for _ in range(fixed(n)):
        earlier, later = _neighbours(x, axis)
        x = later - earlier
    return x


def _trapezoids(y: Tensor, x: Tensor | None, dx: Any, axis: int) -> Tensor:
    if x is not None and dx is not None:
        raise ValueError("give either x or dx, not both")
    axis = to_axis(axis, y.ndim)
    if x is not None:
        x = reshaped(x, (x.dims[0], *[1] * (y.ndim - 1 - axis))) if x.ndim == 1 else x
        dx = diff(x, 1, axis - y.ndim)
    earlier, later = _neighbours(y, axis)
    return (earlier + later) * (1.0 if dx is None else dx) / 2


@public
def trapezoid(y: Tensor, x: Tensor | None = None, dx: Any = None, axis: int = -1) -> Tensor:
    return sum(_trapezoids(y, x, dx, axis), axis)


@public
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, dx: Any = None, axis: int = -1) -> Tensor:
    return cumsum(_trapezoids(y, x, dx, axis), axis)
