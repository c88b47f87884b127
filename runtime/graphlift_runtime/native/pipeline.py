"""The stages from a Program to the steps that machine code is written for."""

from __future__ import annotations

from typing import NamedTuple

from graphlift_runtime.ir import Program
from graphlift_runtime.native import dense
from graphlift_runtime.native.dense.late_packing import pack_in_products
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.fusion import merge_nests, tile_nests
from graphlift_runtime.native.loops.updates import write_whole_in_place
from graphlift_runtime.native.loops.weight_layout import transpose_weights
from graphlift_runtime.native.lower import Lowered, decompose_for_lowering, lower_program
from graphlift_runtime.optimize import split_weights


class Plan(NamedTuple):
    """The work for bind time, the work for each call, and the latter as fused steps."""

    prepare: Program
    main: Program
    lowered: Lowered


def plan_program(program: Program, target: Target) -> Plan:
    prepare, main = split_weights(decompose_for_lowering(dense.rewrite(program, target), target))
    pack_in_products(main.body)
    lowered = lower_program(main, target)
    merge_nests(lowered.body)
    transpose_weights(lowered.body, set(lowered.bound), lowered.transposes)
    tile_nests(lowered.body, target)
    write_whole_in_place(lowered.body, lowered.inputs.tensors, lowered.updates, lowered.in_place)
    return Plan(prepare, main, lowered)
