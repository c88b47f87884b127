"""The text of a Program, the same on every run."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..errors import Location
from .nodes import Block, Node, Value
from .records import fields_of

COMMENT_COLUMN = 72
SHOWN_ELEMENTS = 8


def format_attribute(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        return str(value.tolist()) if value.size <= SHOWN_ELEMENTS else "..."
    if isinstance(value, tuple):
        return f"[{', '.join(map(format_attribute, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value) if isinstance(value, str) else str(value)


class Printer:
    """Names values as the user did, with a suffix where a name repeats, and numbers the rest."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[Value, str] = {}
        self._uses: collections.Counter[str | None] = collections.Counter()
        self._location: Location | None = None

    def name(self, value: Value) -> str:
        if value not in self._names:
            count = self._uses[value.name]
            self._uses[value.name] += 1
            suffix = f".{count}" if count else ""
            self._names[value] = f"%{value.name}{suffix}" if value.name else f"%{count}"
        return self._names[value]

    def names(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def declare(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self.name(value)}: {value.type}" for value in values)

    def heading(self, node: Node) -> str:
        """The node's own line, without its blocks."""
        operands = self.names(node.inputs)
        if node.blocks and node.blocks[0].params:
            pairs = zip(node.blocks[0].params, node.inputs[1:])
            carried = ", ".join(f"{self.declare([param])} = {self.name(first)}" for param, first in pairs)
            operands = f"{self.name(node.inputs[0])} ({carried})"
        attributes = ", ".join(f"{key}={format_attribute(v)}" for key, v in fields_of(node.op).items())
        results = f"{self.declare(node.outputs)} =" if node.outputs else ""
        return " ".join(filter(None, [results, node.op.name, operands, attributes and f"{{{attributes}}}"]))

    def block(self, block: Block, indent: str, closing: str) -> None:
        for node in block.nodes:
            line = indent + self.heading(node) + (" {" if node.blocks else "")
            if node.location and node.location != self._location:
                self._location = node.location
                line = f"{line:<{COMMENT_COLUMN}}  # {node.location.short}"
            self.lines.append(line)
            for position, nested in enumerate(node.blocks, start=1):
                self.block(nested, indent + "  ", "continue_if" if node.op.name == "while" else "yield")
                self.lines.append(indent + ("}" if position == len(node.blocks) else "} else {"))
        self.lines.append(f"{indent}{closing} {self.names(block.results)}".rstrip())
