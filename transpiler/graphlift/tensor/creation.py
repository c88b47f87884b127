"""Tensors from data, from a fill value, and from ranges."""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, FLOAT64, INT64, Relation, at_most, dims

from . import core
from .api import public, public_as
from .axes import copied, expanded, flat, positions, reshaped, spread
from .core import (
    Number,
    Tensor,
    apply,
    cast,
    context,
    default_dtype,
    require,
    result_dtype,
    to_dim,
    to_dims,
    to_dtype,
    to_number,
    wrap,
)
from .math import select
from .place import check_device


def dtype_or(dtype: Any, default: np.dtype | None = None) -> np.dtype:
    """The dtype that was asked for, else `default`, else the default float."""
    return to_dtype(dtype) if dtype is not None else default_dtype() if default is None else default


@public
def to_tensor(data: Any, dtype: Any = None, place: Any = None, stop_gradient: bool = True) -> Tensor:
    check_device(place)
    tensor = core.as_tensor(data, None if dtype is None else to_dtype(dtype))
    if isinstance(data, Tensor) or not tensor.stop_gradient or hasattr(data, "__graphlift_tensor__"):
        tensor = apply(ops.WithGradientOf(), tensor)
    if not stop_gradient:
        tensor.stop_gradient = False
    return tensor


@public_as("asarray")
def as_tensor(data: Any, dtype: Any = None, *, copy: bool | None = None) -> Tensor:
    tensor = core.as_tensor(data, None if dtype is None else to_dtype(dtype))
    if copy is False and tensor is not data:
        raise ValueError("this tensor cannot be made without a copy")
    return copied(tensor) if copy else tensor


@public
def from_numpy(ndarray: np.ndarray) -> Tensor:
    """A copy: a tensor never sees later writes to the array."""
    return to_tensor(ndarray)


def _publish_constructor(name: str, dtype: str) -> None:
    def construct(data: Any = (), *sizes: int) -> Tensor:
        return zeros([data, *sizes], dtype) if type(data) is int else to_tensor(data, dtype)

    construct.__name__ = name
    public(construct)


_CONSTRUCTORS = dict(Bool="bool", Byte="uint8", Double="float64", Float="float32", Int="int32", Long="int64")
for _prefix, _dtype in _CONSTRUCTORS.items():
    _publish_constructor(f"{_prefix}Tensor", _dtype)


@public
def clone(x: Tensor) -> Tensor:
    return copied(x)


@public
def assign(x: Any, output: Tensor | None = None) -> Tensor:
    value = copied(core.as_tensor(x))
    if output is None:
        return value
    core.assign(output, value)
    return output


# Filled


@public
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    if isinstance(fill_value, str):
        fill_value = float(fill_value)
    if dtype is None:
        dtype = own if (own := result_dtype(fill_value)).kind in "bc" else default_dtype()
    sizes: Any = to_dims(shape)
    value = core.as_tensor(fill_value, to_dtype(dtype))
    if value.ndim or not value._stop_gradient:
        value = reshaped(apply(ops.WithGradientOf(), value), ())
    if context.recorder or min(sizes, default=0) < 0:
        return apply(ops.Expand(sizes), value)
    return wrap(np.full(sizes, core.present(value)._data))  # NumPy is slow on an array with no strides


def sizes_and_dtype(given: tuple[Any, ...], shape: Any, dtype: Any) -> tuple[Any, Any]:
    """Reads `f(shape, dtype, name)` and `f(2, 3, dtype=dtype)` alike."""
    if shape is None and not given:
        raise TypeError("the argument 'shape' is missing")
    if shape is not None:
        return shape, dtype
    if len(given) > 1 and (isinstance(given[0], list | tuple) or getattr(given[0], "ndim", 0) > 0):
        return given[0], given[1]
    return spread(given), dtype


@public_as("empty")
def zeros(*sizes: Any, shape: Any = None, dtype: Any = None) -> Tensor:
    shape, dtype = sizes_and_dtype(sizes, shape, dtype)
    return full(shape, 0, dtype)


@public
def ones(*sizes: Any, shape: Any = None, dtype: Any = None) -> Tensor:
    shape, dtype = sizes_and_dtype(sizes, shape, dtype)
    return full(shape, 1, dtype)


@public
def full_like(x: Tensor, fill_value: Any, dtype: Any = None) -> Tensor:
    return full(x.dims, fill_value, dtype_or(dtype, x.np_dtype))


@public_as("empty_like")
def zeros_like(x: Tensor, dtype: Any = None) -> Tensor:
    return full_like(x, 0, dtype)


@public
def ones_like(x: Tensor, dtype: Any = None) -> Tensor:
    return full_like(x, 1, dtype)


# Ranges


def _scalars(*given: Any) -> list[Any]:
    """Integers as numbers, whose arithmetic is exact. A float tensor keeps its own rounding."""
    tensors = [x.item() if isinstance(x, np.generic | np.ndarray) else x for x in given]
    return [
        reshaped(apply(ops.WithGradientOf(), x), ())
        if isinstance(x, Tensor) and x.np_dtype.kind == "f"
        else to_number(x)
        for x in tensors
    ]


def _progression(start: Any, step: Any, count: Any, dtype: np.dtype) -> Tensor:
    values = positions(dims.maximum(to_dim(count), 0))
    if result_dtype(start, step).kind == "f":
        values = cast(values, FLOAT64)
    if not (type(step) is int and step == 1):
        values = values * step
    return cast(values if type(start) is int and start == 0 else values + start, dtype)


def _steps(start: Any, end: Any, step: Any) -> Any:
    if isinstance(step, int | float | np.floating) and step == 0:
        raise ValueError("the step of a range cannot be zero")
    return to_number((end - start) / step)


@public
def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    start, end, step = _scalars(*((0, start) if end is None else (start, end)), step)
    dtype = dtype_or(dtype, default_dtype() if result_dtype(start, end, step).kind == "f" else INT64)
    if result_dtype(start, end, step).kind == "f":
        # The limits are rounded to the dtype first, and that decides how many steps fit between them.
        if dtype.kind == "f":
            start, end, step = (_rounded(x, np.promote_types(dtype, FLOAT32)) for x in (start, end, step))
            return _progression(start, step, math.ceil(_steps(start, end, step)), dtype)
        start, end, step = (math.trunc(to_number(x)) for x in (start, end, step))
    require(Relation(to_dim(step), "!="), "the step of a range cannot be zero")
    distance, stride = to_dim(end - start), to_dim(step)
    # Rounded up as a slice's size is, so that `arange(0, n, 2)` is known to be as long as `x[::2]`.
    toward_zero = dims.minimum(dims.maximum(stride, -1), 1)
    return _progression(start, step, (distance + stride - toward_zero) // stride, dtype)


def _rounded(x: Any, dtype: np.dtype) -> Any:
    return core.as_tensor(x, dtype) if isinstance(x, Tensor | Number) else dtype.type(x)


@public
def range(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    """Like `arange`, but `end` is included and the result is a float by default."""
    start, end, step = _scalars(*((0, start) if end is None else (start, end)), step)
    if dtype_or(dtype).kind != "f" and isinstance(step, float) and abs(step) < 1:
        raise ValueError(f"a range of integers cannot have the step {step}")
    return _progression(start, step, math.floor(_steps(start, end, step)) + 1, dtype_or(dtype))


@public
def linspace(start: Any, stop: Any, num: Any, dtype: Any = None) -> Tensor:
    dtype, count = dtype_or(dtype), to_dim(num)
    require(at_most(0, count), "linspace needs a count that is not negative")
    start, stop = (cast(core.as_tensor(x, dtype), FLOAT64) for x in _scalars(start, stop))
    index, last = positions(count), dims.maximum(count - 1, 1)
    values = start + cast(index, FLOAT64) * ((stop - start) / last)
    return cast(select(index == last, stop, values), dtype)


@public
def logspace(start: Any, stop: Any, num: Any, base: Any = 10.0, dtype: Any = None) -> Tensor:
    return cast(to_number(base) ** linspace(start, stop, num, FLOAT64), dtype_or(dtype))


@public
def meshgrid(*args: Any, indexing: str | None = "ij") -> list[Tensor]:
    if indexing not in ("ij", "xy", None):
        raise ValueError(f"indexing must be 'ij' or 'xy', not {indexing!r}")
    vectors = [flat(x) for x in (args[0] if isinstance(args[0], list | tuple) else args)]
    axes = list(builtins.range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [vectors[axis].dims[0] for axis in axes]
    return [
        expanded(reshaped(x, [size if at == axis else 1 for at, size in enumerate(shape)]), shape)
        for x, axis in zip(vectors, axes)
    ]
