"""Lists that are indexed by a run-time value, or whose length is known only at run time."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Value, dims

from ..tensor.core import Number, Tensor, TensorList, as_tensor
from ..tensor.core.number import KIND_DTYPES, as_dim, as_value
from ..tracing.describe import Describer
from ..tracing.forms import Dense, Flat, Form, Growing, Record, Same, flatten, growing
from ..tracing.structure import UNSET, Layout
from ..tracing.tracer import Tracer
from ..tracing.values import Choice, Items, items_of

# A longer list is read through a Program list, and a shorter one through branches.
MAX_BRANCHED = 8


def length(tracer: Tracer, target: list[Any]) -> Any:
    items = items_of(target)
    return tracer.number(items.length) if items else len(target)


def _columns(tracer: Tracer, target: list[Any], *new: Any) -> tuple[Items, list[Flat]]:
    """`target` as Items with room for the `new` values, and a row for each of them."""
    describer = Describer(tracer)
    described: Any = describer.contents(target)
    rows = [describer.value(item) for item in new]
    form = growing(described, Record(Layout(list, len(rows)), rows))
    if form is None:
        tracer.refuse("cannot-merge", "the items of a list of run-time length differ in kind, dtype or rank.")
    whole, flats = Flat(), [Flat() for _ in rows]
    form.flatten(described, whole)
    for row, flat in zip(rows, flats):
        flatten(form.element, row, flat)
    items = Items(as_dim(length(tracer, target)), form.element, whole.values[1:])
    return items, flats


def _replace(tracer: Tracer, target: list[Any], items: Items, added: Flat | None = None) -> None:
    def repeats(obj: Any) -> bool:
        return bool(tracer.loop_depth) and any(region.is_older(obj) for region in tracer.regions)

    tracer.will_write(target)
    target[:] = [items]
    tracer.aliases.hold_more(target, added.objects if added else [], repeats)


def _position(tracer: Tracer, target: Any, index: Any, message: str) -> Value:
    size = length(tracer, target)
    tracer.check(index < size, message, IndexError)
    tracer.check(index >= -size, message, IndexError)
    return as_value(index, INT64)


def _row(tracer: Tracer, target: Any, items: Items, position: Value) -> Any:
    if items.element == Same(UNSET):
        raise IndexError("list index out of range")
    made: list[Any] = []
    item = items.element.build(iter([tracer.emit(ops.ListGet(), c, position) for c in items.columns]), made)
    held = tracer.aliases.held_by(target)
    for obj in made:
        tracer.aliases.link(
            obj, [other for other in held if isinstance(other, Tensor) == isinstance(obj, Tensor)]
        )
    tracer.aliases.hold(target, made)
    return item


def get(tracer: Tracer, target: Any, index: Any) -> Any:
    """`target[index]` for a list or tuple, where the length or the index is a Number."""
    position = _position(tracer, target, index, "list index out of range")
    if not items_of(target):
        kinds = set(map(type, target))
        if len(kinds) == 1 and (kind := kinds.pop()) in KIND_DTYPES and all(abs(x) < 2**63 for x in target):
            return tracer.item(as_tensor(np.array(target, KIND_DTYPES[kind]))[index])
        is_data = all(isinstance(item, Tensor | Number | int | float) for item in target)
        if tracer.open_gambles and not is_data:
            tracer.refuse("needs-value", "a list of objects is indexed by the counter of a loop.")
        if (
            len(target) <= MAX_BRANCHED
            or not is_data
            or not growing(Describer(tracer).contents(list(target)))
        ):
            tag = dims.mod(as_dim(index), len(target))
            choice = Choice(tag, list(target))
            return target[tag] if isinstance(tag, int) else tracer.distribute(choice, lambda item: item)
    target = target if type(target) is list else list(target)
    return _row(tracer, target, _columns(tracer, target)[0], position)


def assign(tracer: Tracer, target: list[Any], index: Any, value: Any) -> None:
    position = _position(tracer, target, index, "list assignment index out of range")
    items, (row,) = _columns(tracer, target, value)
    items.columns = [tracer.emit(ops.ListSet(), c, position, x) for c, x in zip(items.columns, row.values)]
    _replace(tracer, target, items, row)


def append(tracer: Tracer, target: list[Any], value: Any) -> None:
    items, (row,) = _columns(tracer, target, value)
    items.columns = [tracer.emit(ops.ListAppend(), c, x) for c, x in zip(items.columns, row.values)]
    items.length += 1
    _replace(tracer, target, items, row)


def pop(tracer: Tracer, target: list[Any], index: Any = -1) -> Any:
    position = _position(tracer, target, index, "pop index out of range")
    items, _ = _columns(tracer, target)
    item = _row(tracer, target, items, position)
    items.columns = [tracer.emit(ops.ListDelete(), column, position) for column in items.columns]
    items.length -= 1
    _replace(tracer, target, items)
    return item


def copy(tracer: Tracer, target: list[Any]) -> list[Any]:
    result = [_columns(tracer, target)[0]]
    tracer.aliases.hold(result, tracer.aliases.held_by(target))
    return result


def for_library(tracer: Tracer, items: Items) -> Any:
    """What a tensor function gets for a list of run-time length."""
    element: Form = items.element
    if element == Same(UNSET):
        return []
    if isinstance(element, Dense):
        return TensorList(items.columns[0], items.length, element.needs_gradient)
    if len(items.columns) == 1 and not isinstance(element, Record | Growing):  # a list of numbers
        zero = tracer.emit(ops.ListAppend(), items.columns[0], as_value(0, items.columns[0].dtype))
        numbers = TensorList(zero, items.length + 1, False).join(0, stack=True)[:-1]
        return as_tensor(numbers, as_tensor(0.0).np_dtype) if numbers.np_dtype.kind == "f" else numbers
    tracer.refuse("needs-value", "the length of this list is known only at run time.")
