"""Elementwise ops."""

from __future__ import annotations

from collections.abc import Callable

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, FLOAT32, INT64, Node, Op

from . import floats, integers
from .graph import Wire
from .table import Translator, maps

SAME: dict[type[Op], str] = {
    kind: kind.__name__
    for kind in (
        *(ops.Neg, ops.Abs, ops.Floor, ops.Ceil, ops.Round, ops.Sqrt, ops.Exp, ops.Log, ops.Sin),
        *(ops.Tanh, ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Equal),
    )
}
EXPRESSIONS: dict[type[Op], Callable[..., Wire]] = {
    ops.Trunc: lambda x: floats.signed_as(x.graph.op("Floor", abs(x)), x),
    ops.Expm1: floats.expm1,
    ops.Log1p: floats.log1p,
    ops.Cos: floats.cos,
    ops.Tan: floats.tan,
    ops.Asin: floats.asin,
    ops.Acos: floats.acos,
    ops.Atan2: floats.atan2,
    ops.Erf: floats.erf,
    ops.NotEqual: lambda a, b: ~a.equals(b),
    ops.Less: lambda a, b: a.ordered() < b.ordered(),
    ops.LessEqual: lambda a, b: a.ordered() <= b.ordered(),
    ops.ShiftLeft: lambda a, count: integers.shift(a, count, "LEFT"),
    ops.ShiftRight: lambda a, count: integers.shift(a, count, "RIGHT"),
    ops.Where: lambda mask, a, b: mask.graph.where(mask, a, b),
}


@maps(*SAME)
def same(g: Translator, node: Node, *operands: Wire) -> Wire:
    return g.op(SAME[type(node.op)], *operands)


@maps(*EXPRESSIONS)
def expression(g: Translator, node: Node, *operands: Wire) -> Wire:
    return EXPRESSIONS[type(node.op)](*operands)


@maps(ops.Not, ops.And, ops.Or, ops.Xor)
def bitwise(g: Translator, node: Node, *operands: Wire) -> Wire:
    return g.op(("" if operands[0].dtype == BOOL else "Bitwise") + type(node.op).__name__, *operands)


@maps(ops.Sign)
def sign(g: Translator, node: Node, x: Wire) -> Wire:
    result = (x > 0).to(x.dtype) - (x < 0).to(x.dtype)
    return g.where(x.is_nan(), x, result) if x.dtype.kind == "f" else result


def extreme(combine: str, a: Wire, b: Wire) -> Wire:
    """The "max" or "min" of two tensors; NaN wins."""
    if a.dtype == BOOL:
        return a | b if combine == "max" else a & b
    if a.dtype == INT64:
        return integers.maximum(a, b) if combine == "max" else integers.minimum(a, b)
    return a.graph.op(combine.title(), a, b)


@maps(ops.Maximum, ops.Minimum)
def maximum_or_minimum(g: Translator, node: Node, a: Wire, b: Wire) -> Wire:
    combine = node.op.name[:3]
    if combine == "max" and a.dtype == FLOAT32 and b.number == 0 and not node.inputs[1].ndim:
        g.rectified.add(result := g.op("Relu", a))
        return result
    return extreme(combine, a, b)


@maps(ops.Pow)
def power(g: Translator, node: Node, a: Wire, b: Wire) -> Wire:
    return g.op("Pow", a, b) if a.dtype.kind == "f" else integers.power(a, b, node.outputs[0].ndim)


@maps(ops.FloorDiv, ops.Mod)
def division(g: Translator, node: Node, a: Wire, b: Wire) -> Wire:
    numbers = floats if a.dtype.kind == "f" else integers
    if numbers is integers and not b.number:
        zeros = g.op("ReduceSum", b.equals(0).to(INT64), keepdims=0)
        g.check(zeros.equals(0), "integer division by zero")
    return numbers.modulo(a, b) if isinstance(node.op, ops.Mod) else numbers.floor_divide(a, b)


@maps(ops.Sigmoid)
def sigmoid(g: Translator, node: Node, x: Wire) -> Wire:
    # ONNX Runtime's is fast but right only to 1e-7 absolute. That suits a gate, not a score or a log.
    users = g.users[node.outputs[0]]
    if x.dtype == FLOAT32 and users and all(isinstance(user.op, ops.Mul) for user in users):
        return g.op("Sigmoid", x)
    return 1 / (1 + g.op("Exp", -x))


@maps(ops.Cast, ops.Conform, ops.WithGradientOf, widens=False)
def unchanged(g: Translator, node: Node, x: Wire, *carrier: Wire) -> Wire:
    """Every result is cast to its type, and every requirement checked, by the translator."""
    return x
