"""Reads feature maps at learnt offsets, and within regions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift_runtime.ir import INT64, equal

from ..conversion import converted
from ..nn.functional.axes import along, channels_first, filled, permuted, taken
from ..nn.functional.vision import sample
from ..nn.functional.windows import extent, per_axis
from ..tensor.api import with_shared_keywords
from ..tensor.axes import part, positions, reshaped
from ..tensor.core import Tensor, as_tensor, cast, require, to_dim
from ..tensor.joining import stack
from ..tensor.math import select


@with_shared_keywords
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """A convolution whose every tap is moved by `offset` (y, then x) and scaled by `mask`."""
    batch, channels, *sizes = channels_first(x, "NCHW", 2).dims
    outputs, _, *window = weight.dims
    geometry = list(
        zip(
            window,
            per_axis(stride, 2, "stride"),
            per_axis(padding, 2, "padding"),
            per_axis(dilation, 2, "dilation"),
        )
    )
    counts = [
        (size + 2 * pad - extent(width, spread)) // step + 1
        for size, (width, step, pad, spread) in zip(sizes, geometry)
    ]
    taps, planes = window[0] * window[1], batch * deformable_groups
    wanted = [batch, 2 * deformable_groups * taps, *counts]
    for given, size in zip(offset.dims, wanted, strict=True):
        require(equal(given, size), f"the offset has shape {list(offset.dims)}, not {wanted}")

    shifts = reshaped(offset, [planes, *window, 2, *counts])
    points = [
        shifts[:, :, :, axis]
        + (positions(width, axis, 4) * spread + positions(counts[axis], 2 + axis, 4) * step - pad)
        for axis, (width, step, pad, spread) in enumerate(geometry)
    ]
    columns = sample(
        reshaped(x, [planes, channels // deformable_groups, *sizes]), positions(planes, 0, 5), points
    )
    if mask is not None:
        columns = columns * reshaped(mask, [planes, *window, *counts, 1])
    depth = channels // groups * taps
    columns = reshaped(channels_first(columns, "NHWC"), [batch, groups, depth, counts[0] * counts[1]])
    out = reshaped(reshaped(weight, [groups, outputs // groups, depth]) @ columns, [batch, outputs, *counts])
    return out if bias is None else out + along(bias, 1, 4)


def image_of_each(boxes: Tensor, boxes_num: Tensor) -> Tensor:
    """The image that each box belongs to, given how many each image has."""
    require(equal(to_dim(boxes_num.sum()), boxes.dims[0]), "boxes_num does not add up to the number of boxes")
    return (positions(boxes.dims[0], 0, 2) >= boxes_num.cumsum()).sum(1)


@converted
def _pool_each(
    pool: Callable[..., Tensor], x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, *options: Any
) -> Tensor:
    """A box at a time, so that each costs what its area does."""
    bins = per_axis(output_size, 2, "output_size")
    images = image_of_each(boxes, boxes_num)
    pooled = [filled([x.dims[1], *bins], 0, x)]  # a first entry to drop, since there may be no boxes
    for index in range(boxes.shape[0]):
        pooled.append(pool(x[images[index]], boxes[index], bins, *options))
    return stack(pooled)[1:]


def _bin_weights(start: Tensor, length: Tensor, bins: int, size: Any, samples: int) -> tuple[Any, Tensor]:
    """The first pixel that a box reads along an axis, and `[bins, pixels]` weights from there on."""
    step = length / bins
    count = samples if samples > 0 else to_dim(cast(step.ceil().clip(0), INT64))
    share = 1 / as_tensor(count, step.np_dtype).clip(1)
    points = start + (positions(bins, 0, 2) + (positions(count) + 0.5) * share) * step
    last = as_tensor(size - 1, step.np_dtype)
    ends = stack([start, start + length])
    first, final = (to_dim(cast(end.clip(0, last), INT64)) for end in (ends.min().floor(), ends.max().ceil()))
    pixels = positions(final - first + 1) + as_tensor(first)
    closeness = (1 - (points.clip(0, last).unsqueeze(2) - pixels).abs()).clip(0)
    is_inside = (points >= -1) & (points <= last + 1)
    return first, select(is_inside.unsqueeze(2), closeness, 0).sum(1) * share


def _align(image: Tensor, box: Tensor, bins: tuple[int, int], samples: int, aligned: bool) -> Tensor:
    """Bilinear sampling and averaging are linear along each axis, so they are two matrix products."""
    weights = []
    for axis, corner in ((1, 1), (2, 0)):
        start, length = box[corner], box[corner + 2] - box[corner]
        start, length = (start - 0.5, length) if aligned else (start, length.clip(1))
        first, matrix = _bin_weights(start, length, bins[axis - 1], image.dims[axis], samples)
        image = part(image, axis, first, matrix.dims[1])
        weights.append(matrix)
    return weights[0] @ (image @ permuted(weights[1], 1, 0))


@converted
def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """The average of each bin of each box (x1, y1, x2, y2), sampled bilinearly."""
    return _pool_each(
        _align, x, boxes.detach() * spatial_scale, boxes_num, output_size, sampling_ratio, aligned
    )


def _maxima(image: Tensor, box: Tensor, bins: tuple[int, int]) -> Tensor:
    box = (box.abs() + 0.5).floor() * box.sign()
    for axis, corner in ((1, 1), (2, 0)):
        step, size = (box[corner + 2] - box[corner] + 1).clip(1) / bins[axis - 1], as_tensor(image.dims[axis])
        edges = positions(bins[axis - 1] + 1, 0, 2) * step
        starts = cast(edges[:-1].floor() + box[corner], INT64).clip(0, size)
        ends = cast(edges[1:].ceil() + box[corner], INT64).clip(0, size)
        places = starts + positions(to_dim((ends - starts).max().clip(1)))
        members = taken(image, axis, places.minimum(size - 1))
        image = select(along(places < ends, axis + 1, 4), members, -float("inf")).max(axis + 1)
    return select(image == -float("inf"), 0, image)  # bins outside the image


@converted
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """The maximum of each bin of each box, with the box rounded to whole pixels."""
    return _pool_each(_maxima, x, boxes.detach() * spatial_scale, boxes_num, output_size)
