"""Distributions, metrics, and the plain forms of fused functions."""

from tests.api.table import Table, floats, given, positive

case = Table()
X, WEIGHTS = floats("n", 4), positive("n", 4)


def normal(p, x, scale):
    a, b = p.distribution.Normal(x, scale), p.distribution.Normal(x * 0.5, scale + 1)
    return [
        a.log_prob(scale),
        a.probs(scale),
        a.entropy(),
        a.mean,
        a.variance,
        p.distribution.kl_divergence(a, b),
    ]


def uniform(p, x, width):
    a = p.distribution.Uniform(-width, width)
    return [a.probs(x), a.entropy()]


def categorical(p, weights, picks):
    a, b = p.distribution.Categorical(weights), p.distribution.Categorical(weights * 2)
    return [a.probs(picks), a.log_prob(picks), a.entropy(), a.kl_divergence(b)]


def fused(p, x, w):
    return [
        p.incubate.nn.functional.swiglu(x),
        p.incubate.nn.functional.fused_linear(x, w, w[:, 0], transpose_weight=True),
        p.incubate.softmax_mask_fuse(x, w),
        p.incubate.softmax_mask_fuse_upper_triangle(x),
    ]


def unfused(p, x, w):
    mask = p.triu(p.full(x.shape, -1e9), 1)
    return [
        p.nn.functional.silu(x[:, :2]) * x[:, 2:],
        x @ w.T + w[:, 0],
        p.softmax(x + w, -1),
        p.softmax(x + mask, -1),
    ]


case("normal", normal, X, WEIGHTS)
case("uniform", uniform, X, WEIGHTS, smooth=False)
case("categorical", categorical, WEIGHTS, given([3, 0]))
case("fused", fused, X, WEIGHTS, oracle=unfused)
case(
    "accuracy",
    lambda p, x, y: [p.metric.accuracy(x, y), p.metric.accuracy(x, y, k=3)],
    floats(3, 4),
    given([[0], [2], [3]]),
)
