"""Normalisation over batches, layers, groups and neighbourhoods."""

from __future__ import annotations

from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import dims, equal

from ...tensor import linalg
from ...tensor.api import with_shared_keywords
from ...tensor.axes import reshaped
from ...tensor.core import Tensor, apply, assign, cast, fixed, require, setting, to_dims
from .axes import along, channel_axis, channels_first, floating, in_format, permuted


def _normalized(x: Tensor, axes: Any, epsilon: float) -> Tensor:
    return apply(ops.Normalize(tuple(axes), float(fixed(epsilon))), floating(x))


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, axis: int) -> Tensor:
    """Scale and shift each channel, keeping the dtype of `x`."""
    dtype = x.np_dtype
    if weight is not None:
        x = x * along(_per_channel(weight, x, axis), axis, x.ndim)
    if bias is not None:
        x = x + along(_per_channel(bias, x, axis), axis, x.ndim)
    return cast(x, dtype)


def _per_channel(values: Tensor, x: Tensor, axis: int) -> Tensor:
    if values.dims != (x.dims[axis],):
        message = (
            f"an input of shape {list(x.dims)} does not have {list(values.dims)} channels on axis {axis}"
        )
        require(equal(dims.product(values.dims), x.dims[axis]), message)
        return reshaped(values, [x.dims[axis]])
    return values


@with_shared_keywords
def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
) -> Tensor:
    """Normalise by the running statistics, or else by the batch's, which then update those in place."""
    if x.ndim < 2:
        raise ValueError(f"batch_norm takes an input with batch and channel axes, not shape {list(x.dims)}")
    axis = channel_axis(x, data_format)
    if not training if use_global_stats is None else use_global_stats:
        # Both factors depend on weights alone, so a backend works them out once.
        scale = (1 if weight is None else weight) / (running_var + epsilon).sqrt()
        shift = -running_mean * scale if bias is None else bias - running_mean * scale
        return _affine(floating(x), scale, shift, axis)
    others = [other for other in range(x.ndim) if other != axis]
    with setting(grad_enabled=False):
        values = cast(x, running_mean.np_dtype)
        mean = _per_channel(values.mean(others), running_mean, 0)
        variance = (values - along(mean, axis, x.ndim)).square().mean(others)
        assign(running_mean, running_mean * momentum + mean * (1 - momentum))
        assign(running_var, running_var * momentum + variance * (1 - momentum))
    return _affine(_normalized(x, others, epsilon), weight, bias, axis)


def _trailing_axes(x: Tensor, normalized_shape: Any) -> range:
    shape = to_dims(normalized_shape)
    first = x.ndim - len(shape)
    if x.dims[first:] != shape:
        message = f"the input {list(x.dims)} does not end in normalized_shape {list(shape)}"
        require(equal(min(first, 0), 0), message)
        for given, wanted in zip(x.dims[first:], shape):
            require(equal(given, wanted), message)
    return range(first, x.ndim)


def _elementwise(values: Tensor, x: Tensor, axes: range) -> Tensor:
    """Paddle keeps the weights of a layer norm flat."""
    shape = x.dims[axes.start :]
    return cast(values if values.dims == shape else reshaped(values, shape), x.np_dtype)


@with_shared_keywords
def layer_norm(
    x: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
) -> Tensor:
    axes = _trailing_axes(x, normalized_shape)
    out = _normalized(x, axes, epsilon)
    out = out if weight is None else out * _elementwise(weight, out, axes)
    return out if bias is None else out + _elementwise(bias, out, axes)


@with_shared_keywords
def rms_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float = 1e-05
) -> Tensor:
    axes = _trailing_axes(input, normalized_shape)
    out = input * (input.square().mean(list(axes), keepdim=True) + eps).rsqrt()
    return out if weight is None else out * _elementwise(weight, out, axes)


@with_shared_keywords
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    x = channels_first(x, data_format)
    batch, channels, *space = x.dims
    require(equal(channels % num_groups, 0), f"{channels} channels do not split into {num_groups} groups")
    groups = reshaped(x, [batch, num_groups, channels // num_groups * dims.product(space)])
    out = reshaped(_normalized(groups, [2], epsilon), x.dims)
    return in_format(_affine(out, weight, bias, 1), data_format)


@with_shared_keywords
def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
) -> Tensor:
    """As in Paddle, this always uses the input's own statistics."""
    x = channels_first(x, data_format)
    return in_format(_affine(_normalized(x, range(2, x.ndim), eps), weight, bias, 1), data_format)


@with_shared_keywords
def local_response_norm(
    x: Tensor, size: int, alpha: float = 0.0001, beta: float = 0.75, k: float = 1.0, data_format: str = "NCHW"
) -> Tensor:
    x = channels_first(x, data_format)
    squares = permuted(x * x, 0, *range(2, x.ndim), 1)
    sums = apply(ops.Pool("add", (size,), (1,), ((size // 2, (size - 1) // 2),), (1,)), squares)
    return in_format(x / (channels_first(sums, "NHWC") * (alpha / size) + k) ** beta, data_format)


@with_shared_keywords
def normalize(x: Tensor, p: float = 2, axis: int = 1, epsilon: float = 1e-12) -> Tensor:
    """Divide by the `p`-norm along `axis`."""
    return x / linalg.norm(x, p, axis, keepdim=True).clip(epsilon)


def spectral_normalize(
    weight: Tensor, u: Tensor, v: Tensor, axis: int, iterations: int, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`weight` over its largest singular value, and the singular vectors after some power iterations."""
    rows = weight.moveaxis(axis, 0).flatten(1)
    with setting(grad_enabled=False):
        for _ in range(iterations):
            v = normalize(u @ rows, axis=0, epsilon=epsilon)
            u = normalize(rows @ v, axis=0, epsilon=epsilon)
    return weight / (u @ rows @ v), u, v
