"""Finds what a branch or a loop body changes, by identity rather than by syntax, and undoes it."""

from __future__ import annotations

import contextlib
import gc
import types
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tensor.core import Number, Tensor
from ..tensor.core.dispatch import touch
from .aliases import attributes_of, owner_of
from .guards import cell_contents
from .structure import UNBOUND, is_constant, is_unchanged, same_constant, take_apart
from .values import Choice, Items, Pending, Unusable

if TYPE_CHECKING:
    from .tracer import Tracer


class Place:
    """Something mutable, with the state that it had when a region began."""

    def __init__(self, obj: Any, name: str | None = None) -> None:
        self.obj, self.name = obj, name
        self.before = self.state()

    def state(self) -> Any:
        raise NotImplementedError

    def put(self, state: Any) -> None:
        raise NotImplementedError

    def has_changed(self) -> bool:
        return not same_constant(self.before, self.state())


class VariablePlace(Place):
    def state(self) -> Any:
        return cell_contents(self.obj)

    def put(self, state: Any) -> None:
        self.obj.cell_contents = state
        if state is UNBOUND:
            del self.obj.cell_contents


class ContentsPlace(Place):
    def state(self) -> Any:
        return take_apart(self.obj)

    def put(self, state: Any) -> None:
        state[0].fill(self.obj, state[1])

    def has_changed(self) -> bool:
        return not is_unchanged(self.before, self.state())


class TensorPlace(Place):
    def state(self) -> Any:
        return self.obj._data, self.obj._stop_gradient, self.obj._origin, self.obj._version

    def put(self, state: Any) -> None:
        self.obj._data, self.obj._stop_gradient, self.obj._origin, self.obj._version = state

    def take(self, tensor: Tensor) -> None:
        is_leaf = self.before[1:3] == (False, None)  # only untracked writes can reach one
        self.put((tensor._data, tensor._stop_gradient, None if is_leaf else tensor._origin, 0))
        touch(self.obj)

    def has_changed(self) -> bool:
        return self.before[0] is not self.obj._data


class ArrayPlace(Place):
    def state(self) -> Any:
        return self.obj.copy()

    def put(self, state: Any) -> None:
        self.obj[...] = state

    def has_changed(self) -> bool:
        return self.before.tobytes() != self.obj.tobytes()


class Region:
    """All that traced code can reach from `roots` and from outside, as it is now.

    An attribute of an outside object is taken in when it is first used, so a region costs what it touches.
    """

    def __init__(self, tracer: Tracer, roots: Iterable[Any]) -> None:
        self._tracer, self._outside = tracer, tracer.outside
        self.places: dict[int, Place] = {}
        self.reached: dict[int, Any] = {}
        self.first_symbol = len(tracer.births)
        members = [member for cls in tracer.new_classes.values() for member in vars(cls).values()]
        self.take_in(*roots, *tracer.touched.values(), *members)

    def take_in(self, *roots: Any) -> None:
        pending = list(roots)
        while pending:
            obj = pending.pop()
            if id(obj) not in self.reached and not is_constant(obj):
                if obj not in self._outside or id(obj) in self._tracer.touched:
                    self.reached[id(obj)] = obj
                    pending += self._visit(obj)

    def _visit(self, obj: Any) -> Iterable[Any]:
        if isinstance(obj, Number | Items | Unusable | Pending) or obj is self._tracer:
            return ()
        if isinstance(obj, Tensor):
            attached = list(attributes_of(obj).values())
            return attached if obj._root is None else [obj._parent, *attached]
        if isinstance(obj, Choice):
            return obj.options
        if isinstance(obj, types.FunctionType):
            for name, cell in zip(obj.__code__.co_freevars, obj.__closure__ or ()):
                self.places.setdefault(id(cell), VariablePlace(cell, name))
            named = [*(obj.__kwdefaults__ or {}).values(), *vars(obj).values()]
            return [*(obj.__closure__ or ()), *(obj.__defaults__ or ()), *named]
        if hasattr(type(obj), "cell_contents"):
            return [self.places.setdefault(id(obj), VariablePlace(obj)).before]
        if isinstance(obj, types.BuiltinFunctionType):
            return [obj.__self__]
        if isinstance(obj, np.ndarray) and obj.flags.writeable:
            if owner_of(obj) is not obj:
                return [obj.base]
            self.places[id(obj)] = ArrayPlace(obj)
        # The trace's own iterators and Python's cannot be advanced inside a region, so they give nothing.
        if not (apart := take_apart(obj)):
            return () if isinstance(obj, Iterator | types.TracebackType) else gc.get_referents(obj)
        layout, parts = apart
        if layout.is_mutable and not (
            isinstance(obj, Iterator) and layout.cls.__module__.startswith("graphlift.")
        ):
            self.places[id(obj)] = ContentsPlace(obj)
        return [*parts, layout.option, *(() if isinstance(layout.keys, int) else layout.keys)]

    def is_older(self, obj: Any) -> bool:
        return id(obj) in self.reached or obj in self._outside

    def notice(self, obj: Any) -> None:
        """Take in a tensor, or something from outside, that is about to change for the first time."""
        if id(obj) not in self.places:
            kind = TensorPlace if isinstance(obj, Tensor) else ContentsPlace
            self.places[id(obj)] = (VariablePlace if hasattr(type(obj), "cell_contents") else kind)(obj)

    def changed(self) -> list[Place]:
        return [place for place in self.places.values() if place.has_changed()]

    def undo(self) -> list[tuple[Place, Any]]:
        """Put everything back. Gives each place that had changed, with the state that it had reached."""
        reached = [(place, place.state()) for place in self.changed()]
        for place, _ in reached:
            place.put(place.before)
        return reached

    @contextlib.contextmanager
    def redone(self, states: list[tuple[Place, Any]]) -> Iterator[None]:
        """Bring back what `undo` gave, for the length of a `with` block."""
        for place, state in states:
            place.put(state)
        yield
        for place, _ in states:
            place.put(place.before)
