"""Records loops whose carried types are not known beforehand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import Dim, Type, Value

from ..tensor.core import Tensor, as_tensor, context, present, wrap


def loop(
    builder: Builder, test: Value, first: Sequence[Value], trip: Callable[..., Sequence[Value]]
) -> tuple[Value, ...]:
    """`trip(*values)` gives the next test and values. It is recorded until no further size proves to vary."""
    types: list[Type] = [type(value.type)(value.dtype, value.shape) for value in first]
    while True:
        with builder.inside(builder.loop_body(types)) as body:
            body.results = list(trip(*body.params))
        widened = [_widened(before, after) for before, after in zip(types, body.results[1:], strict=True)]
        if widened == types:
            return builder.loop(test, first, body)
        types = widened


def _widened(before: Type, after: Value) -> Type:
    if before.rank != after.ndim:
        raise ValueError(f"a loop carries {before} and then {after.type}")
    shape: Any = tuple(old if old == new else None for old, new in zip(before.shape, after.shape))
    return type(before)(before.dtype, shape)


def repeat(count: Dim, first: Sequence[Tensor], step: Callable[..., Sequence[Tensor]]) -> list[Tensor]:
    """While recording: `tensors = step(index, *tensors)` for each index below `count`, as one loop."""

    def values(*tensors: Tensor) -> list[Value]:
        return [present(tensor)._data for tensor in tensors]

    def trip(counter: Value, *carried: Value) -> list[Value]:
        (index,) = builder.emit(ops.Bind(0), counter).type.data
        following = as_tensor(index + 1)
        return values(following < limit, following, *step(index, *map(wrap, carried)))

    builder, zero, limit = context.recorder.builder, as_tensor(0), as_tensor(count)
    test, *carried = values(zero < limit, zero, *first)
    return [wrap(value) for value in loop(builder, test, carried, trip)[1:]]
