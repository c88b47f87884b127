"""Which tensor a merged one is at run time, so that the caller gets the very object or view.

A *trail* is a few ints that pass through each merge beside the tensor. At first it is just the number of
an outside tensor, or 0. Where results may share memory in any other way, the trace starts again with
*full* trails: an entry for the root, and one for each view on the way down from it. An entry is the
number of a Mark, the trip of each loop that made the tensor, and then its sizes.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Op, Symbol, Value, dims, map_dims, symbols_in

from ..tensor.core import Tensor, assign, context, view, wrap

if TYPE_CHECKING:
    from .journal import Region
    from .tracer import Tracer

SHORT_TRAILS = "results share memory only by being outside tensors"


class Trail(NamedTuple):
    """The trail that a merge gave, if any, followed by these entries."""

    merged: Value | None = None
    entries: tuple[Dim, ...] = ()

    @property
    def length(self) -> int | None:
        before = self.merged.shape[0] if self.merged else 0
        return before + len(self.entries) if isinstance(before, int) else None

    def value(self, is_full: bool) -> Value:
        emit = context.recorder.emit
        if not is_full:
            return self.merged or emit(ops.DimValue(self.entries[0]))
        parts = [self.merged] if self.merged else []
        parts += [emit(ops.Reshape((1,)), emit(ops.DimValue(entry))) for entry in self.entries]
        return emit(ops.Concat(0), *parts) if len(parts) > 1 else parts[0]


class Step(NamedTuple):
    """How a view follows from its parent. `symbols` are those of `op`."""

    op: Op
    symbols: tuple[Symbol, ...]
    is_contiguous: bool
    is_detached: bool

    @staticmethod
    def of(op: Op, is_contiguous: bool = True, is_detached: bool = False) -> Step:
        return Step(op, tuple(symbols_in(op)), is_contiguous, is_detached)

    @staticmethod
    def to(x: Tensor) -> Step:
        return Step.of(x._step, x._contiguous, x._detached)

    def take(self, parent: Tensor, sizes: Iterable[int]) -> Tensor:
        op, values = self.op, dict(zip(self.symbols, sizes))
        if self.is_detached and not isinstance(op, ops.WithGradientOf):
            parent = view(parent, ops.WithGradientOf(), True)
        op = map_dims(op, lambda dim: dims.substitute(dim, values)) if values else op
        return view(parent, op, self.is_contiguous)


class Mark(NamedTuple):
    """What a number in a trail stands for: a view's step or a root, and how many ints come after it."""

    step: Step | None = None
    trips: int = 0
    sizes: int = 0


class Trails:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self.are_full = SHORT_TRAILS in tracer.settings.declined
        self.marks = [Mark()]
        self._loops: list[tuple[Region, Dim]] = []
        # The ids of outside tensors whose memory a merged one may share, though no short trail says so.
        self.unfollowed: set[int] = set()
        # By id: a copy that is a view on some paths, its source, and the step that a run takes again.
        self.retaken: dict[int, tuple[Tensor, Tensor, Step]] = {}

    @contextlib.contextmanager
    def during(self, loop: Region, trip: Dim) -> Iterator[None]:
        self._loops.append((loop, trip))
        try:
            yield
        finally:
            self._loops.pop()

    def is_callers(self, x: Any) -> bool:
        given = self._tracer.outside.inputs.get(id(x))
        return bool(given and isinstance(given.real, Tensor) and not self._tracer.exporting)

    def lose(self, roots: Iterable[Tensor]) -> None:
        related = self._tracer.aliases.closure(roots)
        self.unfollowed.update(key for key, x in related.items() if self.is_callers(x))

    def of(self, x: Tensor) -> Trail | None:
        if x._trail:
            return Trail(x._trail)
        if self.is_callers(x):
            return Trail(None, self._serial(x, None, 0))
        if not self.are_full:
            return None
        if x._root is None and id(x) not in self.retaken:
            return Trail(None, (*self._serial(x, None, x.ndim), *x.dims))
        _, parent, step = self.retaken.get(id(x)) or (x, x._parent, Step.to(x))
        above = self.of(parent)
        assert above
        own = (*self._serial(x, step, len(step.symbols)), *(symbol.dim for symbol in step.symbols))
        return Trail(above.merged, above.entries + own)

    def _serial(self, x: Tensor, step: Step | None, sizes: int) -> tuple[Dim, ...]:
        """Tells `x` from every other tensor, also from those that the same code makes on other trips."""
        mark = self.marks[x._serial[0]] if x._serial else None
        if not mark or (mark.step and mark.step.op, mark.sizes) != (step and step.op, sizes):
            trips = [trip for loop, trip in self._loops if not loop.is_older(x)]
            x._serial = (len(self.marks), *trips)
            self.marks.append(Mark(step, len(trips), sizes))
        return x._serial


Route = tuple[int, ...]  # a trail, as one run gave it


class Reunion:
    """Joins the separate tensors that a run gives into the objects and views that their trails name."""

    def __init__(self, marks: list[Mark], originals: dict[int, Tensor]) -> None:
        self._marks = marks
        self._tensors: dict[Route, Tensor] = {(number,): x for number, x in originals.items()}
        # By root: the one view of it so far, which stands alone; and those roots that the run did not give.
        self._lone: dict[Route, Route] = {}
        self._rebuilt: set[Route] = set()

    def _ends(self, route: Route) -> Iterator[tuple[Mark, int]]:
        end = 0
        while end < len(route):
            mark = self._marks[route[end]]
            yield mark, (end := end + 1 + mark.trips + mark.sizes)

    def identify(self, given: Tensor, trail: Tensor) -> Tensor:
        route = tuple(trail._data.tolist())
        if not route[0]:
            return given
        mark, end = next(self._ends(route))
        root = route[:end]
        if root not in self._tensors:
            lone = self._lone.setdefault(root, route)
            if lone == route:
                return self._tensors.setdefault(route, given)
            # The elements that no view shows are beyond the caller's reach.
            blank = np.zeros(root[end - mark.sizes :], given.np_dtype)
            self._tensors[root] = given if route == root else wrap(blank)
            self._rebuilt.update([] if route == root else [root])
            first = self._tensors.pop(lone)
            vars(first).update(vars(self._placed(root, lone, first)))
            self._tensors[lone] = first
        return self._placed(root, route, given)

    def _placed(self, root: Route, route: Route, given: Tensor) -> Tensor:
        x = self._tensors[root]
        for mark, end in self._ends(route):
            if route[:end] not in self._tensors:
                assert mark.step
                self._tensors[route[:end]] = mark.step.take(x, route[end - mark.sizes : end])
            x = self._tensors[route[:end]]
        if root in self._rebuilt:
            assign(x, given)
        return x
