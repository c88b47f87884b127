"""Arithmetic and elementary functions, element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, FLOAT16, FLOAT32, FLOAT64, Op

from .api import public, public_as
from .axes import copied, reshaped
from .core import Tensor, apply, as_tensor, cast, default_dtype, promote, result_dtype

ADD, SUB, MUL, DIV, WHERE = ops.Add(), ops.Sub(), ops.Mul(), ops.Div(), ops.Where()


def inexact(x: Any) -> Tensor:
    """`x` as floats, unless it holds floats or complex numbers already."""
    x = x if type(x) is Tensor else as_tensor(x)
    return x if x._data.dtype.kind in "fc" else cast(x, default_dtype())


def select(mask: Tensor, x: Any, y: Any) -> Tensor:
    return apply(WHERE, mask, *promote(x, y))


def _named(name: str, function: Callable[[Tensor], Tensor]) -> Callable[[Any], Tensor]:
    function.__name__ = function.__qualname__ = name
    return public(function)


def _of_floats(name: str, op: Op) -> Callable[[Any], Tensor]:
    return _named(name, lambda x: apply(op, inexact(x)))


def _rounding(name: str, op: Op) -> Callable[[Any], Tensor]:
    return _named(name, lambda x: apply(op, x) if x.np_dtype.kind == "f" else copied(x))


sqrt = _of_floats("sqrt", ops.Sqrt())
exp = _of_floats("exp", ops.Exp())
expm1 = _of_floats("expm1", ops.Expm1())
log = _of_floats("log", ops.Log())
log1p = _of_floats("log1p", ops.Log1p())
sin = _of_floats("sin", ops.Sin())
cos = _of_floats("cos", ops.Cos())
tan = _of_floats("tan", ops.Tan())
asin = _of_floats("asin", ops.Asin())
acos = _of_floats("acos", ops.Acos())
tanh = _of_floats("tanh", ops.Tanh())
erf = _of_floats("erf", ops.Erf())
sigmoid = _of_floats("sigmoid", ops.Sigmoid())
floor = _rounding("floor", ops.Floor())
ceil = _rounding("ceil", ops.Ceil())
trunc = _rounding("trunc", ops.Trunc())


# Arithmetic. The operators call the plain forms, which skip the handling of keywords.


def plus(x: Any, y: Any) -> Tensor:
    x, y = promote(x, y)
    return apply(ops.Or() if x._data.dtype.kind == "b" else ADD, x, y)


def minus(x: Any, y: Any) -> Tensor:
    x, y = promote(x, y)
    return apply(ops.Xor() if x._data.dtype.kind == "b" else SUB, x, y)


def times(x: Any, y: Any) -> Tensor:
    x, y = promote(x, y)
    return apply(ops.And() if x._data.dtype.kind == "b" else MUL, x, y)


def over(x: Any, y: Any) -> Tensor:
    return apply(DIV, *promote(x, y, inexact=True))


def _numbers(x: Any, y: Any) -> list[Tensor]:
    x, y = promote(x, y)
    return (
        [as_tensor(x, np.dtype("int64")), as_tensor(y, np.dtype("int64"))] if x.np_dtype == BOOL else [x, y]
    )


@public
def add(x: Tensor, y: Tensor, *, alpha: float = 1) -> Tensor:
    return plus(x, y if type(alpha) is int and alpha == 1 else times(y, alpha))


@public_as("sub")
def subtract(x: Tensor, y: Tensor, *, alpha: float = 1) -> Tensor:
    return minus(x, y if type(alpha) is int and alpha == 1 else times(y, alpha))


@public_as("mul")
def multiply(x: Tensor, y: Tensor) -> Tensor:
    return times(x, y)


@public_as("div", "true_divide")
def divide(x: Tensor, y: Tensor, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return over(x, y)
    if rounding_mode == "floor":
        return floor_divide(x, y)
    if rounding_mode != "trunc":
        raise ValueError(f"rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")
    x, y = _numbers(x, y)
    return trunc(x / y) if x.np_dtype.kind == "f" else abs(x) // abs(y) * sign(x) * sign(y)


@public
def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    return apply(ops.FloorDiv(), *_numbers(x, y))


@public_as("mod", "floor_mod")
def remainder(x: Tensor, y: Tensor) -> Tensor:
    return apply(ops.Mod(), *_numbers(x, y))


@public
def pow(x: Tensor, y: Any) -> Tensor:
    base, exponent = _numbers(x, y)
    if type(y) in (int, float) and y in (2, 3):  # products are many times faster
        return base * base if y == 2 else base * base * base
    return apply(ops.Pow(), base, exponent)


@public_as("negative")
def neg(x: Tensor) -> Tensor:
    if x.np_dtype == BOOL:
        raise TypeError("a tensor of bools cannot be negated; use ~ or logical_not")
    return apply(ops.Neg(), x)


@public
def positive(x: Tensor) -> Tensor:
    return x


@public
def abs(x: Tensor) -> Tensor:
    return copied(x) if x.np_dtype == BOOL else apply(ops.Abs(), x)


@public
def sign(x: Tensor) -> Tensor:
    return copied(x) if x.np_dtype == BOOL else apply(ops.Sign(), x)


@public
def maximum(x: Tensor, y: Any) -> Tensor:
    return apply(ops.Maximum(), *promote(x, y))


@public
def minimum(x: Any, y: Any) -> Tensor:
    return apply(ops.Minimum(), *promote(x, y))


@public
def fmax(x: Tensor, y: Tensor) -> Tensor:
    return select((x >= y) | (y != y), x, y)


@public
def fmin(x: Tensor, y: Tensor) -> Tensor:
    return select((x <= y) | (y != y), x, y)


@public_as("clamp")
def clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    if min is None and max is None:
        return copied(x)
    if x.np_dtype.kind != "f" and result_dtype(min, max).kind == "f":
        x = inexact(x)
    # At a bound the whole gradient passes, where `maximum` would halve it.
    has_gradient = not all([getattr(each, "stop_gradient", True) for each in (x, min, max)])
    if min is not None:
        low = _like(min, x)
        x = select(x < low, low, x) if has_gradient else maximum(x, low)
    if max is not None:
        high = _like(max, x)
        x = select(x > high, high, x) if has_gradient else minimum(x, high)
    return x


def _like(scalar: Any, x: Tensor) -> Tensor:
    """A number or tensor in the dtype of `x`. One element, whatever its rank, is a scalar."""
    if x.np_dtype.kind in "iu" and isinstance(scalar, int | float):
        limits = np.iinfo(x.np_dtype)
        scalar = min(max(scalar, limits.min), limits.max)
    if type(scalar) in (int, float) and x.np_dtype.kind == "f":
        return promote(x, scalar)[1]
    tensor = as_tensor(scalar, x.np_dtype)
    return reshaped(tensor, ()) if tensor.dims == (1,) else tensor


@public
def scale(
    x: Tensor, scale: Any = 1.0, bias: Any = 0.0, bias_after_scale: bool = True, act: str | None = None
) -> Tensor:
    factor, bias = _like(scale, x), _like(bias, x)
    x = x * factor + bias if bias_after_scale else (x + bias) * factor
    activations: dict[Any, Any] = {None: positive, "tanh": tanh, "sigmoid": sigmoid}
    if act != "relu" and act not in activations:
        raise ValueError(f"act must be None, 'relu', 'tanh' or 'sigmoid', not {act!r}")
    return maximum(x, 0) if act == "relu" else activations[act](x)


@public
def add_n(inputs: Any) -> Tensor:
    first, *rest = [inputs] if isinstance(inputs, Tensor) else inputs
    return sum(rest, first) if rest else copied(first)


@public
def lerp(x: Tensor, y: Tensor, weight: Any) -> Tensor:
    x, y = promote(x, y, inexact=True)
    return x + weight * (y - x)


@public
def square(x: Tensor) -> Tensor:
    return times(x, x)


@public
def reciprocal(x: Tensor) -> Tensor:
    return over(1, x)


@public
def rsqrt(x: Tensor) -> Tensor:
    return over(1, sqrt(x))


@public
def round(x: Tensor, decimals: int = 0) -> Tensor:
    """Halves go to the even neighbour."""
    if decimals == 0:
        return apply(ops.Round(), x) if x.np_dtype.kind == "f" else copied(x)
    if decimals < 0:
        return cast(round(x / 10.0**-decimals) * 10.0**-decimals, x.np_dtype)
    return round(x * 10.0**decimals) / 10.0**decimals if x.np_dtype.kind == "f" else copied(x)


@public
def frac(x: Tensor) -> Tensor:
    return x - trunc(x)


@public
def signbit(x: Tensor) -> Tensor:
    return (x < 0) | (1 / x < 0)


@public
def copysign(x: Tensor, y: Any) -> Tensor:
    return select(signbit(as_tensor(y)), -abs(x), abs(x))


@public
def heaviside(x: Tensor, y: Tensor) -> Tensor:
    return select(x == 0, y, cast(x > 0, x.np_dtype))


@public
def nan_to_num(
    x: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    if x.np_dtype.kind != "f":
        return copied(x)
    largest = float(np.finfo(x.np_dtype).max)
    y = select(x == math.inf, largest if posinf is None else posinf, x)
    return select(x != x, nan, select(x == -math.inf, -largest if neginf is None else neginf, y))


# Logarithms and powers


@public
def log2(x: Tensor) -> Tensor:
    return _logarithm(x, 2.0)


@public
def log10(x: Tensor) -> Tensor:
    return _logarithm(x, 10.0)


def _logarithm(x: Tensor, base: float) -> Tensor:
    """Whole at the powers of `base`, since users round the result down to pick a level or a bucket."""
    x = inexact(x)
    if x.np_dtype in (FLOAT16, FLOAT32):  # the error of float64 is lost in the rounding
        return cast(log(cast(x, FLOAT64)) * (1 / math.log(base)), x.np_dtype)
    rough = log(x) / math.log(base)
    whole = round(rough)
    # A power of ten is rounded, and backends may round it either way.
    is_power = (whole != 0) & (abs(base**whole / x - 1) <= (base != 2) * math.ulp(1))
    return apply(ops.WithGradientOf(), select(is_power, whole, rough), rough)


@public
def logaddexp(x: Tensor, y: Tensor) -> Tensor:
    x, y = promote(x, y, inexact=True)
    return select(x == y, (x + y) / 2 + math.log(2), maximum(x, y) + log1p(exp(-abs(x - y))))


@public
def logit(x: Tensor, eps: float | None = None) -> Tensor:
    x = inexact(x) if eps is None else clip(inexact(x), eps, 1 - eps)
    return log(x / (1 - x))


@public
def ldexp(x: Tensor, y: Tensor) -> Tensor:
    x, y = promote(x, y, inexact=True)
    return x * 2.0**y


@public
def hypot(x: Tensor, y: Tensor) -> Tensor:
    return sqrt(square(inexact(x)) + square(inexact(y)))


# Angles and hyperbolic functions


@public
def atan2(x: Tensor, y: Any) -> Tensor:
    return apply(ops.Atan2(), *promote(x, y, inexact=True))


@public
def atan(x: Tensor) -> Tensor:
    return atan2(x, 1)


@public
def deg2rad(x: Tensor) -> Tensor:
    return x * (math.pi / 180)


@public
def rad2deg(x: Tensor) -> Tensor:
    return x * (180 / math.pi)


@public
def sinc(x: Tensor) -> Tensor:
    angle = select(x == 0, 1, x) * math.pi
    return select(x == 0, 1, sin(angle) / angle)


@public
def sinh(x: Tensor) -> Tensor:
    x = inexact(x)
    return (expm1(x) - expm1(-x)) / 2


@public
def cosh(x: Tensor) -> Tensor:
    x = inexact(x)
    return (exp(x) + exp(-x)) / 2


@public
def asinh(x: Tensor) -> Tensor:
    x = inexact(x)
    side = select(x < 0, -1, as_tensor(1, x.np_dtype))
    size = x * side
    near, far = minimum(size, 1e4), maximum(size, 1)  # each branch stays finite where the other is taken
    small = log1p(near + near * (near / (1 + sqrt(near * near + 1))))
    return side * select(size < 200, small, log(far) + log1p(sqrt(1 + 1 / (far * far))))


@public
def acosh(x: Tensor) -> Tensor:
    x = inexact(x)
    return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))


@public
def atanh(x: Tensor) -> Tensor:
    x = inexact(x)
    return (log1p(x) - log1p(-x)) / 2


@public
def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159) -> Tensor:
    return scale_b * tanh(scale_a * x)
