"""All of a Program that its machine code depends on, as text: the key of the disk cache."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from graphlift_runtime.ir import Block, Poly, Program, Symbol, Value
from graphlift_runtime.native.lower.sources import inlined_number


def recipe_of(program: Program) -> str:
    """Names, source lines and the contents of arrays are left out, since they stay on Python's side."""
    numbers: dict[Value, int] = defaultdict(lambda: len(numbers))

    def plain(item: Any) -> Any:
        if isinstance(item, Value):
            return numbers[item] if item in numbers else (numbers[item], plain(item.type))
        if isinstance(item, tuple | list):
            return [plain(part) for part in item]
        if isinstance(item, Block):
            nodes = [
                (node.op, node.inputs, node.outputs, node.blocks, node.requires, node.defines)
                for node in item.nodes
            ]
            return plain((item.params, item.defines, nodes, item.results))
        if isinstance(item, Poly | Symbol):
            return str(item), sorted((symbol.text, symbol.low) for symbol in item.symbols)
        if isinstance(item, np.ndarray):
            return None if inlined_number(item) is None else item.flat[0].tobytes()
        if is_dataclass(item):
            return type(item).__qualname__, plain([getattr(item, field.name) for field in fields(item)])
        return item

    return repr(plain((program.inputs, program.weights, program.body, sorted(program.updates.items()))))
