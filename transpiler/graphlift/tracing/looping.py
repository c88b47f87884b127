"""Traces a loop on a tensor into one `while`: run the body, widen what it changed, and repeat."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, Block, Dim, TensorType, Value

from ..tensor.core import Tensor
from ..tensor.core.number import as_dim, as_value, negation
from ..tensor.core.recorder import user_location
from .describe import Describer
from .forms import Dense, Flat, Form, Same, Scalar, alternatives, broken, flatten, join, leaves
from .journal import Place, Region, VariablePlace
from .merging import Path, along, describe_unchanged, follow, install, link, overlaps, region_of, settle_form

if TYPE_CHECKING:
    from .tracer import Tracer

MAX_ROUNDS = 12
# A variable that still gains alternatives after this many rounds, as a growing string does, is given up.
PATIENCE = 5


def loop(
    tracer: Tracer, test: Any, trip: Callable[[], Any], site: Hashable, trips: Dim | None = None
) -> None:
    """While `test` holds, `test = trip()`. `trips` is their number, where that is known beforehand."""
    with region_of(tracer, [trip]) as region:
        tracer.loop_depth += 1
        try:
            _Loop(tracer, region, trip, site).trace(test, trips)
        finally:
            tracer.loop_depth -= 1
            if not tracer.loop_depth:
                tracer.loop_forms.clear()


class _Loop:
    def __init__(self, tracer: Tracer, region: Region, trip: Callable[[], Any], site: Hashable) -> None:
        self.tracer, self.region, self.trip = tracer, region, trip
        self.counter: Any = types.CellType(0)  # of the trips, which only full trails need
        self.remembered = tracer.loop_forms.setdefault(site, {})
        self.forms: dict[int, Form] = {}
        self.initial: dict[int, Form] = {}
        if tracer.trails.are_full:
            region.notice(self.counter)
            self._start(id(self.counter))
            self.forms[id(self.counter)] = Scalar(int, natural=True)
        # What each mutable part may be besides itself at the start of a trip, and which parts may be one.
        self.sources: list[dict[int, Any]] = []
        self.pairs: set[tuple[int, int]] = set()
        # The relatives of each part that every round has in common. Rounds go on while these grow.
        self.ties: set[tuple[int, str, int]] = set()

    def trace(self, test: Any, trips: Dim | None) -> None:
        tracer, location = self.tracer, user_location()
        condition = as_value(test, BOOL)
        self._recall()
        for count in range(MAX_ROUNDS):
            spoiled = self._older_spoiled()
            body, again = self._round()
            if body.failure:
                if tracer.open_gambles:  # the fault may be that a counter is no longer a plain int
                    tracer.refuse("unsupported", f"the body of this loop raises {body.failure!r}.")
                tracer.check_failure(negation(test), body.failure)
                return
            grew = self._widen(body, count)
            with along(tracer, body):
                last = self._flatten(body.changes)
            grew |= self._add_aliases(last.origins)
            if not grew and spoiled == self._older_spoiled():
                break
        else:
            tracer.refuse(
                "too-deep", f"the values that this loop changes did not settle in {MAX_ROUNDS} rounds."
            )
        self._remember()
        first = self._flatten(self.initial)
        body.block.results = [*again, *last.values]
        tracer.builder.location = location
        results = list(tracer.builder.loop(condition, first.values, body.block))
        if trips is not None:
            results = [
                self._counted(*flow, trips, body.block)
                for flow in zip(first.values, body.block.params, last.values, results)
            ]
        self._install(results)

    def _places(self) -> list[Place]:
        return [self.region.places[key] for key in self.forms]

    def _flatten(self, described: dict[int, Form]) -> Flat:
        flat = Flat()
        for key, form in self.forms.items():
            flatten(form, described[key], flat)
        return flat

    def _install(self, values: Iterable[Value]) -> None:
        made: list[Any] = []
        remaining = iter(values)
        for place, form in zip(self._places(), self.forms.values()):
            install(self.tracer, place, form, remaining, made)
        link(self.tracer, made, [list(found.values()) for found in self.sources], self.pairs)

    def _round(self) -> tuple[Path, list[Value]]:
        """Trace one trip. Gives it, and unless it fails, the test for another."""
        tracer = self.tracer
        body = Path(tracer.builder.loop_body([type for form in self.forms.values() for type in form.types()]))
        again: list[Value] = []

        def run() -> None:
            self._install(body.block.params)
            if tracer.trails.are_full:
                self.counter.cell_contents += 1
                scope.enter_context(tracer.trails.during(self.region, as_dim(self.counter.cell_contents)))
            again.append(as_value(self.trip(), BOOL))

        with contextlib.ExitStack() as scope:
            follow(tracer, self.region, body, run)
            if not body.failure:
                describe_unchanged(tracer, self.region, body, self._places())
        return body, again

    def _start(self, key: int) -> Form:
        if key not in self.initial:
            self.initial[key] = Describer(self.tracer, self.region).place(self.region.places[key])
        return self.initial[key]

    def _widen(self, body: Path, count: int) -> bool:
        before = dict(self.forms)
        for key, described in body.changes.items():
            place = self.region.places[key]
            form = settle_form(place, join(before.get(key) or self._start(key), described))
            is_restless = count >= PATIENCE and key in before and len(leaves(form)) > len(leaves(before[key]))
            if is_restless or any(map(self._is_new_function, alternatives(form))):
                form = broken(
                    f"`{place.name or 'it'}` takes a new kind of value on each trip of a tensor loop."
                )
            self.forms[key] = form
        if self.forms == before:
            return False
        self._reset_aliases()
        return True

    def _is_new_function(self, form: Form) -> bool:
        if not (isinstance(form, Same) and isinstance(form.value, types.FunctionType)):
            return False
        return "_gl" in form.value.__code__.co_freevars and not self.region.is_older(form.value)

    # Aliases

    def _reset_aliases(self) -> None:
        with self.tracer.builder.inside(Block()):
            origins = self._flatten(self.initial).origins
        self.sources, self.pairs, self.ties = [{} for _ in origins], set(), set()
        self._add_aliases(origins)

    def _add_aliases(self, origins: Sequence[list[Any]]) -> bool:
        """Take in what the parts are at the end of a trip. Gives whether that ties them in any new way."""
        aliases, size = self.tracer.aliases, len(self.ties) + len(self.pairs)
        self.pairs |= overlaps(self.tracer, origins)
        for position, objects in enumerate(origins):
            self.sources[position].update(aliases.closure(objects))
            related = aliases.relatives(objects)
            self.ties.update((position, "older", k) for k, x in related.items() if self.region.is_older(x))
            self.ties.update(
                (position, "part", other)
                for other, parts in enumerate(origins)
                if other != position and any(id(part) in related for part in parts)
            )
        return len(self.ties) + len(self.pairs) > size

    def _older_spoiled(self) -> set[int]:
        return self.tracer.aliases.spoiled.keys() & self.region.reached.keys()

    # An inner loop is traced again in each round of the outer one. Starting from what it found last
    # time keeps the cost of nesting from doubling at each level.

    def _remember(self) -> None:
        for place in list(self.region.places.values()):
            if isinstance(place, VariablePlace) and place.name:
                written = self.forms.get(id(place.before)) if isinstance(place.before, Tensor) else None
                self.remembered[place.name] = (self.forms.get(id(place.obj)), written)

    def _recall(self) -> None:
        for place in list(self.region.places.values()):
            rebound, written = self.remembered.get(place.name, (None, None))
            if written and isinstance(place.before, Tensor) and place.before._root is None:
                self.tracer.notice(place.before)
                self.forms[id(place.before)] = self._start(id(place.before))
            if isinstance(rebound, Scalar | Dense):
                start = self._start(id(place.obj))
                if form := _widened_like(start.inner if isinstance(start, Same) else start, rebound):
                    self.forms[id(place.obj)] = form
        self._reset_aliases()

    def _counted(
        self, first: Value, param: Value, last: Value, result: Value, trips: Dim, body: Block
    ) -> Value:
        """For an int that changes by a constant on each trip, its exact final value."""
        data: list[Any] = [
            value.type.data if isinstance(value.type, TensorType) and not value.shape else None
            for value in (first, last)
        ]
        bound = next(
            (node for node in body.nodes if isinstance(node.op, ops.Bind) and node.inputs[0] is param), None
        )
        if not bound or not data[0] or not data[1] or None in (data[0][0], data[1][0]):
            return result
        step = data[1][0] - bound.outputs[0].type.data[0]
        return self.tracer.emit(ops.DimValue(data[0][0] + step * trips)) if isinstance(step, int) else result


def _widened_like(start: Form | None, earlier: Form) -> Form | None:
    """`start`, with what varied in `earlier` left open; `None` if they are not of one kind."""
    match start, earlier:
        case Dense() as now, Dense() as then if len(now.shape) == len(then.shape):
            shape = tuple(None if old is None else dim for dim, old in zip(now.shape, then.shape))
            is_open = then.trail_shape == (None,)
            return replace(now, shape=shape, trail_shape=(None,) if is_open else now.trail_shape)
        case Scalar(kind, natural), Scalar() as known:
            return Scalar(kind, natural and known.natural)
    return None
