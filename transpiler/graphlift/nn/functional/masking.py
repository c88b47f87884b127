"""Random masking, in training."""

from __future__ import annotations

from typing import Any

from graphlift_runtime.ir import FLOAT32

from ...tensor import random
from ...tensor.api import with_shared_keywords
from ...tensor.axes import to_axis
from ...tensor.core import Tensor, as_tensor, assign, fixed
from ...tensor.math import select
from .activation import SELU_ALPHA, SELU_SCALE
from .axes import channel_axis, check_choice


def _checked(p: Any) -> Any:
    if isinstance(p, int | float) and not 0 <= p <= 1:
        raise ValueError(f"p must lie between 0 and 1, not {p}")
    return p


def _kept(x: Tensor, p: Any, axes: Any) -> Tensor:
    """A mask with a draw for each position along `axes`, shared along the others."""
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.dims)]
    return random.rand(shape, FLOAT32) >= p


@with_shared_keywords
def dropout(
    x: Tensor,
    p: Any = 0.5,
    axis: Any = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
) -> Tensor:
    check_choice("mode", mode, "upscale_in_train", "downscale_in_infer")
    upscale, p = mode == "upscale_in_train", _checked(p)
    if isinstance(p, int | float) and p == 0:
        return x
    if training:
        given = range(x.ndim) if axis is None else axis if isinstance(axis, list | tuple) else [axis]
        kept = _kept(x, p, [to_axis(each, x.ndim) for each in given])
        share = as_tensor(1 - p, x.np_dtype)
        out = select(kept, x * select(share > 0, 1 / share, 0) if upscale else x, 0)
    else:
        out = x.clone() if upscale else x * (1 - p)
    if not inplace:
        return out
    assign(x, out)
    return x


def _drop_channels(rank: int, x: Tensor, p: float, training: bool, data_format: str) -> Tensor:
    if x.ndim != rank + 2:
        raise ValueError(f"dropout{rank}d takes an input of rank {rank + 2}, not shape {list(x.dims)}")
    return dropout(x, p, [0, channel_axis(x, data_format)], training)


@with_shared_keywords
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if input.ndim not in (2, 3):
        raise ValueError(f"dropout1d takes an input of rank 2 or 3, not shape {list(input.dims)}")
    return dropout(input, p, list(range(input.ndim - 1)), training, inplace)


@with_shared_keywords
def dropout2d(x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCHW") -> Tensor:
    return _drop_channels(2, x, p, training, data_format)


@with_shared_keywords
def dropout3d(x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCDHW") -> Tensor:
    return _drop_channels(3, x, p, training, data_format)


def _alpha_dropout(x: Tensor, p: float, training: bool, axes: range) -> Tensor:
    """Set elements to SELU's floor, then restore the mean and variance."""
    p = _checked(fixed(p))
    if not training or p == 1:
        return x * 0 if training else x
    floor = -SELU_ALPHA * SELU_SCALE
    scale = ((1 - p) * (1 + p * floor**2)) ** -0.5
    return (select(_kept(x, p, axes), x, floor) - floor * p) * scale


@with_shared_keywords
def alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    return _alpha_dropout(x, p, training, range(x.ndim))


@with_shared_keywords
def feature_alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    return _alpha_dropout(x, p, training, range(2))
