"""Which dtypes have native arithmetic. float16 is computed in float32 and rounded, as NumPy does it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT16, FLOAT32, FLOAT64, Node
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.arithmetic import narrow_to_half, widen_half
from graphlift_runtime.native.loops.expr import Apply
from graphlift_runtime.native.lower.complex_numbers import has_complex_rule, lower_complex
from graphlift_runtime.native.lower.context import RULES, Context
from graphlift_runtime.native.lower.tensor import Tensor

_ROUNDS_ONCE = (ops.Elementwise, ops.Cast, ops.Reduce, ops.ArgReduce, ops.Argsort, ops.Softmax)


def has_rule(node: Node, target: Target) -> bool:
    """Any dtype can be moved natively."""
    rounds_often = isinstance(node.op, ops.Fold) or getattr(node.op, "combine", "set") != "set"
    if not (rounds_often or isinstance(node.op, _ROUNDS_ONCE)):
        return type(node.op) in RULES
    has_halves = any(value.dtype == FLOAT16 for value in (*node.inputs, *node.outputs))
    if _is_complex(node):
        return has_complex_rule(node) and not has_halves
    if has_halves and (rounds_often or node.inputs[0].dtype == FLOAT64 or not target.converts_halves):
        return False
    return type(node.op) in RULES


def _is_complex(node: Node) -> bool:
    return any(value.dtype.kind == "c" for value in (*node.inputs, *node.outputs))


def apply_rule(cx: Context, node: Node, operands: Sequence[Any]) -> Any:
    if not isinstance(node.op, _ROUNDS_ONCE):
        return RULES[type(node.op)](cx, node, *operands)
    if _is_complex(node):
        return lower_complex(cx, node, *operands)
    wide = [
        Tensor(x.shape, Apply(widen_half, FLOAT32, x.expr)) if x.dtype == FLOAT16 else x for x in operands
    ]
    result = RULES[type(node.op)](cx, node, *wide)
    is_half = node.outputs[0].dtype == FLOAT16
    return Tensor(result.shape, Apply(narrow_to_half, FLOAT16, result.expr)) if is_half else result
