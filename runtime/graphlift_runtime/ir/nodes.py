"""Typed SSA with nested blocks.

A symbol is defined by the first value that has it, bare, as a dim (or, for `bind`, as data).
Attributes and types may name any symbol in scope, so a node depends on those definers too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import Location
from .dims import Symbol, as_symbol
from .op import Effect, Op
from .records import symbols_in
from .relations import Requirement
from .types import TensorType, Type


class Value:
    """One result, parameter or input. `node` made it; it is `None` for the other two."""

    __slots__ = ("type", "name", "node")

    def __init__(self, type: Type, name: str | None = None, node: Node | None = None) -> None:
        self.type: Any = type
        self.name = name
        self.node = node

    @property
    def dtype(self) -> np.dtype:
        return self.type.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.type.shape

    @property
    def ndim(self) -> int:
        return len(self.type.shape)

    def bare_symbols(self) -> Iterator[tuple[Symbol, int | None]]:
        """Each symbol that this value could define, with its axis, or `None` for the value itself."""
        if isinstance(self.type, TensorType):
            for axis, dim in enumerate(self.shape):
                if symbol := as_symbol(dim):
                    yield symbol, axis
            if not self.shape and self.type.data and (symbol := as_symbol(self.type.data[0])):
                yield symbol, None

    def __repr__(self) -> str:
        return f"%{self.name or ''}: {self.type}"


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """One use of an op. `requires` is checked before it runs; its outputs define `defines`."""

    op: Any
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...] = ()
    blocks: tuple[Block, ...] = ()
    requires: tuple[Requirement, ...] = ()
    defines: tuple[Symbol, ...] = ()
    location: Location | None = None

    @property
    def effect(self) -> Effect:
        """The strongest effect of the op and of all that is nested in it."""
        op: Op = self.op
        own = op.effect(*[value.type for value in self.inputs])
        if not self.blocks:
            return max(own, Effect.RAISES) if self.requires else own
        return max([own, *(node.effect for block in self.blocks for node in block.nodes)])

    def symbols_used(self) -> frozenset[Symbol]:
        """The symbols that the attributes, requirements and result shapes name; blocks apart."""
        named = symbols_in((self.op, self.requires, *[value.shape for value in self.outputs]))
        return named.difference(self.defines)

    def __repr__(self) -> str:
        return f"<{self.op.name} at {self.location}>"


@dataclass(eq=False, repr=False, slots=True)
class Block:
    """Nodes in order. They may use the values of enclosing blocks. `params` define `defines`."""

    params: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    defines: list[Symbol] = field(default_factory=list)

    def walk(self) -> Iterator[Node]:
        """Every node, each before those nested in it."""
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()

    def local_symbols(self) -> set[Symbol]:
        return {*self.defines, *(symbol for node in self.nodes for symbol in node.defines)}

    def free_values(self) -> list[Value]:
        """The values of enclosing blocks that this one uses as operands or results."""
        used: dict[Value, None] = {}
        own = set(self.params)
        for node in self.nodes:
            nested = [value for block in node.blocks for value in block.free_values()]
            used.update(dict.fromkeys([*node.inputs, *nested]))
            own.update(node.outputs)
        used.update(dict.fromkeys(self.results))
        return [value for value in used if value not in own]
