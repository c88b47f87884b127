"""Deciding whether a running code object was compiled from the same text as a fresh one."""

import dis
import inspect
from collections.abc import Set
from types import CodeType

from graphlift.passes.syntax import all_code

_SIGNATURE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE
_HAS_OPERAND = frozenset(dis.hasname + dis.haslocal + dis.hasfree)
_OPERATORS = ("BINARY_", "INPLACE_", "UNARY_", "COMPARE_", "CONTAINS_", "IS_", "RAISE_")


def _signature(code: CodeType) -> object:
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return counts, code.co_flags & _SIGNATURE_FLAGS, code.co_freevars


def _fingerprint(value: object) -> object:
    """All of a constant that affects what it does. Unlike `==`, it tells 1 from 1.0 and ignores lines."""
    if isinstance(value, CodeType):
        names = value.co_name, value.co_names, value.co_varnames, value.co_cellvars
        handlers = getattr(value, "co_exceptiontable", None)
        return _signature(value), names, value.co_code, handlers, _fingerprint(value.co_consts)
    if isinstance(value, (tuple, frozenset)):
        return type(value)(map(_fingerprint, value))
    return type(value), repr(value) if isinstance(value, (float, complex)) else value


def same_code(running: CodeType, fresh: CodeType) -> bool:
    return _fingerprint(running) == _fingerprint(fresh)


def is_instrumented(code: CodeType) -> bool:
    """Whether `code` uses names that no source can spell, as pytest's rewritten asserts do."""
    return any(name.startswith("@") for inner in all_code(code) for name in inner.co_names)


def _operations(code: CodeType, skipped: Set[int]) -> dict[int, list[object]]:
    """The names, constants and operators on each line in order of first use, however jumps are laid out."""
    by_line: dict[int, dict[object, None]] = {}
    for inner in all_code(code):
        lines = {offset: line for start, end, line in inner.co_lines() for offset in range(start, end, 2)}
        for instruction in dis.get_instructions(inner):
            line = lines.get(instruction.offset)
            if line is not None and line not in skipped:
                for operation in _meaning(instruction):
                    by_line.setdefault(line, {})[operation] = None
    return {line: list(operations) for line, operations in by_line.items()}


def _meaning(instruction: dis.Instruction) -> list[object]:
    value = instruction.argval
    if instruction.opcode in dis.hasconst:
        return [] if value is None or isinstance(value, CodeType) else [_fingerprint(value)]
    if instruction.opcode in _HAS_OPERAND:
        return list(value) if isinstance(value, tuple) else [value]
    if instruction.opname.startswith(_OPERATORS):
        return [(instruction.opname, instruction.arg)]
    return []


def same_but_for_lines(running: CodeType, fresh: CodeType, lines: Set[int]) -> bool:
    """Whether the two agree outside `lines`, which an import hook has rewritten."""
    return _signature(running) == _signature(fresh) and _operations(running, lines) == _operations(
        fresh, lines
    )
