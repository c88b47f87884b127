"""A Program: a block, and the inputs and weights that it reads."""

from __future__ import annotations

from dataclasses import dataclass, field

from .dims import Symbol
from .nodes import Block, Value
from .printer import Printer
from .records import symbols_in


@dataclass(eq=False, repr=False)
class Program:
    """A function of `inputs`, which change with each call, and `weights`, which seldom do.

    `updates` maps the position of an output to that of the input which the caller will overwrite
    with it, and which shares its memory with no other. A backend may write that input in place, if a
    `RunError` leaves it as it was.
    """

    name: str = "main"
    inputs: list[Value] = field(default_factory=list)
    weights: list[Value] = field(default_factory=list)
    body: Block = field(default_factory=Block)
    updates: dict[int, int] = field(default_factory=dict)

    @property
    def outputs(self) -> list[Value]:
        return self.body.results

    def definers(self) -> dict[Symbol, Value]:
        """The value that defines each symbol."""
        found: dict[Symbol, Value] = {}
        values = [*self.inputs, *self.weights]
        for node in self.body.walk():
            values += node.outputs if node.defines else ()
            values += [param for block in node.blocks for param in block.params]
        for value in values:
            for symbol, _ in value.bare_symbols():
                found.setdefault(symbol, value)
        return found

    def used_values(self) -> set[Value]:
        """The values that a node or a result reads, or takes a size from."""
        definers, nodes = self.definers(), list(self.body.walk())
        used = {value for node in nodes for value in node.inputs}
        used.update(
            self.outputs, (value for node in nodes for block in node.blocks for value in block.results)
        )
        used.update(definers[symbol] for node in nodes for symbol in node.symbols_used())
        used.update([definers[symbol] for value in used for symbol in symbols_in(value.shape)])
        return used

    def __repr__(self) -> str:
        printer = Printer()
        inputs, results = printer.declare(self.inputs), ", ".join(str(value.type) for value in self.outputs)
        printer.lines.append(f"program {self.name}({inputs}) -> {results or '()'} {{")
        printer.lines += [f"  weight {printer.declare([weight])}" for weight in self.weights]
        printer.block(self.body, "  ", "return")
        return "\n".join([*printer.lines, "}"])
