"""The operators of `vision.ops`."""

import numpy as np

from tests.api.layers import built
from tests.api.table import Input, Table, floats, given, ints, positive

case = Table()


def boxes(count, size):
    def draw(generator, shape):
        corner = generator.uniform(-0.1, 0.6, (shape[0], 2))
        return np.hstack([corner, corner + generator.uniform(0.1, 0.7, corner.shape)]) * size

    return Input((count, 4), "float32", draw)


def vision(call):
    return lambda p, *inputs: call(p.vision.ops, *inputs)


FEATURES, COUNTS = floats(2, 2, "h", "w"), given([1, 2], "int32")
case(
    "deform_conv2d",
    vision(lambda ops, x, offset, w: ops.deform_conv2d(x, offset, w)),
    floats("b", 2, 4, 5),
    floats("b", 12, 3, 3),
    floats(3, 2, 2, 3),
)
case(
    "deform_conv2d_in_groups",
    vision(lambda ops, x, offset, w, b, mask: ops.deform_conv2d(x, offset, w, b, 2, 1, [2, 1], 2, 2, mask)),
    floats("b", 4, 5, 4),
    floats("b", 16, 3, 3),
    floats(6, 2, 2, 2),
    floats(6),
    positive("b", 8, 3, 3),
)
case(
    "roi_align",
    vision(
        lambda ops, *given: [
            ops.roi_align(*given, (2, 3), 0.5),
            ops.roi_align(*given, 2, 0.5, 2, False),
            ops.RoIAlign(1, 0.3)(*given),
        ]
    ),
    FEATURES,
    boxes(3, 14),
    COUNTS,
    smooth=False,
)
case(
    "roi_pool",
    vision(lambda ops, *given: [ops.roi_pool(*given, (2, 3), 0.5), ops.RoIPool(2)(*given)]),
    FEATURES,
    boxes(3, 14),
    COUNTS,
    smooth=False,
)
case(
    "box_encoding",
    vision(
        lambda ops, priors, variances, targets: [
            ops.box_coder(priors, variances, targets),
            ops.box_coder(priors, [0.1, 0.1, 0.2, 0.2], targets, box_normalized=False),
        ]
    ),
    boxes("n", 9),
    positive("n", 4),
    boxes("m", 9),
    smooth=False,
)
case(
    "box_decoding",
    vision(
        lambda ops, priors, variances, offsets: [
            ops.box_coder(priors, variances, offsets, "decode_center_size", False),
            ops.box_coder(priors, variances, offsets.transpose([1, 0, 2]), "decode_center_size", axis=1),
        ]
    ),
    boxes("n", 9),
    positive("n", 4),
    floats("m", "n", 4, low=-1, high=1),
    smooth=False,
)
case(
    "prior_box",
    vision(
        lambda ops, x, image: [
            ops.prior_box(x, image, [2.0, 3.0], [4.0, 5.0], [2.0, 1.0], flip=True, clip=True),
            ops.prior_box(
                x, image, [2.0], [4.0], [3.0], steps=[2.0, 3.0], offset=0.2, min_max_aspect_ratios_order=True
            ),
        ]
    ),
    floats(1, 1, 2, "k"),
    floats(1, 1, "h", "w"),
    smooth=False,
)
case(
    "yolo_box",
    vision(
        lambda ops, x, sizes: [
            ops.yolo_box(x[:, 2:], sizes, [10, 13, 16, 30], 2, 0.4, 8),
            ops.yolo_box(x, sizes, [10, 13, 16, 30], 2, 0.3, 16, False, None, 1.1, True, 0.3),
        ]
    ),
    floats(2, 16, 2, "k"),
    given([[40, 60], [32, 20]], "int32"),
    smooth=False,
    tolerance=1e-4,
)
case(
    "distribute_fpn_proposals",
    vision(lambda ops, rois, counts: ops.distribute_fpn_proposals(rois, 2, 5, 4, 224, True, counts)),
    boxes(9, 600),
    given([4, 5], "int32"),
    smooth=False,
)


def suppressed(ops, found, scores, kinds):
    return ops.nms(found, 0.2), ops.nms(found, 0.1, scores), ops.nms(found, 0.1, scores, kinds, [0, 2], 3)


case(
    "nms",
    vision(suppressed),
    boxes("w", 9),
    floats("w"),
    ints("w", low=0, high=3),
    converted=True,
    smooth=False,
)
case(
    "regions_of_any_count",
    lambda p, x, found: [
        pool(x, found, p.shape(found)[:1].astype("int32"), 2)
        for pool in (p.vision.ops.roi_align, p.vision.ops.roi_pool)
    ],
    floats(1, 2, "h", "w"),
    boxes("n", 7),
    converted=True,
    smooth=False,
    least=1,
)
case(
    "DeformConv2D",
    built(lambda ops: ops.DeformConv2D(2, 3, 2, padding=1), package="vision.ops"),
    floats("b", 2, 2, 3),
    floats("b", 8, 3, 4),
)
case(
    "ConvNormActivation",
    built(lambda ops: ops.ConvNormActivation(2, 3, dilation=2), package="vision.ops"),
    FEATURES,
)
