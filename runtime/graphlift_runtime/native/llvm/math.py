"""Elementary functions on scalars and vectors of float32 and float64.

They are inline polynomials, good to a few units in the last place and right for NaN, infinities, signed
zeros and subnormal numbers. What is rare (a huge angle, erf in float64) calls the C library lane by lane.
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
_ATANH_TAIL = [2 / n for n in range(3, 23, 2)]
_LOG1P_TAIL = (
    *(-0.5, 0.333333317, -0.25000821, 0.200012269, -0.166233573),
    *(0.14201758, -0.131601824, 0.12761577, -0.0763449641),
)
_ATAN = (
    *(1.0, -0.33333167, 0.199941372, -0.14214209, 0.106789399),
    *(-0.0758057734, 0.0435535298, -0.016581178, 0.00297458888),
)
_ERF_NUMERATOR = (1.12837915, 0.190407279, 0.0527488364, 0.00376565355, 0.000284883853, 2.05008491e-06)
_ERF_DENOMINATOR = (1.0, 0.502076798, 0.114109453, 0.0149692894, 0.00116254497, 3.80917497e-05)


def exp(x: Value) -> Value:
    b, format = x.builder, _FORMATS[x.type.bits]
    low, high = -(format.bias + format.mantissa_bits + 1), format.bias + 2
    shifted, remainder = _split_by_ln2(_clamp(x, low * math.log(2), high * math.log(2)))
    # Some machines are very slow to underflow, and a masked softmax does little else.
    power = b.select(x <= low * math.log(2), 0.0, _polynomial(remainder, format.exp))
    if x.type is F32.vector(16) and b.target.has_masks:
        everywhere, rounding = b.constant(-1, U64.as_kind("u", 16)), b.constant(4, I32)
        scale = "llvm.x86.avx512.mask.scalef.ps.512"
        return b.call_pure(scale, x.type, power, shifted - format.rounder, power, everywhere, rounding)
    # Two factors, since the whole power of two may be no normal float.
    exponent = _bits(shifted) - _bits(b.constant(format.rounder, x.type))
    half = exponent >> 1
    return power * _two_to(half) * _two_to(exponent - half)


def expm1(x: Value) -> Value:
    b = x.builder
    return _signed(b.select(abs(x) < 40.0, _moderate_expm1(x), exp(x) - 1.0), x)


def tanh(x: Value) -> Value:
    b, doubled = x.builder, abs(x) + abs(x)
    grown = _moderate_expm1(b.select(doubled > 40.0, 40.0, doubled))
    return _signed(grown / (grown + 2.0), x)


def erf(x: Value) -> Value:
    if x.type.bits == 64:
        return _library("erf", x)
    # The quotient is just above 1 at the bound, so that large arguments give exactly 1.
    x = _clamp(x, -4.2, 4.2)
    square = x * x
    return _clamp(x * _polynomial(square, _ERF_NUMERATOR) / _polynomial(square, _ERF_DENOMINATOR), -1.0, 1.0)


def log(x: Value) -> Value:
    b, format = x.builder, _FORMATS[x.type.bits]
    digits, (ln2_high, ln2_low) = format.mantissa_bits, format.ln2
    subnormal = x < 2.0 ** (1 - format.bias)
    bits = _bits(b.select(subnormal, x * 2.0**digits, x))
    # Subtracting the bits of sqrt(1/2) centres the mantissa on 1.
    whole = (bits - _bits(b.constant(0.5**0.5, x.type))) >> digits
    fraction = b.bitcast(bits - (whole << digits), x.type) - 1.0
    exponent = b.cast(b.cast(b.select(subnormal, whole - digits, whole), I32), x.type.element)
    if x.type.bits == 32:
        tail = b.fma(_polynomial(fraction, _LOG1P_TAIL), fraction * fraction, exponent * ln2_low)
    else:
        ratio = fraction / (fraction + 2.0)
        series = b.fma(_polynomial(ratio * ratio, _ATANH_TAIL), ratio * ratio, -fraction)
        tail = b.fma(series, ratio, exponent * ln2_low)
    result = b.fma(exponent, ln2_high, fraction + tail)
    outside = b.select(x.eq(0.0), b.constant(-math.inf, x.type), math.nan)
    return b.select(x > 0.0, b.select(x < math.inf, result, x), outside)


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
    if base.type.bits == 64:
        return _library("pow", base, exponent)
    magnitude = b.cast(exp(log(b.cast(abs(base), F64)) * b.cast(exponent, F64)), F32)
    magnitude = b.select(exponent.eq(0.0) | abs(base).eq(1.0), 1.0, magnitude)
    is_whole, half = b.intrinsic("floor", exponent).eq(exponent), exponent * 0.5
    signed = b.select(is_whole & b.intrinsic("floor", half).ne(half), _signed(magnitude, base), magnitude)
    return b.select((base < 0.0) & (base > -math.inf) & ~is_whole, math.nan, signed)


def fmod(x: Value, y: Value) -> Value:
    """C's remainder. In float32, a quotient below 2**28 makes every step exact in float64."""
    if x.type.bits == 64:
        return _library("fmod", x, y)
    b = x.builder
    wide_x, wide_y = b.cast(x, F64), b.cast(y, F64)
    quotient = b.intrinsic("trunc", wide_x / wide_y)
    remainder = _signed(b.cast(wide_x - quotient * wide_y, F32), x)
    is_rare = (abs(quotient) >= 2.0**28) | abs(y).eq(math.inf)
    return _unless(is_rare, lambda: _library("fmod", x, y), remainder)


def sin(x: Value) -> Value:
    return _sinusoid("sin", x, 0.0)


def cos(x: Value) -> Value:
    return _sinusoid("cos", x, 0.5)


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


def atan2(y: Value, x: Value) -> Value:
    if x.type.bits == 64:
        return _library("atan2", y, x)
    b = x.builder
    y, x = b.unify(y, x)
    is_steep = abs(y) > abs(x)
    ratio = b.select(is_steep, abs(x), abs(y)) / b.select(is_steep, abs(y), abs(x))
    ratio = b.select(abs(x).eq(abs(y)), b.cast(x.ne(0.0), F32), ratio)
    angle = ratio * _polynomial(ratio * ratio, _ATAN)
    angle = b.select(is_steep, math.pi / 2 - angle, angle)
    return _signed(b.select(_bits(x) < 0, math.pi - angle, angle), y)


def asin(x: Value) -> Value:
    return _library("asin", x) if x.type.bits == 64 else atan2(x, _other_leg(x))


def acos(x: Value) -> Value:
    return _library("acos", x) if x.type.bits == 64 else atan2(_other_leg(x), x)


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
    return _unless(abs(x) > 1e6, lambda: _library(name, x), b.bitcast(_bits(sine) ^ flip, x.type))


def _moderate_expm1(x: Value) -> Value:
    b = x.builder
    shifted, remainder = _split_by_ln2(x)
    scale = _two_to(_bits(shifted))
    small = b.fma(_polynomial(remainder, _FORMATS[x.type.bits].expm1_tail), remainder * remainder, remainder)
    return b.fma(small, scale, scale - 1.0)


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


def _unless(is_rare: Value, rare: Callable[[], Value], usual: Value) -> Value:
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
