"""Activation functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from graphlift_runtime import ops

from ...tensor import random
from ...tensor.api import with_shared_keywords
from ...tensor.axes import positions, reshaped, to_axis
from ...tensor.core import Tensor, apply, assign, cast, context, promote, to_dtype
from ...tensor.math import select, sigmoid, tanh
from .axes import along, channel_axis, check_choice, chunks, floating

# Paddle's log_softmax takes no logit to be further than this below the greatest.
LEAST_LOGIT = -64.0
SELU_SCALE = 1.0507009873554804934193349852946
SELU_ALPHA = 1.6732632423543772848170429916717


def _has_gradient(x: Tensor) -> bool:
    return context.grad_enabled and not x.stop_gradient


def _clamped(x: Tensor, low: float, high: float | None = None) -> Tensor:
    """At a bound the gradient is 0, where that of `maximum` would be a half."""
    has_gradient = _has_gradient(x)
    out = apply(ops.Maximum(), *promote(x.detach() if has_gradient else x, low))
    out = out if high is None else apply(ops.Minimum(), *promote(out, high))
    if not has_gradient:
        return out
    is_free = out > low if high is None else (out > low) & (out < high)
    return apply(ops.WithGradientOf(), out, select(is_free, x, 0))


@with_shared_keywords
def relu(x: Tensor) -> Tensor:
    return _clamped(x, 0)


@with_shared_keywords
def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0) -> Tensor:
    return _clamped(floating(x), min, max)


@with_shared_keywords
def relu6(x: Tensor) -> Tensor:
    return hardtanh(x, 0.0, 6.0)


@with_shared_keywords
def leaky_relu(x: Tensor, negative_slope: Any = 0.01) -> Tensor:
    return select(x > 0, x, x * negative_slope)


@with_shared_keywords
def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW") -> Tensor:
    """A leaky ReLU with a learnt slope: one, or one for each channel."""
    if weight.ndim > 1:
        raise ValueError(f"the weight of prelu must be a vector, not shape {list(weight.dims)}")
    if weight.dims in ((), (1,)):
        return leaky_relu(x, reshaped(weight, []))
    return leaky_relu(x, along(weight, channel_axis(x, data_format), x.ndim))


@with_shared_keywords
def rrelu(x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = True) -> Tensor:
    """A leaky ReLU whose slopes are random in training."""
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"rrelu needs 0 <= lower <= upper <= 1, not {lower} and {upper}")
    share = random.rand(list(x.dims), x.np_dtype) if training else 0.5
    return leaky_relu(x, share * (upper - lower) + lower)


def _exponential_below_zero(x: Tensor, alpha: float, exponent: Tensor) -> Tensor:
    # The unused side is kept finite, since its gradient is multiplied by zero rather than dropped.
    positive = x > 0
    return select(positive, x, select(positive, 0, exponent).expm1() * alpha)


@with_shared_keywords
def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return _exponential_below_zero(x, alpha, x)


@with_shared_keywords
def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    if alpha == 0:
        raise ZeroDivisionError("the alpha of celu cannot be 0")
    return _exponential_below_zero(x, alpha, x / alpha)


@with_shared_keywords
def selu(x: Tensor, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA) -> Tensor:
    return elu(x, alpha) * scale


@with_shared_keywords
def gelu(x: Tensor, approximate: bool | str = False) -> Tensor:
    check_choice("approximate", approximate, False, True, "none", "tanh")
    x = floating(x)
    if approximate in (True, "tanh"):
        slope = math.sqrt(2 / math.pi)
        return x * 0.5 * (tanh(x * (x * x * (0.044715 * slope) + slope)) + 1.0)
    return x * 0.5 * (apply(ops.Erf(), x * math.sqrt(0.5)) + 1.0)


@with_shared_keywords
def swish(x: Tensor) -> Tensor:
    return x * sigmoid(x)


@with_shared_keywords
def silu(x: Tensor, inplace: bool = False) -> Tensor:
    return _swish_(x) if inplace else swish(x)


@with_shared_keywords
def hardsigmoid(x: Tensor, slope: float = 0.1666667, offset: float = 0.5) -> Tensor:
    return hardtanh(x * slope + offset, 0.0, 1.0)


@with_shared_keywords
def hardswish(x: Tensor) -> Tensor:
    return x * hardsigmoid(x, 1 / 6)


@with_shared_keywords
def softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    scaled = floating(x) * beta
    is_linear = scaled > threshold
    return select(is_linear, x, select(is_linear, 0, scaled).exp().log1p() / beta)


@with_shared_keywords
def mish(x: Tensor) -> Tensor:
    return x * tanh(softplus(x))


@with_shared_keywords
def log_sigmoid(x: Tensor) -> Tensor:
    negative = x < 0
    return select(negative, x, 0) - select(negative, x, -x).exp().log1p()


@with_shared_keywords
def softsign(x: Tensor) -> Tensor:
    return x / (x.abs() + 1)


@with_shared_keywords
def tanhshrink(x: Tensor) -> Tensor:
    return x - tanh(x)


@with_shared_keywords
def hardshrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    return select(x.abs() < threshold, 0, x)


@with_shared_keywords
def softshrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    if threshold < 0:
        raise ValueError(f"the threshold of softshrink cannot be negative: {threshold}")
    return select(x.abs() <= threshold, 0, x - x.sign() * threshold)


@with_shared_keywords
def thresholded_relu(x: Tensor, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    return select(x > threshold, x, value)


@with_shared_keywords
def glu(x: Tensor, axis: int = -1) -> Tensor:
    values, gates = chunks(x, 2, axis)
    return values * sigmoid(gates)


@with_shared_keywords
def swiglu(x: Tensor, y: Tensor | None = None) -> Tensor:
    gates, values = chunks(x, 2) if y is None else (x, y)
    return swish(gates) * values


@with_shared_keywords
def maxout(x: Tensor, groups: int, axis: int = 1) -> Tensor:
    """The greatest of each run of `groups` channels."""
    axis = to_axis(axis, x.ndim)
    return reshaped(x, [*x.dims[:axis], x.dims[axis] // groups, groups, *x.dims[axis + 1 :]]).max(axis + 1)


def _logits(x: Tensor, axis: Any, dtype: Any) -> tuple[Tensor, int]:
    x = floating(x if dtype is None else cast(x, to_dtype(dtype)))
    return x, to_axis(axis, x.ndim)


@with_shared_keywords
def softmax(x: Tensor, axis: int = -1, dtype: Any = None) -> Tensor:
    x, axis = _logits(x, axis, dtype)
    return apply(ops.Softmax(axis), x) if x.ndim else (x - x).exp()


@with_shared_keywords
def log_softmax(x: Tensor, axis: int = -1, dtype: Any = None) -> Tensor:
    x, axis = _logits(x, axis, dtype)
    axes = (axis,) if x.ndim else ()
    shifted = x - apply(ops.Peak(axes, True), x.detach())
    floored = shifted.detach().maximum(LEAST_LOGIT)
    floored = apply(ops.WithGradientOf(), floored, shifted) if _has_gradient(shifted) else floored
    return floored - apply(ops.Sum(axes, True), shifted.exp()).log()


@with_shared_keywords
def gumbel_softmax(x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1) -> Tensor:
    """A differentiable sample. If `hard`, it is one-hot but has the gradient of the soft one."""
    noise = -(-random.rand(list(x.dims), x.np_dtype).clip(1e-20).log()).log()
    soft = softmax((x + noise) / temperature, axis)
    if not hard:
        return soft
    axis = to_axis(axis, x.ndim)
    chosen = soft.argmax(axis, keepdim=True) == along(positions(x.dims[axis]), axis, x.ndim)
    return apply(ops.WithGradientOf(), cast(chosen, soft.np_dtype), soft)


def _in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def overwrite(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        assign(x, function(x, *args, **kwargs))
        return x

    return overwrite


elu_ = _in_place(elu)
hardtanh_ = _in_place(hardtanh)
leaky_relu_ = _in_place(leaky_relu)
relu_ = _in_place(relu)
softmax_ = _in_place(softmax)
tanh_ = _in_place(tanh)
thresholded_relu_ = _in_place(thresholded_relu)
_swish_ = _in_place(swish)
logsigmoid = log_sigmoid
