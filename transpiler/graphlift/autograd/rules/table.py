"""The table of gradient rules, and what they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Op, Shape

from ...tensor.core import Tensor, apply, constant
from ...tensor.core.tape import LINEAR

# (op, position, grad, out, *operands) -> the gradient of the operand at `position`, which may still
# have the shape that the operand was broadcast to. For an op with several results, `grad` and `out`
# are tuples.
Rule = Callable[..., Tensor]
RULES: dict[type[Op], Rule] = {}
# (op, total, grad, *operands) -> `total` plus the gradient of the first operand, at the cost of the
# part that was read. A loop that reads one row on each trip would otherwise pay for all rows each time.
SPARSE_RULES: dict[type[Op], Rule] = {}


def rule(*kinds: type[Op], table: dict[type[Op], Rule] = RULES) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        table.update(dict.fromkeys(kinds, function))
        return function

    return register


def pull_back(
    op: Op, position: int, grad: Any, out: Any, operands: Sequence[Tensor], total: Tensor | None = None
) -> Tensor:
    """The gradient of one operand, added to `total` if there is one."""
    kind, operand = type(op), operands[position]
    if kind in SPARSE_RULES and (total is not None or kind not in RULES):
        return SPARSE_RULES[kind](op, filled(operand, 0) if total is None else total, grad, *operands)
    if kind not in RULES:
        raise NotImplementedError(f"{op.name} has no gradient")
    if operand.np_dtype.kind == "c" and kind not in LINEAR and kind is not ops.Abs:
        # The gradient of a holomorphic function is its real rule at the conjugate point.
        out, operands = conjugate(out), [conjugate(x) for x in operands]
    gradient = sum_to(RULES[kind](op, position, grad, out, *operands), operand.dims)
    return gradient if total is None else apply(ops.Add(), total, gradient)


def conjugate(x: Tensor) -> Tensor:
    if x.np_dtype.kind != "c":
        return x
    return apply(ops.Complex(), apply(ops.Real(), x), apply(ops.Neg(), apply(ops.Imag(), x)))


def sum_to(grad: Tensor, shape: Shape) -> Tensor:
    """Undo a broadcast from `shape`."""
    if grad.dims == shape:
        return grad
    padded = (1,) * (grad.ndim - len(shape)) + shape
    if axes := tuple(axis for axis, dim in enumerate(padded) if dim == 1 and grad.dims[axis] != 1):
        grad = apply(ops.Sum(axes, True), grad)
    return reshaped(grad, shape)


def reshaped(x: Tensor, shape: Shape) -> Tensor:
    return x if x.dims == shape else apply(ops.Reshape(shape), x)


def expanded(x: Tensor, shape: Shape) -> Tensor:
    return x if x.dims == shape else apply(ops.Expand(shape), x)


def scalar(like: Tensor, number: float) -> Tensor:
    return constant(np.array(number, like.np_dtype))


def filled(like: Tensor, number: float) -> Tensor:
    return expanded(scalar(like, number), like.dims)


def choose(mask: Tensor, a: Tensor | float, b: Tensor | float) -> Tensor:
    """`where`, with one side a tensor and the other perhaps a number."""
    like: Any = a if isinstance(a, Tensor) else b
    return apply(ops.Where(), mask, *[x if isinstance(x, Tensor) else scalar(like, x) for x in (a, b)])


def same(a: Tensor, b: Tensor | float) -> Tensor:
    return apply(ops.Equal(), a, b if isinstance(b, Tensor) else scalar(a, b))


def positions(shape: Shape, axis: int) -> Tensor:
    """0, 1, 2, ... along one axis, ready to broadcast to `shape`."""
    lone = tuple(dim if other == axis else 1 for other, dim in enumerate(shape))
    return reshaped(
        apply(
            ops.Iota(shape[axis]),
        ),
        lone,
    )


def along(shape: Shape, axis: int, span: ops.Span) -> ops.Index:
    """The index that takes `span` of one axis and all of the others."""
    return tuple(span if other == axis else ops.Span(0, dim) for other, dim in enumerate(shape))


def flipped(x: Tensor, *axes: int) -> Tensor:
    index = [ops.Span(n - 1, n, -1) if axis in axes else ops.Span(0, n) for axis, n in enumerate(x.dims)]
    return apply(ops.Slice(tuple(index)), x)


def transposed(x: Tensor) -> Tensor:
    """`x` with its last two axes swapped."""
    return apply(ops.Transpose((*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)), x)
