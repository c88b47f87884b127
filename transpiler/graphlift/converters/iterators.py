"""Iterables that a `while` op can step through, and the Python iterators for all others."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from graphlift_runtime.ir import dims

from ..tensor.core import Number, Tensor, context
from ..tensor.core.number import as_dim, kind_of, number
from ..tracing.structure import SKIP
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Choice, Text, Unusable, items_of
from . import arrays, lists
from .attributes import special
from .base import as_number, converter, is_outside_object


@dataclass(eq=False)
class Range:
    """A `range` whose bounds are known only at run time."""

    start: Any
    stop: Any
    step: Any
    plain_type = range

    def __post_init__(self) -> None:
        start, stop, step = map(as_dim, (self.start, self.stop, self.step))
        sign = dims.maximum(dims.minimum(step, 1), -1)
        self.length = number(dims.maximum(dims.floordiv(stop - start + step - sign, step), 0))

    def __len__(self) -> Any:
        return self.length

    def at(self, position: Any) -> Any:
        return self.start + position * self.step

    def as_plain(self) -> tuple[Any, tuple[Any, ...]]:
        return range, (self.start, self.stop, self.step)


class Cursor:
    """An iterator that knows its length and can fetch any item, even at a run-time position."""

    def __init__(self, length: Any, get: Callable[[Any], Any]) -> None:
        self.length, self.get, self.position = length, get, 0

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Any:
        tracer = context.recorder
        has_more = tracer.decide(self.position < self.length)
        if isinstance(has_more, Number) and not tracer.symbols.backing(has_more.term, declared=True):
            tracer.refuse("needs-value", "Python needs the number of these items, which depends on a tensor.")
        if not has_more:
            raise StopIteration
        self.position += 1
        return self.get(self.position - 1)

    def rest(self) -> Cursor:
        """Hand the remaining items over to a new Cursor. This one cannot be used again."""
        start, get = self.position, self.get
        retire(context.recorder, self)
        return Cursor(self.length - start, lambda position: get(position + start))


class Mapped:
    """`step` of each item of `source`, leaving out those for which it gives `SKIP`."""

    def __init__(self, source: Iterator[Any], step: Callable[[Any], Any]) -> None:
        self.source, self.step = source, step

    def __iter__(self) -> Mapped:
        return self

    def __next__(self) -> Any:
        converters = context.recorder.converters
        while True:
            item = self.step(next(self.source))
            if converters.concrete(converters.compare("is_not", item, SKIP)):
                return item


class Flattened:
    """The items of each iterator that `source` gives. `inner` is the one that has been started."""

    def __init__(self, source: Mapped) -> None:
        self.source = source
        self.inner: Iterator[Any] = iter(())

    def __iter__(self) -> Flattened:
        return self

    def __next__(self) -> Any:
        while (item := next(self.inner, SKIP)) is SKIP:
            self.inner = next(self.source)
        return item


OURS = (Cursor, Mapped, Flattened)


def retire(tracer: Tracer, iterator: Any) -> None:
    """After a loop that may stop anywhere, the iterator's position is not known."""
    if isinstance(iterator, _Stepped):
        retire(tracer, iterator.iterator)
    tracer.aliases.spoil(
        iterator, Unusable("iterator-state", "a loop on a tensor has advanced this iterator.")
    )


def expect_movable(tracer: Tracer, iterator: Any) -> None:
    if iterator in tracer.outside:
        label = tracer.outside.source(iterator).label
        tracer.refuse("iterator-state", f"`{label}` is an iterator from outside, which each call advances.")
    if any(region.is_older(iterator) for region in tracer.regions):
        tracer.refuse("iterator-state", "an iterator is advanced under a condition or in a loop on a tensor.")


def cursor_over(tracer: Tracer, x: Any) -> Cursor | None:
    """A Cursor for a sequence whose items can be fetched at a run-time position."""
    if isinstance(x, Range):
        return Cursor(x.length, x.at)
    if isinstance(x, range):
        return Cursor(len(x), lambda position: x.start + position * x.step)
    if isinstance(x, Tensor | Array):
        tensor = x.tensor if isinstance(x, Array) else x
        if not tensor.ndim:
            raise TypeError("iteration over a tensor of rank 0")
        get = (lambda row: arrays.get_item(tracer, x, row)) if isinstance(x, Array) else (lambda row: x[row])
        return Cursor(tensor.shape[0], get)
    if items := items_of(x):

        def item(position: Any) -> Any:
            now = items_of(x)
            if not now or now.length != items.length:
                tracer.refuse("iterator-state", "a list changes its length while a loop runs over it.")
            return lists.get(tracer, x, position)

        return Cursor(lists.length(tracer, x), item)
    return None


def _list_items(tracer: Tracer, target: list[Any]) -> Iterator[Any]:
    for item in target:
        yield item
        if items_of(target):
            tracer.refuse("iterator-state", "a list changes its length while a loop runs over it.")


def _by_position(get: Callable[[int], Any]) -> Iterator[Any]:
    position = 0
    while True:
        try:
            item = get(position)
        except IndexError:
            return
        yield item
        position += 1


class _Stepped:
    """An iterator whose `__next__` is the user's, converted."""

    def __init__(self, iterator: Any, advance: Callable[[], Any]) -> None:
        self.iterator, self.advance = iterator, advance

    def __iter__(self) -> _Stepped:
        return self

    def __next__(self) -> Any:
        return self.advance()


@converter(lambda x: x)
def iterate(tracer: Tracer, x: Any) -> Any:
    """An iterator over `x` that is safe to advance here."""
    x = tracer.settle(x)
    if isinstance(x, Choice):
        x = tracer.distribute(x, lambda option: list(iterate(option)))
    if cursor := cursor_over(tracer, x):
        return cursor
    if type(x) is list:
        return _list_items(tracer, x)
    if isinstance(x, (*OURS, _Stepped)):
        expect_movable(tracer, x)
        return x
    if begin := special(tracer, x, "__iter__"):
        iterator = begin()
        advance = not isinstance(iterator, OURS) and special(tracer, iterator, "__next__")
        return _Stepped(iterator, advance) if advance else iterate(iterator)
    if not hasattr(type(x), "__iter__") and (get := special(tracer, x, "__getitem__")):
        return _by_position(get)
    if hasattr(type(x), "__next__"):
        expect_movable(tracer, x)
    elif is_outside_object(tracer, x) and hasattr(type(x), "__iter__") and not isinstance(x, type):
        tracer.refuse("unknown-call", f"a loop runs over a {type(x).__name__} from outside.")
    return iter(str(x) if isinstance(x, Text) else x)


def _generate(iterable: Any, step: Callable[[Any], Any]) -> Iterator[Any]:
    return (item for item in map(step, iterable) if item is not SKIP)


@converter(_generate, chooses=1)
def generator(tracer: Tracer, iterable: Any, step: Callable[[Any], Any]) -> Mapped:
    return Mapped(iterate(iterable), step)


@converter(lambda generators: (item for inner in generators for item in inner), chooses=1)
def flattened(tracer: Tracer, generators: Mapped) -> Flattened:
    return Flattened(generators)


@converter(lambda x, count, starred: x, chooses=1)
def unpack(tracer: Tracer, x: Any, count: int, starred: bool) -> Any:
    items = iterate(x)
    if isinstance(items, Cursor) and isinstance(items.length, Number) and not starred:
        tracer.check(items.length - items.position == count, f"expected {count} values to unpack", ValueError)
        return [items.get(items.position + position) for position in range(count)]
    return tuple(items) if type(x) in (list, tuple) else items


# The builtins that make iterators


def make_range(tracer: Tracer, *bounds: Any) -> Any:
    given = [as_number(tracer, bound) for bound in bounds]
    if not any(isinstance(bound, Number) for bound in given) or not 1 <= len(given) <= 3:
        return range(*given)
    given = [number(as_dim(bound)) if isinstance(bound, Number) else operator.index(bound) for bound in given]
    start, stop, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
    tracer.check(step != 0, "range() arg 3 must not be zero", ValueError)
    return Range(start, stop, step)


def make_count(tracer: Tracer, start: Any = 0, step: Any = 1) -> Any:
    if kind_of(start) is not int or kind_of(step) is not int:  # floats would accumulate their rounding
        return itertools.count(*tracer.concrete((start, step)))
    return Cursor(2**62, lambda position: start + position * step)


def make_enumerate(tracer: Tracer, iterable: Any, start: Any = 0) -> Any:
    items, start = iterate(iterable), as_number(tracer, start)
    if isinstance(items, Cursor):
        rest = items.rest()
        return Cursor(rest.length, lambda position: (position + start, rest.get(position)))
    return ((position + start, item) for position, item in enumerate(items))


def make_zip(tracer: Tracer, *iterables: Any, strict: bool = False) -> Any:
    iterators = [iterate(iterable) for iterable in iterables]
    is_shared = len(set(map(id, iterators))) < len(iterators)
    is_symbolic = any(isinstance(items, Cursor) and isinstance(items.length, Number) for items in iterators)
    for position, iterable in enumerate(iterables):
        if is_symbolic and type(iterable) in (list, tuple) and not items_of(iterable):
            iterators[position] = Cursor(
                len(iterable), functools.partial(tracer.converters.get_item, iterable)
            )
    if is_shared or not iterators or not all(isinstance(items, Cursor) for items in iterators):
        return zip(*iterators, strict=strict)
    rests = [items.rest() for items in iterators]
    for rest in rests[1:] if strict else ():
        tracer.check(rest.length == rests[0].length, "zip() arguments have different lengths", ValueError)
    length = number(dims.minimum(*[as_dim(rest.length) for rest in rests]))
    return Cursor(length, lambda position: tuple([rest.get(position) for rest in rests]))


def make_reversed(tracer: Tracer, x: Any) -> Any:
    if cursor := cursor_over(tracer, x):
        return Cursor(cursor.length, lambda position: cursor.get(cursor.length - 1 - position))
    if method := special(tracer, x, "__reversed__"):
        return method()
    if (get := special(tracer, x, "__getitem__")) and (size := special(tracer, x, "__len__")):
        return map(get, range(size() - 1, -1, -1))
    if is_outside_object(tracer, x):
        tracer.refuse("unknown-call", f"a {type(x).__name__} from outside is reversed.")
    return reversed(x)


def make_map(tracer: Tracer, function: Any, *iterables: Any) -> Mapped:
    return Mapped(make_zip(tracer, *iterables), lambda items: tracer.invoke(function, *items))


def make_filter(tracer: Tracer, function: Any, iterable: Any) -> Mapped:
    def step(item: Any) -> Any:
        keep = item if function is None else tracer.invoke(function, item)
        return tracer.converters.if_else(keep, lambda: item, lambda: SKIP)

    return Mapped(iterate(iterable), step)
