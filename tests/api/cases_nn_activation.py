"""Activations, linear maps, look-ups and attention."""

from tests.api.layers import built, functional
from tests.api.table import Table, floats, given, ints, positive

case = Table()
X = floats("n", 6, low=-4, high=4)
IMAGE = floats("b", 4, 3, "m")
EDGES = given([0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 3.0, -3.0, 6.0, 25.0, -25.0, 100.0, -100.0])
PLAIN = "relu relu6 sigmoid tanh hardsigmoid hardswish hardtanh hardshrink softshrink thresholded_relu"
CURVED = "elu celu selu gelu silu swish mish softplus softsign tanhshrink log_sigmoid logsigmoid leaky_relu"


def each(names):
    return lambda p, x: [getattr(p.nn.functional, name)(x) for name in names.split()]


def layers(names):
    return lambda p, x: [getattr(p.nn, name)()(x) for name in names.split()]


def in_place(p, x):
    names = "elu_ hardtanh_ leaky_relu_ relu_ softmax_ tanh_ thresholded_relu_".split()
    targets = [x.clone() for _ in range(len(names) + 1)]
    for name, target in zip(names, targets):
        getattr(p.nn.functional, name)(target)
    p.nn.functional.silu(targets[-1], inplace=True)
    return targets


case("plain", each(PLAIN), X)
case("curved", each(CURVED), X)
case("edges", each(f"{PLAIN} {CURVED} softmax log_softmax"), EDGES, smooth=False)
case("float64", each("gelu silu softplus log_softmax"), floats("n", 3, dtype="float64"), tolerance=1e-7)
case("in_place", in_place, X)
case(
    "settings",
    functional(
        lambda F, x: [
            F.gelu(x, True),
            F.gelu(x, "tanh"),
            F.elu(x, 0.3),
            F.celu(x, 0.4),
            F.selu(x, 1.2, 0.7),
            F.softplus(x, 2, 3),
            F.hardsigmoid(x, 0.2, 0.4),
            F.hardtanh(x, -0.5, 2.0),
            F.leaky_relu(x, 1.5),
            F.hardshrink(x, 1.0),
            F.softshrink(x, 1.0),
            F.thresholded_relu(x, 0.3, -2.0),
            F.rrelu(x, training=False),
        ]
    ),
    X,
)
case(
    "gates",
    functional(
        lambda F, x: [F.glu(x, 1), F.swiglu(x.transpose([0, 2, 3, 1])), F.swiglu(x, x + 1), F.maxout(x, 2)]
    ),
    IMAGE,
)
case(
    "prelu",
    functional(
        lambda F, x, a: [F.prelu(x, a), F.prelu(x, a[:1]), F.prelu(x.transpose([0, 2, 3, 1]), a, "NHWC")]
    ),
    IMAGE,
    floats(4),
)
case(
    "softmax",
    functional(
        lambda F, x: [F.softmax(x), F.softmax(x, dim=1), F.softmax(x, 0, "float64"), F.log_softmax(x, -3)]
    ),
    IMAGE,
)
case("softmax_of_rank_0", each("softmax log_softmax"), floats())
case("softmax_of_nothing", each("softmax log_softmax"), floats(0, 3), smooth=False)
case(
    "plain_layers",
    layers(
        "ReLU ReLU6 Sigmoid Tanh Hardsigmoid Hardswish LogSigmoid Mish Softsign Swish Tanhshrink"
        " Softmax2D Identity"
    ),
    IMAGE,
)
case(
    "default_layers",
    layers(
        "CELU ELU GELU GLU Hardshrink Hardtanh LeakyReLU LogSoftmax SELU Silu SiLU Softmax"
        " Softplus Softshrink ThresholdedReLU"
    ),
    X,
)
case(
    "layers_with_settings",
    lambda p, x: [
        layer(x)
        for layer in (
            p.nn.Maxout(2),
            p.nn.LeakyReLU(0.2),
            p.nn.Softmax(1),
            p.nn.Softplus(2, 1),
            p.nn.Hardtanh(0.0, 1.5),
            p.nn.Flatten(),
            p.nn.Flatten(0, 1),
            p.nn.Unflatten(1, [2, -1]),
        )
    ],
    IMAGE,
)
case("learnt_slopes", built(lambda nn: nn.PReLU(4)), IMAGE)
case("random_slopes_at_rest", built(lambda nn: nn.RReLU(0.1, 0.5)), X)

case(
    "linear",
    functional(lambda F, x, w, b: [F.linear(x, w, b), F.linear(x[0], w), F.linear(x[0, 0], w, b)]),
    floats("b", "n", 3),
    floats(3, 4),
    floats(4),
)
case("linear_layer", built(lambda nn: nn.Linear(6, 2)), X)
case("bilinear", built(lambda nn: nn.Bilinear(6, 3, 2)), X, floats("n", 3))
case(
    "embedding",
    functional(
        lambda F, ids, w: [
            F.embedding(ids, w),
            F.embedding(ids, w, 2),
            F.embedding(ids.astype("int32"), w, -1),
            F.embedding(ids, w, scale_grad_by_freq=True),
        ]
    ),
    ints("b", "n", low=0, high=4),
    floats(4, 3),
    smooth=False,
)
case("embedding_layer", built(lambda nn: nn.Embedding(4, 3, padding_idx=1)), ints("b", "n", low=0, high=4))
case(
    "embedding_with_max_norm",
    lambda p, ids, w: [p.nn.functional.embedding(ids, table := w.clone(), max_norm=1.5), table],
    given([2, 0, 2]),
    floats(4, 3),
    smooth=False,
)
case("one_hot", functional(lambda F, ids: [F.one_hot(ids, 5), F.one_hot(ids)]), ints("b", "n", low=0, high=4))
case(
    "label_smooth",
    functional(lambda F, x, prior: [F.label_smooth(x), F.label_smooth(x, prior, 0.3)]),
    positive("n", 3),
    positive(1, 3),
)
case(
    "sequence_mask",
    functional(lambda F, x: [F.sequence_mask(x), F.sequence_mask(x, 3, "float32")]),
    ints("n", low=1, high=6),
)
case(
    "distances",
    lambda p, x, y: [
        p.nn.functional.cosine_similarity(x, y),
        p.nn.CosineSimilarity(0)(x, y),
        p.nn.functional.cosine_similarity(x, y[:, :1]),
        p.nn.functional.pairwise_distance(x, y),
        p.nn.PairwiseDistance(1.0, keepdim=True)(x, y),
    ],
    X,
    X,
)
case(
    "dropout_without_chance",
    functional(
        lambda F, x: [
            F.dropout(x, training=False),
            F.dropout(x, 0.3, training=False, mode="downscale_in_infer"),
            F.dropout(x, 0),
            F.dropout(x, 1.0),
            F.dropout2d(x, training=False),
            F.dropout3d(x.unsqueeze(2), training=False),
            F.dropout1d(x[0], training=False),
            F.alpha_dropout(x, training=False),
            F.feature_alpha_dropout(x, 1.0),
        ]
    ),
    IMAGE,
)

QUERY, KEYS = floats("b", "n", 4, 3), floats("b", "m", 4, 3)
case(
    "attention",
    functional(
        lambda F, q, k, v, bias: [
            F.scaled_dot_product_attention(q, k, v),
            F.scaled_dot_product_attention(q, k, v, bias, scale=0.3),
            F.scaled_dot_product_attention(q[0], k[0], v[0]),
            F.scaled_dot_product_attention(q, k[:, :, :2], v[:, :, :2]),
        ]
    ),
    QUERY,
    KEYS,
    KEYS,
    floats("b", 1, "n", "m"),
)
case(
    "masked_attention",
    functional(
        lambda F, q, k: [
            F.scaled_dot_product_attention(q, k, k, is_causal=True),
            F.scaled_dot_product_attention(q, k, k, k[0, :, 0, 0] >= k[0, :, 0, 0].mean()),
        ]
    ),
    QUERY,
    KEYS,
    smooth=False,
)
case(
    "flash_attention",
    functional(lambda F, q: F.flash_attention.flash_attention(q, q, q, causal=True)),
    QUERY,
    oracle=functional(lambda F, q: F.scaled_dot_product_attention(q, q, q, is_causal=True)),
)
