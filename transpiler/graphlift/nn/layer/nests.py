"""Tensors nested in lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def flatten(nest: Any) -> list[Any]:
    if isinstance(nest, dict):
        return flatten(list(nest.values()))
    return [leaf for item in nest for leaf in flatten(item)] if isinstance(nest, list | tuple) else [nest]


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    leaves = iter(flat_sequence)
    return map_structure(lambda _: next(leaves), structure)


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    first: Any = structure[0]
    if isinstance(first, dict):
        return {key: map_structure(func, *[nest[key] for nest in structure]) for key in first}
    if not isinstance(first, list | tuple):
        return func(*structure)
    items = [map_structure(func, *parts) for parts in zip(*structure, strict=True)]
    return type(first)(*items) if hasattr(first, "_fields") else type(first)(items)
