"""Elementwise ops only grow an expression."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, FLOAT16, FLOAT32, Effect, Node, Op, Shape
from graphlift_runtime.native.llvm import Type, Value, math
from graphlift_runtime.native.loops import arithmetic
from graphlift_runtime.native.loops.expr import Apply, Const, Expr, walk
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.tensor import Tensor

# In instructions: about an elementary function, which is worth a branch.
_LEAST_SKIPPED_COST = 20


def apply(cx: Context, op: type[Op], operands: Sequence[Tensor], dtype: np.dtype, shape: Shape) -> Tensor:
    function, cost = arithmetic.FUNCTIONS[op]
    stretched = {tensor: cx.broadcast(tensor, shape).expr for tensor in dict.fromkeys(operands)}
    return Tensor(shape, Apply(function, dtype, *map(stretched.__getitem__, operands), cost=cost))


def cast(x: Tensor, dtype: np.dtype) -> Tensor:
    return Tensor(x.shape, Apply(partial(arithmetic.cast, Type.of(dtype)), dtype, x.expr))


@rule(*arithmetic.FUNCTIONS)
def _elementwise(cx: Context, node: Node, *operands: Tensor) -> Tensor:
    dtype = BOOL if isinstance(node.op, ops.Comparison) else operands[-1].dtype
    return apply(cx, type(node.op), operands, dtype, node.outputs[0].shape)


@rule(ops.Where)
def _where(cx: Context, node: Node, *operands: Tensor) -> Tensor:
    """A dear side is computed only for the vectors that take some of it."""
    result = _elementwise(cx, node, *operands)
    mask, first, second = result.expr.args
    is_first = first.cost > second.cost
    dear, cheap = (first, second) if is_first else (second, first)
    needed = set(walk([mask, cheap]))
    own = [expr for expr in walk([dear]) if isinstance(expr, Apply) and expr not in needed]
    if (cost := sum(expr.own_cost for expr in own)) < _LEAST_SKIPPED_COST:
        return result
    given = list(dict.fromkeys(arg for expr in own for arg in expr.args if arg not in own))

    def choose(test: Value, usual: Value, *values: Value) -> Value:
        usual = usual.builder.splat(usual, max(value.type.lanes for value in (test, usual, *values)))
        known = dict(zip(given, values))
        return math.unless(test if is_first else ~test, lambda: _evaluated(dear, known), usual)

    return Tensor(result.shape, Apply(choose, result.dtype, mask, cheap, *given, cost=cost + 1))


def _evaluated(expr: Expr, known: dict[Expr, Value]) -> Value:
    if expr not in known:
        assert isinstance(expr, Apply)
        known[expr] = expr.function(*(_evaluated(arg, known) for arg in expr.args))
    return known[expr]


@rule(ops.FloorDiv, ops.Mod)
def _division(cx: Context, node: Node, a: Tensor, divisor: Tensor) -> Tensor:
    if node.op.effect(*(value.type for value in node.inputs)) != Effect.NONE:
        divisor = cx.computed(divisor)
        nonzero = apply(cx, ops.NotEqual, [divisor, Tensor((), Const(divisor.dtype, 0))], BOOL, divisor.shape)
        cx.guard(
            cx.scalar(cx.reduce(nonzero, range(divisor.rank), "min")), lambda: "integer division by zero"
        )
    return _elementwise(cx, node, a, divisor)


@rule(ops.Cast)
def _cast(cx: Context, node: Node, x: Tensor) -> Tensor:
    return cast(x, FLOAT32 if node.op.dtype == FLOAT16 else node.op.dtype)
