"""Which objects may be one and the same at run time.

A merge makes a new tensor or container from those of its paths. A later write to one of them might
reach the others, so they become unusable; that matters only if they are read again.
"""

from __future__ import annotations

import gc
import types
from collections.abc import Iterable, MappingView
from typing import Any

from ..tensor.core import Tensor
from .values import Unusable

# A choice that a trace may take back. Those objects then stay alternatives, and writes reach them exactly.
MERGED_OBJECTS = "objects that are older than a branch or loop merge with those that it makes"


def owner_of(x: Any) -> Any:
    """What `x` is a window on: the root of a tensor, the dict of a view, the object of a method; else `x`."""
    if isinstance(x, Tensor):
        return x if x._root is None else x._root
    if isinstance(x, MappingView) and type(x).__module__ == "builtins":
        return gc.get_referents(x)[0]
    return x.__self__ if isinstance(x, types.BuiltinFunctionType) else x


class Aliases:
    def __init__(self) -> None:
        self._links: dict[int, dict[int, Any]] = {}
        self._held: dict[int, dict[int, Any]] = {}
        self._holders: dict[int, dict[int, Any]] = {}
        self._alive: dict[int, Any] = {}
        self.spoiled: dict[int, Unusable] = {}
        # By id: what a run calls each outside tensor, to tell which of them a merged one is.
        self.numbers: dict[int, int] = {}
        # By id: tensors whose memory a merged one may share, though no number says so.
        self.untracked: dict[int, Any] = {}

    def number(self, tensor: Any) -> int:
        return self.numbers.setdefault(id(tensor), len(self.numbers) + 1)

    def lose_track(self, tensors: Iterable[Any]) -> None:
        self.untracked.update(self.closure(tensors))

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

    def hold(self, holder: list[Any], objects: Iterable[Any]) -> None:
        """A list of run-time length has a copy of each of these, which a write to the object would miss."""
        for obj in objects:
            self._held.setdefault(id(holder), {})[id(obj)] = obj
            self._holders.setdefault(id(obj), {})[id(holder)] = holder

    def held_by(self, holder: Any) -> list[Any]:
        held = [obj for key in self.closure([holder]) for obj in self._held.get(key, {}).values()]
        return list(self.closure(held).values())

    def reached_by_write(self, obj: Any) -> list[Any]:
        same = self.closure([obj])
        holders = self.closure(holder for key in same for holder in self._holders.get(key, {}).values())
        return [other for other in (same | holders).values() if other is not obj]

    def relatives(self, objects: Iterable[Any]) -> dict[int, Any]:
        """All that the objects may be, hold or be held by, by id."""
        found = self.closure(objects)
        for key in list(found):
            found |= self._held.get(key, {}) | self._holders.get(key, {})
        return found

    def spoil(self, obj: Any, reason: Unusable) -> None:
        self._alive[id(obj)] = obj
        self.spoiled.setdefault(id(obj), reason)
