"""Convolution, pooling and padding."""

from tests.api.layers import built, functional
from tests.api.table import Table, floats, given

case = Table()
LINE, IMAGE, VOLUME = floats("b", 4, "w"), floats("b", 4, "h", "w"), floats("b", 2, "d", 4, "w")
LAST = floats("b", "h", "w", 4)
FILTERS, HALF, BIAS = floats(6, 4, 3, 2), floats(6, 2, 3, 3), floats(6)

case(
    "conv2d",
    functional(lambda F, x, w, b: [F.conv2d(x, w, b), F.conv2d(x, w, None, (2, 1), (1, 2), (1, 2))]),
    IMAGE,
    FILTERS,
    BIAS,
)
case(
    "conv2d_paddings",
    functional(
        lambda F, x, w: [
            F.conv2d(x, w, None, 2, padding)
            for padding in ("same", "VALID", [1, 0, 2, 3], [[0, 0], [0, 0], [2, 1], [0, 1]])
        ]
    ),
    IMAGE,
    FILTERS,
)
case(
    "conv2d_same_drops_dilation",
    functional(lambda F, x, w: F.conv2d(x, w, padding="SAME", dilation=2)),
    IMAGE,
    FILTERS,
)
case("conv2d_groups", functional(lambda F, x, w: F.conv2d(x, w, padding=1, groups=2)), IMAGE, HALF)
case(
    "conv2d_depthwise",
    functional(lambda F, x, w: [F.conv2d(x, w[:4], None, 1, 1, 1, 4), F.conv2d(x, w, None, 2, 2, 2, 4)]),
    IMAGE,
    floats(8, 1, 3, 3),
)
case(
    "conv2d_pointwise",
    functional(lambda F, x, w: [F.conv2d(x, w), F.conv2d(x, w, stride=2), F.conv2d(x, w, padding=1)]),
    IMAGE,
    floats(3, 4, 1, 1),
)
case(
    "conv2d_channels_last",
    functional(
        lambda F, x, w, b: F.conv2d(x, w, b, padding=[[0, 0], [1, 0], [1, 2], [0, 0]], data_format="NHWC")
    ),
    LAST,
    FILTERS,
    BIAS,
)
case(
    "conv2d_of_no_images",
    functional(lambda F, x, w: F.conv2d(x, w)),
    floats(0, 4, 5, 5),
    FILTERS,
    smooth=False,
)
case(
    "conv1d",
    functional(
        lambda F, x, w, b: [
            F.conv1d(x, w, b, 2, [2, 0], 2, 2),
            F.conv1d(x.transpose([0, 2, 1]), w, b, padding="same", groups=2, data_format="NLC"),
        ]
    ),
    LINE,
    floats(6, 2, 3),
    BIAS,
)
case("conv3d", functional(lambda F, x, w: F.conv3d(x, w, None, (1, 2, 2), 1)), VOLUME, floats(3, 2, 2, 3, 2))
case(
    "conv2d_transpose",
    functional(
        lambda F, x, w, b: [
            F.conv2d_transpose(x, w, b),
            F.conv2d_transpose(x, w, None, 2, 1, 1),
            F.conv2d_transpose(x, w, None, (3, 2), [0, 2, 1, 0], 0, 2, 2),
            F.conv2d_transpose(x, w, None, 2, output_size=[2 * x.shape[2] + 2, 2 * x.shape[3]]),
            F.conv2d_transpose(x, w, None, 2, "same"),
        ]
    ),
    IMAGE,
    floats(4, 3, 3, 2),
    floats(3),
)
case(
    "conv1d_transpose",
    functional(lambda F, x, w: F.conv1d_transpose(x, w, None, 3, 1, 2, 2, 2)),
    LINE,
    floats(4, 3, 3),
)
case(
    "conv3d_transpose",
    functional(lambda F, x, w: F.conv3d_transpose(x, w, None, 2, 1)),
    VOLUME,
    floats(2, 2, 2, 3, 2),
)
case("Conv1D", built(lambda nn: nn.Conv1D(4, 2, 3, padding=2, padding_mode="reflect")), LINE)
case(
    "Conv2D",
    built(lambda nn: nn.Conv2D(4, 2, (3, 2), 2, 1, padding_mode="circular", data_format="NHWC")),
    LAST,
)
case(
    "Conv3D",
    built(lambda nn: nn.Conv3D(2, 2, 2, padding=1, groups=2, padding_mode="replicate", bias_attr=False)),
    VOLUME,
)
case("Conv1DTranspose", built(lambda nn: nn.Conv1DTranspose(4, 2, 3, 2, 1, 1, 2)), LINE)
case("Conv2DTranspose", built(lambda nn: nn.Conv2DTranspose(4, 2, 4, 2, 1, data_format="NHWC")), LAST)
case("Conv3DTranspose", built(lambda nn: nn.Conv3DTranspose(2, 1, 2, dilation=2)), VOLUME)
case(
    "unfold",
    lambda p, x: [
        p.nn.functional.unfold(x, [2, 3], 2, [1, 0, 2, 1], [2, 1]),
        p.nn.Unfold(2, 1, [1, 0], 3)(x),
    ],
    IMAGE,
)
case(
    "fold",
    lambda p, x: [p.nn.functional.fold(x, [4, 5], 2), p.nn.Fold([5, 6], [2, 2], 1, 1, 2)(x)],
    floats("b", 8, 12),
)

# Only a Program for known or guarded sizes lets a window be wider than the input.
case(
    "max_pool2d",
    functional(
        lambda F, x: [
            F.max_pool2d(x, 2),
            F.max_pool2d(x, 3, 2, 1),
            F.max_pool2d(x, (3, 2), 2, ceil_mode=True),
            F.max_pool2d(x, 3, 2, "same"),
        ]
    ),
    IMAGE,
    least=3,
)
case(
    "max_pool_masks",
    functional(
        lambda F, x: [
            F.max_pool2d(x, 3, 2, 1, True),
            F.max_pool1d(x[:, 0], 2, return_mask=True),
            F.max_pool3d(x.unsqueeze(1), 2, 1, return_mask=True),
        ]
    ),
    IMAGE,
    least=3,
)
case(
    "avg_pool2d",
    functional(
        lambda F, x: [
            F.avg_pool2d(x, 2),
            F.avg_pool2d(x, 3, 2, 1),
            F.avg_pool2d(x, 3, 2, 1, exclusive=False),
            F.avg_pool2d(x, 3, 2, 1, True),
            F.avg_pool2d(x, 3, 2, 1, True, False),
            F.avg_pool2d(x, 3, 1, 1, divisor_override=2),
        ]
    ),
    IMAGE,
    least=3,
)
case(
    "avg_pool_uneven_padding",
    functional(
        lambda F, x: [F.avg_pool2d(x, 3, 2, "SAME"), F.avg_pool2d(x, 3, 2, [0, 2, 2, 1], exclusive=False)]
    ),
    IMAGE,
)
case(
    "window_wider_than_input",
    functional(
        lambda F, x: [F.max_pool2d(x, 3, 2), F.avg_pool2d(x, 3, 2), F.avg_pool2d(x, 3, 2, exclusive=False)]
    ),
    floats("b", 1, 2, 5),
)
case(
    "pooling_channels_last",
    lambda p, x: [
        p.nn.MaxPool2D(2, data_format="NHWC")(x),
        p.nn.AvgPool2D(3, 2, 1, data_format="NHWC")(x),
        p.nn.AdaptiveAvgPool2D(2, "NHWC")(x),
    ],
    LAST,
    least=3,
)
case(
    "pooling_lines",
    lambda p, x: [
        p.nn.MaxPool1D(3, 2, 1)(x),
        p.nn.AvgPool1D(3, 2, 1, False)(x),
        p.nn.functional.avg_pool1d(x, 2, ceil_mode=True),
        p.nn.AdaptiveAvgPool1D(4)(x),
        p.nn.AdaptiveMaxPool1D(4, True)(x),
    ],
    LINE,
)
case(
    "pooling_volumes",
    lambda p, x: [
        p.nn.MaxPool3D(2)(x),
        p.nn.AvgPool3D(3, 2, 1)(x),
        p.nn.functional.avg_pool3d(x, 2, 1),
        p.nn.AdaptiveAvgPool3D([3, 2, 4])(x),
        p.nn.AdaptiveMaxPool3D(2)(x),
    ],
    VOLUME,
)
case(
    "adaptive_avg_pool",
    functional(
        lambda F, x: [
            F.adaptive_avg_pool2d(x, 1),
            F.adaptive_avg_pool2d(x, [3, 4]),
            F.adaptive_avg_pool2d(x, [None, 1]),
            F.adaptive_avg_pool2d(x, [3, None]),
            F.adaptive_avg_pool2d(x, 8),
            F.adaptive_avg_pool1d(x[0], 2),
            F.adaptive_avg_pool3d(x.unsqueeze(0), 1),
        ]
    ),
    IMAGE,
)
case(
    "adaptive_max_pool",
    lambda p, x: [
        p.nn.AdaptiveMaxPool2D(1)(x),
        p.nn.functional.adaptive_max_pool2d(x, [3, 4], True),
        p.nn.functional.adaptive_max_pool1d(x[0], 1),
        p.nn.functional.adaptive_max_pool3d(x.unsqueeze(0), [2, 1, 1]),
    ],
    IMAGE,
)
case(
    "adaptive_to_a_read_size",
    functional(lambda F, x: F.adaptive_avg_pool2d(x, [x.shape[2] // 2, x.shape[3] - 1])),
    IMAGE,
)
case(
    "lp_pool",
    lambda p, x: [
        p.nn.functional.lp_pool2d(x, 2, 2),
        p.nn.LPPool2D(4, 3, 2, ceil_mode=True)(x),
        p.nn.functional.lp_pool1d(x[0], 2, 3, 1, 1),
        p.nn.LPPool1D(float("inf"), 2)(x[0]),
    ],
    IMAGE,
)
case(
    "fractional_max_pool",
    lambda p, x: [
        p.nn.functional.fractional_max_pool2d(x, [4, 3], None, 0.3, True),
        p.nn.FractionalMaxPool2D(3, 2, 0.6)(x),
        p.nn.functional.fractional_max_pool3d(x.unsqueeze(0), 2, None, 0.7),
        p.nn.FractionalMaxPool3D([2, 3, 3], 2, 0.2)(x.unsqueeze(0)),
    ],
    IMAGE,
)


def unpooled(p, x):
    F, line, volume = p.nn.functional, x[0], x.unsqueeze(0)
    pooled = (
        F.max_pool1d(line, 2, return_mask=True),
        F.max_pool2d(x, 2, return_mask=True),
        F.max_pool3d(volume, 2, return_mask=True),
    )
    return [
        [
            F.max_unpool1d(*pooled[0], 2, output_size=line.shape),
            p.nn.MaxUnPool1D(2, output_size=line.shape)(*pooled[0]),
        ],
        [F.max_unpool2d(*pooled[1], 2), p.nn.MaxUnPool2D(2, output_size=x.shape)(*pooled[1])],
        [F.max_unpool3d(*pooled[2], 2), p.nn.MaxUnPool3D(2)(*pooled[2])],
    ]


case("max_unpool", unpooled, floats("b", 2, 4, 6))

case(
    "pad_modes",
    functional(
        lambda F, x: [
            F.pad(x, [1, 2, 3, 0], mode, 1.5) for mode in ("constant", "reflect", "replicate", "circular")
        ]
    ),
    IMAGE,
)
case(
    "pad_forms",
    functional(
        lambda F, x: [
            F.pad(x, [1, 2]),
            F.pad(x, [1, 0, 0, 2, 1, 1]),
            F.pad(x, [1, 0, 0, 0, 0, 1, 2, 0]),
            F.pad(x, [1, 0, 0, 0, 0, 1, 2, 0], pad_from_left_axis=False),
            F.pad(x, [1, 0, 0, 2], data_format="NHWC"),
            F.pad(x[0, 0], [1, 0, 0, 2]),
            F.zeropad2d(x, [0, 1, 2, 0]),
        ]
    ),
    IMAGE,
)
case("pad_that_crops", functional(lambda F, x: F.pad(x, [-1, 2, 1, -2])), IMAGE)
case("pad_to_a_multiple", functional(lambda F, x: F.pad(x, [0, -x.shape[3] % 4, 0, -x.shape[2] % 4])), IMAGE)
case(
    "pad_by_a_tensor",
    functional(lambda F, x, widths: F.pad(x, widths, "reflect")),
    IMAGE,
    given([1, 0, 2, 1], "int32"),
)


def padded_by_layers(rank):
    def call(p, x):
        widths = [1, 2, 0, 1, 1, 0][: 2 * rank]
        kinds = [
            getattr(p.nn, f"{mode}Pad{rank}D")
            for mode in ("", "Zero", "Reflection", "Replication", "Circular")
        ]
        return [kind(widths)(x) for kind in kinds], getattr(p.nn, f"ConstantPad{rank}d")(1, 2.5)(x)

    return call


case("pad_lines", padded_by_layers(1), LINE)
case("pad_images", padded_by_layers(2), floats("b", 1, 3, "k"))
case("pad_volumes", padded_by_layers(3), floats("b", 1, 2, 2, "k"))
