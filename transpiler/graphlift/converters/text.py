"""Strings made from run-time values, and the output that a program gives after it has run."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

from graphlift_runtime import ops

from ..tensor.core import Number, Tensor, as_tensor, present
from ..tensor.core.recorder import user_location
from ..tracing.messages import GAP, with_gaps
from ..tracing.plans import Planner
from ..tracing.structure import CONTAINERS, builtin_base, is_constant, take_apart
from ..tracing.tracer import Tracer, snapshot
from ..tracing.values import Array, Choice, Text, items_of
from . import lists
from .attributes import special
from .base import converter, is_outside_object, is_symbolic

CONVERSIONS: dict[str | None, Callable[[Any], Any]] = {"s": str, "r": repr, "a": ascii, None: lambda x: x}


class _Shown:
    """An object, reduced to the text that its converted methods gave."""

    def __init__(self, text: Any) -> None:
        self.text = text

    def __format__(self, spec: str) -> str:
        return format(str(self.text), spec)

    def __repr__(self) -> str:
        return str(self.text)


def _frozen(tracer: Tracer, x: Any, methods: tuple[str, ...] = ("__str__", "__repr__")) -> Any:
    """A copy of `x` as it is now, to be turned into text later."""
    x = tracer.settle(x)
    if is_constant(x) or isinstance(x, Number | Text):
        return x
    if isinstance(x, Choice):
        return tracer.distribute(x, lambda option: _frozen(tracer, option, methods))
    if isinstance(x, Tensor | Array):
        return snapshot(x) if isinstance(x, Tensor) else Array(snapshot(x.tensor), x.is_scalar)
    if items_of(x):
        return lists.copy(tracer, x)
    if builtin_base(type(x)) in CONTAINERS:
        layout, parts = take_apart(x)  # type: ignore[misc]
        return layout.assemble([_frozen(tracer, part, ("__repr__",)) for part in parts])
    if isinstance(x, BaseException) and not is_outside_object(tracer, x):
        return x
    for name in methods:
        if method := special(tracer, x, name):
            return _Shown(method())
    if is_outside_object(tracer, x) or hasattr(x, "as_plain"):
        return x
    return x if type(x).__repr__ is not object.__repr__ else _Shown(repr(x))


def later(tracer: Tracer, function: Callable[..., str], *arguments: Any) -> Any:
    """`function(*arguments)`, a string: now if the arguments are plain, else as a Text."""
    frozen = tuple(_frozen(tracer, argument) for argument in arguments)
    if is_symbolic(frozen) or any(is_outside_object(tracer, x) and not is_constant(x) for x in frozen):
        return Text(function, frozen)
    if any(isinstance(x, _Shown) and isinstance(x.text, Text) for x in frozen):
        return Text(function, frozen)
    return function(*frozen)


def _format(value: Any, conversion: str | None, spec: str) -> str:
    return format(CONVERSIONS[conversion](value), spec)


def _join(*pieces: str) -> str:
    return "".join(pieces)


@converter(_format)
def format_value(tracer: Tracer, value: Any, conversion: str | None, spec: Any) -> Any:
    if not conversion and not isinstance(value, Tensor) and (method := special(tracer, value, "__format__")):
        return method(spec)
    if conversion in ("r", "a"):
        value = _frozen(tracer, value, ("__repr__",))
    return later(tracer, _format, value, conversion, spec)


@converter(_join)
def join_text(tracer: Tracer, *pieces: Any) -> Any:
    return later(tracer, _join, *pieces)


def report(tracer: Tracer, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
    """Have `function` called after the run, each time that this point is passed."""
    if tracer.exporting:
        return
    planner = Planner(tracer, only_shown=True)
    plan = planner.plan((function, arguments, keywords))
    tracer.reports.append((plan, planner.needs_gradient))
    tracer.emit(ops.Report(len(tracer.reports) - 1, ()), *planner.values)


def report_last(tracer: Tracer, function: Callable[..., Any], *arguments: Any) -> None:
    """Like `report`, outside any branch or loop, with the very objects that the call leaves behind."""
    if not tracer.exporting:
        tracer.reports.append(((function, arguments, {}), None))
        tracer.emit(ops.Report(len(tracer.reports) - 1, ()))


def printed(tracer: Tracer, *values: Any, sep: Any = " ", end: Any = "\n", **options: Any) -> None:
    frozen = [_frozen(tracer, value) for value in values]
    if not tracer.exporting:
        return report(tracer, print, *frozen, sep=sep, end=end, **options)
    found: list[Any] = []
    text = (" " if sep is None else sep).join(map(str, with_gaps(frozen, found))) + (
        "\n" if end is None else end
    )
    operands = [present(as_tensor(value))._data for value in found]
    tracer.emit(ops.Report(0, tuple(text.split(GAP))), *operands)


def logged(tracer: Tracer, method: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
    """A call of the `logging` module. A first argument from outside is the logger."""
    given = [x if is_outside_object(tracer, x) else _frozen(tracer, x) for x in arguments]
    report(tracer, method, *given, **keywords)


def _warn_at(file: str, line: int, registry: dict[Any, Any], message: Any, category: Any) -> None:
    warnings.warn_explicit(message, category or UserWarning, file, line, registry=registry)


def warned(tracer: Tracer, message: Any, category: Any = None, stacklevel: int = 1, **options: Any) -> None:
    where = user_location()
    assert where
    warn = functools.partial(_warn_at, where.file, where.line, {})
    tracer.outside.source(warn)
    report(tracer, warn, _frozen(tracer, message), category)
