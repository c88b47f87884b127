"""Makes, decodes and filters boxes. A box is (x1, y1, x2, y2)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from graphlift_runtime.ir import BOOL, INT32, INT64

from ..conversion import converted
from ..nn.functional.axes import check_choice, permuted
from ..tensor.api import with_shared_keywords
from ..tensor.axes import expanded, listed, positions, reshaped
from ..tensor.core import Tensor, as_tensor, cast
from ..tensor.creation import zeros
from ..tensor.joining import concat, stack
from ..tensor.math import select, sigmoid
from .sampling import image_of_each


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _corners(centres: Tensor, sides: Tensor) -> Tensor:
    return concat([centres - sides / 2, centres + sides / 2], -1)


def _overlaps(box: Tensor, others: Tensor) -> Tensor:
    """Intersection over union."""
    shared = (others[:, 2:].minimum(box[2:]) - others[:, :2].maximum(box[:2])).clip(0).prod(1)
    return shared / (_sides(box).prod() + _sides(others).prod(1) - shared)


@converted
def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The boxes that no better box of their category overlaps, best first. Without scores, earlier is better.

    As in Paddle, `top_k` and the categories apply only when both scores and `category_idxs` are given.
    """
    order = positions(boxes.dims[0]) if scores is None else scores.argsort(descending=True)
    kinds = None if scores is None else category_idxs
    waiting = order
    if kinds is not None:
        if categories is None:
            raise ValueError("nms needs `categories` along with `category_idxs`")
        waiting = order[(kinds[order].unsqueeze(1) == as_tensor(categories)).any(1)]
    kept = zeros(order.shape, BOOL)
    while waiting.shape[0] > 0:
        best, waiting = waiting[0], waiting[1:]
        kept[best] = True
        beaten = _overlaps(boxes[best], boxes[waiting]) > iou_threshold
        waiting = waiting[~(beaten if kinds is None else beaten & (kinds[waiting] == kinds[best]))]
    return order[kept[order]][: None if kinds is None else top_k]


@with_shared_keywords
def box_coder(
    prior_box: Tensor,
    prior_box_var: Any,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
) -> Tensor:
    """Boxes as offsets from prior boxes, `[targets, priors, 4]`, or such offsets as boxes."""
    check_choice("code_type", code_type, "encode_center_size", "decode_center_size")
    pixel = 0 if box_normalized else 1  # a box in pixels includes its far edge
    variance = as_tensor([1.0] * 4 if prior_box_var is None else prior_box_var, prior_box.np_dtype)
    if code_type == "decode_center_size" and axis == 1:
        prior_box, variance = prior_box.unsqueeze(1), variance.unsqueeze(-2)
    sides = _sides(prior_box) + pixel
    centres = prior_box[..., :2] + sides / 2
    if code_type == "encode_center_size":
        targets = target_box.unsqueeze(1)
        shifts = ((targets[..., :2] + targets[..., 2:]) / 2 - centres) / sides
        return concat([shifts, ((_sides(targets) + pixel) / sides).abs().log()], -1) / variance
    offsets = target_box * variance
    return _corners(centres + offsets[..., :2] * sides, offsets[..., 2:].exp() * sides) - as_tensor(
        [0, 0, pixel, pixel]
    )


def _cells(height: Any, width: Any) -> Tensor:
    """`[height, width, 2]`: the (x, y) of each cell."""
    return stack([expanded(at, [height, width]) for at in (positions(width), positions(height, 0, 2))], -1)


@with_shared_keywords
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    """SSD's anchors for each cell of `input`, as fractions of `image`, and their variances."""
    ratios = [1.0]
    for ratio in listed(aspect_ratios):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    larger = [size for size in listed(max_sizes or []) if size > 0]
    shapes = []
    for index, size in enumerate(listed(min_sizes)):
        own = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        if larger:
            own.insert(1 if min_max_aspect_ratios_order else len(own), (math.sqrt(size * larger[index]),) * 2)
        shapes += own
    dtype = input.np_dtype
    extent, cells = as_tensor(image.dims[:1:-1], dtype), as_tensor(input.dims[:1:-1], dtype)
    centres = (cast(_cells(*input.dims[2:]), dtype) + offset) * (
        as_tensor(steps, dtype) if all(steps) else extent / cells
    )
    boxes = _corners(centres.unsqueeze(2) / extent, as_tensor(shapes, dtype) / extent)
    return boxes.clip(0, 1) if clip else boxes, expanded(as_tensor(variance, dtype), boxes.dims)


@with_shared_keywords
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """The boxes and class scores of a YOLOv3 head; zeros where the confidence is below `conf_thresh`."""
    (batch, _, height, width), count, dtype = x.dims, len(anchors) // 2, x.np_dtype
    entries = x[:, count:] if iou_aware else x
    entries = permuted(reshaped(entries, [batch, count, 5 + class_num, height, width]), 0, 1, 3, 4, 2)
    confidence = sigmoid(entries[..., 4:5])
    if iou_aware:
        confidence = (
            confidence ** (1 - iou_aware_factor) * sigmoid(x[:, :count]).unsqueeze(-1) ** iou_aware_factor
        )
    extent = reshaped(cast(img_size, dtype).flip(1), [batch, 1, 1, 1, 2])
    cell = extent / as_tensor([width, height], dtype)
    centres = (_cells(height, width) + (sigmoid(entries[..., :2]) - 0.5) * scale_x_y + 0.5) * cell
    sides = (
        entries[..., 2:4].exp()
        * reshaped(as_tensor(anchors, dtype), [count, 1, 1, 2])
        * cell
        / downsample_ratio
    )
    boxes = _corners(centres, sides)
    if clip_bbox:
        boxes = concat([boxes[..., :2].clip(0), boxes[..., 2:].minimum(extent - 1)], -1)
    is_doubtful, scores = confidence < conf_thresh, confidence * sigmoid(entries[..., 5:])
    return select(is_doubtful, 0, boxes).flatten(1, 3), select(is_doubtful, 0, scores).flatten(1, 3)


@with_shared_keywords
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """The boxes of each pyramid level, the order that undoes the split, and each level's count by image."""
    if rois_num is None:
        raise ValueError("distribute_fpn_proposals needs `rois_num`")
    sides = _sides(fpn_rois)
    scales = select((sides < 0).any(1), 0, (sides + int(pixel_offset)).prod(1)).sqrt()
    levels = cast(
        ((scales / refer_scale + 1e-6).log2() + refer_level).floor().clip(min_level, max_level), INT64
    )
    masks = [levels == level for level in range(min_level, max_level + 1)]
    belongs = image_of_each(fpn_rois, rois_num) == positions(rois_num.dims[0], 0, 2)
    restore = cast(levels.argsort(stable=True).argsort(), INT32).unsqueeze(1)
    return (
        [fpn_rois[mask] for mask in masks],
        restore,
        [cast((belongs & mask).sum(1), INT32) for mask in masks],
    )
