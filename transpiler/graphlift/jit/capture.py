"""Traces one call."""

from __future__ import annotations

import contextlib
import inspect
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from .. import converters
from ..errors import GiveUp
from ..tensor.core import context, setting
from ..tracing.guards import Source
from ..tracing.merging import Unreachable
from ..tracing.tracer import Settings, Tracer

T = TypeVar("T")
# Each Python call and branch takes several frames while tracing.
EXTRA_FRAMES = 4000
_lock = threading.RLock()


@contextlib.contextmanager
def _recording(tracer: Tracer) -> Iterator[None]:
    with _lock, setting(recorder=tracer, grad_enabled=context.grad_enabled):
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + EXTRA_FRAMES)
        try:
            yield
        finally:
            # Their `finally` blocks must run on the trace's view, not later on the real objects.
            for generator in list(tracer.generators):
                with contextlib.suppress(Exception, GiveUp, Unreachable):
                    generator.close()
            sys.setrecursionlimit(limit)


def _attempt(tracer: Tracer, run: Callable[[Tracer], T]) -> T:
    with _recording(tracer):
        grad_enabled = context.grad_enabled
        try:
            result = run(tracer)
        except (Exception, Unreachable) as error:
            if isinstance(error, RecursionError | NotImplementedError):
                tracer.fail(error)
            if tracer.refusal:
                raise tracer.refusal from None
            raise error.error if isinstance(error, Unreachable) else error from None
        if context.grad_enabled != grad_enabled:
            tracer.refuse("unsupported", "gradients are switched on or off beyond the end of the call.")
        if tracer.refusal:
            raise tracer.refusal
        return result


def trace(name: str, settings: Settings, run: Callable[[Tracer], T]) -> T:
    """`run` under a new Tracer. Raises `GiveUp`, or what the traced code raises on every path.

    What was made general by choice may be the cause, so it is tried again with such loops unrolled, and
    then with such numbers fixed.
    """
    while True:
        tracer = Tracer(name if name.isidentifier() else "main", converters, settings)
        try:
            return _attempt(tracer, run)
        except (GiveUp, Exception):
            suspects = set(tracer.open_gambles[-1:] or tracer.gambles) - settings.declined
            if suspects:
                settings.declined |= suspects
            elif settings.history and tracer.symbols.has_varying:
                settings.history = None
            else:
                raise


def parameter_names(function: Any, count: int) -> list[str]:
    """Names for the first `count` positional arguments of a call."""
    try:
        parameters = list(inspect.signature(function, follow_wrapped=True).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    return (names + [f"{rest}_{n}" for n in range(count)])[:count]


def call_traced(
    tracer: Tracer, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], spec: Sequence[Any]
) -> Any:
    """Call the converted function on the trace's view of these arguments."""
    guards, wrap = tracer.guards, tracer.outside.wrap
    guards.check(
        Source("args", "the call"), f"len({{}}) == {len(args)}", f"{{}} has {len(args)} positional arguments"
    )
    test = f"tuple({{}}) == {guards.constant(tuple(kwargs))}" if kwargs else "not {}"
    guards.check(Source("kwargs", "the call"), test, f"{{}} has the keywords {list(kwargs)}")
    guards.check(
        Source("context.grad_enabled", "grad mode"), f"{{}} is {context.grad_enabled}", "{} is the same"
    )
    names = parameter_names(function, max(len(args), len(spec)))
    declared = dict(zip(names, spec))
    positional = [wrap(x, Source(f"args[{n}]", names[n]), declared.get(names[n])) for n, x in enumerate(args)]
    named = {
        name: wrap(x, Source(f"kwargs[{name!r}]", name), declared.get(name)) for name, x in kwargs.items()
    }
    tracer.outside.arguments.update(tracer.outside.inputs)
    return tracer.invoke(
        wrap(function, Source("function", getattr(function, "__name__", "f"))), *positional, **named
    )


def breaking_line(signal: GiveUp, code: types.CodeType) -> int | None:
    """The line of the function with this code that was running when the trace gave up."""
    line, own = None, None
    for frame, number in traceback.walk_tb(signal.__traceback__):
        inner = frame.f_code
        if own is None and (inner.co_filename, inner.co_name) == (code.co_filename, code.co_name):
            own = {id(nested) for nested in _blocks_of(inner)}
            line = number
        elif own is not None and id(inner) in own:
            line = number
        elif own is not None and "_gl" in inner.co_freevars:
            break
    return line


def _blocks_of(code: types.CodeType) -> Iterator[types.CodeType]:
    """The functions that the passes made of a function's blocks, which carry its name."""
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType) and inner.co_name == code.co_name:
            yield inner
            yield from _blocks_of(inner)
