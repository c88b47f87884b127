"""`with`, `try`, and reads of variables."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from traceback import walk_tb
from typing import Any

from graphlift_runtime.ir import Value

from ..errors import GiveUp
from ..tensor.core import Tensor
from ..tensor.core import context as modes
from ..tracing.merging import Unreachable
from ..tracing.tracer import Tracer
from .attributes import special
from .base import converter


def read(value: Any, name: str) -> Any:
    tracer = modes.recorder
    if type(tracer) is not Tracer:
        return value
    value = tracer.settle(value, f"`{name}`")
    if isinstance(value, Tensor) and isinstance(value._data, Value):
        value._data.name = value._data.name or name
    return value


def local(fetch: Callable[[], Any]) -> Any:
    """Read a variable that an outlined block sees as free, with the error that its function would raise."""
    try:
        return fetch()
    except NameError as error:
        if error.__traceback__.tb_next.tb_next:  # type: ignore[union-attr]
            raise
    (name,) = set(fetch.__code__.co_freevars) - {"_gl"}
    raise UnboundLocalError(f"cannot access local variable '{name}' where it is not associated with a value")


class _Managed:
    """A context manager whose two methods are converted."""

    def __init__(self, enter: Callable[[], Any], leave: Callable[..., Any]) -> None:
        self._enter, self._leave = enter, leave

    def __enter__(self) -> Any:
        return self._enter()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        # When the trace itself unwinds, the manager has changed nothing that outlives it.
        return not isinstance(error, GiveUp | Unreachable) and self._leave(kind, error, traceback)


@converter(lambda manager: manager, chooses=1)
def context(tracer: Tracer, manager: Any) -> Any:
    if type(manager).__module__.startswith("graphlift."):
        return manager
    enter, leave = special(tracer, manager, "__enter__"), special(tracer, manager, "__exit__")
    if not (enter and leave):
        tracer.refuse("unknown-call", f"a {type(manager).__name__} is used as a context manager.")
    if isinstance(manager, contextlib.suppress):
        return _suppressing(tracer, tracer.converters.get_attr(manager, "_exceptions"))
    return _Managed(enter, leave)


@contextlib.contextmanager
def _suppressing(tracer: Tracer, errors: tuple[type[BaseException], ...]) -> Iterator[None]:
    with contextlib.suppress(*errors), attempt(lambda: errors):
        yield


class _Attempt:
    def __init__(self, tracer: Tracer, handled: Callable[[], Any]) -> None:
        self._tracer, self._handled = tracer, handled

    def __enter__(self) -> None:
        self._tracer.handlers.append(self._handled)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._tracer.handlers.remove(self._handled)
        if isinstance(error, Unreachable):  # a bare `except` must not take it for the user's own
            self._tracer.refuse("handled-failure", "every path through this `try` raises.")
        if isinstance(error, TypeError | AttributeError | NotImplementedError):
            # A tensor function may have tripped over a traced value, where the real one would do.
            *_, (frame, _) = walk_tb(traceback)
            module = frame.f_globals.get("__name__", "")
            if module.startswith(("graphlift.tensor", "graphlift.nn.functional", "graphlift_runtime")):
                self._tracer.refuse("unsupported", f"a handler would catch {error!r}, raised while tracing.")


@converter(lambda handled: contextlib.nullcontext())
def attempt(tracer: Tracer, handled: Callable[[], Any]) -> Any:
    """The body of a `try` whose handlers catch `handled()`."""
    return _Attempt(tracer, handled)
