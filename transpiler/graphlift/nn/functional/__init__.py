"""Neural-network functions. They keep no state, so a trace calls them as they are."""

from typing import Any as _Any

from ...tensor.math import sigmoid, tanh
from . import flash_attention
from .activation import (
    celu,
    elu,
    elu_,
    gelu,
    glu,
    gumbel_softmax,
    hardshrink,
    hardsigmoid,
    hardswish,
    hardtanh,
    hardtanh_,
    leaky_relu,
    leaky_relu_,
    log_sigmoid,
    log_softmax,
    logsigmoid,
    maxout,
    mish,
    prelu,
    relu,
    relu6,
    relu_,
    rrelu,
    selu,
    silu,
    softmax,
    softmax_,
    softplus,
    softshrink,
    softsign,
    swiglu,
    swish,
    tanh_,
    tanhshrink,
    thresholded_relu,
    thresholded_relu_,
)
from .adaptive_pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)
from .common import (
    bilinear,
    cosine_similarity,
    embedding,
    label_smooth,
    linear,
    one_hot,
    pairwise_distance,
    sequence_mask,
)
from .conv import conv1d, conv1d_transpose, conv2d, conv2d_transpose, conv3d, conv3d_transpose, fold, unfold
from .flash_attention import scaled_dot_product_attention
from .loss import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    dice_loss,
    gaussian_nll_loss,
    kl_div,
    l1_loss,
    log_loss,
    mse_loss,
    multi_label_soft_margin_loss,
    nll_loss,
    poisson_nll_loss,
    sigmoid_focal_loss,
    smooth_l1_loss,
    soft_margin_loss,
    softmax_with_cross_entropy,
    square_error_cost,
)
from .margins import (
    cosine_embedding_loss,
    hinge_embedding_loss,
    margin_ranking_loss,
    multi_label_margin_loss,
    multi_margin_loss,
    npair_loss,
    triplet_margin_loss,
    triplet_margin_with_distance_loss,
)
from .masking import alpha_dropout, dropout, dropout1d, dropout2d, dropout3d, feature_alpha_dropout
from .norm import batch_norm, group_norm, instance_norm, layer_norm, local_response_norm, normalize, rms_norm
from .padding import pad, zeropad2d
from .pooling import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    lp_pool1d,
    lp_pool2d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_unpool1d,
    max_unpool2d,
    max_unpool3d,
)
from .resize import interpolate, upsample
from .sequences import ctc_loss, gather_tree
from .vision import affine_grid, channel_shuffle, grid_sample, pixel_shuffle, pixel_unshuffle, temporal_shift


def __getattr__(name: str) -> _Any:
    raise AttributeError(f"graphlift does not have 'paddle.nn.functional.{name}'; see docs/api.md")
