"""Arithmetic, comparisons, reductions and running totals."""

from math import inf, nan

from tests.api.table import Table, bools, floats, given, ints, positive

case = Table()
X, ROW, WHOLE = floats("n", 3), floats(3), ints("n", 3)
CUBE = floats("b", 3, "m")
DIVISORS = given([2, -3, 4])
EDGES = given([0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -1.5, 1e-6, 30.0, -30.0, 1e20, inf, -inf, nan])


def each(names, **keywords):
    return lambda p, *inputs: [getattr(p, name)(*inputs, **keywords) for name in names.split()]


def in_place(names):
    """What the `_` method leaves in its tensor."""

    def call(p, x, *others):
        targets = [x.clone() for _ in names.split()]
        for name, target in zip(names.split(), targets):
            getattr(target, f"{name}_")(*others)
        return targets

    return call


case("trigonometry", each("sin cos tan atan sinc deg2rad rad2deg"), floats("n", 3, low=-1.3, high=1.3))
case("inverse_trigonometry", each("asin acos atanh erfinv"), floats("n", 3, low=-0.95, high=0.95))
case("exponentials", each("exp expm1 tanh sinh cosh asinh stanh erf sigmoid"), X)
case("logarithms", each("log log1p log2 log10 sqrt rsqrt reciprocal"), positive("n", 3))
case(
    "float64", each("log exp erf tanh lgamma digamma asinh"), positive("n", dtype="float64"), tolerance=1e-11
)
case(
    "float16",
    lambda p, x: [x * x + 1, x.sum(), x.mean(), x.abs()],
    floats("n", 3, dtype="float16"),
    tolerance=4e-3,
    oracle=lambda p, x: [
        y.astype("float16") for z in [x.astype("float32")] for y in (z * z + 1, z.sum(), z.mean(), z.abs())
    ],
    smooth=False,
)
case(
    "whole_logarithms",
    lambda p, x: [p.log2(x).floor(), p.log10(x * 125).floor()],
    given([8.0, 8192.0, 0.125, 80.0, 8000.0]),
    smooth=False,
)
case("acosh", each("acosh"), floats("n", low=1.1, high=50))
case("gamma", each("lgamma gammaln digamma"), given([0.1, 1.0, 2.5, 30.0, -0.5, -2.3]))
case("logit", lambda p, x: [p.logit(x), p.logit(x, 0.3)], floats("n", 3, low=0.05, high=0.95))
case("signs", each("abs neg negative positive sign sgn square"), X)
case("rounding", each("floor ceil trunc round frac"), floats("n", 3, low=-9, high=9))
case("decimals", lambda p, x: [p.round(x, 1), p.round(x * 100, decimals=-1)], X)
case(
    "edges",
    each("abs floor ceil round tanh sigmoid atan asinh sinh cosh erf exp log log2 sqrt signbit"),
    EDGES,
    smooth=False,
)
case("classes", each("isnan isinf isfinite isposinf isneginf isreal"), EDGES)
case("nan_to_num", lambda p, x: [p.nan_to_num(x), p.nan_to_num(x, 1.0, 2.0, -2.0)], EDGES, smooth=False)
case("of_integers", each("abs sign square floor ceil sin exp isnan isinf isfinite"), WHOLE)

case(
    "of_unsigned",
    lambda p, x: [*each("sinh cosh asinh acosh atanh logit")(p, x), p.digamma(x.astype("int64") - 2)],
    given([0, 1, 2], "uint8"),
)
case(
    "unsigned_differences",
    lambda p, x, y: [p.lerp(x, y, 0.5), p.dist(x, y), p.isclose(x, y, atol=1.0)],
    given([0, 9], "uint8"),
    given([1, 2], "uint8"),
    oracle=lambda p, x, y: [
        p.lerp(a := x.float(), b := y.float(), 0.5),
        p.dist(a, b),
        p.isclose(a, b, atol=1.0),
    ],
)

case("arithmetic", each("add subtract sub multiply mul divide div true_divide"), X, positive(3))
case("extremes", each("maximum minimum fmax fmin"), X, ROW)
case(
    "extremes_of_nan",
    each("maximum minimum fmax fmin"),
    given([nan, 1.0, nan]),
    given([2.0, nan, nan]),
    smooth=False,
)
case("pairs", each("atan2 hypot logaddexp copysign"), X, ROW)
case("heaviside", each("heaviside"), given([-1.0, 0.0, 2.0]), ROW, smooth=False)
case("ldexp", each("ldexp"), X, WHOLE)
case("integer_division", each("floor_divide remainder mod floor_mod divide"), WHOLE, DIVISORS)
case("float_division", each("floor_divide remainder"), X, given([0.7, -0.9, 1.1]))
case(
    "rounding_mode",
    lambda p, x, y, z: [
        p.divide(a, b, rounding_mode=mode) for mode in ("trunc", "floor") for a, b in ((x, y), (z, y * 0.3))
    ],
    WHOLE,
    DIVISORS,
    X,
)
case("alpha", each("add subtract", alpha=2), X, ROW)
case("broadcast_both", lambda p, x, y: x * y, floats("n", 1), floats(1, "m"))
case(
    "operators",
    lambda p, x, y: [x + y, x - y, x * y, x / y, y**x, -x, +x, abs(x), x // y, x % y],
    X,
    positive(3),
)
case(
    "with_numbers",
    lambda p, x: [x + 1, 2 - x, 3 * x, x / 4, 2.5 / x, x**2, x**3, x**0.5, x**-1, 2**x, 7 // x, 7 % x],
    positive("n"),
)
case(
    "integers_with_numbers",
    lambda p, x: [x + 1, x * 0.5, x / 2, x // 2, x % 3, x**2, x**2.0, 1000 - x, x * True],
    ints("n", dtype="int32"),
)
case("with_sizes", lambda p, x: [x / x.shape[0], x * x.shape[0] ** -0.5, x + (x.shape[0] - 1) // 2], X)
case(
    "promotion",
    lambda p, x, y, z: [x + y, x * z, z + 1, z * 0.5, z + z, z * z],
    X,
    floats(3, dtype="float64"),
    bools(3),
    oracle=lambda p, x, y, z: [x + y, x * z.astype("float32"), z + 1, z * 0.5, z + z, z * z],
)
case("pow", lambda p, x, y: [p.pow(x, y), p.pow(x, 2), x.pow(exponent=1.5)], positive("n", 3), ROW)
case(
    "clip",
    lambda p, x, y: [p.clip(x, -1, 0.5), x.clip(min=0), p.clamp(x, max=0), x.clip(y), x.clip()],
    X,
    given([0.3]),
    smooth=False,
)
case("clip_integers", lambda p, x: [x.clip(-2, 3), x.clip(0.5, 2.5), x.clip(0, x.shape[0] - 1)], WHOLE)
case("scale", lambda p, x, y: [p.scale(x, 2.0, 1.0), x.scale(3, 1, False), p.scale(y, 2, 1)], X, WHOLE)
case("add_n", lambda p, x, y: [p.add_n([x, y, x]), p.add_n(x)], X, X)
case("lerp", lambda p, x, y: [p.lerp(x, y, 0.3), p.lerp(x, y, y)], X, ROW)
case("increment", lambda p, x: p.increment(x.clone(), 2), given([3]))
case("out", lambda p, x: [p.add(x, x, out=(y := p.zeros_like(x))), y, p.exp(input=x, name="e")], X)

case("comparisons", each("equal not_equal less_than less_equal greater_than greater_equal"), WHOLE, ints(3))
case("comparison_aliases", each("eq ne lt le gt ge less greater"), WHOLE, ints(3))
case(
    "comparison_operators",
    lambda p, x: [x == 1, x != 1, x < 0.5, x <= 1, x > -1, 2 >= x, x == x.shape[0]],
    WHOLE,
)
case(
    "comparisons_of_nan",
    each("equal not_equal less_than greater_equal"),
    given([nan, 1.0]),
    given([nan, nan]),
)
case(
    "closeness",
    lambda p, x: [
        p.isclose(x, x + 1e-6),
        p.isclose(x, x, equal_nan=True),
        p.allclose(x, x),
        p.allclose(x[:9], x[:9] + 0.1, atol=0.2),
    ],
    EDGES,
)
case(
    "equal_all",
    lambda p, x, y: [p.equal_all(x, x), p.equal_all(x, y), p.equal_all(x, x + 1), p.equal_all(x, x[0])],
    WHOLE,
    ints("m", 3),
)
case("isin", lambda p, x, y: [p.isin(x, y), p.isin(x, y, invert=True)], WHOLE, ints("m"))
case(
    "logical", each("logical_and logical_or logical_xor"), ints("n", 3, low=0, high=3), ints(3, low=0, high=3)
)
case("bitwise", each("bitwise_and bitwise_or bitwise_xor"), WHOLE, ints(3))
case("negations", each("logical_not bitwise_not bitwise_invert"), WHOLE)
case("bit_operators", lambda p, x, y: [x & y, x | y, x ^ y, ~x], bools("n", 3), bools(3))
case(
    "shifts",
    lambda p, x, y: [
        p.bitwise_left_shift(x, y),
        p.bitwise_right_shift(x, y),
        p.bitwise_right_shift(x, y, False),
        x << y,
        x >> y,
    ],
    ints("n", 3, low=-99, high=99, dtype="int32"),
    given([0, 1, 3], "int32"),
)

REDUCTIONS = "sum mean prod max min logsumexp"
case("amax", each("amax amin", axis=1), CUBE)
case("reduce_all", each(REDUCTIONS), CUBE)
case("reduce_last", each(REDUCTIONS, axis=-1, keepdim=True), CUBE)
case("reduce_several", each(REDUCTIONS, axis=[0, -1]), CUBE)
case("reduce_rank_0", each("sum mean prod max min cumsum argmax"), floats())
case(
    "reduce_empty",
    lambda p, x: [x.sum(0), x.sum(1), x.prod(0), x.mean(1), (x > 0).any(0), (x > 0).all(0)],
    floats(0, 3),
)
case("reduce_integers", each("sum prod max min mean count_nonzero", axis=1), ints("n", 3, dtype="int32"))
case("reduce_bools", each("any all sum", axis=0, keepdim=True), bools("n", 3))
case(
    "reduce_keywords",
    lambda p, x: [
        x.sum(dim=1),
        p.sum(x, 1, "float64"),
        p.sum(x, 1, True),
        x.mean(dim=(0, 1), keepdim=True),
        x.sum([]),
    ],
    X,
)
case(
    "spread",
    lambda p, x: [
        p.var(x),
        p.var(x, 1, False, True),
        p.std(x, [0, 2]),
        x.std(-1, unbiased=False),
        p.var(x, 1, correction=2),
    ],
    CUBE,
)
case("skipping_nan", each("nansum nanmean", axis=1), given([[1.0, nan, 2.0], [3.0, 4.0, 5.0]]), smooth=False)
case(
    "logsumexp_of_infinities",
    lambda p, x: p.logsumexp(x, 1),
    given([[-inf, 0.0], [1000.0, 1000.0]]),
    smooth=False,
)
case("softmax", lambda p, x: [p.softmax(x, dim=1), x.softmax(-1), p.softmax(x)], CUBE)
case("reduce_as", lambda p, x, y: p.reduce_as(x, y), CUBE, floats(3, 1))
case(
    "running",
    lambda p, x, y: [p.cumsum(x), x.cumsum(-1), p.cumprod(x, 0), y.cumsum(0), p.cumsum(y, 1, "float32")],
    X,
    bools("n", 3),
    oracle=lambda p, x, y: [
        p.cumsum(x),
        x.cumsum(-1),
        p.cumprod(x, 0),
        y.astype("int64").cumsum(0),
        p.cumsum(y, 1, "float32"),
    ],
)
case("running_extremes", lambda p, x: [p.cummax(x, 0), p.cummin(x, -1, "int32"), p.cummax(x)], WHOLE)
case("diff", lambda p, x: [p.diff(x), p.diff(x, 2, 0), p.diff(x, axis=0, prepend=x[:1], append=x)], X)
case(
    "trapezoid",
    lambda p, y, x: [p.trapezoid(y), p.trapezoid(y, x), p.cumulative_trapezoid(y, dx=0.5, axis=0)],
    X,
    ROW,
)

case(
    "complex_parts",
    lambda p, x, y: each("real imag conj angle abs sgn as_real view_as_real")(p, p.complex(x, y)),
    X,
    ROW,
)
case(
    "complex_arithmetic",
    lambda p, x, y: [(z := p.as_complex(x)) * p.polar(y, y), z + 1, z / p.view_as_complex(x + 3), z.sum()],
    floats("n", 2),
    positive("n"),
)

case(
    "in_place_unary",
    in_place(
        "abs asin acos atan atanh asinh cos cosh sin sinh sinc tan tanh exp erfinv logit log log2 log10 "
        "log1p sqrt rsqrt square reciprocal sigmoid neg nan_to_num digamma lgamma gammaln "
    ),
    floats(3, low=0.1, high=0.9),
)
case(
    "in_place_functions",
    lambda p, x: [p.erf_(x.clone()), p.expm1_(x.clone()), (x + 1).acosh_()],
    positive("n"),
)
case("in_place_rounding", in_place("ceil floor round trunc frac"), X)
case(
    "in_place_binary",
    in_place("add subtract sub multiply mul divide div copysign hypot"),
    X,
    positive("n", 3),
)
case(
    "in_place_integers",
    in_place(
        "floor_divide remainder mod floor_mod bitwise_and bitwise_or bitwise_xor bitwise_left_shift "
        "bitwise_right_shift "
    ),
    WHOLE,
    ints("n", 3, low=1, high=4),
)
case(
    "in_place_logic",
    in_place(
        "equal not_equal less_than less less_equal greater_than greater_equal logical_and logical_or "
        "logical_xor "
    ),
    bools("n"),
    bools("n"),
)
case("in_place_negations", in_place("logical_not bitwise_not bitwise_invert"), bools("n"))
case(
    "in_place_with_arguments",
    lambda p, x: [
        (x + 0).clip_(0, 1),
        (x + 0).clamp_(max=1),
        (x + 0).scale_(2, 1),
        (x + 0).pow_(2),
        (x + 0).cumsum_(0),
        (x + 0).cumprod_(1),
        (x + 0).lerp_(x * 2, 0.5),
        (x + 0).ldexp_(x * 0 + 2),
        (x + 0).cast_("float64"),
    ],
    X,
)
