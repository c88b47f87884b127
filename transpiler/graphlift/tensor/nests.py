"""Nests: lists, tuples and dicts, the latter in the order of their sorted keys."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import conversion


@conversion.converted
def is_sequence(seq: Any) -> bool:
    return isinstance(seq, (list, tuple, dict))


@conversion.converted
def flatten(nest: Any) -> list[Any]:
    if not is_sequence(nest):
        return [nest]
    items = [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else nest
    return [leaf for item in items for leaf in flatten(item)]


@conversion.converted
def _rebuilt(nest: Any, waiting: list[Any]) -> Any:
    """`nest` with its leaves taken from the end of `waiting`."""
    if isinstance(nest, dict):
        values = {key: _rebuilt(nest[key], waiting) for key in sorted(nest)}
        return type(nest)([(key, values[key]) for key in nest])
    if not is_sequence(nest):
        return waiting.pop()
    items = [_rebuilt(item, waiting) for item in nest]
    return type(nest)(*items) if hasattr(nest, "_fields") else type(nest)(items)


@conversion.converted
def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    if len(flatten(structure)) != len(flat_sequence):
        raise ValueError(f"the structure has {len(flatten(structure))} leaves, not {len(flat_sequence)}")
    return _rebuilt(structure, list(flat_sequence)[::-1])


@conversion.converted
def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    leaves = [flatten(nest) for nest in structure]
    return pack_sequence_as(structure[0], [func(*row) for row in zip(*leaves, strict=True)])
