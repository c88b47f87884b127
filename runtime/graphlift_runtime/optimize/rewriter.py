"""Copies a Program node by node through a Builder: the base of every pass that makes new nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from .. import ops
from ..builder import Builder
from ..ir import Block, Dim, ListType, Node, Op, Program, Symbol, TensorType, Type, Value, dims, map_dims

T = TypeVar("T")


def placeholder(builder: Builder, type: Type) -> Value:
    """A value of this type, for a path on which nothing reads it."""
    if isinstance(type, ListType):
        return builder.emit(ops.ListOf(type.dtype, type.shape))
    zero = builder.constant(0, type.dtype)
    return (
        builder.emit(ops.Expand(tuple(dims.maximum(dim, 0) for dim in type.shape)), zero)
        if type.shape
        else zero
    )


class Rewriter:
    """Types are inferred anew, so sizes that became known spread. Override `emit` or `node`."""

    def __init__(self, builder: Builder | None = None) -> None:
        self.builder = builder or Builder()
        self.values: dict[Value, Value] = {}
        self.dims: dict[Symbol, Dim] = {}

    def rewrite(self, program: Program, input_types: Sequence[Type] | None = None) -> Program:
        builder = self.builder
        builder.program.name, builder.program.updates = program.name, dict(program.updates)
        types = input_types or [value.type for value in program.inputs]
        inputs = [builder.input(type, value.name) for type, value in zip(types, program.inputs)]
        weights = [builder.weight(value.type, value.name) for value in program.weights]
        return builder.finish(self.inline(program, [*inputs, *weights]))

    def inline(self, program: Program, arguments: Sequence[Value]) -> list[Value]:
        """Emit the body of `program` on these inputs and weights. They must fit its types."""
        parameters = [*program.inputs, *program.weights]
        self.define(parameters, arguments, [s for value in parameters for s, _ in value.bare_symbols()])
        return self.block(program.body)

    def define(self, old: Sequence[Value], new: Sequence[Value], symbols: Sequence[Symbol]) -> None:
        """Record that `new` stands for `old`, which defines `symbols`."""
        pending = set(symbols)
        for before, after in zip(old, new):
            self.values[before] = after
            after.name = after.name or before.name
            for symbol, axis in before.bare_symbols() if pending else ():
                if symbol in pending:
                    pending.remove(symbol)
                    self.dims[symbol] = after.type.data[0] if axis is None else after.shape[axis]

    def substitute(self, record: T) -> T:
        return map_dims(record, lambda dim: dims.substitute(dim, self.dims)) if self.dims else record

    def block(self, block: Block) -> list[Value]:
        for node in block.nodes:
            self.builder.location = node.location
            self.define(node.outputs, self.node(node, [self.values[v] for v in node.inputs]), node.defines)
        return [self.values[value] for value in block.results]

    def node(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        if isinstance(node.op, ops.Cond):
            return self.cond(node, operands[0])
        if isinstance(node.op, ops.While):
            return self.loop(node, operands[0], operands[1:])
        try:
            result = self.emit(self.substitute(node.op), *operands)
        except (ValueError, IndexError) as error:
            # With the sizes now known this op cannot succeed, but its path may never run.
            self.builder.emit(ops.Check(str(error)), self.builder.constant(False))
            self.dims.update({symbol: symbol.least or 0 for symbol in node.defines})
            return [placeholder(self.builder, self.substitute(value.type)) for value in node.outputs]
        return result if isinstance(result, tuple) else (result,)

    def emit(self, op: Op, *operands: Value) -> Any:
        return self.builder.emit(op, *operands)

    def nested(self, old: Block, new: Block) -> Block:
        location = self.builder.location
        with self.builder.inside(new):
            new.results = self.block(old)
        self.builder.location = location
        return new

    def cond(self, node: Node, test: Value) -> Sequence[Value]:
        then, otherwise = (self.nested(block, Block()) for block in node.blocks)
        return self.builder.cond(test, then, otherwise)

    def loop(self, node: Node, test: Value, first: list[Value]) -> Sequence[Value]:
        (old,) = node.blocks
        body = self.builder.loop_body([self.carried_type(param, old) for param in old.params])
        self.define(old.params, body.params, old.defines)
        return self.builder.loop(test, first, self.nested(old, body))

    def carried_type(self, param: Value, body: Block) -> Type:
        """The type of a loop's parameter, as `Builder.loop_body` takes it."""
        shape: Any = tuple(None if dims.as_symbol(dim) in body.defines else dim for dim in param.shape)
        kind = ListType if isinstance(param.type, ListType) else TensorType
        return kind(param.dtype, self.substitute(shape))
