"""Tensor arrays, which become lists."""

from __future__ import annotations

from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Block, Op, Value

from ...tensor.axes import to_axis
from ...tensor.core import Tensor, as_tensor, context, present, wrap
from .document import Operation
from .table import rule, rule_for


def _emit(op: Op, *operands: Any) -> Any:
    return context.recorder.emit(op, *[present(x)._data if isinstance(x, Tensor) else x for x in operands])


def _position(given: Any) -> Tensor:
    return as_tensor(given, INT64).reshape([])


@rule
def create_array(*, dtype: str | None, op: Operation) -> Value:
    return _emit(ops.ListOf(op.declared.dtype, tuple(None if n < 0 else n for n in op.declared.shape)))


@rule
def array_length(items: Value) -> Tensor:
    return wrap(_emit(ops.ListLength(), items)).reshape([1])


@rule_for("assign_array")
def copy(items: Value) -> Value:
    return items


@rule_for("array_read", "slice_array_dense")
def array_read(items: Value, position: Any) -> Value:
    return _emit(ops.ListGet(), items, _position(position))


def _is_length_of(items: Value, position: Tensor) -> bool:
    node = position._data.node
    while node and isinstance(node.op, ops.Reshape):
        node = node.inputs[0].node
    return node is not None and isinstance(node.op, ops.ListLength) and node.inputs[0] is items


@rule_for("array_write_")
def array_write(items: Value, item: Tensor, position: Tensor) -> Value:
    """Replaces an item or, just past the last, appends one."""
    if _is_length_of(items, position):
        return _emit(ops.ListAppend(), items, item)
    builder, position = context.recorder.builder, _position(position)
    with builder.inside(Block()) as append:
        append.results = [_emit(ops.ListAppend(), items, item)]
    with builder.inside(Block()) as replace:
        replace.results = [_emit(ops.ListSet(), items, position, item)]
    return builder.cond(_emit(ops.Equal(), position, _emit(ops.ListLength(), items)), append, replace)[0]


@rule
def array_pop(items: Value, *, index: int) -> tuple[Value, Value]:
    return _emit(ops.ListDelete(), items, _position(index)), array_read(items, index)


@rule
def array_to_tensor(items: Value, *, axis: int, use_stack: bool) -> Value:
    return _emit(ops.ListConcat(to_axis(axis, items.ndim + use_stack), use_stack), items)
