"""Interpolation to another size, one axis at a time."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from graphlift_runtime.ir import FLOAT32, INT64, Dim, Shape, at_most

from ...tensor.api import with_shared_keywords
from ...tensor.axes import copied, expanded, positions, reshaped
from ...tensor.core import Tensor, as_tensor, cast, require, to_dim
from ...tensor.math import select
from .adaptive_pooling import adaptive_avg_pool
from .axes import along, channels_first, check_choice, floating, in_format, taken

RANKS = {
    "nearest": (1, 2, 3),
    "area": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "trilinear": (3,),
}


@with_shared_keywords
def interpolate(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resample the axes of space to `size`, or by `scale_factor`."""
    mode, data_format, rank = mode.lower(), data_format or "NCHW", x.ndim - 2
    check_choice("mode", mode, *RANKS)
    check_choice("align_mode", align_mode, 0, 1)
    if rank not in RANKS[mode]:
        raise ValueError(f"mode {mode!r} cannot resize an input of shape {list(x.dims)}")
    if (size is None) == (scale_factor is None):
        raise ValueError("give one of size and scale_factor")
    if (align_corners and mode == "nearest") or (antialias and mode not in ("bilinear", "bicubic")):
        raise ValueError(f"mode {mode!r} does not take {'antialias' if antialias else 'align_corners'}")

    x = channels_first(x, data_format)
    sizes, scales = x.dims[2:], None if scale_factor is None else _per_axis(scale_factor, rank)
    counts = tuple(map(_whole, _per_axis(size, rank)) if scales is None else map(_scaled, sizes, scales))
    for count in counts:
        require(at_most(1, count), f"cannot resize {list(sizes)} to {list(counts)}")
    if counts == sizes:
        return in_format(copied(x), data_format)
    if mode == "area":
        return in_format(adaptive_avg_pool(rank, x, counts, "NCHW"), data_format)
    scales = None if recompute_scale_factor or align_corners else scales

    # The last axis goes first, while the tensor is smallest: its elements are gathered one by one.
    for index in reversed(range(rank)):
        axis, length, count = index + 2, sizes[index], counts[index]
        factors = [
            k for k in (1, 2, 4, 8, 16) if count == length * k and (not scales or _is(scales[index], k))
        ]
        if factors and (mode == "nearest" or factors == [1]):
            x = _repeated(x, axis, factors[0])
            continue
        dtype = FLOAT32 if mode == "nearest" else np.promote_types(floating(x).np_dtype, FLOAT32)
        step = _step(index, sizes, counts, scales, bool(align_corners), dtype)
        targets = cast(positions(count), dtype)
        if antialias:
            x = _filtered(floating(x), axis, (targets + 0.5) * step, step, mode)
            continue
        if type(count) is not int or count == 1:  # Paddle samples a lone output at the first input
            step = select(as_tensor(count) > 1, step, 0)
        if mode == "nearest":
            x = taken(x, axis, cast(targets * step, INT64).minimum(as_tensor(length - 1)))
        else:
            is_centred = not align_corners and (align_mode == 0 or mode == "bicubic")
            sources = (targets + 0.5) * step - 0.5 if is_centred else targets * step
            x = (_cubic if mode == "bicubic" else _linear)(floating(x), axis, sources)
    return in_format(x, data_format)


@with_shared_keywords
def upsample(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
) -> Tensor:
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def _per_axis(given: Any, rank: int) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0 else [given]
    if len(items) not in (1, rank):
        raise ValueError(f"expected a size or a scale for each of {rank} axes, got {len(items)}")
    return items * (rank // len(items))


def _is(scale: Any, factor: int) -> bool:
    return isinstance(scale, int | float) and scale == factor


def _whole(size: Any) -> Dim:
    """Paddle truncates a size that is given as a float."""
    if isinstance(size, float | np.floating):
        return int(size)
    is_float = getattr(size, "kind", None) is float or (
        isinstance(size, Tensor) and size.np_dtype.kind == "f"
    )
    return to_dim(as_tensor(size, INT64) if is_float else size)


def _scaled(size: Dim, scale: Any) -> Dim:
    if isinstance(scale, int | float) and (exact := Fraction(scale)).denominator <= 256:
        return size * exact.numerator // exact.denominator
    return _whole(as_tensor(size, FLOAT32) * as_tensor(scale, FLOAT32))


def _step(
    index: int, sizes: Shape, counts: Shape, scales: Any, align_corners: bool, dtype: np.dtype
) -> Tensor:
    """The distance between neighbouring outputs, measured in inputs."""
    size, count = as_tensor(sizes[index], dtype), as_tensor(counts[index], dtype)
    if align_corners:
        return select(count > 1, (size - 1) / (count - 1), 0)
    if scales is None:
        return size / count
    # Scales so near 1 that no size changes leave the input as it is.
    is_resized = (as_tensor(list(sizes)) != as_tensor(list(counts))).any()
    return select(is_resized, 1 / as_tensor(scales[index], dtype).reshape([]), 1)


def _repeated(x: Tensor, axis: int, times: int) -> Tensor:
    before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
    copies = expanded(reshaped(x, [*before, size, 1, *after]), [*before, size, times, *after])
    return reshaped(copies, [*before, size * times, *after])


def _weighted(x: Tensor, axis: int, places: Tensor, weights: Tensor) -> Tensor:
    inside = cast(places, INT64).clip(0, as_tensor(x.dims[axis] - 1))
    return taken(x, axis, inside) * along(cast(weights, x.np_dtype), axis, x.ndim)


def _linear(x: Tensor, axis: int, sources: Tensor) -> Tensor:
    below = sources.floor()
    share = sources - below
    return _weighted(x, axis, below, 1 - share) + _weighted(x, axis, below + 1, share)


def _cubic_kernel(distance: Tensor, sharpness: float) -> Tensor:
    """Keys' cubic, which is zero from a distance of 2 on."""
    d, a = distance.abs().clip(max=2), sharpness
    return select(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)


def _cubic(x: Tensor, axis: int, sources: Tensor) -> Tensor:
    taps = [sources.floor() + offset for offset in (-1, 0, 1, 2)]
    a, b, c, d = [_weighted(x, axis, tap, _cubic_kernel(sources - tap, -0.75)) for tap in taps]
    return a + b + c + d


def _filtered(x: Tensor, axis: int, centres: Tensor, step: Tensor, mode: str) -> Tensor:
    """Resample with a kernel that widens with the step, so that shrinking does not alias."""
    distances = (cast(positions(x.dims[axis]), step.np_dtype).unsqueeze(1) + 0.5 - centres) / step.clip(1)
    weights = _cubic_kernel(distances, -0.5) if mode == "bicubic" else (1 - distances.abs()).clip(0)
    return (x.moveaxis(axis, -1) @ cast(weights / weights.sum(0), x.np_dtype)).moveaxis(-1, axis)
