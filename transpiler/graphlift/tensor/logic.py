"""Comparisons, truth and bits."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, Op, dims

from .api import public, public_as
from .axes import flat, part
from .core import Tensor, apply, as_tensor, cast, promote


@public_as("eq")
def equal(x: Tensor, y: Any) -> Tensor:
    return apply(ops.Equal(), *_comparable(x, y))


@public_as("ne")
def not_equal(x: Tensor, y: Any) -> Tensor:
    return apply(ops.NotEqual(), *_comparable(x, y))


@public_as("less", "lt")
def less_than(x: Tensor, y: Any) -> Tensor:
    return apply(ops.Less(), *_comparable(x, y))


@public_as("le")
def less_equal(x: Tensor, y: Any) -> Tensor:
    return apply(ops.LessEqual(), *_comparable(x, y))


@public_as("greater", "gt")
def greater_than(x: Tensor, y: Any) -> Tensor:
    return apply(ops.Less(), *_comparable(x, y)[::-1])


@public_as("ge")
def greater_equal(x: Tensor, y: Any) -> Tensor:
    return apply(ops.LessEqual(), *_comparable(x, y)[::-1])


def _comparable(x: Any, y: Any) -> list[Tensor]:
    """Narrow integers are widened to meet a Python number, which might not fit them."""
    if isinstance(x, Tensor) and x._data.dtype.kind in "iu" and not isinstance(y, Tensor):
        if not (type(y) is int and 0 <= y < 128):
            x = cast(x, np.dtype("int64"))
    return promote(x, y)


@public
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    if x.ndim != y.ndim:
        return as_tensor(False)
    # Sizes may be symbolic, so the elements that both have are compared whatever the shapes.
    shared = dims.minimum(dims.product(x.dims), dims.product(y.dims))
    same = part(flat(x), 0, 0, shared) == part(flat(y), 0, 0, shared)
    return same.all() & (as_tensor(x.dims) == as_tensor(y.dims)).all()


@public
def isclose(
    x: Tensor, y: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    gap = abs(x - y) if x.np_dtype.kind in "fc" else x.maximum(y) - x.minimum(y)
    close = (x == y) | ((gap <= atol + rtol * abs(y)) & isfinite(y))
    return close | (isnan(x) & isnan(y)) if equal_nan else close


@public
def allclose(
    x: Tensor, y: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    return isclose(x, y, rtol, atol, equal_nan).all()


@public
def isnan(x: Tensor) -> Tensor:
    return x != x


@public
def isinf(x: Tensor) -> Tensor:
    return abs(x) == math.inf


@public
def isposinf(x: Tensor) -> Tensor:
    return x == math.inf


@public
def isneginf(x: Tensor) -> Tensor:
    return x == -math.inf


@public
def isfinite(x: Tensor) -> Tensor:
    return abs(x) < math.inf


def _logical(op: Op, *operands: Any) -> Tensor:
    return apply(op, *[as_tensor(x, BOOL) for x in operands])


@public
def logical_and(x: Tensor, y: Tensor) -> Tensor:
    return _logical(ops.And(), x, y)


@public
def logical_or(x: Tensor, y: Tensor) -> Tensor:
    return _logical(ops.Or(), x, y)


@public
def logical_xor(x: Tensor, y: Tensor) -> Tensor:
    return _logical(ops.Xor(), x, y)


@public
def logical_not(x: Tensor) -> Tensor:
    return _logical(ops.Not(), x)


@public
def bitwise_and(x: Tensor, y: Tensor) -> Tensor:
    return apply(ops.And(), *promote(x, y))


@public
def bitwise_or(x: Tensor, y: Tensor) -> Tensor:
    return apply(ops.Or(), *promote(x, y))


@public
def bitwise_xor(x: Tensor, y: Tensor) -> Tensor:
    return apply(ops.Xor(), *promote(x, y))


@public_as("bitwise_invert")
def bitwise_not(x: Tensor) -> Tensor:
    return apply(ops.Not(), x)


@public
def bitwise_left_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    return apply(ops.ShiftLeft(), *promote(x, y))


@public
def bitwise_right_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True) -> Tensor:
    x, y = promote(x, y)
    shifted = apply(ops.ShiftRight(), x, y)
    if is_arithmetic or x.np_dtype.kind == "u":
        return shifted
    sign_bit = as_tensor(np.iinfo(x.np_dtype).min, x.np_dtype)
    return shifted & ~((sign_bit >> y) << 1)
