"""Ops that read or replace part of a tensor."""

from __future__ import annotations

from typing import Any

from ... import tensor as T
from ...tensor.axes import reshaped
from ...tensor.core import Tensor, constant, to_dims
from .creation import literal
from .table import constants, rule, rule_for, same_as_functions

same_as_functions(
    T,
    "gather_nd index_sample index_select index_put masked_select multiplex nonzero scatter scatter_nd_add",
)


def _key(
    x: Tensor, axes: list[int], starts: Any, ends: Any, steps: list[int], dropped: list[int]
) -> tuple[Any, ...]:
    key: list[Any] = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, to_dims(starts), to_dims(ends), steps, strict=True):
        key[axis] = start if axis in dropped else slice(start, end, step)
    return tuple(key)


@rule_for("slice")
def slice_of(
    x: Tensor, starts: Any, ends: Any, *, axes: list[int], infer_flags: list[int], decrease_axis: list[int]
) -> Tensor:
    return x[_key(x, axes, starts, ends, [1] * len(axes), decrease_axis)]


@rule
def strided_slice(x: Tensor, starts: Any, ends: Any, strides: Any, *, axes: list[int]) -> Tensor:
    return x[_key(x, axes, starts, ends, constants(strides), [])]


@rule
def set_value_with_tensor(
    x: Tensor,
    value: Tensor,
    starts: Any,
    ends: Any,
    steps: Any,
    *,
    axes: list[int],
    decrease_axes: list[int],
    none_axes: list[int],
) -> Tensor:
    key = list(_key(x, axes, starts, ends, constants(steps), decrease_axes))
    for axis in none_axes:
        key.insert(axis, None)
    x[tuple(key)] = value
    return x


@rule
def set_value(x: Tensor, *bounds: Any, shape: list[int], values: list[Any], **axes: Any) -> Tensor:
    return set_value_with_tensor(x, constant(literal(values, x.dtype).reshape(shape)), *bounds, **axes)


@rule
def gather(x: Tensor, index: Tensor, axis: Tensor) -> Tensor:
    return x.gather(index, axis=axis)


@rule
def index_add(x: Tensor, index: Tensor, value: Tensor, *, axis: int) -> Tensor:
    return T.index_add(x, index, axis, value)


@rule
def take_along_axis(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return T.take_along_axis(x, indices, axis, broadcast=False)


@rule
def put_along_axis(
    x: Tensor, indices: Tensor, values: Tensor, *, axis: int, reduce: str, include_self: bool
) -> Tensor:
    return T.put_along_axis(x, indices, values, axis, reduce, include_self, broadcast=False)


@rule
def fill_diagonal_tensor(x: Tensor, y: Tensor, *, offset: int, dim1: int, dim2: int) -> Tensor:
    return T.diagonal_scatter(x, reshaped(y, y.dims[1 - x.ndim :]), offset, dim1, dim2)


@rule
def fill_diagonal(x: Tensor, *, value: float, offset: int, wrap: bool) -> Tensor:
    return x.fill_diagonal_(value, offset, wrap and x.ndim == 2)
