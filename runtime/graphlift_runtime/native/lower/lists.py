"""Ops on lists, as ops on the tensors that stand for them."""

from __future__ import annotations

import itertools
import operator
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Dim, ListType, Node, at_most, dims, equal
from graphlift_runtime.native.launch.lists import is_ragged
from graphlift_runtime.native.loops.expr import Apply, Const
from graphlift_runtime.native.loops.steps import Stored
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.indexing import from_start
from graphlift_runtime.native.lower.items import Items, repeated
from graphlift_runtime.native.lower.tensor import Tensor, dim_expr


def _entry(cx: Context, column: Tensor, position: Dim) -> Dim:
    """One entry of a list's table."""
    return cx.define(cx.scalar(column.along(0, position, 1)))


def _position(cx: Context, items: Items, given: Tensor) -> Dim:
    position = given.expr.value if isinstance(given.expr, Const) else cx.define(given.expr)
    for relation in (at_most(-items.length, position), at_most(position, items.length - 1)):
        cx.require(
            relation, "index {} is out of range for a list of length {}".format, position, items.length
        )
    return from_start(cx, position, items.length)


def _extent(cx: Context, items: Items, type: ListType, position: Dim) -> tuple[Dim, Any]:
    """Where an item starts, and its shape."""
    if not is_ragged(type):
        shape: Any = type.shape
        return position * dims.product(shape), shape
    shape = [_entry(cx, column, position) if n is None else n for n, column in zip(type.shape, items.sizes)]
    return _entry(cx, items.starts, position), tuple(shape)


def _spliced(cx: Context, node: Node, items: Items, position: Dim, removes: bool, *added: Tensor) -> Items:
    """The list with `added` at `position`, in place of one item if it `removes`. It costs what follows it."""
    total = items.data.size
    start, shape = _extent(cx, items, node.inputs[0].type, position) if removes else (total, (0,))
    stop, following = start + dims.product(shape), position + removes

    def splice(old: Tensor, start: Dim, new: list[Tensor], tail: Tensor) -> Tensor:
        return cx.concat([old.along(0, 0, start), *new, tail], 0, grows=True)

    def after(column: Tensor) -> Tensor:
        return column.along(0, following, items.length - following)

    flat = [cx.reshape(item, (item.size,)) for item in added]
    data = splice(
        items.data, start, flat, items.data.along(0, stop, 0 if following == items.length else total - stop)
    )
    type = node.outputs[0].type
    if not is_ragged(type):
        return Items.uniform(data, items.length + len(added) - removes, type.shape)
    later = after(items.starts)
    shift = repeated(sum(item.size for item in added) + start - stop, later.size)
    moved = Tensor(later.shape, Apply(operator.add, INT64, later.expr, shift.expr))
    starts = splice(items.starts, position, [repeated(start, 1) for _ in added], moved)
    sizes = [
        splice(column, position, [repeated(item.shape[axis], 1) for item in added], after(column))
        for axis, column in enumerate(items.sizes)
    ]
    return Items(data, starts, tuple(sizes))


@rule(ops.ListOf)
def _list_of(cx: Context, node: Node, *items: Tensor) -> Items:
    def joined(parts: list[Tensor], empty: Const) -> Tensor:
        return cx.concat(parts, 0) if parts else Tensor((0,), empty)

    def column(entries: list[Dim]) -> Tensor:
        return joined([repeated(entry, 1) for entry in entries], Const(INT64, 0))

    type = node.outputs[0].type
    data = joined([cx.reshape(item, (item.size,)) for item in items], Const(type.dtype, 0))
    if not is_ragged(type):
        return Items.uniform(data, len(items), type.shape)
    starts = [*itertools.accumulate((item.size for item in items), initial=0)][:-1]
    sizes = tuple(column([item.shape[axis] for item in items]) for axis in range(type.rank))
    return Items(data, column(starts), sizes)


@rule(ops.ListLength)
def _length(cx: Context, node: Node, items: Items) -> Tensor:
    return Tensor((), dim_expr(items.length))


@rule(ops.ListAppend)
def _append(cx: Context, node: Node, items: Items, item: Tensor) -> Items:
    return _spliced(cx, node, items, items.length, False, item)


@rule(ops.ListDelete)
def _delete(cx: Context, node: Node, items: Items, position: Tensor) -> Items:
    return _spliced(cx, node, items, _position(cx, items, position), True)


@rule(ops.ListSet)
def _set(cx: Context, node: Node, items: Items, given: Tensor, item: Tensor) -> Items:
    position = _position(cx, items, given)
    if is_ragged(node.outputs[0].type):
        return _spliced(cx, node, items, position, True, item)
    data, flat = cx.writable(items.data, items.data.shape, cx.reshape(item, (item.size,)))
    cx.write(data.along(0, position * item.size, item.size), flat)
    return Items(data, items.starts, items.sizes)


def _as_result(cx: Context, node: Node, tensor: Tensor) -> Tensor:
    """`tensor` under the symbols that the node defines for its sizes."""
    shape = node.outputs[0].shape
    for size, named in zip(tensor.shape, shape):
        if (symbol := dims.as_symbol(named)) in node.defines:
            cx.define(dim_expr(size), symbol)
    return (
        Tensor.of(Stored(stored.buffer, shape))
        if (stored := tensor.as_stored)
        else Tensor(shape, tensor.expr)
    )


@rule(ops.ListGet)
def _get(cx: Context, node: Node, items: Items, given: Tensor) -> Tensor:
    start, shape = _extent(cx, items, node.inputs[0].type, _position(cx, items, given))
    return _as_result(cx, node, cx.reshape(items.data.along(0, start, dims.product(shape)), shape))


@rule(ops.ListConcat)
def _concat(cx: Context, node: Node, items: Items) -> Any:
    axis, stack, type = node.op.axis, node.op.stack, node.inputs[0].type
    if not stack and axis > 0 and type.shape[axis] is None:
        return NotImplemented
    cx.require(at_most(1, items.length), lambda: "cannot join an empty list")
    shape = []
    for position, (size, column) in enumerate(zip(type.shape, items.sizes)):
        if size is None and not stack and position == axis:
            size = cx.define(cx.scalar(cx.reduce(column, [0], "add")))
        elif size is None:
            size, most = (cx.define(cx.scalar(cx.reduce(column, [0], extreme))) for extreme in ("min", "max"))
            message = f"cannot join tensors of sizes {{}} and {{}} along axis {position}"
            cx.require(equal(size, most), message.format, size, most)
        shape.append(size)
    if not stack and type.shape[axis] is None:
        return _as_result(cx, node, cx.reshape(items.data, tuple(shape)))
    order = [*range(1, axis + 1), 0, *range(axis + 1, type.rank + 1)]
    joined = cx.reshape(items.data, (items.length, *shape)).transposed(order)
    if not stack:
        joined = cx.reshape(joined, (*shape[:axis], items.length * shape[axis], *shape[axis + 1 :]))
    return _as_result(cx, node, joined)
