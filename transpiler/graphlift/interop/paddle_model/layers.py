"""The ops behind `nn`: activations, convolution, pooling, normalisation and resampling."""

from __future__ import annotations

from typing import Any

from ... import tensor as T
from ...nn import functional as F
from ...nn.functional import adaptive_pooling, pooling
from ...nn.functional.axes import is_channels_last
from ...nn.functional.conv import conv, conv_transpose
from ...nn.functional.norm import spectral_normalize
from ...tensor.core import Tensor, to_dims
from .document import Operation
from .table import RULES, constants, rule, rule_for, same_as_functions, unsupported

same_as_functions(
    F,
    """relu relu6 celu elu selu gelu silu swish hardshrink hardsigmoid hardswish leaky_relu logsigmoid
    softmax log_softmax softplus softshrink softsign thresholded_relu maxout swiglu gumbel_softmax
    one_hot label_smooth unfold fold grid_sample affine_grid pixel_shuffle pixel_unshuffle
    channel_shuffle temporal_shift gather_tree""",
)
RULES["tanh_shrink"] = F.tanhshrink


@rule
def hardtanh(x: Tensor, *, t_min: float, t_max: float) -> Tensor:
    return F.hardtanh(x, t_min, t_max)


@rule
def mish(x: Tensor, **attributes: float) -> Tensor:
    threshold = attributes.pop("lambda")
    return x * F.softplus(x, 1, threshold, **attributes).tanh()


@rule
def prelu(x: Tensor, alpha: Tensor, *, data_format: str, mode: str) -> Tensor:
    return T.where(x > 0, x, x * alpha) if mode == "element" else F.prelu(x, alpha.flatten(), data_format)


@rule
def rrelu(x: Tensor, *, lower: float, upper: float, is_test: bool) -> Tensor:
    return F.rrelu(x, lower, upper, not is_test)


@rule
def dropout(x: Tensor, key: Any, p: Any, *, is_test: bool, mode: str, seed: int, fix_seed: bool) -> Tensor:
    unsupported(is_test or (key is None and not fix_seed), "dropout with a fixed seed")
    mode = {"downgrade_in_infer": "downscale_in_infer"}.get(mode, mode)
    return F.dropout(x, p.item() if isinstance(p, Tensor) else p, training=not is_test, mode=mode)


@rule_for("embedding", "embedding_with_scaled_gradient")
def embedding(ids: Tensor, weight: Tensor, *, padding_idx: int, sparse: bool = False) -> Tensor:
    return F.embedding(ids, weight, None if padding_idx == -1 else padding_idx)


@rule
def linear_v2(x: Tensor, weight: Tensor, bias: Tensor, *, transpose_weight: bool = False) -> Tensor:
    return T.matmul(x, weight, transpose_y=transpose_weight) + bias


@rule
def bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return F.bilinear(x, y, weight, bias)


@rule
def sequence_mask(lengths: Tensor, longest: Tensor, *, out_dtype: str) -> Tensor:
    count = longest.item()
    return F.sequence_mask(lengths, None if isinstance(count, int) and count < 0 else count, out_dtype)


# Windows


def _padding(paddings: list[int], algorithm: str) -> Any:
    return paddings if algorithm == "EXPLICIT" else algorithm


def _layout(x: Tensor, data_format: str) -> str:
    """Paddle's ops ask only whether the channels come last, whatever the rank."""
    space = ("L", "HW", "DHW")[x.ndim - 3]
    return f"N{space}C" if is_channels_last(data_format) else f"NC{space}"


@rule_for(
    "conv2d",
    "depthwise_conv2d",
    "conv3d",
    "depthwise_conv3d",
    "depthwise_conv2d_bias",
    "depthwise_conv3d_bias",
)
def convolution(
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None = None,
    *,
    strides: list[int],
    paddings: list[int],
    padding_algorithm: str,
    dilations: list[int],
    groups: int,
    data_format: str,
) -> Tensor:
    padding = _padding(paddings, padding_algorithm)
    return conv(x.ndim - 2, x, filters, bias, strides, padding, dilations, groups, _layout(x, data_format))


@rule_for("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
def transposed_convolution(
    x: Tensor,
    filters: Tensor,
    output_size: Any,
    *,
    strides: list[int],
    paddings: list[int],
    output_padding: list[int],
    padding_algorithm: str,
    groups: int,
    dilations: list[int],
    data_format: str,
) -> Tensor:
    size = to_dims(output_size) or None
    geometry = strides, _padding(paddings, padding_algorithm), 0 if size else output_padding or 0, dilations
    return conv_transpose(x.ndim - 2, x, filters, None, *geometry, groups, size, _layout(x, data_format))


@rule_for("pool2d", "pool3d", "lp_pool2d")
def pool(
    x: Tensor,
    kernel_size: Any,
    *,
    strides: list[int],
    paddings: list[int],
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
    pooling_type: str,
    global_pooling: bool,
    adaptive: bool,
    padding_algorithm: str,
    norm_type: float = 0,
) -> Tensor:
    rank, layout = x.ndim - 2, _layout(x, data_format)
    if global_pooling or adaptive:
        counts = [1] * rank if global_pooling else to_dims(kernel_size)
        if pooling_type == "avg":
            return adaptive_pooling.adaptive_avg_pool(rank, x, counts, layout)
        unsupported(
            pooling_type == "max" and not is_channels_last(layout), f"adaptive {layout} {pooling_type}"
        )
        return adaptive_pooling.adaptive_max_pool(rank, x, counts, False)
    window = constants(kernel_size), strides, _padding(paddings, padding_algorithm)
    if pooling_type == "avg":
        return pooling.avg_pool(rank, x, *window, ceil_mode, exclusive, None, layout)
    if pooling_type == "max":
        return pooling.max_pool(rank, x, *window, False, ceil_mode, layout)
    return pooling.lp_pool(rank, x, norm_type, *window, ceil_mode, layout)


@rule_for("max_pool2d_with_index", "max_pool3d_with_index")
def max_pool_with_index(
    x: Tensor,
    *,
    kernel_size: list[int],
    strides: list[int],
    paddings: list[int],
    global_pooling: bool,
    adaptive: bool,
    ceil_mode: bool = False,
) -> Any:
    rank = x.ndim - 2
    if global_pooling or adaptive:
        return adaptive_pooling.adaptive_max_pool(rank, x, 1 if global_pooling else kernel_size, True)
    return pooling.max_pool(rank, x, kernel_size, strides, paddings, True, ceil_mode, _layout(x, "NCHW"))


@rule_for("fractional_max_pool2d", "fractional_max_pool3d")
def fractional_max_pool(
    x: Tensor, *, output_size: list[int], kernel_size: list[int], random_u: float, return_mask: bool
) -> Any:
    window = kernel_size if any(kernel_size) else None
    return adaptive_pooling.fractional_max_pool(x.ndim - 2, x, output_size, window, random_u or None, True)


@rule_for("unpool", "unpool3d")
def unpool(
    x: Tensor,
    indices: Tensor,
    output_size: Any,
    *,
    ksize: list[int],
    strides: list[int],
    data_format: str,
    **pads: Any,
) -> Tensor:
    (padding,) = pads.values()  # `padding` or `paddings`
    return pooling.max_unpool(
        x.ndim - 2, x, indices, ksize, strides, padding, _layout(x, data_format), output_size
    )


@rule_for(
    "nearest_interp",
    "linear_interp",
    "bilinear_interp",
    "bicubic_interp",
    "trilinear_interp",
    "interp_antialias",
)
def interpolate(
    x: Tensor,
    size: Any,
    size_parts: Any,
    factors: Any,
    *,
    data_format: str,
    out_d: int,
    out_h: int,
    out_w: int,
    scale: list[float],
    interp_method: str,
    align_corners: bool,
    align_mode: int,
    op: Operation,
) -> Tensor:
    size = size if size_parts is None else size_parts
    if factors is None and scale and min(scale) > 0:
        factors = scale
    if size is None and factors is None:
        size = [out_d, out_h, out_w][5 - x.ndim :]
    size, factors = (None, factors) if size is None else (to_dims(size), None)
    options = align_corners, align_mode, _layout(x, data_format)
    return F.interpolate(x, size, factors, interp_method, *options, antialias=op.name == "interp_antialias")


# Normalisation


def has_fixed_statistics(attributes: dict[str, Any]) -> bool:
    """Otherwise a batch norm uses those of its batch, and updates the running ones."""
    return attributes["use_global_stats"] or (
        attributes["is_test"] and not attributes["trainable_statistics"]
    )


@rule_for("batch_norm", "sync_batch_norm")
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Any,
    bias: Any,
    *,
    momentum: float,
    epsilon: float,
    data_format: str,
    is_test: bool,
    use_global_stats: bool,
    trainable_statistics: bool,
    op: Operation,
) -> tuple[Tensor, Tensor, Tensor]:
    is_fixed = has_fixed_statistics(op.attributes)
    layout = _layout(x, data_format) if x.ndim > 2 else "NC"
    out = F.batch_norm(x, mean, variance, scale, bias, not is_fixed, momentum, epsilon, layout, is_fixed)
    return out, mean, variance


@rule
def layer_norm(x: Tensor, scale: Any, bias: Any, *, epsilon: float, begin_norm_axis: int) -> Tensor:
    shape = x.shape[begin_norm_axis:]
    scale, bias = (None if each is None else each.reshape(shape) for each in (scale, bias))
    return F.layer_norm(x, shape, scale, bias, epsilon)


@rule
def rms_norm(x: Tensor, scale: Any, *, normalized_shape: list[int], epsilon: float) -> Tensor:
    return F.rms_norm(x, normalized_shape, scale, epsilon)


@rule
def group_norm(x: Tensor, scale: Any, bias: Any, *, epsilon: float, groups: int, data_format: str) -> Tensor:
    return F.group_norm(x, groups, epsilon, scale, bias, _layout(x, data_format) if x.ndim > 2 else "NCHW")


@rule
def instance_norm(x: Tensor, scale: Any, bias: Any, *, epsilon: float) -> Tensor:
    return F.instance_norm(x, weight=scale, bias=bias, eps=epsilon)


@rule
def spectral_norm(weight: Tensor, u: Tensor, v: Tensor, *, dim: int, power_iters: int, eps: float) -> Tensor:
    return spectral_normalize(weight, u, v, dim, power_iters, eps)[0]
