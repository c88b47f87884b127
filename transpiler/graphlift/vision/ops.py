"""Paddle's `vision.ops`."""

from .boxes import box_coder, distribute_fpn_proposals, nms, prior_box, yolo_box
from .layers import ConvNormActivation, DeformConv2D, RoIAlign, RoIPool
from .sampling import deform_conv2d, roi_align, roi_pool

__all__ = [
    "ConvNormActivation",
    "DeformConv2D",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "nms",
    "prior_box",
    "roi_align",
    "roi_pool",
    "yolo_box",
]
