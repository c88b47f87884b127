"""Ops, types and requirements are dataclasses of tuples, with dims at the leaves. This walks them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .dims import Dim, Poly, Symbol

T = TypeVar("T")


def fields_of(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in getattr(record, "__match_args__", ())}


def map_dims(record: T, change: Callable[[Poly], Dim]) -> T:
    """`record` with `change` applied to each symbolic dim in it."""
    item: Any = record
    if type(item) is Poly:
        item = change(item)
    elif isinstance(item, tuple):
        item = tuple([part if type(part) is int else map_dims(part, change) for part in item])
    elif names := getattr(item, "__match_args__", None):
        item = type(item)(*[map_dims(getattr(item, name), change) for name in names])
    return item


def symbols_in(record: Any) -> frozenset[Symbol]:
    found: set[Symbol] = set()
    pending = [record]
    for item in pending:
        if type(item) is Poly:
            found |= item.symbols
        elif isinstance(item, tuple):
            pending += item
        elif type(item) is not int:
            for name in getattr(item, "__match_args__", ()):
                pending.append(getattr(item, name))
    return frozenset(found)
