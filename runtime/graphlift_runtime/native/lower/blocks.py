"""The walk over a Program's blocks, and the choice between a kernel, a rule and a callback for each node."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.interpreter.lifetimes import last_uses
from graphlift_runtime.ir import (
    Block,
    ListType,
    Node,
    Requirement,
    Symbol,
    Type,
    Value,
    dims,
    symbols_in,
)
from graphlift_runtime.native.kernel import KERNELS, Kernel
from graphlift_runtime.native.loops.expr import loads
from graphlift_runtime.native.loops.steps import Body, Callback, Invoke, Ports, Stored
from graphlift_runtime.native.lower.context import RULES, Context
from graphlift_runtime.native.lower.items import Items
from graphlift_runtime.native.lower.precision import apply_rule, has_rule
from graphlift_runtime.native.lower.tensor import Tensor

# An expression is stored once it is dearer than this: if it has several uses, and in any case.
_MOST_REPEATED_COST, _MOST_COST = 2, 80
_MOST_COLUMNS = 8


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
        if node.blocks:
            results = RULES[type(node.op)](self, node, released, *operands)
        else:
            results = self._plain(node, operands)
        for value, result in zip(node.outputs, results):
            if isinstance(result, Tensor) and result.is_computed:
                result = self._stored_if_dear(result, uses[value] > 1, value in columns)
            if value not in dying:
                self.live[value] = result

    def _stored_if_dear(self, tensor: Tensor, is_reused: bool, is_cut_up: bool) -> Tensor:
        tensor = replace(tensor, location=self.location)
        # Columns repeat no work, but a gather is best done a row at a time.
        is_repeated = is_reused and (not is_cut_up or any(load.args for load in loads([tensor.expr])))
        is_dear = tensor.expr.cost > (_MOST_REPEATED_COST if is_repeated else _MOST_COST)
        return self.copy(tensor) if is_dear else tensor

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
        and value.shape[-1] in range(_MOST_COLUMNS + 1)
        and sum(widths) in range(value.shape[-1] + 1)
    }


def _describe(requirement: Requirement, symbols: list[Symbol], *values: int) -> str:
    return requirement.describe(dict(zip(symbols, values)))
