"""All of a Program that its machine code depends on: the key of the disk cache."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Block, Poly, Program, Symbol, Value, symbols_in

_MOST_CONSTANT_BYTES = 1 << 20


def whole_recipe_of(program: Program) -> str | None:
    """All that its plan depends on. None if the plan is too large to keep, or rests on others' code."""
    found = [node.op for node in program.body.walk()]
    constant_bytes = sum(op.value.nbytes for op in found if isinstance(op, ops.Constant))
    is_foreign = any(type(op).__module__.partition(".")[0] != "graphlift_runtime" for op in found)
    if (
        is_foreign
        or constant_bytes > _MOST_CONSTANT_BYTES
        or symbols_in(tuple(w.shape for w in program.weights))
    ):
        return None
    return "whole " + recipe_of(program, lambda array: (array.strides, array.tobytes()))


def recipe_of(program: Program, describe_array: Callable[[np.ndarray], object]) -> str:
    """Names and source lines are left out, since they stay on Python's side."""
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
            return item.dtype.str, item.shape, describe_array(item)
        if is_dataclass(item):
            return type(item).__qualname__, plain([getattr(item, field.name) for field in fields(item)])
        return item

    text = repr(plain((program.inputs, program.weights, program.body, sorted(program.updates.items()))))
    return hashlib.sha256(text.encode()).hexdigest()
