"""Functions of floats that ONNX lacks, or that ONNX Runtime has for float32 alone."""

from __future__ import annotations

import math

from graphlift_runtime.ir import FLOAT32, FLOAT64

from .graph import Wire

# From here on erf rounds to 1 in float64; up to here, this many terms of its series are enough.
ERF_LIMIT, ERF_TERMS = 6.0, 100


def is_negative(x: Wire) -> Wire:
    """The sign bit, which -0.0 has too."""
    return (x < 0) | (1 / x < 0)


def signed_as(magnitude: Wire, x: Wire) -> Wire:
    return magnitude * (1 - 2 * is_negative(x).to(x.dtype))


def expm1(x: Wire) -> Wire:
    # Near zero, dividing by the logarithm of the rounded power cancels its rounding.
    g, wide = x.graph, x.to(FLOAT64)
    power = g.op("Exp", wide)
    near = g.where(power.equals(1), wide, (power - 1) * (wide / g.op("Log", power)))
    return g.where(abs(wide) < 0.5, near, power - 1)


def log1p(x: Wire) -> Wire:
    g, wide = x.graph, x.to(FLOAT64)
    total = wide + 1
    near = g.where(total.equals(1), wide, g.op("Log", total) * (wide / (total - 1)))
    return g.where(abs(wide) < 0.5, near, g.op("Log", total))


def cos(x: Wire) -> Wire:
    g = x.graph
    if x.dtype == FLOAT32:
        return g.op("Cos", x)
    # Adding what pi / 2 lost in rounding keeps the digits near the first root. The half angle suits any x.
    near = g.op("Sin", math.pi / 2 - abs(x) + math.cos(math.pi / 2))
    half = g.op("Sin", x * 0.5)
    return g.where(abs(x) < math.pi, near, 1 - 2 * half * half)


def _atan(ratio: Wire) -> Wire:
    """For ratios from 0 to 1. One step of Newton's method takes float32's angle to float64's."""
    g = ratio.graph
    angle = g.op("Atan", ratio.to(FLOAT32)).to(ratio.dtype)
    if ratio.dtype == FLOAT32:
        return angle
    sine, cosine = g.op("Sin", angle), cos(angle)
    return angle + (ratio * cosine - sine) / (cosine + ratio * sine)


def atan2(y: Wire, x: Wire) -> Wire:
    g, rise, run = y.graph, abs(y), abs(x)
    is_steep = rise > run
    ratio = g.where(is_steep, run / rise, rise / run)
    angle = _atan(g.where(rise.equals(run), (rise > 0).to(y.dtype), ratio))  # 0 / 0, and inf / inf
    angle = g.where(is_steep, math.pi / 2 - angle, angle)
    return signed_as(g.where(is_negative(x), math.pi - angle, angle), y)


def _other_side(x: Wire) -> Wire:
    return x.graph.op("Sqrt", (1 - x) * (1 + x))


def asin(x: Wire) -> Wire:
    return x.graph.op("Asin", x) if x.dtype == FLOAT32 else atan2(x, _other_side(x))


def acos(x: Wire) -> Wire:
    return x.graph.op("Acos", x) if x.dtype == FLOAT32 else atan2(_other_side(x), x)


def tan(x: Wire) -> Wire:
    return x.graph.op("Tan", x) if x.dtype == FLOAT32 else x.graph.op("Sin", x) / cos(x)


def erf(x: Wire) -> Wire:
    g = x.graph
    if x.dtype == FLOAT32:
        return g.op("Erf", x)
    # erf(x) = 2 / sqrt(pi) * exp(-x^2) * x * (1 + 2x^2 / 3 * (1 + 2x^2 / 5 * ...)), with no cancellation.
    square = x * x
    total = g.constant(1, x.dtype)
    for term in range(ERF_TERMS, 0, -1):
        total = 1 + total * square * (2 / (2 * term + 1))
    near = g.op("Exp", -square) * total * x * (2 / math.sqrt(math.pi))
    return g.where(abs(x) > ERF_LIMIT, g.op("Sign", x), near)


def _remainder(a: Wire, b: Wire) -> tuple[Wire, Wire]:
    """C's remainder, and where Python's is `b` more than that."""
    rest = a.graph.op("Mod", a, b, fmod=1)
    return rest, ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))


def modulo(a: Wire, b: Wire) -> Wire:
    rest, wraps = _remainder(a, b)
    return signed_as(abs(a.graph.where(wraps, rest + b, rest)), b)


def floor_divide(a: Wire, b: Wire) -> Wire:
    # Not floor(a / b): 1 // 0.1 is 9, though the quotient rounds to 10.
    g, (rest, wraps) = a.graph, _remainder(a, b)
    quotient = (a - rest) / b - wraps.to(a.dtype)
    whole = g.op("Floor", quotient)
    return g.where(b.equals(0), a / b, whole + (quotient - whole > 0.5).to(a.dtype))
