"""Elementary functions on scalars and vectors.

In float32 they are inline minimax polynomials, good to a few units in the last place and right for
NaN, infinities, signed zeros and subnormal numbers. Other widths call the C library lane by lane.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from graphlift_runtime.native.llvm.types import F32, F64, I32, U64
from graphlift_runtime.native.llvm.values import Value

# ln 2 in two parts. The first is short enough that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = math.log(2) - _LN2_HIGH
# Adding this rounds a float32 to a whole number, which is then in the low bits of the sum.
_ROUNDER, _WIDE_ROUNDER = 1.5 * 2**23, 1.5 * 2**52
_PI_HIGH = round(math.pi * 2**28) / 2**28
_PI_LOW = math.pi - _PI_HIGH + math.sin(math.pi)

# Coefficients, constant term first.
_EXP = (1.0, 1.0, 0.499992307, 0.166671151, 0.0418902726, 0.00831250772)
_EXPM1_TAIL = (0.499999982, 0.166665435, 0.0416672004, 0.00836653815, 0.00138825181)
_LOG1P_TAIL = (
    *(-0.5, 0.333333317, -0.25000821, 0.200012269, -0.166233573),
    *(0.14201758, -0.131601824, 0.12761577, -0.0763449641),
)
_SIN = (1.0, -0.166666602, 0.00833307954, -0.000198104124, 2.60725247e-06)
_ERF_NUMERATOR = (1.12837915, 0.190407279, 0.0527488364, 0.00376565355, 0.000284883853, 2.05008491e-06)
_ERF_DENOMINATOR = (1.0, 0.502076798, 0.114109453, 0.0149692894, 0.00116254497, 3.80917497e-05)


def library(name: str, *operands: Value) -> Value:
    """The C library's function `name` on each lane."""
    b = operands[0].builder
    values = b.unify(*operands)
    type = values[0].type
    name += "f" if type.bits == 32 else ""
    lanes = [[b.extract(operand, lane) for operand in values] for lane in range(type.lanes)]
    return b.pack([b.call_pure(name, type.element, *arguments) for arguments in lanes])


def exp(x: Value) -> Value:
    if x.type.element is not F32:
        return library("exp", x)
    b = x.builder
    shifted, remainder = _split_by_ln2(_clamp(x, -104.0, 89.0))
    power = _polynomial(remainder, _EXP)
    if x.type.lanes == 16 and b.target.has_masks:
        everywhere, rounding = b.constant(-1, U64.as_kind("u", 16)), b.constant(4, I32)
        scale = "llvm.x86.avx512.mask.scalef.ps.512"
        return b.call_pure(scale, x.type, power, shifted - _ROUNDER, power, everywhere, rounding)
    # Two factors, since the whole power of two may be no normal float.
    exponent = _bits(shifted) - 0x4B400000
    half = exponent >> 1
    return power * _two_to(half) * _two_to(exponent - half)


def expm1(x: Value) -> Value:
    if x.type.element is not F32:
        return library("expm1", x)
    b = x.builder
    return b.intrinsic("copysign", b.select(abs(x) < 20.0, _moderate_expm1(x), exp(x) - 1.0), x)


def _moderate_expm1(x: Value) -> Value:
    b = x.builder
    shifted, remainder = _split_by_ln2(x)
    scale = _two_to(_bits(shifted))
    small = b.fma(_polynomial(remainder, _EXPM1_TAIL), remainder * remainder, remainder)
    return b.fma(small, scale, scale - 1.0)


def tanh(x: Value) -> Value:
    if x.type.element is not F32:
        return library("tanh", x)
    b = x.builder
    doubled = abs(x) + abs(x)
    grown = _moderate_expm1(b.select(doubled > 20.0, 20.0, doubled))
    return b.intrinsic("copysign", grown / (grown + 2.0), x)


def erf(x: Value) -> Value:
    if x.type.element is not F32:
        return library("erf", x)
    # The quotient is just above 1 at the bound, so that large arguments give exactly 1.
    x = _clamp(x, -4.2, 4.2)
    square = x * x
    return _clamp(x * _polynomial(square, _ERF_NUMERATOR) / _polynomial(square, _ERF_DENOMINATOR), -1.0, 1.0)


def log(x: Value) -> Value:
    if x.type.element is not F32:
        return library("log", x)
    b = x.builder
    subnormal = x < 2.0**-126
    bits = _bits(b.select(subnormal, x * 2.0**23, x))
    # Subtracting the bits of sqrt(1/2) centres the mantissa on 1.
    whole = (bits - 0x3F3504F3) >> 23
    fraction = b.bitcast(bits - (whole << 23), x.type) - 1.0
    exponent = b.cast(b.select(subnormal, whole - 23, whole), F32)
    tail = b.fma(_polynomial(fraction, _LOG1P_TAIL), fraction * fraction, exponent * _LN2_LOW)
    result = b.fma(exponent, _LN2_HIGH, fraction + tail)
    outside = b.select(x.eq(0.0), b.constant(-math.inf, x.type), math.nan)
    return b.select(x > 0.0, b.select(x < math.inf, result, x), outside)


def log1p(x: Value) -> Value:
    if x.type.element is not F32:
        return library("log1p", x)
    b, rounded = x.builder, x + 1.0
    # The quotient makes up for what rounding the sum lost.
    return b.select(rounded.eq(1.0) | rounded.eq(math.inf), x, log(rounded) * (x / (rounded - 1.0)))


def sin(x: Value) -> Value:
    return _sinusoid("sin", x, 0.0)


def cos(x: Value) -> Value:
    return _sinusoid("cos", x, 0.5)


def _sinusoid(name: str, x: Value, phase: float) -> Value:
    """`sin(x + phase * pi)`. The argument is reduced in float64, and by the C library if it is huge."""
    if x.type.element is not F32:
        return library(name, x)
    b = x.builder
    wide = b.cast(x, F64)
    shifted = b.fma(wide, 1 / math.pi, phase) + _WIDE_ROUNDER
    turns = shifted - _WIDE_ROUNDER - phase
    remainder = b.cast(b.fma(turns, -_PI_LOW, b.fma(turns, -_PI_HIGH, wide)), F32)
    sine = remainder * _polynomial(remainder * remainder, _SIN)
    result = b.variable(b.bitcast(_bits(sine) ^ b.cast(_bits(shifted), I32) << 31, x.type))
    with b.when(b.reduce(abs(x) > 1e6, operator.or_), rare=True):
        result.set(b.select(abs(x) > 1e6, library(name, x), result.value))
    return result.value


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
    return library("pow", base, exponent)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.builder.constant(coefficients[-1], x.type)
    for coefficient in coefficients[-2::-1]:
        result = x.builder.fma(result, x, coefficient)
    return result


def _clamp(x: Value, low: float, high: float) -> Value:
    """A NaN passes through."""
    x = x.builder.select(x < low, low, x)
    return x.builder.select(x > high, high, x)


def _split_by_ln2(x: Value) -> tuple[Value, Value]:
    """`n + _ROUNDER` and `r`, where `x = n * ln 2 + r` with `n` whole and `r` small."""
    b = x.builder
    shifted = b.fma(x, 1 / math.log(2), _ROUNDER)
    whole = shifted - _ROUNDER
    return shifted, b.fma(whole, -_LN2_LOW, b.fma(whole, -_LN2_HIGH, x))


def _bits(x: Value) -> Value:
    return x.builder.bitcast(x, x.type.as_kind("i"))


def _two_to(exponent: Value) -> Value:
    """Only the low nine bits of `exponent` count."""
    return exponent.builder.bitcast((exponent + 127) << 23, exponent.type.as_kind("f"))
