"""`while` and `for`. They run as Python until a test depends on a tensor, or until they prove long."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from graphlift_runtime.ir import dims

from ..tensor.core import Number, context
from ..tensor.core.number import as_dim, negation
from ..tracing.forms import Scalar
from ..tracing.looping import loop
from ..tracing.merging import region_of
from ..tracing.structure import SKIP
from ..tracing.tracer import Tracer
from ..tracing.values import Choice
from .branches import if_, raw_truth, test
from .iterators import Cursor, Flattened, Mapped, iterate, retire

Thunk = Callable[[], Any]
Body = Callable[[Any], None]
# A loop that Python could unroll becomes a `while` op if it has this many trips and ops left (`for`) or done.
MIN_ROLLED_TRIPS = 16
MIN_ROLLED_NODES = 256
# An iterator may be endless, and a loop that only a tensor stops would then unroll for ever.
MAX_FLAGGED_TRIPS = 1024


@contextlib.contextmanager
def _by_choice(tracer: Tracer, site: Hashable, is_choice: bool = True) -> Iterator[None]:
    """If the trace then gives up, it starts again with this loop unrolled."""
    if is_choice:
        tracer.gambles.append(site)
        tracer.open_gambles.append(site)
    yield
    if is_choice:
        tracer.open_gambles.pop()


def _is_backed(tracer: Tracer, x: Any) -> bool:
    return not isinstance(x, Number) or tracer.symbols.backing(x.term) is not None


def while_(condition: Thunk, body: Thunk) -> None:
    tracer = context.recorder
    if type(tracer) is not Tracer:
        while condition():
            body()
        return

    def trip() -> Any:
        body()
        return raw_truth(tracer, condition())

    site, start, trips = body.__code__, tracer.node_count, 0
    holds = raw_truth(tracer, condition())
    while True:
        may_roll = site not in tracer.settings.declined
        if not (may_roll and _is_backed(tracer, holds)):
            holds = tracer.decide(holds)
        is_long = may_roll and trips >= MIN_ROLLED_TRIPS and tracer.node_count - start >= MIN_ROLLED_NODES
        if holds is False:
            return
        if isinstance(holds, Number) or is_long:
            with _by_choice(tracer, site, _is_backed(tracer, holds)):
                return loop(tracer, holds, trip, site)
        holds, trips = trip(), trips + 1


def for_(iterable: Any, body: Body, until: Thunk | None = None) -> None:
    tracer = context.recorder
    if type(tracer) is Tracer:
        return _for(tracer, iterable, body, until, body.__code__)
    for item in iterable:
        body(item)
        if until and until():
            return


def _for(tracer: Tracer, iterable: Any, body: Body, until: Thunk | None, site: Hashable) -> None:
    if isinstance(iterable, Choice):
        return tracer.distribute(iterable, lambda option: _for(tracer, option, body, until, site))
    items = iterate(iterable)
    if isinstance(items, Mapped):
        step = items.step

        def filtered(given: Any) -> None:
            item = step(given)
            if_(tracer.converters.compare("is_not", item, SKIP), lambda: body(tracer.settle(item)))

        _for(tracer, items.source, filtered, until, (site, getattr(step, "__code__", None)))
        if tracer.spoiled(items.source):
            retire(tracer, items)
    elif isinstance(items, Flattened):
        _nested(tracer, items, body, until, site)
    elif isinstance(items, Cursor):
        _over_cursor(tracer, items, body, until, site)
    else:
        _unrolled(tracer, items, body, until)


def _nested(tracer: Tracer, items: Flattened, body: Body, until: Thunk | None, site: Hashable) -> None:
    def run(inner: Any) -> None:
        _for(tracer, inner, body, until, site)
        items.inner = inner if until and test(tracer, until()) is True else iter(())

    run(items.inner)
    if_(until() if until else False, lambda: None, lambda: _for(tracer, items.source, run, until, site))
    if tracer.spoiled(items.source):
        retire(tracer, items)


def _unrolled(tracer: Tracer, items: Iterator[Any], body: Body, until: Thunk | None) -> None:
    for item in items:
        body(item)
        stop = test(tracer, until()) if until else False
        if until and isinstance(stop, Number):
            return _under_flag(tracer, items, body, until)
        if stop:
            return


def _under_flag(tracer: Tracer, items: Iterator[Any], body: Body, until: Thunk) -> None:
    """Each further trip runs only if the loop has not stopped, but its item is fetched regardless."""
    end, trips = object(), itertools.count()
    while (stop := test(tracer, until())) is not True:
        if next(trips) > MAX_FLAGGED_TRIPS:
            tracer.refuse(
                "too-deep", f"only a tensor stops this loop over more than {MAX_FLAGGED_TRIPS} items."
            )
        reports = len(tracer.reports)
        with region_of(tracer, [body, *tracer.generators.values()]) as region:
            item = next(items, end)
        if region.changed() or len(tracer.reports) > reports:
            tracer.refuse(
                "iterator-state", "an iterator with side effects feeds a loop that a tensor may stop."
            )
        if item is end:
            break
        if_(negation(stop), lambda: body(item))  # noqa: B023
    retire(tracer, items)


def _over_cursor(tracer: Tracer, items: Cursor, body: Body, until: Thunk | None, site: Hashable) -> None:
    may_roll = site not in tracer.settings.declined
    if not may_roll and _is_backed(tracer, items.length):
        items.length = tracer.pin(items.length)
    stop: Any = False
    while not isinstance(items.length, Number) and not isinstance(stop, Number):
        if stop or items.position >= items.length:
            return
        start = tracer.node_count
        body(next(items))
        stop, left = test(tracer, until()) if until else False, items.length - items.position
        is_long = left >= MIN_ROLLED_TRIPS - 1 and (tracer.node_count - start) * left >= MIN_ROLLED_NODES
        if stop is False and may_roll and is_long:
            break
    if until and isinstance(stop, Number) and not may_roll:
        return _under_flag(tracer, items, body, until)
    with _by_choice(tracer, site, _is_backed(tracer, items.length)):
        _rolled(tracer, items, body, until, stop, site)


def _rolled(
    tracer: Tracer, items: Cursor, body: Body, until: Thunk | None, stop: Any, site: Hashable
) -> None:
    _position, length = items.position, items.length

    def goes_on(stopped: Any) -> Any:
        return (_position < length) & negation(stopped) if stopped is not False else _position < length

    def trip() -> Any:
        nonlocal _position
        item, _position = items.get(_position), _position + 1
        body(item)
        return goes_on(raw_truth(tracer, until()) if until else False)

    if (_position < length) is not False:
        tracer.loop_forms.setdefault(site, {})["_position"] = (Scalar(int, natural=True), None)
        trips = None if until else dims.maximum(as_dim(length) - _position, 0)
        loop(tracer, goes_on(stop), trip, site, trips)
    retire(tracer, items)
