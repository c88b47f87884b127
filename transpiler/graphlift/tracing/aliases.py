"""Which objects may be one and the same at run time.

A merge makes a new tensor or container from those of its paths. A later write to one of them might
reach the others, so they become unusable; that matters only if they are read again.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..tensor.core import Tensor
from .values import Unusable, items_of


class Aliases:
    def __init__(self) -> None:
        self._links: dict[int, dict[int, Any]] = {}
        self._alive: dict[int, Any] = {}
        self.spoiled: dict[int, Unusable] = {}

    def closure(self, objects: Iterable[Any]) -> dict[int, Any]:
        """The objects and all that they may be, by id."""
        found: dict[int, Any] = {}
        for obj in objects:
            found[id(obj)] = obj
            found.update(self._links.get(id(obj), {}))
        return found

    def link(self, obj: Any, others: Iterable[Any]) -> None:
        for other in others:
            if other is not obj:
                self._links.setdefault(id(obj), {})[id(other)] = other
                self._links.setdefault(id(other), {})[id(obj)] = obj

    def overlap(self, first: Iterable[Any], second: Iterable[Any]) -> bool:
        return any(a is b or id(b) in self._links.get(id(a), ()) for a in first for b in second)

    def reached_by_write(self, obj: Any) -> list[Any]:
        """A list of unknown length is linked with its items too, which a change of the list leaves alone."""
        others = self._links.get(id(obj), {}).values()
        if isinstance(obj, Tensor):
            return list(others)
        return [
            other for other in others if type(other) is type(obj) or (items_of(other) and not items_of(obj))
        ]

    def spoil(self, obj: Any, reason: Unusable) -> None:
        self._alive[id(obj)] = obj
        self.spoiled.setdefault(id(obj), reason)
