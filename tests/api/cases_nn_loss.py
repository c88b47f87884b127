"""Losses."""

from tests.api.layers import functional
from tests.api.table import Table, floats, given, ints, positive

case = Table()
X, PROBABILITY = floats("n", 4), floats("n", 4, low=0.05, high=0.95)
CLASSES, WEIGHT = ints("n", low=0, high=4), positive(4)
SIGNS = given([1.0, -1.0, -1.0, 1.0])


def loss(function, layer, *settings):
    """The function with each reduction, and both it and its Layer with each of `settings`."""

    def call(p, *inputs):
        direct = getattr(p.nn.functional, function)
        results = [direct(*inputs, reduction=reduction) for reduction in ("mean", "sum", "none")]
        for options in settings or [{}]:
            options = {
                key: p.to_tensor(value) if isinstance(value, list) else value
                for key, value in options.items()
            }
            results += [direct(*inputs, **options), getattr(p.nn, layer)(**options)(*inputs)]
        return results

    return call


WEIGHTED = {"weight": [0.5, 2.0, 1.0, 0.25]}
case("mse_loss", loss("mse_loss", "MSELoss"), X, X)
case("l1_loss", loss("l1_loss", "L1Loss"), X, X)
case(
    "smooth_l1_loss",
    loss("smooth_l1_loss", "SmoothL1Loss", {"delta": 0.5}, {"delta": 2.0, "is_huber": False}),
    X,
    X,
)
case(
    "poisson_nll_loss",
    loss("poisson_nll_loss", "PoissonNLLLoss", {"log_input": False, "full": True}),
    positive("n", 4),
    positive("n", 4),
)
case("gaussian_nll_loss", loss("gaussian_nll_loss", "GaussianNLLLoss", {"full": True}), X, X, positive("n"))
case(
    "kl_div",
    loss("kl_div", "KLDivLoss", {"reduction": "batchmean"}, {"log_target": True}),
    X,
    floats("n", 4, low=-0.3, high=1),
)
case("binary_cross_entropy", loss("binary_cross_entropy", "BCELoss", WEIGHTED), PROBABILITY, PROBABILITY)
case(
    "certain_probabilities",
    functional(lambda F, x, y: F.binary_cross_entropy(x, y, reduction="none")),
    given([0.0, 0.0, 1.0, 1.0]),
    given([0.0, 1.0, 0.0, 1.0]),
    smooth=False,
)
case(
    "with_logits",
    loss(
        "binary_cross_entropy_with_logits",
        "BCEWithLogitsLoss",
        WEIGHTED,
        {"pos_weight": [2.0, 1.0, 0.5, 3.0]},
    ),
    floats("n", 4, low=-30, high=30),
    PROBABILITY,
)
case("soft_margin_loss", loss("soft_margin_loss", "SoftMarginLoss"), floats(4), SIGNS)
case(
    "multi_label_soft_margin_loss",
    loss("multi_label_soft_margin_loss", "MultiLabelSoftMarginLoss", WEIGHTED),
    X,
    PROBABILITY,
)
case(
    "small_losses",
    functional(
        lambda F, x, y: [
            F.square_error_cost(x, y),
            F.log_loss(x[:, :1], y[:, :1]),
            F.sigmoid_focal_loss(x, y),
            F.sigmoid_focal_loss(x, y, x[0, :1], 0.4, 1.5, "none"),
        ]
    ),
    PROBABILITY,
    PROBABILITY,
)
case("nll_loss", loss("nll_loss", "NLLLoss", WEIGHTED, {"ignore_index": 1}), X, CLASSES)
case(
    "nll_loss_of_images",
    loss("nll_loss", "NLLLoss", WEIGHTED),
    floats("b", 4, "n", 2),
    ints("b", "n", 2, low=0, high=4),
)
case(
    "cross_entropy",
    loss("cross_entropy", "CrossEntropyLoss", WEIGHTED, {"ignore_index": 2}, {"ignore_index": 0, **WEIGHTED}),
    X,
    CLASSES,
)
case(
    "cross_entropy_of_columns",
    loss("cross_entropy", "CrossEntropyLoss", {"use_softmax": False}),
    PROBABILITY,
    ints("n", 1, low=0, high=4),
)
case(
    "cross_entropy_ignoring",
    loss("cross_entropy", "CrossEntropyLoss", WEIGHTED),
    floats(3, 4),
    given([2, -100, 0]),
)
case(
    "cross_entropy_of_nothing",
    functional(lambda F, x, y: F.cross_entropy(x, y, ignore_index=1)),
    floats(2, 4),
    given([1, 1]),
)
case(
    "cross_entropy_along_channels",
    functional(
        lambda F, x, y, w: [F.cross_entropy(x, y, w, axis=1), F.cross_entropy(x, y, reduction="none", axis=1)]
    ),
    floats("b", 4, "n"),
    ints("b", "n", low=0, high=4),
    WEIGHT,
)
case(
    "soft_labels",
    functional(
        lambda F, x, y, w: [
            F.cross_entropy(x, y, soft_label=True, reduction="none"),
            F.cross_entropy(x, y, w, soft_label=True),
            F.cross_entropy(x, y, soft_label=True, label_smoothing=0.2),
        ]
    ),
    X,
    PROBABILITY,
    WEIGHT,
)
case(
    "label_smoothing",
    functional(
        lambda F, x, y, w: [
            F.cross_entropy(x, y, label_smoothing=0.1, reduction="none"),
            F.cross_entropy(x, y, w, label_smoothing=0.3),
        ]
    ),
    X,
    CLASSES,
    WEIGHT,
)
case(
    "softmax_with_cross_entropy",
    functional(
        lambda F, x, y: [
            F.softmax_with_cross_entropy(x, y.unsqueeze(1), return_softmax=True),
            F.softmax_with_cross_entropy(x, x.abs(), soft_label=True),
            F.dice_loss(x.abs(), y.unsqueeze(1)),
        ]
    ),
    X,
    CLASSES,
)
case("margin_ranking_loss", loss("margin_ranking_loss", "MarginRankingLoss", {"margin": 0.5}), X, X, SIGNS)
case(
    "hinge_embedding_loss",
    loss("hinge_embedding_loss", "HingeEmbeddingLoss", {"margin": 0.5}),
    floats(4),
    SIGNS,
    smooth=False,
)
case(
    "cosine_embedding_loss",
    loss("cosine_embedding_loss", "CosineEmbeddingLoss", {"margin": -0.5}),
    floats(4, "n"),
    floats(4, "n"),
    given([1, -1, -1, 1]),
)
case(
    "triplet_margin_loss", loss("triplet_margin_loss", "TripletMarginLoss", {"p": 1.0, "swap": True}), X, X, X
)
case(
    "triplet_with_distances",
    loss("triplet_margin_with_distance_loss", "TripletMarginWithDistanceLoss"),
    X,
    X,
    X,
)
FARTHEST = {"distance_function": lambda a, b: (a - b).abs().max(1), "swap": True}
# Paddle's Layer forgets to pass its distance on.
case(
    "triplet_with_own_distance",
    lambda p, *xs: p.nn.TripletMarginWithDistanceLoss(**FARTHEST)(*xs),
    X,
    X,
    X,
    oracle=functional(lambda F, *xs: F.triplet_margin_with_distance_loss(*xs, **FARTHEST)),
)
case(
    "multi_margin_loss",
    loss("multi_margin_loss", "MultiMarginLoss", {"p": 2, "margin": 0.5, **WEIGHTED}),
    X,
    CLASSES,
)
case(
    "multi_label_margin_loss",
    loss("multi_label_margin_loss", "MultiLabelMarginLoss"),
    floats(3, 4),
    given([[3, 0, -1, -1], [1, -1, -1, -1], [0, 1, 2, -1]]),
)
case(
    "npair_loss",
    functional(lambda F, a, b, labels: F.npair_loss(a, b, labels)),
    X,
    X,
    ints("n", low=0, high=2),
)


def ctc(p, logits, *targets):
    direct = [
        p.nn.functional.ctc_loss(logits, *targets, reduction=reduction) for reduction in ("none", "sum")
    ]
    return direct, p.nn.CTCLoss(4)(logits, *targets, norm_by_times=False)


case(
    "ctc_loss",
    ctc,
    floats(5, 3, 5),
    given([[1, 1, 2], [3, 2, 0], [2, 0, 0]], "int32"),
    given([5, 3, 4]),
    given([3, 2, 1]),
)
