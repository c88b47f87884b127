"""Sampling images at arbitrary points, and trading space for channels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from graphlift_runtime.ir import INT64, Dim, dims, equal

from ...tensor.api import with_shared_keywords
from ...tensor.axes import expanded, part, positions, reshaped
from ...tensor.core import Tensor, as_tensor, cast, require, to_dims
from ...tensor.joining import concat, stack
from ...tensor.math import select
from .axes import channels_first, check_choice, filled, in_format, permuted, taken
from .padding import pad_last_axes


def sample(x: Tensor, images: Tensor, points: Sequence[Tensor], nearest: bool = False) -> Tensor:
    """`[..., channels]`: the values of `x[images]` at points in pixels, with zeros all around the image.

    `points` has the coordinates along each axis of space. They broadcast with `images`.
    """
    batch, channels, *sizes = x.dims
    framed = pad_last_axes(in_format(x, "NHWC"), [(1, 1)] * len(sizes) + [(0, 0)])
    pixels = reshaped(framed, [dims.product(framed.dims[:-1]), channels])
    neighbours = []
    for size, point in zip(sizes, points):
        below = point.round() if nearest else point.floor()
        choices = [(below, 1)] if nearest else [(below, below + 1 - point), (below + 1, point - below)]
        neighbours.append([(cast(at.clip(-1, as_tensor(size)), INT64) + 1, share) for at, share in choices])
    total = None
    for corner in itertools.product(*neighbours):
        row, weight = images, as_tensor(1, x.np_dtype)
        for size, (place, share) in zip(sizes, corner):
            row, weight = row * as_tensor(size + 2) + place, weight * share
        term = taken(pixels, 0, row) * weight.unsqueeze(-1)
        total = term if total is None else total + term
    return as_tensor(total, x.np_dtype)


@with_shared_keywords
def grid_sample(
    x: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = True
) -> Tensor:
    """`x` at the points of `grid`, whose last axis holds (x, y) or (x, y, z) between -1 and 1."""
    check_choice("mode", mode, "bilinear", "nearest")
    check_choice("padding_mode", padding_mode, "zeros", "border", "reflection")
    rank, message = x.ndim - 2, f"the grid {list(grid.dims)} does not fit the input {list(x.dims)}"
    if rank not in (2, 3) or grid.ndim != x.ndim:
        raise ValueError(message)
    require(equal(grid.dims[0], x.dims[0]), message)
    require(equal(grid.dims[-1], rank), message)
    points = []
    for axis, size in enumerate(x.dims[2:]):
        last = as_tensor(size - 1, grid.np_dtype)
        span, margin = (last, 0.0) if align_corners else (last + 1, 0.5)
        point = (grid[..., rank - 1 - axis] + 1) * (span / 2)
        if padding_mode == "reflection":
            point = select(span > 0, span - (point.abs() % (2 * span) - span).abs(), 0)
        points.append(point - margin if padding_mode == "zeros" else (point - margin).clip(0, last))
    images = positions(x.dims[0], 0, rank + 1)
    return channels_first(sample(x, images, points, mode == "nearest"), "NHWC")


@with_shared_keywords
def affine_grid(theta: Tensor, out_shape: Any, align_corners: bool = True) -> Tensor:
    """The grid with which `grid_sample` applies each of a batch of affine maps."""
    sizes = to_dims(out_shape)[2:]
    coordinates = [filled(sizes, 1, theta)]
    for axis, size in enumerate(sizes):
        steps, count = (
            cast(positions(size, axis, len(sizes)), theta.np_dtype),
            as_tensor(size, theta.np_dtype),
        )
        unit = 2 * steps / (count - 1).clip(1) if align_corners else (2 * steps + 1) / count
        coordinates.insert(0, expanded(unit - 1, sizes))
    points = reshaped(stack(coordinates, -1), [dims.product(sizes), len(sizes) + 1])
    return reshaped(points @ permuted(theta, 0, 2, 1), [theta.dims[0], *sizes, len(sizes)])


def _quotient(size: Dim, divisor: int, what: str) -> Dim:
    require(equal(size % divisor, 0), f"the {what}, {size}, is not a multiple of {divisor}")
    return size // divisor


@with_shared_keywords
def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: str = "NCHW") -> Tensor:
    x, k = channels_first(x, data_format, 2), upscale_factor
    batch, channels, height, width = x.dims
    channels = _quotient(channels, k * k, "number of channels")
    cells = permuted(reshaped(x, [batch, channels, k, k, height, width]), 0, 1, 4, 2, 5, 3)
    return in_format(reshaped(cells, [batch, channels, height * k, width * k]), data_format)


@with_shared_keywords
def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: str = "NCHW") -> Tensor:
    x, k = channels_first(x, data_format, 2), downscale_factor
    batch, channels, height, width = x.dims
    height, width = _quotient(height, k, "height"), _quotient(width, k, "width")
    cells = permuted(reshaped(x, [batch, channels, height, k, width, k]), 0, 1, 3, 5, 2, 4)
    return in_format(reshaped(cells, [batch, channels * k * k, height, width]), data_format)


@with_shared_keywords
def channel_shuffle(x: Tensor, groups: int, data_format: str = "NCHW") -> Tensor:
    x = channels_first(x, data_format, 2)
    batch, channels, *space = x.dims
    grouped = reshaped(x, [batch, groups, _quotient(channels, groups, "number of channels"), *space])
    return in_format(reshaped(permuted(grouped, 0, 2, 1, 3, 4), x.dims), data_format)


@with_shared_keywords
def temporal_shift(
    x: Tensor, seg_num: int, shift_ratio: float = 0.25, name: str | None = None, data_format: str = "NCHW"
) -> Tensor:
    """Take some channels of each frame from the frame before, and as many from the frame after."""
    x = channels_first(x, data_format, 2)
    clips = reshaped(x, [_quotient(x.dims[0], seg_num, "number of frames"), seg_num, *x.dims[1:]])
    padded = pad_last_axes(clips, [(1, 1), (0, 0), (0, 0), (0, 0)])
    first, second = (to_dims(as_tensor(as_tensor(x.dims[1]) * shift_ratio * k, INT64))[0] for k in (1, 2))
    bands = [(0, 0, first), (2, first, second), (1, second, x.dims[1])]
    parts = [part(part(padded, 1, frame, seg_num), 2, start, stop - start) for frame, start, stop in bands]
    return in_format(reshaped(concat(parts, 2), x.dims), data_format)
