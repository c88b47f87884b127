"""Turns each block into a Python function that calls the NumPy kernels on the slots of a Frame.

The generated text holds slot numbers, integers and names made here: nothing from the Program's strings.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from types import TracebackType
from typing import Any

import numpy as np

from .. import ops
from ..errors import RunError
from ..ir import Block, Node, Poly, Program, Requirement, Symbol, Value, dims, fields_of, symbols_in
from .frame import Frame
from .lifetimes import last_uses

_LEAST_REUSED_SIZE = 1 << 13
FILE_NAME = "<graphlift program>"
DIM_TEXT: dict[str, Callable[[str, str], str]] = {
    **{name: f"{name}_({{}}, {{}})".format for name in dims.FUNCTIONS},
    "add": "{} + {}".format,
    "mul": "{} * {}".format,
}


class Translation:
    """`entry(frame)` runs the body, given the inputs and weights in the first slots."""

    def __init__(self, program: Program) -> None:
        self.slots: dict[Value | Symbol, int] = {}
        self._names: dict[str, Any] = {f"{name}_": function for name, function in dims.FUNCTIONS.items()}
        self._lines: list[tuple[str, Node | None]] = []
        parameters = [*program.inputs, *program.weights]
        for value in parameters:
            self._slot(value)
        symbols = [symbol for value in parameters for symbol, _ in value.bare_symbols()]
        name = self._function(program.body, parameters, self._define(symbols, parameters), None)
        exec(compile("\n".join(text for text, _ in self._lines), FILE_NAME, "exec"), self._names)
        self.entry: Callable[[Frame], None] = self._names[name]

    def failed_node(self, traceback: TracebackType | None) -> Node | None:
        node = None
        while traceback:
            if traceback.tb_frame.f_globals is self._names:
                node = self._lines[traceback.tb_lineno - 1][1]
            traceback = traceback.tb_next
        return node

    # Expressions

    def _slot(self, item: Value | Symbol) -> str:
        return f"s[{self.slots.setdefault(item, len(self.slots))}]"

    def _tuple(self, values: Iterable[Value]) -> str:
        return f"({''.join(self._slot(value) + ', ' for value in values)})"

    def _name(self, item: Any) -> str:
        name = f"k{len(self._names)}"
        self._names[name] = item
        return name

    def _record(self, record: Any) -> str:
        """An expression for `record`, with the present value of each symbol."""
        if isinstance(record, Poly):
            return dims.fold(record, lambda number: str(int(number)), self._slot, DIM_TEXT)
        if not symbols_in(record):
            return self._name(record)
        if isinstance(record, tuple):
            return f"({''.join(self._record(part) + ', ' for part in record)})"
        return f"{self._name(type(record))}({', '.join(map(self._record, fields_of(record).values()))})"

    # Statements

    def _define(self, symbols: Iterable[Symbol], values: Iterable[Value]) -> list[str]:
        pending, lines = set(symbols), []
        for value in values:
            for symbol, axis in value.bare_symbols():
                if symbol in pending:
                    pending.remove(symbol)
                    source = (
                        f"int({self._slot(value)})" if axis is None else f"{self._slot(value)}.shape[{axis}]"
                    )
                    lines.append(f"{self._slot(symbol)} = {source}")
        return lines

    def _clear(self, values: Iterable[Value]) -> list[str]:
        targets = "".join(f"{self._slot(value)} = " for value in values)
        return [f"{targets}None"] if targets else []

    def _move(self, targets: Sequence[Value], sources: Sequence[Value], dying: Iterable[Value]) -> list[str]:
        cleared = self._clear(value for value in dying if value not in targets)
        return [f"{self._tuple(targets)} = {self._tuple(sources)}", *cleared]

    def _function(
        self, block: Block, inherited: Iterable[Value], opening: list[str], owner: Node | None
    ) -> str:
        deaths = last_uses(block, inherited)
        lines = [(line, owner) for line in (*opening, *self._clear(deaths[None]))]
        for node in block.nodes:
            lines += [(line, node) for line in self._node(node, deaths[node])]
        name = self._name(None)
        self._lines += [
            (f"def {name}(s):", owner),
            *((f" {text}", node) for text, node in lines),
            (" pass", owner),
        ]
        return name

    def _node(self, node: Node, dying: list[Value]) -> list[str]:
        lines = [self._requirement(requirement) for requirement in node.requires]
        if isinstance(node.op, ops.Cond):
            lines += self._cond(node, dying)
        elif isinstance(node.op, ops.While):
            lines += self._loop(node, dying)
        else:
            lines.append(self._call(node, dying))
        return lines + self._define(node.defines, node.outputs) + self._clear(dying)

    def _requirement(self, requirement: Requirement) -> str:
        def failure(frame: Frame) -> RunError:
            return RunError(requirement.describe({s: frame[self.slots[s]] for s in symbols_in(requirement)}))

        relation = requirement.relation
        test = {"==": "== 0", "!=": "!= 0", ">=": ">= 0"}[relation.test]
        return f"if not {self._record(relation.dim)} {test}: raise {self._name(failure)}(s)"

    def _call(self, node: Node, dying: list[Value]) -> str:
        operands = [self._slot(value) for value in node.inputs]
        if isinstance(node.op, ops.Constant):
            call = self._name(node.op.value)
        elif hasattr(node.op, "update") and node.inputs[0] in dying and node.inputs[0] not in node.inputs[1:]:
            arguments = [self._record(node.op), str(self.slots[node.inputs[0]]), *operands[1:]]
            call = f"s.overwrite({', '.join(arguments)})"
        else:
            kernel = f"{self._record(node.op)}.kernel" if symbols_in(node.op) else self._name(node.op.kernel)
            if isinstance(node.op.kernel, np.ufunc) and (spare := _spare_operand(node, dying)):
                operands.append(f"out=s.spare({self.slots[spare]})")
            call = f"{kernel}({', '.join(operands)})"
        return (
            f"{self._slot(node.outputs[0]) if len(node.outputs) == 1 else self._tuple(node.outputs)} = {call}"
        )

    def _cond(self, node: Node, dying: list[Value]) -> list[str]:
        inherited = [value for value in dying if value not in node.outputs]
        lines = []
        for header, block in zip((f"if {self._slot(node.inputs[0])}:", "else:"), node.blocks):
            own = _made_in(block).intersection(block.results)
            steps = [
                f"{self._function(block, inherited, [], node)}(s)",
                *self._move(node.outputs, block.results, own),
            ]
            lines += [header, *(f" {step}" for step in steps)]
        return lines

    def _loop(self, node: Node, dying: list[Value]) -> list[str]:
        (body,) = node.blocks
        state = [Value(node.inputs[0].type), *body.params]
        handed_over = set(dying).intersection(node.inputs).difference(body.free_values())
        trip = self._function(body, (), self._define(body.defines, body.params), node)
        again = self._move(state, body.results, _made_in(body).intersection(body.results))
        return [
            *self._move(state, node.inputs, handed_over),
            f"while {self._slot(state[0])}:",
            *(f" {step}" for step in (f"{trip}(s)", *again)),
            *self._move(node.outputs, body.params, body.params),
        ]


def _spare_operand(node: Node, dying: list[Value]) -> Value | None:
    """A dying operand that the result would fit in. For a small one, asking costs more than it saves."""
    (result,) = node.outputs
    if isinstance(size := result.type.size, int) and size < _LEAST_REUSED_SIZE:
        return None
    return next(
        (x for x in node.inputs if x in dying and (x.dtype, x.shape) == (result.dtype, result.shape)), None
    )


def _made_in(block: Block) -> set[Value]:
    return {value for node in block.nodes for value in node.outputs}
