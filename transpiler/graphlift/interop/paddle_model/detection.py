"""The ops behind `vision.ops`."""

from __future__ import annotations

from typing import Any

from ...tensor.core import Tensor, as_tensor
from ...vision import ops as V
from .document import Operation
from .table import rule, rule_for, same_as_functions

same_as_functions(V, "yolo_box")


@rule
def nms(boxes: Tensor, *, threshold: float) -> Tensor:
    return V.nms(boxes, threshold)


@rule
def box_coder(
    priors: Tensor,
    spreads: Any,
    targets: Tensor,
    *,
    code_type: str,
    box_normalized: bool,
    axis: int,
    variance: list[float],
) -> Tensor:
    spreads = variance or None if spreads is None else spreads
    return V.box_coder(priors, spreads, targets, code_type, box_normalized, axis)


@rule
def prior_box(
    x: Tensor, image: Tensor, *, variances: list[float], step_w: float, step_h: float, **others: Any
) -> Any:
    return V.prior_box(x, image, variance=variances, steps=[step_w, step_h], **others)


@rule
def deformable_conv(
    x: Tensor,
    offset: Tensor,
    filters: Tensor,
    mask: Any,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    deformable_groups: int,
    groups: int,
    im2col_step: int,
) -> Tensor:
    return V.deform_conv2d(
        x, offset, filters, None, strides, paddings, dilations, deformable_groups, groups, mask
    )


def _counts(boxes: Tensor, counts: Tensor | None) -> Tensor:
    """Without counts, the boxes are all of one image."""
    return as_tensor(boxes.dims[0]).reshape([1]) if counts is None else counts


@rule_for("roi_align", "roi_pool")
def pool_regions(
    x: Tensor,
    boxes: Tensor,
    counts: Any,
    *,
    pooled_height: int,
    pooled_width: int,
    op: Operation,
    **others: Any,
) -> Tensor:
    return getattr(V, op.name)(x, boxes, _counts(boxes, counts), (pooled_height, pooled_width), **others)


@rule
def distribute_fpn_proposals(boxes: Tensor, counts: Any, **levels: Any) -> tuple[Any, ...]:
    by_level, restore, level_counts = V.distribute_fpn_proposals(
        boxes, rois_num=_counts(boxes, counts), **levels
    )
    return by_level, level_counts, restore
