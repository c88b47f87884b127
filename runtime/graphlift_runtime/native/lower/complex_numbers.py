"""Complex arithmetic, on pairs of real expressions. An element travels as one integer of its size."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Node, Op
from graphlift_runtime.native.llvm import Value, math
from graphlift_runtime.native.loops.expr import Apply, Const, Expr
from graphlift_runtime.native.lower.context import Context
from graphlift_runtime.native.lower.elementwise import cast
from graphlift_runtime.native.lower.tensor import Tensor


def _joined(real: Value, imag: Value) -> Value:
    b = real.builder
    real, imag = b.unify(real, imag)
    lanes = real.type.lanes
    pairs = b.shuffle(real, [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)], imag)
    return b.bitcast(pairs, real.type.as_kind("u", 2 * real.type.bits))


def _half(which: int, z: Value) -> Value:
    b, count = z.builder, 2 * z.type.lanes
    pairs = b.bitcast(z, z.type.as_kind("f", z.type.bits // 2).vector(count))
    return b.shuffle(pairs, range(which, count, 2))


def _each(function: Callable[..., Value], *operands: Expr) -> Expr:
    return Apply(function, operands[0].dtype, *operands)


@dataclass(frozen=True)
class Pair:
    real: Expr
    imag: Expr

    @staticmethod
    def of(z: Expr) -> Pair:
        if z.dtype.kind != "c":
            return Pair(z, Const(z.dtype, 0))
        if isinstance(z, Apply) and z.function is _joined:
            return Pair(*z.args)
        return Pair(*(Apply(partial(_half, which), np.finfo(z.dtype).dtype, z) for which in (0, 1)))

    def joined(self) -> Expr:
        return Apply(_joined, np.promote_types(self.real.dtype, "c8"), self.real, self.imag)

    def __neg__(self) -> Pair:
        return Pair(_each(operator.neg, self.real), _each(operator.neg, self.imag))

    def __add__(self, other: Pair) -> Pair:
        return Pair(_each(operator.add, self.real, other.real), _each(operator.add, self.imag, other.imag))

    def __sub__(self, other: Pair) -> Pair:
        return Pair(_each(operator.sub, self.real, other.real), _each(operator.sub, self.imag, other.imag))

    def __mul__(self, other: Pair) -> Pair:
        return Pair(
            _each(lambda a, b, c, d: a.builder.fma(a, c, -(b * d)), *self.parts, *other.parts),
            _each(lambda a, b, c, d: a.builder.fma(a, d, b * c), *self.parts, *other.parts),
        )

    def times_i(self) -> Pair:
        return Pair(_each(operator.neg, self.imag), self.real)

    @property
    def parts(self) -> tuple[Expr, Expr]:
        return self.real, self.imag


def _times_exp(x: Value, factor: Value) -> Value:
    """`exp(x) * factor`, which may be finite where `exp(x)` is not."""
    b, is_large = x.builder, x > 40.0
    root = math.exp(b.select(is_large, x * 0.5, x))
    product = b.select(is_large, factor * root * root, factor * root)
    return b.select(factor.eq(0.0), factor, b.select(x.eq(-np.inf), 0.0, product))


def _exp_real(x: Value, y: Value) -> Value:
    cosine = math.cos(y)
    return _times_exp(x, x.builder.select(x.eq(np.inf) & cosine.is_nan(), 1.0, cosine))


def _exp_imag(x: Value, y: Value) -> Value:
    return _times_exp(x, math.sin(y))


ARITHMETIC: dict[type[Op], Callable[..., Expr]] = {
    ops.Real: lambda z: z.real,
    ops.Imag: lambda z: z.imag,
    ops.Complex: lambda real, imag: Pair(real.real, imag.real).joined(),
    ops.Abs: lambda z: Apply(math.hypot, z.real.dtype, *z.parts, cost=20),
    ops.Exp: lambda z: Pair(
        *(Apply(f, z.real.dtype, *z.parts, cost=45) for f in (_exp_real, _exp_imag))
    ).joined(),
    ops.Neg: lambda z: (-z).joined(),
    ops.Add: lambda a, b: (a + b).joined(),
    ops.Sub: lambda a, b: (a - b).joined(),
    ops.Mul: lambda a, b: (a * b).joined(),
}


def has_complex_rule(node: Node) -> bool:
    return type(node.op) in ARITHMETIC or isinstance(node.op, ops.Cast) and node.op.dtype.kind != "b"


def lower_complex(cx: Context, node: Node, *operands: Tensor) -> Tensor:
    shape, dtype = node.outputs[0].shape, node.outputs[0].dtype
    pairs = [Pair.of(cx.broadcast(x, shape).expr) for x in operands]
    if not isinstance(node.op, ops.Cast):
        return Tensor(shape, ARITHMETIC[type(node.op)](*pairs))
    if dtype.kind != "c":
        return cast(Tensor(shape, pairs[0].real), dtype)
    parts = [cast(Tensor(shape, part), np.finfo(dtype).dtype).expr for part in pairs[0].parts]
    return Tensor(shape, Pair(*parts).joined())
