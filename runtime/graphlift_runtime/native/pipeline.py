"""The stages from a Program to the steps of a Plan, and on to LLVM's text."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphlift_runtime.ir import Node, Program
from graphlift_runtime.native import dense
from graphlift_runtime.native.dense.late_packing import pack_in_products
from graphlift_runtime.native.emit.entry import Entry, emit_entry
from graphlift_runtime.native.launch.binding import Binding
from graphlift_runtime.native.launch.preparing import shares_of
from graphlift_runtime.native.launch.recipe import recipe_of
from graphlift_runtime.native.llvm import Builder, Target
from graphlift_runtime.native.loops.fusion import merge_nests, tile_nests
from graphlift_runtime.native.loops.steps import Callback
from graphlift_runtime.native.loops.updates import write_whole_in_place
from graphlift_runtime.native.loops.weight_layout import transpose_weights
from graphlift_runtime.native.lower import Lowered, decompose_for_lowering, lower_program
from graphlift_runtime.native.lower.sources import inlined_number
from graphlift_runtime.optimize import split_weights


class Plan(NamedTuple):
    """The work for bind time, the work for each call, and the latter as fused steps."""

    prepare: Program
    main: Program
    lowered: Lowered

    @property
    def fallbacks(self) -> list[Node]:
        return [
            step.node for step in self.lowered.body.walk() if isinstance(step, Callback) and not step.is_rare
        ]

    def binding(self, target: Target) -> Binding:
        lowered = self.lowered
        positions = {buffer: position for position, buffer in enumerate(lowered.bound)}
        inputs, written = lowered.inputs.tensors, set(lowered.in_place.results.values())
        return Binding(
            recipe_of(self.main, _inlined_bytes),
            shares_of(self.prepare, target.threads),
            list(lowered.weights.symbols.values()),
            list(lowered.constants.values()),
            [(positions[source], columns, pitch) for source, columns, pitch in lowered.transposes],
            [tensor.buffer.dtype.name for tensor in (*inputs, *lowered.body.results)],
            [position in written for position in range(len(inputs))],
        )

    def write(self, b: Builder, is_timed: bool) -> Entry:
        return emit_entry(b, self.lowered, is_timed)


def _inlined_bytes(constant: np.ndarray) -> bytes | None:
    """The code depends on no other contents of a constant."""
    return None if inlined_number(constant) is None else constant.flat[0].tobytes()


def plan_program(program: Program, target: Target) -> Plan:
    prepare, main = split_weights(decompose_for_lowering(dense.rewrite(program, target), target))
    pack_in_products(main.body)
    lowered = lower_program(main, target)
    merge_nests(lowered.body)
    transpose_weights(lowered.body, set(lowered.bound), lowered.transposes)
    tile_nests(lowered.body, target)
    write_whole_in_place(lowered.body, lowered.inputs.tensors, lowered.updates, lowered.in_place)
    return Plan(prepare, main, lowered)
