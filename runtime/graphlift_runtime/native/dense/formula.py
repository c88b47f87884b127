"""Elementwise ops that run inside a kernel, between two of its stages."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from graphlift_runtime.ir import Op
from graphlift_runtime.native.llvm import Value
from graphlift_runtime.native.loops.arithmetic import FUNCTIONS

# Each step is an op and its operands. 0 is the subject, `n` the result of the nth step, `~n` the nth
# outside operand, and a string a constant in `float.hex` form.
Formula: TypeAlias = tuple[tuple[Op, tuple[int | str, ...]], ...]


def evaluate(formula: Formula, subject: Value, outside: Callable[[int], Value]) -> Value:
    results = [subject]

    def operand(name: int | str) -> Value:
        if isinstance(name, str):
            return subject.builder.constant(float.fromhex(name), subject.type.element)
        return results[name] if name >= 0 else outside(~name)

    for op, names in formula:
        results.append(FUNCTIONS[type(op)][0](*map(operand, names)))
    return results[-1]
