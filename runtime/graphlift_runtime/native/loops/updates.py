"""Slice writes go straight into an input that the caller would overwrite with their result.

Each write first has what it replaces remembered, so that a run that fails can put it back.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphlift_runtime.ir import INT64, Dim, dims
from graphlift_runtime.native.loops.expr import Apply, Buffer, Expr, Load, Position, walk
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.loops.steps import Body, Remember, Step, Stored, Take, buffers_of


class InPlace(NamedTuple):
    """The position of the input that a result is, and that each buffer on the way to it is."""

    results: dict[int, int]
    buffers: dict[Buffer, int]


def write_in_place(body: Body, inputs: Sequence[Stored], updates: Mapping[int, int]) -> InPlace:
    """`updates` maps the positions of results to those of inputs. Gives the ones that can be written so."""
    takes = {step.new: step for step in body.steps if isinstance(step, Take)}
    last_reader: dict[Buffer, Step | None] = {buffer: step for step in body.steps for buffer in step.read}
    last_reader.update(buffers_of(body.results))
    in_place = InPlace({}, {})
    for result, given in updates.items():
        chain, buffer = [], body.results[result].buffer
        while (take := takes.get(buffer)) and last_reader[take.old] is take:
            if not take.new.size == take.count == take.old.size:
                break
            chain.append(buffer)
            buffer = take.old
        if chain and Stored(buffer, body.results[result].shape) == inputs[given]:
            in_place.results[result] = given
            in_place.buffers.update(dict.fromkeys(chain, given))
    steps: list[Step] = []
    for step in body.steps:
        if isinstance(step, Nest) and step.writes[0].place.buffer in in_place.buffers:
            steps += _remembered(step)
        steps.append(step)
    body.steps = steps
    return in_place


def _remembered(nest: Nest) -> list[Step]:
    """Steps that remember the elements which `nest` is about to write, in runs as long as they come."""
    place = nest.writes[0].place
    start: Expr = Position(place.layout)
    if place.args:
        start = Apply(lambda direct, indirect: direct + indirect, INT64, start, *place.args)
    moves = any(e.layout.strides[-1:] != (0,) for e in walk(place.args) if isinstance(e, Load | Position))
    has_runs = place.layout.strides[-1:] == (1,) and not moves
    run: Dim = nest.shape[-1] if has_runs else 1
    shape = (*nest.shape[:-1], dims.minimum(run, 1)) if has_runs else nest.shape
    starts = Buffer(INT64, dims.product(shape))
    listing = Nest(shape, (Write(Load(starts, Layout.row_major(shape)), start),), location=nest.location)
    return [listing.squeezed(), Remember(place.buffer, starts, run, location=nest.location)]
