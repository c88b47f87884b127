"""The Form of a traced value at the end of one path."""

from __future__ import annotations

import functools
import types
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift_runtime.ir import Dim, Value
from graphlift_runtime.ir.dims import symbols_of

from ..tensor.core import Number, Tensor, present
from ..tensor.core.recorder import gradient_need
from .aliases import MERGED_OBJECTS
from .forms import Broken, Dense, Form, Growing, Options, Record, Same, broken, map_leaves, scalar
from .journal import ArrayPlace, Place, Region, TensorPlace, VariablePlace
from .structure import is_constant, take_apart
from .values import Choice, Pending, Unusable, items_of

if TYPE_CHECKING:
    from .tracer import Tracer


class Describer:
    """With no region, nothing counts as older but what is outside, and every size stays as it is."""

    def __init__(self, tracer: Tracer, region: Region | None = None) -> None:
        self._tracer, self._region = tracer, region
        self._open: set[int] = set()

    def place(self, place: Place) -> Form:
        if isinstance(place, VariablePlace):
            return self.value(place.state())
        if spoiled := self._tracer.spoiled(place.obj):
            return Broken(spoiled)
        if isinstance(place, TensorPlace):
            return replace(self._tensor(place.obj), trail_shape=None, tensor=None, trail=None)
        if isinstance(place, ArrayPlace):
            return broken("a NumPy array is written under a condition on a tensor.")
        return self.contents(place.obj)

    def value(self, x: Any) -> Form:
        tracer = self._tracer
        if isinstance(x, Pending):
            x = x.get()
        if isinstance(x, Choice):
            return self._choice(x)
        if isinstance(x, Unusable):
            return Broken(x)
        if isinstance(x, Number):
            form = scalar(x, x.kind)
            return Same(x, form) if self._region and self._region.is_older(x) else form
        if type(x) in (bool, float) or (type(x) is int and -(2**63) <= x < 2**63):
            return Same(x, scalar(x, type(x)))
        is_older = self._region.is_older(x) if self._region else x in tracer.outside
        if (is_constant(x) and not (type(x) is tuple and x)) or self._keeps_identity(x):
            return Same(x)
        if spoiled := tracer.spoiled(x):
            return Same(x) if is_older else Broken(spoiled)
        inner = self._tensor(x) if isinstance(x, Tensor) else self.contents(x)
        if is_older or (isinstance(inner, Broken) and self._holds_nothing_new(x)):
            stays_apart = MERGED_OBJECTS in tracer.settings.declined and type(x) is not tuple
            return Same(x, None if isinstance(inner, Broken) else inner, stays_apart)
        return inner

    def _keeps_identity(self, x: Any) -> bool:
        """Whether `x` is the caller's, who would notice if a merge put an equal object in its place."""
        tracer = self._tracer
        is_container = id(x) in tracer.outside.shadows and not tracer.exporting
        return x in tracer.outside and (is_container or not tracer.is_copy(x))

    def _holds_nothing_new(self, x: Any) -> bool:
        if isinstance(x, types.FunctionType):
            if x.__globals__.get("__name__", "").startswith("graphlift.tensor."):  # a method of Tensor
                return True
            cells = [cell for name, cell in zip(x.__code__.co_freevars, x.__closure__ or ()) if name != "_gl"]
            is_closed = self._region is not None and all(map(self._region.is_older, cells))
            return (is_closed or not cells) and is_constant(x.__defaults__) and not x.__kwdefaults__
        if isinstance(x, types.BuiltinFunctionType):
            return self._region is not None and self._region.is_older(x.__self__)
        return isinstance(x, np.ndarray) or type(x) is object

    def _size(self, dim: Dim | None) -> Dim | None:
        """`dim`, unless it names a symbol that the region defined."""
        if not self._region:
            return dim
        births, first = self._tracer.births, self._region.first_symbol
        is_local = any(
            births.get(s, -1) >= first and s not in self._tracer.symbols.outermost for s in symbols_of(dim)
        )
        return None if is_local else dim

    def _tensor(self, x: Tensor) -> Dense:
        tracer, now = self._tracer, present(x)
        x = tracer.stand_in(x)
        shape, trail = tuple(map(self._size, now.dims)), tracer.trails.of(x)
        trail_shape = None if trail is None else (trail.length,) if tracer.trails.are_full else ()
        need = gradient_need(now)
        form = Dense(now.np_dtype, shape, bool(need), isinstance(need, Value), trail_shape, x._contiguous)
        return replace(form, value=now._data, tensor=x, trail=trail, need=need)

    def contents(self, x: Any) -> Form:
        if items := items_of(x):
            return Growing(map_leaves(items.element, self._without_local_sizes), items, x)
        apart = take_apart(x)
        if not apart or id(x) in self._open or hasattr(type(x), "__next__"):
            return broken(f"it is a {type(x).__name__} that only one path makes.")
        if isinstance(x, set | frozenset) and not is_constant(tuple(x)):
            return broken("it is a set whose members depend on a tensor.")
        self._open.add(id(x))
        record = Record(apart[0], [self.value(part) for part in apart[1]], x)
        self._open.remove(id(x))
        is_bound = isinstance(x, types.MethodType | functools.partial)
        return record.parts[0] if is_bound and isinstance(record.parts[0], Broken) else record

    def _without_local_sizes(self, leaf: Form) -> Form:
        return replace(leaf, shape=tuple(map(self._size, leaf.shape))) if isinstance(leaf, Dense) else leaf

    def _choice(self, x: Choice) -> Form:
        possible = self._tracer.possible(x)
        options = [self.value(x.options[position]) for position in possible]
        if len(options) == 1 or any(isinstance(option, Broken) for option in options):
            return min(options, key=lambda option: not isinstance(option, Broken))
        positions = [possible.index(n) if n in possible else 0 for n in range(len(x.options))]
        return Options(options, x.tag, positions)
