"""Integer arithmetic as Python and NumPy do it, where ONNX's differs or is missing."""

from __future__ import annotations

import numpy as np

from graphlift_runtime.ir import INT64, TensorType

from .graph import Wire

UINT64 = np.dtype("uint64")


# ONNX Runtime's Max and Min misorder some int64 values that differ in their low 32 bits alone.
def maximum(a: Wire, b: Wire) -> Wire:
    return a.graph.where(a < b, b, a)


def minimum(a: Wire, b: Wire) -> Wire:
    return a.graph.where(a < b, a, b)


def _harmless(divisor: Wire) -> Wire:
    """1 in place of 0 and -1, on which the processor's division can trap."""
    if divisor.number not in (None, 0, -1):
        return divisor
    return divisor.graph.where(divisor.equals(0) | divisor.equals(-1), 1, divisor)


def floor_divide(a: Wire, b: Wire) -> Wire:
    divisor = _harmless(b)
    quotient = a / divisor
    rest = a - quotient * divisor
    is_above = rest < 0 if (b.number or 0) > 0 else ~rest.equals(0) & ((rest < 0) ^ (divisor < 0))
    quotient = quotient - is_above.to(a.dtype)
    return quotient if divisor is b else a.graph.where(b.equals(-1), -a, quotient)


def modulo(a: Wire, b: Wire) -> Wire:
    return a.graph.op("Mod", a, _harmless(b))


def shift(a: Wire, count: Wire, direction: str) -> Wire:
    """ONNX shifts only unsigned integers, and only by less than their width."""
    g, a, count = a.graph, a.to(INT64), count.to(INT64)
    is_beyond = (count < 0) | (count > 63)

    def shifted(x: Wire) -> Wire:
        moved = g.op("BitShift", x.to(UINT64), g.where(is_beyond, 0, count).to(UINT64), direction=direction)
        return g.where(is_beyond, 0, moved.to(INT64))

    if direction == "LEFT":
        return shifted(a)
    sign = -(a < 0).to(INT64)
    return g.op("BitwiseXor", shifted(g.op("BitwiseXor", a, sign)), sign)


def power(base: Wire, exponent: Wire, rank: int) -> Wire:
    """By repeated squaring, since ONNX Runtime's Pow rounds through float64."""
    g = base.graph

    def trip(total: Wire, square: Wire, rest: Wire) -> list[Wire]:
        total = g.where(g.op("Mod", rest, 2).equals(1), total * square, total)
        is_unfinished = g.op("ReduceSum", (~(rest / 2).equals(0)).to(INT64), keepdims=0) > 0
        return [is_unfinished, total, square * square, rest / 2]

    zeros = (base + exponent) * 0
    types = [TensorType(base.dtype, (None,) * rank)] * 3  # type: ignore[arg-type]
    total = g.loop(g.constant(True), [zeros + 1, zeros + base, zeros + exponent], types, trip)[0]
    return g.where((exponent < 0) & ~abs(base).equals(1), 0, total)
