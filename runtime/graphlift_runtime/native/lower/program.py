"""A whole Program as steps, with the buffers through which it meets its caller."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from graphlift_runtime.ir import (
    Inference,
    Node,
    Op,
    Program,
    Symbol,
    Value,
)
from graphlift_runtime.native.kernel import KERNELS
from graphlift_runtime.native.launch.lists import first_parts
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.expr import Buffer
from graphlift_runtime.native.loops.steps import PRIVATE, Body, Ports, buffers_of
from graphlift_runtime.native.loops.updates import InPlace, write_slices_in_place
from graphlift_runtime.native.loops.weight_layout import Transposed
from graphlift_runtime.native.lower.blocks import Lowering
from graphlift_runtime.native.lower.precision import has_rule
from graphlift_runtime.optimize import decompose


@dataclass
class Lowered:
    inputs: Ports
    weights: Ports
    constants: dict[Buffer, np.ndarray]
    body: Body
    updates: dict[int, int]
    in_place: InPlace
    transposes: dict[Transposed, Buffer] = field(default_factory=dict)

    @property
    def bound(self) -> list[Buffer]:
        """The buffers that are filled once, and then serve every call."""
        return [*buffers_of(self.weights.tensors), *self.constants, *self.transposes.values()]


def decompose_for_lowering(program: Program, target: Target) -> Program:
    """Replace the composite ops that have neither a rule nor a kernel that accepts them."""

    def is_wanted(op: Op, *operands: Value) -> bool:
        results = op.infer(Inference(lambda low: Symbol(PRIVATE, low)), *(value.type for value in operands))
        node, kernel = Node(op, operands, (Value(results),)), KERNELS.get(type(op))
        return not (kernel and kernel.accepts(node)) and not has_rule(node, target)

    composites = (node for node in program.body.walk() if hasattr(node.op, "decompose"))
    return decompose(program, is_wanted) if any(is_wanted(n.op, *n.inputs) for n in composites) else program


def lower_program(program: Program, target: Target) -> Lowered:
    if any(symbol.text.startswith(PRIVATE) for symbol in program.definers()):
        raise ValueError(f"the name of a size may not begin with {PRIVATE!r}")
    lowering = Lowering(target)
    given = [*program.inputs, *program.weights]
    symbols = {symbol for value in given for symbol, _ in value.bare_symbols()}
    inputs, arguments = lowering.ports(program.inputs, symbols)
    weights, fixed = lowering.ports(program.weights, symbols - inputs.symbols.keys())
    lowering.outer = dict(zip(program.weights, fixed))
    types = [value.type for value in program.outputs]
    body = lowering.body(program.body, dict(zip(program.inputs, arguments)), types, symbols)
    outputs_at, inputs_at = first_parts(program.outputs), first_parts(program.inputs)
    updates = {outputs_at[output]: inputs_at[given] for output, given in program.updates.items()}
    in_place = write_slices_in_place(body, inputs.tensors, updates)
    return Lowered(inputs, weights, lowering.constants, body, updates, in_place)
