"""The gradient of a value, while a backward Program is built.

Eager code gives no gradient at all to what only an untaken branch, or a loop of no trips, would have
used. Zeros are not the same: they make NaN of an infinite slope, and an optimizer acts on them. So a
gradient comes with a run-time flag wherever control flow leaves that open.
"""

from __future__ import annotations

from typing import NamedTuple

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import ListType, Shape, Value

# Known by its identity: when a backward pass is differentiated, nothing reaches what this `where` drops.
CLEANING = ops.Where()


class Cotangent(NamedTuple):
    """`reached` is a bool scalar, or `None` for "always". Unreached, `value` is zeros if `is_clean`,
    and else means nothing. That of a list is described in `lists.py`."""

    value: Value
    reached: Value | None = None
    is_clean: bool = True


def is_list(value: Value) -> bool:
    return isinstance(value.type, ListType)


def conformed(builder: Builder, value: Value, shape: Shape) -> Value:
    return value if is_list(value) or value.shape == shape else builder.emit(ops.Conform(shape), value)


def unreached(builder: Builder, like: Value) -> Cotangent:
    zeros = builder.emit(ops.Expand(like.shape), builder.constant(0, like.dtype))
    return Cotangent(zeros, builder.constant(False))


def cleaned(builder: Builder, cotangent: Cotangent) -> Value:
    value, reached, is_clean = cotangent
    if reached is None or is_clean:
        return value
    return builder.emit(CLEANING, reached, value, builder.constant(0, value.dtype))


def flag(builder: Builder, cotangent: Cotangent) -> Value:
    return builder.constant(True) if cotangent.reached is None else cotangent.reached


def either(builder: Builder, a: Value | None, b: Value | None) -> Value | None:
    if a is None or b is None:
        return None
    return a if a is b else builder.emit(ops.Or(), a, b)


def added(builder: Builder, a: Cotangent, b: Cotangent) -> Cotangent:
    if a.reached is b.reached:
        return Cotangent(builder.emit(ops.Add(), a.value, b.value), a.reached, a.is_clean and b.is_clean)
    total = builder.emit(ops.Add(), cleaned(builder, a), cleaned(builder, b))
    return Cotangent(total, either(builder, a.reached, b.reached))
