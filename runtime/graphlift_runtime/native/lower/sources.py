"""Constants, ranges, and the crossings between tensors and dims."""

from __future__ import annotations

import sys

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Node, at_most
from graphlift_runtime.native.loops.expr import Const, Position, has_arithmetic
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.tensor import Tensor, dim_expr


def inlined_number(array: np.ndarray) -> float | None:
    """The one number that a small constant repeats, as machine code holds it."""
    # Compared as bytes, so that the sign of a zero counts.
    if not 0 < array.size <= 256 or array.tobytes() != (first := array.flat[0]).tobytes() * array.size:
        return None
    return first.item() if has_arithmetic(array.dtype) else int.from_bytes(first.tobytes(), sys.byteorder)


@rule(ops.Constant)
def _constant(cx: Context, node: Node) -> Tensor:
    array: np.ndarray = node.op.value
    if (number := inlined_number(array)) is not None:
        return Tensor(array.shape, Const(array.dtype, number))
    return cx.constant(array)


@rule(ops.Iota)
def _iota(cx: Context, node: Node) -> Tensor:
    return Tensor((node.op.size,), Position(Layout(0, (1,))))


@rule(ops.DimValue)
def _dim_value(cx: Context, node: Node) -> Tensor:
    if isinstance(node.op.dim, int) and abs(node.op.dim) < 2**63:
        return Tensor((), Const(INT64, node.op.dim))
    # Defined here, so that an overflow is reported at this line.
    return Tensor((), dim_expr(cx.define(dim_expr(node.op.dim))))


@rule(ops.Bind)
def _bind(cx: Context, node: Node, x: Tensor) -> Tensor:
    if not node.defines:
        return x
    (symbol,) = node.defines
    if (low := node.op.low) is None:
        return Tensor((), dim_expr(cx.define(x.expr, symbol)))
    unchecked = cx.define(x.expr)
    cx.require(at_most(low, unchecked), lambda value: f"{value} must be at least {low}", unchecked)
    return Tensor((), dim_expr(cx.define(dim_expr(unchecked), symbol)))


@rule(ops.WithGradientOf)
def _with_gradient_of(cx: Context, node: Node, x: Tensor, *carrier: Tensor) -> Tensor:
    return x
