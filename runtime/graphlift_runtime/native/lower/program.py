"""The walk over a Program's blocks, and the choice between a kernel, a rule and a callback for each node."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.interpreter.lifetimes import last_uses
from graphlift_runtime.ir import (
    Block,
    Inference,
    ListType,
    Node,
    Op,
    Program,
    Requirement,
    Symbol,
    Type,
    Value,
    dims,
    symbols_in,
)
from graphlift_runtime.native.kernel import KERNELS, Kernel
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.loops.expr import Buffer, loads
from graphlift_runtime.native.loops.steps import PRIVATE, Body, Callback, Invoke, Ports, Stored, buffers_of
from graphlift_runtime.native.loops.updates import write_in_place
from graphlift_runtime.native.loops.weight_layout import Transposed
from graphlift_runtime.native.lower.context import RULES, Context
from graphlift_runtime.native.lower.items import Items, first_parts
from graphlift_runtime.native.lower.precision import apply_rule, has_rule
from graphlift_runtime.native.lower.tensor import Tensor
from graphlift_runtime.optimize import decompose

# An expression is stored once it is dearer than this: if it has several uses, and in any case.
_MOST_REPEATED_COST, _MOST_COST = 2, 80


@dataclass
class Lowered:
    inputs: Ports
    weights: Ports
    constants: dict[Buffer, np.ndarray]
    body: Body
    # The results that are an input written in place, with that input's position, and the input that each
    # buffer on the way to them is.
    updates: dict[int, int]
    in_place: dict[Buffer, Buffer]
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
    wanted = {outputs_at[output]: inputs_at[given] for output, given in program.updates.items()}
    pairs = {o: (body.results[o], inputs.tensors[i]) for o, i in wanted.items()}
    in_place = write_in_place(body, {a.buffer: b.buffer for a, b in pairs.values() if a.shape == b.shape})
    updates = {
        o: wanted[o]
        for o, (a, b) in pairs.items()
        if a.shape == b.shape and in_place.get(a.buffer) is b.buffer
    }
    return Lowered(inputs, weights, lowering.constants, body, updates, in_place)


class Lowering(Context):
    def ports(self, values: Sequence[Value], defines: Collection[Symbol]) -> tuple[Ports, list[Any]]:
        """Buffers for values that arrive from elsewhere, and the lowered values over them."""
        ports, lowered = Ports([], {}), list[Any]()
        for value in values:
            if isinstance(value.type, ListType):
                length, total = self.fresh_symbol(), self.fresh_symbol()
                tensors = Items.unwritten_parts(value.type, length.dim, total.dim)
                lowered.append(Items.from_parts(tensors))
                defined: Collection[Symbol] = (length, total)
            else:
                tensors, defined = [Tensor.unwritten(value.dtype, value.shape)], defines
                lowered += tensors
            for tensor in tensors:
                for axis, size in enumerate(tensor.shape):
                    if (symbol := dims.as_symbol(size)) and symbol in defined:
                        ports.symbols.setdefault(symbol, (len(ports.tensors), axis))
                ports.tensors.append(self.stored(tensor))
        return ports, lowered

    def handed(self, lowered: Iterable[Any], types: Iterable[Type]) -> list[Stored]:
        """Values in the form that `ports` receives for these types."""
        tensors: list[Tensor] = []
        for value, type in zip(lowered, types):
            tensors += value.parts(self, type) if isinstance(type, ListType) else [value]
        return [self.stored(tensor) for tensor in tensors]

    def body(
        self, block: Block, own: dict[Value, Any], types: Sequence[Type], defines: Collection[Symbol] = ()
    ) -> Body:
        """Lower a block. `own` are its parameters, and the outer values that nothing after it needs."""
        saved = self.steps, self.live, self.outer, self.location
        self.steps, self.live, self.outer = [], dict(own), self.outer | self.live
        self._define_data(own, defines)
        deaths = last_uses(block, own)
        uses = Counter(value for node in block.nodes for value in set(node.inputs))
        uses.update(block.results * 2)
        columns = _read_by_columns(block, uses)
        for value in deaths[None]:
            del self.live[value]
        for node in block.nodes:
            self._node(node, deaths[node], uses, columns)
        body = Body(self.steps, self.handed(map(self.lookup, block.results), types))
        self.steps, self.live, self.outer, self.location = saved
        return body

    def lookup(self, value: Value) -> Any:
        return self.live[value] if value in self.live else self.outer[value]

    def _node(self, node: Node, dying: list[Value], uses: Counter[Value], columns: set[Value]) -> None:
        self.location = node.location
        for requirement in node.requires:
            symbols = sorted(symbols_in(requirement))
            self.require(
                requirement.relation, partial(_describe, requirement, symbols), *(s.dim for s in symbols)
            )
        for value in (value for block in node.blocks for value in block.free_values()):
            # Stored here, so that it is neither computed on every trip nor stored on one side only.
            if isinstance(self.live.get(value), Tensor):
                self.live[value] = self.computed(self.live[value])
        operands = [self.lookup(value) for value in node.inputs]
        released = {value: self.live.pop(value) for value in dying if value in self.live}
        results = (
            RULES[type(node.op)](self, node, released, *operands)
            if node.blocks
            else self._plain(node, operands)
        )
        for value, result in zip(node.outputs, results):
            if isinstance(result, Tensor) and result.is_computed:
                result = replace(result, location=node.location)
                # A gather is best done a row at a time, even if each element is then used once.
                is_repeated = uses[value] > 1 and (
                    value not in columns or any(x.args for x in loads([result.expr]))
                )
                if result.expr.cost > (_MOST_REPEATED_COST if is_repeated else _MOST_COST):
                    result = self.copy(result)
            if value not in dying:
                self.live[value] = result

    def _plain(self, node: Node, operands: list[Any]) -> Sequence[Any]:
        if (kernel := KERNELS.get(type(node.op))) and kernel.accepts(node):
            return self._invoke(kernel, node, operands)
        if has_rule(node, self.target) and (result := apply_rule(self, node, operands)) is not NotImplemented:
            return result if isinstance(result, tuple) else (result,)
        inputs = self.handed(operands, [value.type for value in node.inputs])
        outputs, results = self.ports(node.outputs, node.defines)
        self.steps.append(Callback(node, inputs, outputs, location=node.location))
        return results

    def _invoke(self, kernel: Kernel, node: Node, operands: list[Tensor]) -> list[Tensor]:
        inputs = []
        for tensor, axes in zip(operands, kernel.contiguous_axes(node)):
            if not (tensor.is_view and tensor.load.layout.is_row_major(tensor.shape, axes)):
                tensor = self.copy(tensor)
            inputs.append((tensor.load, tensor.shape))
        outputs, results = self.ports(node.outputs, ())
        step = Invoke(kernel.emit, node, inputs, outputs.tensors, kernel.has_epilogue, location=node.location)
        self.steps.append(step)
        return results

    def _define_data(self, given: dict[Value, Any], defines: Collection[Symbol]) -> None:
        """Define the symbols that are the value of a scalar, and not a size."""
        sizes = {symbol for value in given for symbol, axis in value.bare_symbols() if axis is not None}
        for value, tensor in given.items():
            for symbol, axis in value.bare_symbols():
                if axis is None and symbol in defines and symbol not in sizes:
                    self.define(self.scalar(tensor), symbol)


def _read_by_columns(block: Block, uses: Counter[Value]) -> set[Value]:
    """The values that are only ever cut into different columns of a short last axis."""
    cuts = defaultdict(list)
    for node in block.nodes:
        if isinstance(node.op, ops.Slice) and node.inputs[0].ndim:
            entry = node.op.index[-1]
            cuts[node.inputs[0]].append(entry.size if isinstance(entry, ops.Span) else 1)
    return {
        value
        for value, widths in cuts.items()
        if len(widths) == uses[value]
        and value.shape[-1] in range(9)
        and sum(widths) in range(value.shape[-1] + 1)
    }


def _describe(requirement: Requirement, symbols: list[Symbol], *values: int) -> str:
    return requirement.describe(dict(zip(symbols, values)))
