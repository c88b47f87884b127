"""Elementary functions on scalars and vectors of float32 and float64.

They are inline polynomials, good to a few units in the last place and right for NaN, infinities, signed
zeros and subnormal numbers. What is rare (a huge angle or quotient) calls the C library lane by lane.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphlift_runtime.native.llvm.types import F32, F64, I32, U64
from graphlift_runtime.native.llvm.values import Value


@dataclass(frozen=True)
class _Format:
    """Coefficients have the constant term first."""

    mantissa_bits: int
    bias: int
    # In two parts, the first so short that its product with an exponent is exact.
    ln2: tuple[float, float]
    exp: Sequence[float]
    expm1_tail: Sequence[float]
    sin: Sequence[float]

    @property
    def rounder(self) -> float:
        """Adding this rounds to a whole number, which is then in the low bits of the sum."""
        return 1.5 * 2**self.mantissa_bits

    @property
    def exp_range(self) -> tuple[float, float]:
        """Beyond these, `exp` is zero or infinite."""
        return -(self.bias + self.mantissa_bits + 1) * math.log(2), (self.bias + 2) * math.log(2)


# Minimax fits in float32, and Taylor series in float64.
_TAYLOR = [1 / math.factorial(n) for n in range(22)]
_FORMATS = {
    32: _Format(
        mantissa_bits=23,
        bias=127,
        ln2=(0.693359375, math.log(2) - 0.693359375),
        exp=(1.0, 1.0, 0.499992307, 0.166671151, 0.0418902726, 0.00831250772),
        expm1_tail=(0.499999982, 0.166665435, 0.0416672004, 0.00836653815, 0.00138825181),
        sin=(1.0, -0.166666602, 0.00833307954, -0.000198104124, 2.60725247e-06),
    ),
    64: _Format(
        mantissa_bits=52,
        bias=1023,
        ln2=(2977044471 / 2**32, 1.9082149292705877e-10),
        exp=_TAYLOR[:14],
        expm1_tail=_TAYLOR[2:15],
        sin=[(-1) ** n * term for n, term in enumerate(_TAYLOR[1::2])],
    ),
}
_PI_HIGH = math.floor(math.pi * 2**28) / 2**28
_PI_PARTS = (_PI_HIGH, math.pi - _PI_HIGH, 1.2246467991473532e-16)
_ATANH_TAIL = [2 / n for n in range(3, 27, 2)]
_LOG1P_TAIL = (
    *(-0.5, 0.333333317, -0.25000821, 0.200012269, -0.166233573),
    *(0.14201758, -0.131601824, 0.12761577, -0.0763449641),
)
_ATAN_32 = (
    *(1.0, -0.33333167, 0.199941372, -0.14214209, 0.106789399),
    *(-0.0758057734, 0.0435535298, -0.016581178, 0.00297458888),
)
_ERF_NUMERATOR = (1.12837915, 0.190407279, 0.0527488364, 0.00376565355, 0.000284883853, 2.05008491e-06)
_ERF_DENOMINATOR = (1.0, 0.502076798, 0.114109453, 0.0149692894, 0.00116254497, 3.80917497e-05)
# Chebyshev fits for float64: atan(x) / x and erf(x) / x in x * x up to 1, and from there to 6,
# erfc(x) * exp(x * x) in (x - 3) / (x + 3).
_ATAN_64 = (
    *(1.0, -0.3333333333333333, 0.1999999999999753, -0.14285714285384132),
    *(0.11111111093490827, -0.09090908590891934, 0.07692298971033217, -0.06666564699289104),
    *(0.05881506877793656, -0.052579733342841106, 0.04737749579527779, -0.04260356632601652),
    *(0.03749486812535247, -0.031277189066996385, 0.023696731580048622, -0.015535152475414177),
    *(0.008368931178450162, -0.0034958859739163094, 0.0010496035084968515, -0.00019996189377901382),
    1.806195461861215e-05,
)
_ERF_64 = (
    *(1.1283791670955126, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777),
    *(0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05),
    *(1.6447424703317362e-06, -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10),
)
_ERFC_64 = (
    *(0.17900115118138996, -0.32623356004303716, 0.24560380171233195, -0.15011593650078744),
    *(0.07166583719774874, -0.024392499318273194, 0.004269136347508256, 0.0007077464443901538),
    *(-0.0005970623517093284, 4.525472635483354e-05, 6.406182073530546e-05, -1.284889451252353e-05),
    *(-8.008021319412685e-06, 2.023603179641757e-06, 1.2801900862962662e-06),
)


def _exact_alone(function: Callable[..., Value]) -> Callable[..., Value]:
    """One float64 may be a Python number, so it gets the C library's result, as in Python."""

    @functools.wraps(function)
    def choose(*operands: Value) -> Value:
        is_alone = all(operand.type is F64 for operand in operands)
        return _library(function.__name__, *operands) if is_alone else function(*operands)

    return choose


def exp(x: Value) -> Value:
    format = _FORMATS[x.type.bits]
    shifted, remainder = _split_by_ln2(_clamp(x, *format.exp_range))
    return _scaled(_polynomial(remainder, format.exp), shifted, x)


def _scaled(power: Value, shifted: Value, x: Value) -> Value:
    """`exp(x)`, from the exponential of the remainder that `_split_by_ln2` left."""
    b, format = x.builder, _FORMATS[x.type.bits]
    # Some machines are very slow to underflow, and a masked softmax does little else.
    power = b.select(x <= format.exp_range[0], 0.0, power)
    if x.type is F32.vector(16) and b.target.has_masks:
        everywhere, rounding = b.constant(-1, U64.as_kind("u", 16)), b.constant(4, I32)
        scale = "llvm.x86.avx512.mask.scalef.ps.512"
        return b.call_pure(scale, x.type, power, shifted - format.rounder, power, everywhere, rounding)
    # Two factors, since the whole power of two may be no normal float.
    exponent = _bits(shifted) - _bits(b.constant(format.rounder, x.type))
    half = exponent >> 1
    return power * _two_to(half) * _two_to(exponent - half)


def expm1(x: Value) -> Value:
    b, (_, highest) = x.builder, _FORMATS[x.type.bits].exp_range
    small, exponent = _expm1_parts(_clamp(x, -40.0, highest))
    # Where the 1 no longer counts, the whole power of two may be no float.
    is_large = x > 40.0
    scale = _two_to(b.select(is_large, exponent - 2, exponent))
    result = b.fma(small, scale, scale - 1.0)
    return _signed(b.select(is_large, result * 4.0, result), x)


def tanh(x: Value) -> Value:
    b, doubled = x.builder, abs(x) + abs(x)
    small, exponent = _expm1_parts(b.select(doubled > 40.0, 40.0, doubled))
    grown = b.fma(small, _two_to(exponent), _two_to(exponent) - 1.0)
    return _signed(grown / (grown + 2.0), x)


@_exact_alone
def erf(x: Value) -> Value:
    if x.type.bits == 64:
        size = x.builder.minimum(abs(x), 6.0)
        rest = exp(-size * size) * _polynomial((size - 3.0) / (size + 3.0), _ERFC_64)
        return x.builder.select(size < 1.0, x * _polynomial(x * x, _ERF_64), _signed(1.0 - rest, x))
    # The quotient is just above 1 at the bound, so that large arguments give exactly 1.
    x = _clamp(x, -4.2, 4.2)
    square = x * x
    return _clamp(x * _polynomial(square, _ERF_NUMERATOR) / _polynomial(square, _ERF_DENOMINATOR), -1.0, 1.0)


def log(x: Value) -> Value:
    b, (ln2_high, ln2_low) = x.builder, _FORMATS[x.type.bits].ln2
    exponent, fraction = _split_exponent(x)
    if x.type.bits == 32:
        tail = b.fma(_polynomial(fraction, _LOG1P_TAIL), fraction * fraction, exponent * ln2_low)
    else:
        ratio = fraction / (fraction + 2.0)
        series = b.fma(_polynomial(ratio * ratio, _ATANH_TAIL[:10]), ratio * ratio, -fraction)
        tail = b.fma(series, ratio, exponent * ln2_low)
    return _log_or_edge(x, b.fma(exponent, ln2_high, fraction + tail))


def _log_or_edge(x: Value, logarithm: Value) -> Value:
    """`logarithm`, or that of an `x` which is not positive and finite."""
    b = x.builder
    outside = b.select(x.eq(0.0), b.constant(-math.inf, x.type), math.nan)
    return b.select(x > 0.0, b.select(x < math.inf, logarithm, x), outside)


def log1p(x: Value) -> Value:
    b, rounded = x.builder, x + 1.0
    # The quotient makes up for what rounding the sum lost.
    return b.select(rounded.eq(1.0) | rounded.eq(math.inf), x, log(rounded) * (x / (rounded - 1.0)))


def power(base: Value, exponent: Value) -> Value:
    b, known = base.builder, exponent.constant
    if known == 0.5:
        return b.intrinsic("sqrt", base)
    if known == -0.5:
        return b.select(base.eq(-math.inf), 0.0, 1.0 / b.intrinsic("sqrt", base + 0.0))
    if known in (-1, 0, 1, 2, 3, 4):
        assert isinstance(known, int | float)
        product = functools.reduce(operator.mul, [base] * abs(int(known)), b.constant(1.0, base.type))
        return 1.0 / product if known < 0 else product
    if base.type is F64:
        return _library("pow", base, exponent)
    if base.type.bits == 64:
        magnitude = _wide_power(abs(base), exponent)
    else:
        magnitude = b.cast(exp(log(b.cast(abs(base), F64)) * b.cast(exponent, F64)), F32)
    magnitude = b.select(exponent.eq(0.0) | abs(base).eq(1.0), 1.0, magnitude)
    is_whole, half = b.intrinsic("floor", exponent).eq(exponent), exponent * 0.5
    signed = b.select(is_whole & b.intrinsic("floor", half).ne(half), _signed(magnitude, base), magnitude)
    return b.select((base < 0.0) & (base > -math.inf) & ~is_whole, math.nan, signed)


def _wide_power(base: Value, exponent: Value) -> Value:
    """`exp(exponent * log(base))` in float64, with the product in two parts: `exp` magnifies its error."""
    b, (ln2_high, ln2_low) = base.builder, _FORMATS[64].ln2
    twos, fraction = _split_exponent(base)
    # The series 2 s + 2/3 s**3 + ..., in which `head` is so short that its terms are exact.
    divisor = fraction + 2.0
    s, short_divisor = fraction / divisor, _leading(divisor, 26)
    head = _leading(s, 13)
    rest = (fraction - head * short_divisor - head * (fraction - (short_divisor - 2.0))) / divisor
    cube, square = head * head * head, s * s
    small = _polynomial(square, _ATANH_TAIL[1:]) * (square * square * s) + twos * ln2_low
    small += rest * b.fma(b.fma(s + head, head, square), 2 / 3, 2.0) + cube * (2 / 3 / 2**14)
    terms = [twos * ln2_high, head + head, cube * ((2**14 - 1) // 3 / 2**13), small]
    high = _leading(functools.reduce(operator.add, terms), 26)
    low = functools.reduce(operator.add, terms, -high)
    short_exponent = _leading(exponent, 26)
    product = short_exponent * _log_or_edge(base, high)
    product = b.select(short_exponent.eq(0.0), exponent * _log_or_edge(base, high), product)
    lost = b.fma(exponent - short_exponent, high, exponent * low)
    return _wide_exp(product, b.select(abs(product) < 1000.0, lost, 0.0))


def _wide_exp(x: Value, low_part: Value) -> Value:
    """`exp(x + low_part)` with so small an error before the last rounding that whole powers are exact."""
    b, format = x.builder, _FORMATS[64]
    clamped = _clamp(x, *format.exp_range)
    shifted = _split_by_ln2(clamped)[0]
    high, low = (
        b.fma(shifted - format.rounder, -ln2, part) for ln2, part in zip(format.ln2, (clamped, low_part))
    )
    remainder, head = high + low, high + 1.0
    tail = b.fma(_polynomial(remainder, format.expm1_tail), remainder * remainder, high - (head - 1.0) + low)
    return _scaled(head + tail, shifted, x)


def _leading(x: Value, bits: int) -> Value:
    """A float64 cut to its first `bits` bits."""
    return x.builder.bitcast(_bits(x) & -(1 << 53 - bits), x.type)


def fmod(x: Value, y: Value) -> Value:
    """C's remainder. In float32, a quotient below 2**28 makes every step exact in float64."""
    if x.type.bits == 64:
        return _library("fmod", x, y)
    b = x.builder
    wide_x, wide_y = b.cast(x, F64), b.cast(y, F64)
    quotient = b.intrinsic("trunc", wide_x / wide_y)
    remainder = _signed(b.cast(wide_x - quotient * wide_y, F32), x)
    is_rare = (abs(quotient) >= 2.0**28) | abs(y).eq(math.inf)
    return unless(is_rare, lambda: _library("fmod", x, y), remainder)


def hypot(x: Value, y: Value) -> Value:
    """The greater side scales the sum of squares, so that it neither overflows nor underflows."""
    b = x.builder
    long, short = b.maximum(abs(x), abs(y)), b.minimum(abs(x), abs(y))
    ratio = b.select(long.eq(0.0), 0.0, short / long)
    length = long * b.intrinsic("sqrt", b.fma(ratio, ratio, 1.0))
    return b.select(abs(x).eq(math.inf) | abs(y).eq(math.inf), math.inf, length)


def sin(x: Value) -> Value:
    return _sinusoid("sin", x, 0.0)


def cos(x: Value) -> Value:
    return _sinusoid("cos", x, 0.5)


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


@_exact_alone
def atan2(y: Value, x: Value) -> Value:
    b = x.builder
    y, x = b.unify(y, x)
    is_steep = abs(y) > abs(x)
    ratio = b.select(is_steep, abs(x), abs(y)) / b.select(is_steep, abs(y), abs(x))
    ratio = b.select(abs(x).eq(abs(y)), b.cast(x.ne(0.0), x.type.element), ratio)
    angle = ratio * _polynomial(ratio * ratio, _ATAN_32 if x.type.bits == 32 else _ATAN_64)
    angle = b.select(is_steep, math.pi / 2 - angle, angle)
    return _signed(b.select(_bits(x) < 0, math.pi - angle, angle), y)


@_exact_alone
def asin(x: Value) -> Value:
    return atan2(x, _other_leg(x))


@_exact_alone
def acos(x: Value) -> Value:
    return atan2(_other_leg(x), x)


def _other_leg(x: Value) -> Value:
    return x.builder.intrinsic("sqrt", (1.0 - x) * (x + 1.0))


def _sinusoid(name: str, x: Value, phase: float) -> Value:
    """`sin(x + phase * pi)`, with the angle reduced in float64."""
    b, rounder = x.builder, _FORMATS[64].rounder
    remainder = b.cast(x, F64)
    shifted = b.fma(remainder, 1 / math.pi, phase) + rounder
    for part in _PI_PARTS:
        remainder = b.fma(shifted - rounder - phase, -part, remainder)
    remainder = b.cast(remainder, x.type.element)
    sine = remainder * _polynomial(remainder * remainder, _FORMATS[x.type.bits].sin)
    flip = b.cast(_bits(shifted), x.type.element.as_kind("i")) << x.type.bits - 1
    return unless(abs(x) > 1e6, lambda: _library(name, x), b.bitcast(_bits(sine) ^ flip, x.type))


def _expm1_parts(x: Value) -> tuple[Value, Value]:
    """`s` and the bits of `n`, where `exp(x) = (1 + s) * 2**n` with `s` small."""
    shifted, remainder = _split_by_ln2(x)
    tail = _polynomial(remainder, _FORMATS[x.type.bits].expm1_tail)
    return x.builder.fma(tail, remainder * remainder, remainder), _bits(shifted)


def _split_exponent(x: Value) -> tuple[Value, Value]:
    """`n` and `f`, where a positive, finite `x` is `(1 + f) * 2**n` with `n` whole and `f` small."""
    b, format = x.builder, _FORMATS[x.type.bits]
    digits, subnormal = format.mantissa_bits, x < 2.0 ** (1 - format.bias)
    bits = _bits(b.select(subnormal, x * 2.0**digits, x))
    # Subtracting the bits of sqrt(1/2) centres the mantissa on 1.
    whole = (bits - _bits(b.constant(0.5**0.5, x.type))) >> digits
    exponent = b.cast(b.cast(b.select(subnormal, whole - digits, whole), I32), x.type.element)
    return exponent, b.bitcast(bits - (whole << digits), x.type) - 1.0


def _split_by_ln2(x: Value) -> tuple[Value, Value]:
    """`n + rounder` and `r`, where `x = n * ln 2 + r` with `n` whole and `r` small."""
    b, format = x.builder, _FORMATS[x.type.bits]
    shifted = b.fma(x, 1 / math.log(2), format.rounder)
    for part in format.ln2:
        x = b.fma(shifted - format.rounder, -part, x)
    return shifted, x


def _library(name: str, *operands: Value) -> Value:
    """The C library's function `name` on each lane."""
    b = operands[0].builder
    values = b.unify(*operands)
    type = values[0].type
    results = b.stack(type.element, type.lanes)
    with b.loop(0, type.lanes) as lane:
        arguments = [b.extract(value, lane) for value in values]
        b.store(results + lane, b.call(name + "f" * (type.bits == 32), type.element, *arguments))
    return b.load(results, type.lanes)


def unless(is_rare: Value, rare: Callable[[], Value], usual: Value) -> Value:
    """`usual`, but for the lanes of `is_rare`. Only if there are any is `rare` computed."""
    b = usual.builder
    result = b.variable(usual)
    with b.when(b.reduce(is_rare, operator.or_), rare=True):
        result.set(b.select(is_rare, rare(), usual))
    return result.value


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.builder.constant(coefficients[-1], x.type)
    for coefficient in coefficients[-2::-1]:
        result = x.builder.fma(result, x, coefficient)
    return result


def _clamp(x: Value, low: float, high: float) -> Value:
    return x.builder.minimum(x.builder.maximum(x, low), high)


def _signed(magnitude: Value, sign: Value) -> Value:
    return magnitude.builder.intrinsic("copysign", *magnitude.builder.unify(magnitude, sign))


def _bits(x: Value) -> Value:
    return x.builder.bitcast(x, x.type.as_kind("i"))


def _two_to(exponent: Value) -> Value:
    """Only the bits of `exponent` that fit a float's exponent field count."""
    format = _FORMATS[exponent.type.bits]
    return exponent.builder.bitcast(
        (exponent + format.bias) << format.mantissa_bits, exponent.type.as_kind("f")
    )
