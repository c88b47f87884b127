"""Elementwise work that follows a kernel is done on its results while they are in registers."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from graphlift_runtime.ir import Dim
from graphlift_runtime.native.loops.expr import Buffer
from graphlift_runtime.native.loops.nest import Nest
from graphlift_runtime.native.loops.steps import Body, Branch, Invoke, Loop, Step, Stored, Take, buffers_of


def fuse_epilogues(body: Body) -> None:
    """A kernel whose result has one reader, a plain nest, moves down to that nest and absorbs it."""
    readers = Counter(buffer for step in body.steps for buffer in step.read)
    readers.update(buffers_of(body.results).keys())
    steps: dict[int, Step] = {}
    waiting: dict[Buffer, tuple[int, Invoke]] = {}
    for position, step in enumerate(body.steps):
        if isinstance(step, Invoke) and step.takes_epilogue and readers[step.outputs[0].buffer] == 1:
            waiting[step.outputs[0].buffer] = position, step
        elif isinstance(step, Take | Branch | Loop):
            # Moving past it would keep an operand alive, and so turn a write in place into a copy.
            waiting = {
                b: entry for b, entry in waiting.items() if not entry[1].read.keys() & step.read.keys()
            }
        elif isinstance(step, Nest):
            nest = step
            for origin, kernel in sorted((waiting.pop(b) for b in nest.read if b in waiting), reverse=True):
                if epilogue := _over_result(nest, kernel.outputs[0]):
                    del steps[origin]
                    step = replace(kernel, epilogue=epilogue)
                    break
        steps[position] = step
    body.steps = list(steps.values())


def _over_result(nest: Nest, result: Stored) -> Nest | None:
    """`nest` over the index of `result`, if it reads each element once and runs well along its last axis."""
    reads = [load for load in nest.loads if load.buffer is result.buffer]
    layout = reads[0].layout
    if nest.reduced or nest.is_ordered or layout.offset != 0 or nest.size != result.size:
        return None
    if any(load.args or load.layout != layout for load in reads):
        return None
    order: list[int] = []
    stride: Dim = 1
    while len(order) < len(nest.shape):
        following = [axis for axis, step in enumerate(layout.strides) if step == stride and axis not in order]
        if not following:
            return None
        order.insert(0, following[0])
        stride = stride * nest.shape[following[0]]
    epilogue = nest.picked(order).reshaped(result.shape)
    if not epilogue or any(access.args for access in epilogue.accesses if access.layout.strides[-1:] != (1,)):
        return None
    return epilogue if all(layout.strides[-1:] in ((), (0,), (1,)) for layout in epilogue.layouts) else None
