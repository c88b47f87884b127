"""The stages from a Program to machine code."""

from __future__ import annotations

from graphlift_runtime.ir import Program
from graphlift_runtime.native import dense
from graphlift_runtime.native.dense.late_packing import pack_in_products
from graphlift_runtime.native.executable import Executable
from graphlift_runtime.native.llvm import Target, host_target
from graphlift_runtime.native.loops.fusion import merge_nests, tile_nests
from graphlift_runtime.native.loops.updates import write_whole_in_place
from graphlift_runtime.native.loops.weight_layout import transpose_weights
from graphlift_runtime.native.lower import Lowered, decompose_for_lowering, lower_program
from graphlift_runtime.optimize import split_weights


def compile_program(program: Program, target: Target | None = None) -> Executable:
    target = target or host_target()
    return Executable(*plan_program(program, target), target)


def plan_program(program: Program, target: Target) -> tuple[Program, Program, Lowered]:
    """The work for bind time, the work for each call, and the latter as fused steps."""
    prepare, main = split_weights(decompose_for_lowering(dense.rewrite(program, target), target))
    pack_in_products(main.body)
    lowered = lower_program(main, target)
    merge_nests(lowered.body)
    transpose_weights(lowered.body, set(lowered.bound), lowered.transposes)
    tile_nests(lowered.body, target)
    write_whole_in_place(lowered.body, lowered.inputs.tensors, lowered.updates, lowered.in_place)
    return prepare, main, lowered
