"""Normalisation, resizing and sampling."""

from tests.api.layers import built, functional
from tests.api.table import Table, floats, given, positive

case = Table()
LINE, IMAGE, VOLUME = floats("b", 4, "w"), floats("b", 4, "k", "w"), floats("b", 4, 2, 3, "k")
LAST, SMALL = floats("b", "k", "w", 4), floats("b", 1, "h", "w")
ROW = floats(4)


def batch_statistics(**options):
    def call(F, x, mean, variance, weight, bias):
        mean, variance = mean.detach().clone(), variance.detach().clone()
        return F.batch_norm(x, mean, variance, weight, bias, **options), mean, variance

    return functional(call)


STATE = ROW, positive(4), ROW, ROW
case("batch_norm", batch_statistics(), IMAGE, *STATE, smooth=False)
case("batch_norm_in_training", batch_statistics(training=True, momentum=0.7), IMAGE, *STATE, smooth=False)
case(
    "batch_norm_channels_last",
    batch_statistics(training=True, data_format="NHWC"),
    LAST,
    *STATE,
    smooth=False,
)
case("batch_norm_frozen", batch_statistics(training=True, use_global_stats=True), LINE, *STATE, smooth=False)
case(
    "batch_norm_never_frozen", batch_statistics(use_global_stats=False), floats("n", 4), *STATE, smooth=False
)
case("BatchNorm", built(lambda nn: nn.BatchNorm(4, act="hard_swish")), IMAGE)
case("BatchNorm1D", built(lambda nn: nn.BatchNorm1D(4, epsilon=0.1)), LINE)
case(
    "BatchNorm2D",
    built(lambda nn: nn.BatchNorm2D(4, weight_attr=False, bias_attr=False, data_format="NHWC")),
    LAST,
)
case("BatchNorm3D", built(lambda nn: nn.BatchNorm3D(4)), VOLUME)
case(
    "SyncBatchNorm", built(lambda nn: nn.SyncBatchNorm(4)), IMAGE, oracle=built(lambda nn: nn.BatchNorm2D(4))
)
case(
    "layer_norm",
    functional(
        lambda F, x, w: [F.layer_norm(x, 4), F.layer_norm(x, [4], w, w, 1e-3), F.layer_norm(x, x.shape[1:])]
    ),
    LAST,
    ROW,
)
case("LayerNorm", built(lambda nn: nn.LayerNorm([3, 4])), floats("n", 3, 4))
case(
    "rms_norm",
    functional(lambda F, x, w: F.rms_norm(x, [4], w)),
    LAST,
    ROW,
    oracle=lambda p, x, w: x * p.rsqrt((x * x).mean(-1, keepdim=True) + 1e-5) * w,
)
case(
    "group_norm",
    functional(
        lambda F, x, w: [F.group_norm(x, 2), F.group_norm(x, 4, 0.1, w, w), F.group_norm(x[:, :, 0], 1)]
    ),
    IMAGE,
    ROW,
)
case("GroupNorm", built(lambda nn: nn.GroupNorm(2, 4, data_format="NHWC")), LAST)
case(
    "instance_norm",
    functional(lambda F, x, w: [F.instance_norm(x), F.instance_norm(x, weight=w, bias=w, eps=0.1)]),
    IMAGE,
    ROW,
)
case("InstanceNorm1D", built(lambda nn: nn.InstanceNorm1D(4)), LINE)
case("InstanceNorm2D", built(lambda nn: nn.InstanceNorm2D(4, weight_attr=False, bias_attr=False)), IMAGE)
case("InstanceNorm3D", built(lambda nn: nn.InstanceNorm3D(4)), VOLUME)
case(
    "local_response_norm",
    lambda p, x: [
        p.nn.functional.local_response_norm(x, 3, 0.5),
        p.nn.LocalResponseNorm(2, 0.3, 0.6, 2.0, "NHWC")(x),
    ],
    IMAGE,
)
case(
    "normalize",
    functional(lambda F, x: [F.normalize(x), F.normalize(x, 1, -1), F.normalize(x, 3, 0, 1.5)]),
    LINE,
)
case("SpectralNorm", built(lambda nn: nn.SpectralNorm([2, 3, 4], 1, 2)), floats(2, 3, 4), smooth=False)
case("weight_norm", built(lambda nn: nn.utils.weight_norm(nn.Conv1D(4, 3, 2), dim=1)), LINE)
case("weight_norm_of_the_whole", built(lambda nn: nn.utils.weight_norm(nn.Linear(4, 3), dim=None)), LAST)
case("spectral_norm", built(lambda nn: nn.utils.spectral_norm(nn.Linear(4, 3))), LAST, tolerance=1e-4)


def resized(*settings, **shared):
    return functional(lambda F, x: [F.interpolate(x, **shared, **options) for options in settings])


TARGETS = {"size": [4, 11]}, {"size": [1, 7]}, {"scale_factor": 2}, {"scale_factor": [0.5, 1.3]}
case("nearest", resized(*TARGETS, {"scale_factor": 3.0}, {"scale_factor": 1.05}), SMALL)
case("bilinear_resize", resized(*TARGETS, {"scale_factor": [1.05, 1.5]}, mode="bilinear"), SMALL)
case("bilinear_by_corners", resized(*TARGETS, mode="bilinear", align_corners=True), SMALL)
case("bilinear_from_the_origin", resized(*TARGETS, mode="BILINEAR", align_mode=1), SMALL)
case("bicubic", resized(*TARGETS[:2], {"scale_factor": 1.5, "align_corners": True}, mode="bicubic"), SMALL)
case(
    "antialias",
    resized(
        {"mode": "bilinear", "size": [3, 2]}, {"mode": "bicubic", "scale_factor": [0.5, 1.5]}, antialias=True
    ),
    SMALL,
)
case(
    "recomputed_scale",
    resized({"mode": "nearest"}, {"mode": "bilinear"}, scale_factor=1.7, recompute_scale_factor=True),
    SMALL,
)
case("area", resized({"size": [2, 3]}, mode="area"), SMALL)
case(
    "linear_resize",
    resized(
        {"size": [4]},
        {"scale_factor": 2.5, "align_corners": True},
        {"size": [9], "data_format": "NWC"},
        mode="linear",
    ),
    LINE,
)
case("resize_volumes", resized({"mode": "trilinear"}, {"mode": "nearest"}, size=[3, 2, 5]), VOLUME)
case(
    "resize_to_a_read_size",
    lambda p, x, like: [
        p.nn.functional.interpolate(x, like.shape[2:], mode="bilinear"),
        p.nn.functional.upsample(x, p.shape(like)[2:]),
    ],
    SMALL,
    floats(1, 1, "n", "m"),
    smooth=False,
)
case(
    "resize_by_a_tensor",
    functional(lambda F, x, scale: F.interpolate(x, scale_factor=scale, mode="bilinear")),
    SMALL,
    given([1.5, 0.75]),
    smooth=False,
)
case(
    "resize_layers",
    lambda p, x: [
        p.nn.Upsample([3, 5], mode="bilinear", data_format="NHWC")(x),
        p.nn.UpsamplingNearest2D(scale_factor=2)(x),
        p.nn.UpsamplingBilinear2D([5, 3])(x),
    ],
    floats("b", 2, "k", 3),
)


def sampled(**options):
    paddings = ("zeros", "border", "reflection")
    return functional(
        lambda F, x, grid: [F.grid_sample(x, grid, padding_mode=padding, **options) for padding in paddings]
    )


GRID = floats("b", "n", 3, 2, low=-1.8, high=1.8)
case("grid_sample", sampled(), IMAGE, GRID)
case("grid_sample_by_centres", sampled(align_corners=False), IMAGE, GRID)
case("grid_sample_nearest", sampled(mode="nearest", align_corners=False), IMAGE, GRID, smooth=False)
case(
    "grid_sample_volumes",
    functional(lambda F, x, grid: F.grid_sample(x, grid)),
    VOLUME,
    floats("b", 2, "n", 2, 3, low=-1.2, high=1.2),
)
case(
    "affine_grid",
    functional(
        lambda F, theta: [
            F.affine_grid(theta, [theta.shape[0], 1, 3, 4], corners) for corners in (True, False)
        ]
    ),
    floats("b", 2, 3),
)
case(
    "affine_grid_of_volumes",
    functional(lambda F, theta: F.affine_grid(theta, [2, 1, 2, 3, 2])),
    floats(2, 3, 4),
)
case(
    "shuffles",
    lambda p, x: [
        p.nn.PixelShuffle(2)(x),
        p.nn.PixelUnshuffle(2)(x),
        p.nn.ChannelShuffle(2)(x),
        p.nn.functional.pixel_shuffle(x, 2, "NHWC"),
        p.nn.functional.pixel_unshuffle(x, 2, "NHWC"),
        p.nn.functional.channel_shuffle(x, 4, "NHWC"),
    ],
    floats("b", 4, 2, 8),
)
case(
    "temporal_shift",
    functional(lambda F, x: [F.temporal_shift(x, 3), F.temporal_shift(x, 2, 0.3, data_format="NHWC")]),
    floats(6, 4, "k", 7),
)


def in_other_spellings(p, x):
    nn, F = p.nn, p.nn.functional
    return [
        nn.LayerNorm(4, eps=1e-3, elementwise_affine=False)(x),
        nn.GLU(dim=1)(x),
        nn.Softshrink(lambd=1.0)(x),
        nn.AdaptiveMaxPool1D(2, return_indices=True)(x),
        nn.Fold(output_size=[3, 3], kernel_size=2)(x),
        nn.SmoothL1Loss()(x, target=x * 2),
        F.pairwise_distance(x1=x, x2=-x, eps=0.1),
        F.fold(input=x, output_size=[4, 4], kernel_size=2, stride=2),
    ]


case("other_spellings", in_other_spellings, floats("b", 4, 4))
