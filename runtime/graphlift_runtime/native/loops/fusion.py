"""Fewer passes over memory: nests merge into one loop, into a kernel's epilogue, or into shared tiles.

Lowering stores every value that is used twice. Where all the uses end up in the nest that makes it,
the store is dead and goes away here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.epilogue import fuse_epilogues
from graphlift_runtime.native.loops.expr import Load, rewriter
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.loops.steps import (
    Body,
    Define,
    Guard,
    Invoke,
    Step,
    Take,
    bodies_of,
    buffers_of,
    conflict,
)
from graphlift_runtime.native.loops.tiling import RowGroup

# Bounds on the search and on the size of one loop body, which keep compile time linear.
_LOOK_BACK = 12
_MOST_MERGED_COST = 200
_MOST_MERGED_WRITES = 32

Item = TypeVar("Item", bound=Step)


def merge_nests(body: Body) -> None:
    for step in body.steps:
        for nested in bodies_of(step):
            merge_nests(nested)
    # Reductions wait until the epilogues are chosen, since a nest that has one cannot be an epilogue.
    if any(isinstance(step, Invoke) and step.takes_epilogue for step in body.steps):
        _merge_runs(body, lambda a, b: None if a.reduced or b.reduced else _merged(a, b))
        fuse_epilogues(body)
    _merge_runs(body, _merged)


def _runs(steps: list[Step]) -> Iterator[Step | list[Nest]]:
    """The steps, with adjacent nests in lists. Checks and scalar work move out from between them."""
    run: list[Nest] = []
    for step in steps:
        if isinstance(step, Nest) and step.shape:
            run.append(step)
            continue
        is_light = isinstance(step, Nest | Define | Guard | Take)
        if not is_light or len(run) > 8 * _LOOK_BACK or any(conflict(nest, step) for nest in run):
            yield run
            run = []
        yield step
    yield run


def _absorb(items: list[Item], new: Item, join: Callable[[Item, Item], Item | None]) -> None:
    """Join `new` to a recent item, or append it. What it needs from in between moves ahead of that item."""
    needed: list[Item] = []
    for position in range(len(items) - 1, max(len(items) - _LOOK_BACK, 0) - 1, -1):
        item = items[position]
        if any(conflict(item, other) for other in needed):
            needed.insert(0, item)
        elif joined := join(item, new):
            rest = [other for other in items[position + 1 :] if other not in needed]
            items[position:] = [*needed, joined, *rest]
            return
        elif conflict(item, new):
            needed.insert(0, item)
    items.append(new)


def _merge_runs(body: Body, join: Callable[[Nest, Nest], Nest | None]) -> None:
    steps: list[Step] = []
    for run in _runs(body.steps):
        if isinstance(run, list):
            merged: list[Nest] = []
            for nest in run:
                _absorb(merged, nest, join)
            steps += merged
        else:
            steps.append(run)
    body.steps = steps
    _drop_dead_writes(body)


def _merged(first: Nest, second: Nest) -> Nest | None:
    """One nest that does the work of both, if there is one and it saves memory traffic."""
    if first.is_ordered or second.is_ordered:
        return None
    if not any(
        buffer.size != 1 and (buffer in first.read or buffer in first.written) for buffer in second.read
    ):
        return None
    if first.shape != second.shape:
        if first.size != second.size:
            return None
        if not second.reduced and (alike := second.reshaped(first.shape)):
            return _merged(first, alike)
        return (
            _merged(alike, second) if not first.reduced and (alike := first.reshaped(second.shape)) else None
        )
    # A nest that reduces cannot turn squares.
    if (first.reduced or second.reduced) and any(
        nest.transposed_axis is not None for nest in (first, second)
    ):
        return None
    if first.reduced and second.reduced and first.reduced != second.reduced:
        return None
    writes = len(first.writes) + len(second.writes)
    if first.cost + second.cost > _MOST_MERGED_COST or writes > _MOST_MERGED_WRITES:
        return None
    stored = {(w.place.buffer, w.place.layout): w.value for w in first.writes if not w.reduction}
    forwarded = [load for load in second.loads if load.buffer in first.written]
    if any(load.args or (load.buffer, load.layout) not in stored for load in forwarded):
        return None
    if any(buffer in first.read for buffer in second.written):
        return None
    forward = rewriter(
        lambda leaf: stored.get((leaf.buffer, leaf.layout), leaf) if isinstance(leaf, Load) else leaf
    )
    added = [Write(write.place, forward(write.value), write.reduction) for write in second.writes]
    location = first.location if first.cost > second.cost else second.location
    return Nest(first.shape, (*first.writes, *added), first.reduced | second.reduced, location=location)


def _drop_dead_writes(body: Body) -> None:
    live = buffers_of(body.results)
    kept: list[Step] = []
    for step in reversed(body.steps):
        if isinstance(step, Nest):
            writes = tuple(write for write in step.writes if write.place.buffer in live)
            if not writes:
                continue
            if len(writes) < len(step.writes):
                reduced = step.reduced if any(write.reduction for write in writes) else frozenset()
                step = replace(step, writes=writes, reduced=reduced)
        live |= step.read
        kept.append(step)
    body.steps = kept[::-1]


def tile_nests(body: Body, target: Target) -> None:
    for step in body.steps:
        for nested in bodies_of(step):
            tile_nests(nested, target)
    users = Counter(buffer for step in body.steps for buffer in step.read | step.written)
    users.update(buffers_of(body.results).keys())
    steps: list[Step] = []
    for run in _runs(body.steps):
        if isinstance(run, list):
            groups: list[RowGroup] = []
            for nest in run:
                _absorb(groups, RowGroup.of(nest), RowGroup.joined)
            steps += [step for group in groups for step in group.steps(users, target)]
        else:
            steps.append(run)
    body.steps = steps
