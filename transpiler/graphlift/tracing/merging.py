"""Traces both sides of a branch on a tensor, and merges what they did into one `cond`."""

from __future__ import annotations

import contextlib
import itertools
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, Block, Value

from ..tensor.core import Number, context, setting
from ..tensor.core.number import as_value, negation
from ..tensor.core.recorder import user_location
from .describe import Describer
from .forms import Broken, Dense, Flat, Form, Growing, Record, Same, broken, flatten, join
from .journal import Place, Region, TensorPlace, VariablePlace
from .structure import UNSET

if TYPE_CHECKING:
    from .tracer import Tracer

MAX_NESTING = 120


class Unreachable(BaseException):
    """Every path from here ends in a failure that the Program has already been told of."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(error)
        self.error: BaseException = error.error if isinstance(error, Unreachable) else error


@dataclass
class Path:
    """One side of a branch, or one trip of a loop."""

    block: Block
    test: Any = True
    failure: BaseException | None = None
    changes: dict[int, Form] = field(default_factory=dict)
    states: list[tuple[Place, Any]] = field(default_factory=list)


@contextlib.contextmanager
def region_of(tracer: Tracer, roots: Iterable[Any]) -> Iterator[Region]:
    if len(tracer.regions) >= MAX_NESTING:
        tracer.refuse("too-deep", f"tensor branches and loops nest more than {MAX_NESTING} deep.")
    tracer.regions.append(Region(tracer, roots))
    try:
        yield tracer.regions[-1]
    finally:
        tracer.regions.pop()


@contextlib.contextmanager
def along(tracer: Tracer, path: Path) -> Iterator[None]:
    """Emit into the path's block, knowing that its test holds."""
    facts, tracer.facts = tracer.facts, dict(tracer.facts)
    tracer.assume(path.test)
    try:
        with tracer.builder.inside(path.block), setting(grad_enabled=context.grad_enabled):
            yield
    finally:
        tracer.facts = facts


def follow(tracer: Tracer, region: Region, path: Path, action: Callable[[], None]) -> None:
    """Run `action` along `path`, describe what it changed, and undo that. An exception becomes a check."""
    with along(tracer, path):
        grad_enabled = context.grad_enabled
        try:
            action()
        except (Exception, SystemExit, Unreachable) as error:
            path.failure = error
            tracer.fail(error)
        else:
            if context.grad_enabled != grad_enabled:
                tracer.refuse("cannot-merge", "gradients are switched on or off on one path only.")
            describer = Describer(tracer, region)
            path.changes = {id(place.obj): describer.place(place) for place in region.changed()}
    path.states = region.undo()


def describe_unchanged(tracer: Tracer, region: Region, path: Path, places: Iterable[Place]) -> None:
    """Add the places that `path` left alone, as at its end: they may name something that it wrote to."""
    with along(tracer, path), region.redone(path.states):
        describer = Describer(tracer, region)
        path.changes |= {id(p.obj): describer.place(p) for p in places if id(p.obj) not in path.changes}


def settle_form(place: Place, form: Form) -> Form:
    """`form`, if the place can take it."""
    wanted = (Dense,) if isinstance(place, TensorPlace) else (Record, Growing)
    if isinstance(place, VariablePlace) or isinstance(form, (*wanted, Broken)):
        return form
    where = user_location()
    return broken(
        f"the paths from line {where.line if where else '?'} leave a {type(place.obj).__name__} "
        "with different keys, kinds of items, dtypes or ranks."
    )


def install(tracer: Tracer, place: Place, form: Any, values: Iterator[Value], made: list[Any]) -> None:
    """Give a place the value that `form` builds from `values`."""
    if isinstance(place, VariablePlace):
        place.put(form.build(values, made))
    elif isinstance(form, Broken):
        tracer.spoil(place.obj, form.reason)
    elif isinstance(place, TensorPlace):
        place.take(form.build(values, made))
    else:
        form.build(values, made, into=place.obj)


def overlaps(tracer: Tracer, origins: Sequence[list[Any]]) -> set[tuple[int, int]]:
    """The pairs of positions that may hold one object on this path."""
    holders: dict[int, list[int]] = {}
    for position, objects in enumerate(origins):
        for obj in objects:
            holders.setdefault(id(obj), []).append(position)
    return {
        (position, other)
        for position, objects in enumerate(origins)
        for key in tracer.aliases.closure(objects)
        for other in holders.get(key, ())
        if other > position
    }


def link(
    tracer: Tracer, made: list[Any], sources: Sequence[Iterable[Any]], pairs: Iterable[tuple[int, int]]
) -> None:
    for obj, others in zip(made, sources):
        tracer.aliases.link(obj, others)
    for first, second in pairs:
        tracer.aliases.link(made[first], [made[second]])


def branch(tracer: Tracer, test: Number, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """What `then() if test else otherwise()` gives and does."""
    result = types.CellType(UNSET)
    condition, location = as_value(test, BOOL), user_location()
    paths = [Path(Block(), test), Path(Block(), negation(test))]
    spoiled = dict(tracer.aliases.spoiled)
    with region_of(tracer, [then, otherwise, result]) as region:
        follow(tracer, region, paths[0], lambda: setattr(result, "cell_contents", then()))
        spoiled, tracer.aliases.spoiled = tracer.aliases.spoiled, spoiled
        follow(tracer, region, paths[1], lambda: setattr(result, "cell_contents", otherwise()))
    tracer.aliases.spoiled.update(spoiled)
    alive = [path for path in paths if not path.failure]
    places = [region.places[key] for key in dict.fromkeys(itertools.chain(*(path.changes for path in alive)))]
    for path in alive:
        describe_unchanged(tracer, region, path, places)
    forms = []
    for place in places:
        first, *second = [path.changes[id(place.obj)] for path in alive]
        forms.append(settle_form(place, join(first, second[0] if second else Same(UNSET))))
    flats = [Flat(), Flat()]
    for path, flat in zip(paths, flats):
        with along(tracer, path):
            for place, form in zip(places, forms):
                flatten(form, None if path.failure else path.changes[id(place.obj)], flat)
        path.block.results = flat.values
    tracer.builder.location = location
    values = iter(_cond(tracer, condition, paths))
    if not alive:
        raise Unreachable(paths[0].failure)  # type: ignore[arg-type]
    if len(alive) == 1:
        tracer.assume(alive[0].test)
    sources = [
        list(tracer.aliases.closure(a + b).values()) for a, b in zip(flats[0].origins, flats[1].origins)
    ]
    pairs = overlaps(tracer, flats[0].origins) | overlaps(tracer, flats[1].origins)
    made: list[Any] = []
    for place, form in zip(places, forms):
        install(tracer, place, form, values, made)
    link(tracer, made, sources, pairs)
    return tracer.settle(result.cell_contents)


def _cond(tracer: Tracer, condition: Value, paths: list[Path]) -> Sequence[Value]:
    """A `cond`; or if one side only fails, a check and then the other side, which keeps its exact types."""
    builder = tracer.builder
    failing = [path for path in paths if path.failure]
    if len(failing) != 1 or any(node.blocks for node in failing[0].block.nodes):
        return builder.cond(condition, paths[0].block, paths[1].block)
    (survivor,) = (path for path in paths if not path.failure)
    last_check = next(node for node in reversed(failing[0].block.nodes) if isinstance(node.op, ops.Check))
    builder.location = last_check.location
    builder.emit(last_check.op, condition if survivor is paths[0] else builder.emit(ops.Not(), condition))
    builder.block.nodes += survivor.block.nodes
    return survivor.block.results
