"""Results go straight into the inputs that the caller would overwrite with them.

A slice write first has what it replaces remembered, so that a run that fails can put it back. A whole
tensor, such as a parameter after a training step, is written in place once no check is left to fail.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphlift_runtime.ir import INT64, Dim, dims
from graphlift_runtime.native.loops.expr import Apply, Buffer, Expr, Load, Position, walk
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.loops.steps import (
    Body,
    Branch,
    Callback,
    Guard,
    Invoke,
    Loop,
    Remember,
    Step,
    Stored,
    Take,
    Tiled,
    buffers_of,
)


class InPlace(NamedTuple):
    """The position of the input that each result is, and each buffer that is written by slices or whole."""

    results: dict[int, int]
    sliced: dict[Buffer, int]
    whole: dict[Buffer, int]


def write_slices_in_place(body: Body, inputs: Sequence[Stored], updates: Mapping[int, int]) -> InPlace:
    """`updates` maps the positions of results to those of inputs. Gives the ones that can be written so."""
    takes = {step.new: step for step in body.steps if isinstance(step, Take)}
    last_reader: dict[Buffer, Step | None] = {buffer: step for step in body.steps for buffer in step.read}
    last_reader.update(buffers_of(body.results))
    in_place = InPlace({}, {}, {})
    for result, given in updates.items():
        chain, buffer = [], body.results[result].buffer
        while (take := takes.get(buffer)) and last_reader[take.old] is take:
            if not take.new.size == take.count == take.old.size:
                break
            chain.append(buffer)
            buffer = take.old
        if chain and Stored(buffer, body.results[result].shape) == inputs[given]:
            in_place.results[result] = given
            in_place.sliced.update(dict.fromkeys(chain, given))
    steps: list[Step] = []
    for step in body.steps:
        if isinstance(step, Nest) and step.writes[0].place.buffer in in_place.sliced:
            steps += _remembered(step)
        steps.append(step)
    body.steps = steps
    return in_place


def write_whole_in_place(
    body: Body, inputs: Sequence[Stored], updates: Mapping[int, int], in_place: InPlace
) -> None:
    """Add to `in_place` the results that can replace their inputs. The steps must be in their final order."""
    steps = body.steps
    last_check = max(
        (at for at, step in enumerate(steps) if isinstance(step, Guard | Callback | Branch | Loop)),
        default=-1,
    )
    last_read = {buffer: at for at, step in enumerate(steps) for buffer in step.read}
    last_read.update(dict.fromkeys(buffers_of(body.results), len(steps)))
    first_written = {buffer: at for at, step in reversed([*enumerate(steps)]) for buffer in step.written}
    for result, given in updates.items():
        (new, shape), old = body.results[result], inputs[given].buffer
        at = first_written.get(new, -1)
        if at <= last_check or last_read.get(old, -1) > at or new in in_place.sliced or new in in_place.whole:
            continue
        is_alike = (new.dtype, new.size, shape) == (old.dtype, old.size, inputs[given].shape)
        if is_alike and _may_overwrite(steps[at], new, old):
            in_place.results[result] = in_place.whole[new] = given


def _may_overwrite(step: Step, new: Buffer, old: Buffer) -> bool:
    """Whether the step reads an element of `old` only to make the same element of `new`."""
    nests = step.nests if isinstance(step, Tiled) else [step] if isinstance(step, Nest) else []
    if isinstance(step, Invoke) and step.epilogue and all(load.buffer is not old for load, _ in step.inputs):
        nests = [step.epilogue]
    writes = [(nest, write) for nest in nests for write in nest.writes if write.place.buffer is new]
    if len(writes) != 1:
        return False
    ((writer, write),) = writes
    reads = [(nest, load) for nest in nests for load in nest.loads if load.buffer is old]
    return not (writer.is_ordered or write.reduction or write.place.args) and all(
        nest is writer and not load.args and load.layout == write.place.layout for nest, load in reads
    )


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
