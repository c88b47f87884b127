"""Gradients of ops on each element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Op

from ...tensor.core import Tensor, apply, cast
from .table import choose, filled, rule, same, scalar


def _share_of_greater(grad: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """All of the gradient where `a` is greater, and half on a tie."""
    return choose(a > b, grad, choose(same(a, b), grad * 0.5, 0))


def _abs(grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    if x.np_dtype.kind == "f":
        return grad * apply(ops.Sign(), x)
    return x * cast(grad / choose(same(out, 0), 1, out), x.np_dtype)


def _power_base(grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    base = choose(same(a, 0) & same(b, 0), 1, a)  # x ** 0 is flat at 0 too
    return grad * b * apply(ops.Pow(), base, b - 1)


def _power_exponent(grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return grad * out * apply(ops.Log(), choose(same(a, 0), 1, a))


def _flat(grad: Tensor, *unused: Tensor) -> Tensor:
    return filled(grad, 0)


# For each operand: (grad, out, *operands) -> its gradient. `None` marks one that gets no gradient.
PARTIALS: dict[type[Op], tuple[Callable[..., Tensor] | None, ...]] = {
    ops.Neg: (lambda g, y, x: -g,),
    ops.Abs: (_abs,),
    **dict.fromkeys([ops.Sign, ops.Floor, ops.Ceil, ops.Round, ops.Trunc], (_flat,)),
    ops.Sqrt: (lambda g, y, x: g * 0.5 / y,),
    ops.Exp: (lambda g, y, x: g * y,),
    ops.Expm1: (lambda g, y, x: g * (y + 1),),
    ops.Log: (lambda g, y, x: g / x,),
    ops.Log1p: (lambda g, y, x: g / (x + 1),),
    ops.Sin: (lambda g, y, x: g * apply(ops.Cos(), x),),
    ops.Cos: (lambda g, y, x: -g * apply(ops.Sin(), x),),
    ops.Tan: (lambda g, y, x: g * (1 + y * y),),
    ops.Asin: (lambda g, y, x: g / apply(ops.Sqrt(), 1 - x * x),),
    ops.Acos: (lambda g, y, x: -g / apply(ops.Sqrt(), 1 - x * x),),
    ops.Tanh: (lambda g, y, x: g * (1 - y * y),),
    ops.Sigmoid: (lambda g, y, x: g * y * (1 - y),),
    ops.Erf: (lambda g, y, x: g * (2 / math.sqrt(math.pi)) * apply(ops.Exp(), -(x * x)),),
    ops.Add: (lambda g, y, a, b: g, lambda g, y, a, b: g),
    ops.Sub: (lambda g, y, a, b: g, lambda g, y, a, b: -g),
    ops.Mul: (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    ops.Div: (lambda g, y, a, b: g / b, lambda g, y, a, b: -g * y / b),
    ops.FloorDiv: (_flat, _flat),
    ops.Mod: (lambda g, y, a, b: g, lambda g, y, a, b: -g * apply(ops.FloorDiv(), a, b)),
    ops.Pow: (_power_base, _power_exponent),
    ops.Maximum: (
        lambda g, y, a, b: _share_of_greater(g, a, b),
        lambda g, y, a, b: _share_of_greater(g, b, a),
    ),
    ops.Minimum: (
        lambda g, y, a, b: _share_of_greater(g, b, a),
        lambda g, y, a, b: _share_of_greater(g, a, b),
    ),
    ops.Atan2: (lambda g, y, a, b: g * b / (a * a + b * b), lambda g, y, a, b: -g * a / (a * a + b * b)),
    ops.Where: (
        None,
        lambda g, y, mask, a, b: choose(mask, g, 0),
        lambda g, y, mask, a, b: choose(mask, 0, g),
    ),
    ops.WithGradientOf: (None, lambda g, y, x, carrier: g),
    ops.Cast: (lambda g, y, x: cast(g, x.np_dtype),),
    ops.Real: (lambda g, y, x: cast(g, x.np_dtype),),
    ops.Imag: (lambda g, y, x: apply(ops.Complex(), scalar(g, 0), g),),
    ops.Complex: (
        lambda g, y, a, b: cast(apply(ops.Real(), g), a.np_dtype),
        lambda g, y, a, b: cast(apply(ops.Imag(), g), b.np_dtype),
    ),
}


@rule(*PARTIALS)
def _partial(op: Op, position: int, grad: Tensor, out: Tensor, *operands: Tensor) -> Tensor:
    partial: Any = PARTIALS[type(op)][position]
    return partial(grad, out, *operands)
