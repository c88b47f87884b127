"""Ops, types and requirements are dataclasses of tuples, with dims at the leaves. This walks them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .dims import Dim, Poly, Symbol

T = TypeVar("T")


def fields_of(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in getattr(record, "__match_args__", ())}


def map_dims(record: T, change: Callable[[Poly], Dim]) -> T:
    """A copy of `record` with `change` applied to each symbolic dim in it."""
    item: Any = record
    if isinstance(item, Poly):
        item = change(item)
    elif isinstance(item, tuple):
        item = tuple([map_dims(part, change) for part in item])
    elif fields := fields_of(item):
        item = type(item)(*[map_dims(part, change) for part in fields.values()])
    return item


def symbols_in(record: Any) -> frozenset[Symbol]:
    if isinstance(record, Poly):
        return record.symbols
    parts = record if isinstance(record, tuple) else fields_of(record).values()
    return frozenset().union(*[symbols_in(part) for part in parts if type(part) is not int])
