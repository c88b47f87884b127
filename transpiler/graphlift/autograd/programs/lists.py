"""Gradients of tensor lists.

The gradient of a list is a list of the same length. Each item is the flattened gradient of the item
there, or an empty vector if none has reached it: so a blank list needs a length, but no shapes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import INT64, Dim, ListType, Shape, TensorType, Value, dims

from .cotangents import Cotangent, cleaned

INDEX = TensorType(INT64, ())


def list_type(dtype: np.dtype) -> ListType:
    return ListType(dtype, (None,))


def as_dim(builder: Builder, count: Value) -> Dim:
    return builder.emit(ops.Bind(0), count).type.data[0]


def tabulate(builder: Builder, type: ListType, length: Value, item_at: Callable[[Value], Value]) -> Value:
    """The list of `item_at(0)`, `item_at(1)` and so on."""
    body = builder.loop_body([INDEX, type])
    position, items = body.params
    with builder.inside(body):
        items = builder.emit(ops.ListAppend(), items, item_at(position))
        following = builder.emit(ops.Add(), position, builder.constant(1, INT64))
        body.results = [builder.emit(ops.Less(), following, length), following, items]
    zero, empty = builder.constant(0, INT64), builder.emit(ops.ListOf(type.dtype, type.shape))
    return builder.loop(builder.emit(ops.Less(), zero, length), [zero, empty], body)[1]


def blank_item(builder: Builder, dtype: np.dtype) -> Value:
    return builder.constant([], dtype)


def blank_list(builder: Builder, dtype: np.dtype, length: Value) -> Value:
    return tabulate(builder, list_type(dtype), length, lambda position: blank_item(builder, dtype))


def to_item(builder: Builder, cotangent: Cotangent) -> Value:
    size = cotangent.value.type.size
    flat = builder.emit(ops.Reshape((size,)), cleaned(builder, cotangent))
    if cotangent.reached is None:
        return flat
    count = as_dim(builder, builder.emit(ops.Cast(INT64), cotangent.reached))
    return builder.emit(ops.Slice((ops.Span(0, size * count),)), flat)


def from_item(builder: Builder, item: Value, shape: Shape) -> Cotangent:
    size = dims.product(shape)
    reached = builder.emit(ops.Equal(), *[builder.emit(ops.DimValue(n)) for n in (item.shape[0], size)])
    return Cotangent(builder.emit(ops.Reshape(shape), _lengthened(builder, item, size)), reached)


def _lengthened(builder: Builder, item: Value, size: Dim) -> Value:
    return builder.emit(ops.Pad(((0, size - item.shape[0]),)), item, builder.constant(0, item.dtype))


def add_items(builder: Builder, a: Value, b: Value) -> Value:
    size = dims.maximum(a.shape[0], b.shape[0])
    return builder.emit(ops.Add(), _lengthened(builder, a, size), _lengthened(builder, b, size))


def add_lists(builder: Builder, a: Value, b: Value) -> Value:
    def item_at(position: Value) -> Value:
        return add_items(builder, *[builder.emit(ops.ListGet(), items, position) for items in (a, b)])

    return tabulate(builder, a.type, builder.emit(ops.ListLength(), a), item_at)


def with_blank_at(builder: Builder, items: Value, gap: Value) -> Value:
    """`items` with a blank put back where an item was deleted."""
    emit = builder.emit
    last = emit(ops.ListLength(), items)
    items = emit(ops.ListAppend(), items, blank_item(builder, items.dtype))
    length = emit(ops.ListLength(), items)
    gap = emit(ops.Mod(), gap, length)

    def item_at(position: Value) -> Value:
        shifted = emit(ops.Sub(), position, emit(ops.Cast(INT64), emit(ops.Less(), gap, position)))
        return emit(ops.ListGet(), items, emit(ops.Where(), emit(ops.Equal(), position, gap), last, shifted))

    return tabulate(builder, items.type, length, item_at)


def item_sizes(builder: Builder, items: Value, axis: int) -> Value:
    """A vector with the size of each item along `axis`."""
    length = builder.emit(ops.ListLength(), items)
    if (size := items.shape[axis]) is not None:
        return builder.emit(ops.Expand((as_dim(builder, length),)), builder.emit(ops.DimValue(size)))

    def size_at(position: Value) -> Value:
        return builder.emit(ops.DimValue(builder.emit(ops.ListGet(), items, position).shape[axis]))

    return builder.emit(ops.ListConcat(0, True), tabulate(builder, ListType(INT64, ()), length, size_at))


def split(builder: Builder, whole: Cotangent, axis: int, sizes: Value | None) -> Value:
    """The gradient of a list that was joined along `axis`. Without `sizes`, it was stacked."""
    emit, shape = builder.emit, whole.value.shape
    ends: Any = None if sizes is None else emit(ops.Cumulate(0), sizes)

    def item_at(position: Value) -> Value:
        at = as_dim(builder, position)
        span = ops.Span(at, 1)
        if sizes is not None:
            size, end = (as_dim(builder, emit(ops.Slice((at,)), vector)) for vector in (sizes, ends))
            span = ops.Span(end - size, size)
        index = tuple(span if other == axis else ops.Span(0, dim) for other, dim in enumerate(shape))
        return to_item(builder, whole._replace(value=emit(ops.Slice(index), whole.value)))

    length = emit(ops.DimValue(shape[axis] if sizes is None else sizes.shape[0]))
    return tabulate(builder, list_type(whole.value.dtype), length, item_at)
