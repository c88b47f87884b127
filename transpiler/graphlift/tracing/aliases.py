"""Which objects may be one and the same at run time.

A merge makes a new tensor or container from those of its paths. A later write to one of them might
reach the others, so they become unusable; that matters only if they are read again.
"""

from __future__ import annotations

import collections
import gc
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..tensor.core import Tensor, root_of
from .structure import is_dict_view
from .values import Unusable

# A choice that a trace may take back. Those objects then stay alternatives, and writes reach them exactly.
MERGED_OBJECTS = "objects that are older than a branch or loop merge with those that it makes"
TENSOR_FIELDS = {name for name in (*vars(Tensor), *Tensor.__annotations__, "_hooks") if name[0] == "_"}


def owner_of(x: Any) -> Any:
    """What `x` is a window on: the root of a tensor or array, the dict of a view, the object of a method."""
    if isinstance(x, Tensor):
        return root_of(x)
    if isinstance(x, np.ndarray) and isinstance(x.base, np.ndarray):
        return x.base
    if is_dict_view(x):
        return gc.get_referents(x)[0]
    return x.__self__ if isinstance(x, types.BuiltinFunctionType) else x


def attributes_of(tensor: Tensor) -> dict[str, Any]:
    """What the user has attached to a tensor."""
    return {name: value for name, value in vars(tensor).items() if name not in TENSOR_FIELDS}


class _Member:
    """An object, and all that it may be.

    A bare tensor is held weakly. Nothing can write to or read one that has died, so a chain of merges
    keeps a few links instead of one for each pair.
    """

    def __init__(self, obj: Any) -> None:
        is_bare = type(obj) is Tensor and not attributes_of(obj)
        self.get: Callable[[], Any] = weakref.ref(obj) if is_bare else lambda: obj
        self.links: dict[_Member, None] = {}


class Aliases:
    def __init__(self) -> None:
        self._members: dict[int, _Member] = {}
        self._held: dict[int, dict[int, Any]] = {}
        self._holders: dict[int, dict[int, Any]] = {}
        self._alive: dict[int, Any] = {}
        self.spoiled: dict[int, Unusable] = {}
        # By id: objects whose sharing no run can restore, such as a copy that stands for a view.
        self.copies: dict[int, Any] = {}

    def _member(self, obj: Any) -> _Member:
        if id(obj) not in self._members or self._members[id(obj)].get() is not obj:
            self._members[id(obj)] = _Member(obj)
        return self._members[id(obj)]

    def others(self, obj: Any) -> list[Any]:
        """All that `obj` may be, besides itself."""
        member = self._members.get(id(obj))
        if member is None or member.get() is not obj:
            return []
        alive = {link: other for link in member.links if (other := link.get()) is not None}
        member.links = dict.fromkeys(alive)
        return list(alive.values())

    def closure(self, objects: Iterable[Any]) -> dict[int, Any]:
        """The objects and all that they may be, by id."""
        return {id(x): x for obj in objects for x in (obj, *self.others(obj))}

    def link(self, obj: Any, others: Iterable[Any]) -> None:
        member = self._member(obj)
        for other in map(self._member, others):
            if other is not member:
                member.links[other] = other.links[member] = None

    def hold(self, holder: list[Any], objects: Iterable[Any]) -> None:
        """A list of run-time length has a copy of each of these, which a write to the object would miss."""
        for obj in objects:
            self._held.setdefault(id(holder), {})[id(obj)] = obj
            self._holders.setdefault(id(obj), {})[id(holder)] = holder

    def hold_all(self, holder: list[Any], objects: list[Any]) -> None:
        """Like `hold`, for what all the items are made of. A container that repeats would come out as two."""
        self.hold(holder, objects)
        counts = collections.Counter(map(id, objects))
        for obj in objects:
            if not isinstance(obj, Tensor) and sum(counts[key] for key in self.closure([obj])) > 1:
                self.copies[id(obj)] = obj

    def hold_more(self, holder: list[Any], objects: list[Any], repeats: Callable[[Any], bool]) -> None:
        """Like `hold_all`, for one more item, which a loop may add again if it `repeats`."""
        for obj in objects:
            if not isinstance(obj, Tensor) and (repeats(obj) or id(obj) in self._holders or self.others(obj)):
                self.copies[id(obj)] = obj
        self.hold_all(holder, objects)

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
