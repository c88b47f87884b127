"""Records a loop whose carried types are not known beforehand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import Type, Value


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
