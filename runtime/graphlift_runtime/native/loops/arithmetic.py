"""Each elementwise op on machine values, with NumPy's results at the edges, and what it costs."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from graphlift_runtime import ops
from graphlift_runtime.ir import Op
from graphlift_runtime.native.llvm import F32, F64, I32, Type, Value, math


def maximum(a: Value, b: Value) -> Value:
    return a | b if a.type.kind == "b" else a.builder.maximum(a, b)


def minimum(a: Value, b: Value) -> Value:
    return a & b if a.type.kind == "b" else a.builder.minimum(a, b)


def select(condition: Value, a: Value, b: Value) -> Value:
    return condition.builder.select(condition, a, b)


def cast(element: Type, x: Value) -> Value:
    """A float that fits no integer gives what the machine's own conversion does, as in NumPy."""
    b = x.builder
    if x.type.kind != "f" or element.kind not in "iu":
        return b.cast(x, element)
    wide = (element if element.bits == 64 else I32).vector(x.type.lanes)
    if not b.target.is_x86:
        return b.cast(b.call_pure(f"llvm.fptosi.sat.{wide.mangled}.{x.type.mangled}", wide, x), element)
    limit = 1 << wide.bits - 1
    return b.cast(b.select(abs(x) < float(limit), b.cast(x, wide.element), -limit), element)


def widen_half(bits: Value) -> Value:
    return bits.builder.cast(bits.builder.bitcast(bits, bits.type.as_kind("f")), F32)


def narrow_to_half(x: Value) -> Value:
    return x.builder.bitcast(x.builder.cast(x, F32.as_kind("f", 16)), x.type.as_kind("u", 16))


def _sign(x: Value) -> Value:
    b = x.builder
    sign = b.cast(x > 0, x.type.element) - b.cast(x < 0, x.type.element)
    return b.select(x.is_nan(), x, sign) if x.type.kind == "f" else sign


def _integer_divmod(a: Value, divisor: Value) -> tuple[Value, Value]:
    b = a.builder
    # Zero has been checked for, but the lanes beyond the end of a tensor hold it.
    a, divisor = b.unify(a, divisor if divisor.constant else b.select(divisor.eq(0), 1, divisor))
    is_shift = isinstance(divisor.constant, int) and divisor.constant.bit_count() == 1
    if a.type.lanes == 1 or a.type.bits < 32 or is_shift:
        return b.divide_floor(a, divisor)
    # Vectors divide only floats. Below 2**53, rounding never carries a quotient up to a whole number.
    wide_a, wide_divisor = b.cast(a, F64), b.cast(divisor, F64)
    rough = b.intrinsic("floor", wide_a / wide_divisor)
    is_large = abs(wide_a) + abs(wide_divisor) >= 2.0 ** min(a.type.bits - 1, 53)
    quotient = math.unless(is_large, lambda: b.divide_floor(a, divisor)[0], b.cast(rough, a.type.element))
    return quotient, a - quotient * divisor


def _divmod(a: Value, divisor: Value) -> tuple[Value, Value]:
    b = a.builder
    if a.type.kind != "f":
        return _integer_divmod(a, divisor)
    a, divisor = b.unify(a, divisor)
    remainder = math.fmod(a, divisor)
    quotient = (a - remainder) / divisor
    wraps = remainder.ne(0) & ((divisor < 0) ^ (remainder < 0))
    quotient = b.select(wraps, quotient - 1, quotient)
    remainder = b.select(wraps, remainder + divisor, remainder)
    floor = b.intrinsic("floor", quotient)
    floor = b.select(quotient - floor > 0.5, floor + 1, floor)
    zero = b.constant(0, a.type)
    floor = b.select(quotient.eq(0), b.intrinsic("copysign", zero, a / divisor), floor)
    remainder = b.select(remainder.eq(0), b.intrinsic("copysign", zero, divisor), remainder)
    return b.select(divisor.eq(0), a / divisor, floor), remainder


def _power(base: Value, exponent: Value) -> Value:
    b = base.builder
    base, exponent = b.unify(base, exponent)
    if base.type.kind == "f":
        return math.power(base, exponent)
    unsigned = base.type.element.as_kind("u")
    result, factor, left = (
        b.variable(1, base.type),
        b.variable(base),
        b.variable(b.cast(abs(exponent), unsigned)),
    )
    with b.repeat() as leave_if:
        leave_if(b.reduce(left.value, operator.or_).eq(0))
        result.set(b.select((left.value & 1).ne(0), result.value * factor.value, result.value))
        factor.set(factor.value * factor.value)
        left.set(left.value >> 1)
    return b.select((exponent < 0) & abs(base).ne(1), 0, result.value)


def _shift(direction: Callable[[Value, Value], Value], x: Value, count: Value) -> Value:
    """A count outside the width shifts every bit out."""
    b, last = x.builder, x.type.bits - 1
    is_inside = b.cast(count, count.type.element.as_kind("u")) <= last
    shifted = direction(x, b.select(is_inside, count, last))
    return b.select(is_inside, shifted, direction(shifted, b.constant(1, x.type)))


def _intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda x: x.builder.intrinsic(name, x)


FUNCTIONS: dict[type[Op], tuple[Callable[..., Value], int]] = {
    ops.Neg: (operator.neg, 1),
    ops.Abs: (abs, 1),
    ops.Sign: (_sign, 4),
    ops.Floor: (_intrinsic("floor"), 1),
    ops.Ceil: (_intrinsic("ceil"), 1),
    ops.Round: (_intrinsic("rint"), 1),
    ops.Trunc: (_intrinsic("trunc"), 1),
    ops.Sqrt: (_intrinsic("sqrt"), 8),
    ops.Exp: (math.exp, 14),
    ops.Expm1: (math.expm1, 22),
    ops.Log: (math.log, 24),
    ops.Log1p: (math.log1p, 34),
    ops.Sin: (math.sin, 24),
    ops.Cos: (math.cos, 24),
    ops.Tan: (math.tan, 50),
    ops.Asin: (math.asin, 40),
    ops.Acos: (math.acos, 40),
    ops.Atan2: (math.atan2, 30),
    ops.Tanh: (math.tanh, 24),
    ops.Erf: (math.erf, 22),
    ops.Not: (operator.invert, 1),
    ops.Add: (operator.add, 1),
    ops.Sub: (operator.sub, 1),
    ops.Mul: (operator.mul, 1),
    ops.Div: (operator.truediv, 6),
    ops.FloorDiv: (lambda a, b: _divmod(a, b)[0], 30),
    ops.Mod: (lambda a, b: _divmod(a, b)[1], 30),
    ops.Pow: (_power, 40),
    ops.Maximum: (maximum, 2),
    ops.Minimum: (minimum, 2),
    ops.And: (operator.and_, 1),
    ops.Or: (operator.or_, 1),
    ops.Xor: (operator.xor, 1),
    ops.ShiftLeft: (partial(_shift, operator.lshift), 1),
    ops.ShiftRight: (partial(_shift, operator.rshift), 1),
    ops.Equal: (Value.eq, 1),
    ops.NotEqual: (Value.ne, 1),
    ops.Less: (operator.lt, 1),
    ops.LessEqual: (operator.le, 1),
    ops.Where: (select, 1),
}
COMBINERS: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "mul": operator.mul,
    "max": maximum,
    "min": minimum,
}
