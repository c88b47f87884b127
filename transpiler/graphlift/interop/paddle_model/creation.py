"""Ops that make tensors: constants, ranges and random draws."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift_runtime.ops.rules import replace_at

from ... import tensor as T
from ...tensor.core import Tensor, constant, context, to_dtype
from .document import Operation
from .table import RULES, rule, rule_for, same_as_functions, unsupported

same_as_functions(T, "arange linspace logspace empty empty_like full_like meshgrid")
same_as_functions(T, "bernoulli multinomial randperm triu_indices")
RULES["range_v2"] = T.range


def literal(values: Any, dtype: Any) -> np.ndarray:
    """Paddle writes most numbers as doubles, so the largest integers have been rounded out of range."""
    dtype, array = to_dtype(dtype), np.array(values, object)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([int(min(max(item, low), high)) for item in array.flat], dtype).reshape(array.shape)
    return context.quietly(np.array(values).astype, dtype)


@rule
def full(*, shape: list[int], value: Any, dtype: str, op: Operation) -> Tensor:
    # A variable that has no value yet is a scalar, declared with the type that it will have.
    if len(op.declared.shape) != len(shape):
        shape = [1 if size < 0 else size for size in op.declared.shape]
    return T.expand(constant(literal(value, op.declared.dtype)), shape)


@rule_for("full_")
def refill(x: Tensor, *, shape: list[int], value: Any, dtype: str) -> Tensor:
    return T.expand(constant(literal(value, dtype)), shape)


@rule
def full_int_array(*, value: list[int], dtype: str) -> Tensor:
    return constant(literal(value, dtype))


@rule
def full_with_tensor(value: Tensor, shape: Any, *, dtype: str) -> Tensor:
    return T.full(shape, value, dtype)


@rule
def full_batch_size_like(
    x: Tensor, *, shape: list[int], dtype: str, value: float, input_dim_idx: int, output_dim_idx: int
) -> Tensor:
    sizes = replace_at(tuple(shape), output_dim_idx, x.dims[input_dim_idx])
    return T.expand(constant(literal(value, dtype)), sizes)


@rule
def fill(x: Tensor, value: Tensor) -> Tensor:
    return T.full_like(x, value)


@rule
def assign_value(*target: Tensor, shape: list[int], dtype: str, values: list[Any]) -> Tensor:
    return constant(literal(values, dtype).reshape(shape))


@rule_for("assign", "assign_out_", "share_data_", "memcpy", "memcpy_d2h", "memcpy_h2d")
def assign(x: Any, *target: Any, dst_place_type: int = 0) -> Any:
    return x


@rule
def eye(rows: Tensor, columns: Tensor, *, dtype: str) -> Tensor:
    return T.eye(rows.astype("int64"), columns.astype("int64"), dtype)


@rule
def tril_indices(*, rows: int, cols: int, offset: int, dtype: str) -> Tensor:
    return T.tril_indices(rows, cols, offset, dtype)


@rule
def uniform(shape: Any, low: Tensor, high: Tensor, *, dtype: str, seed: int) -> Tensor:
    return T.uniform(shape, dtype, low.item(), high.item(), seed)


@rule
def gaussian(shape: Any, *, mean: float, std: float, seed: int, dtype: str) -> Tensor:
    return T.gaussian(shape, mean, std, seed, dtype)


@rule
def randint(shape: Any, *, low: int, high: int, dtype: str) -> Tensor:
    return T.randint(low, high, shape, dtype)


@rule_for("uniform_inplace")
def uniform_like(
    x: Tensor, *, min: float, max: float, seed: int, diag_num: int, diag_step: int, diag_val: float
) -> Tensor:
    unsupported(not diag_num, "a fixed diagonal")
    return T.uniform(x.dims, x.dtype, min, max, seed)


@rule_for("gaussian_inplace")
def gaussian_like(x: Tensor, *, mean: float, std: float, seed: int) -> Tensor:
    return T.gaussian(x.dims, mean, std, seed, x.dtype)
