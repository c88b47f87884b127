"""`to_static`, and the function that it gives."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from graphlift_runtime.backends import backend_name
from graphlift_runtime.ir import Program

from .. import passes
from ..conversion import Inlined, unconverted
from ..nn.layer.layers import Layer
from ..tensor.core import context
from ..tracing.spec import InputSpec, map_nested, spec_of
from . import cache
from .cache import Cache, Mode, Programs, State, code_of
from .exporter import trace_alone
from .guard_code import FAILED, Miss


class StaticFunction(Inlined):
    """Calls `function` through its compiled programs."""

    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any] | None, mode: Mode) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.input_spec, self.mode = function, input_spec, mode
        self._cache: Cache | None = None
        self._programs: Programs

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._cache is State.cache and State.enabled and context.recorder is None:
            for call in self._programs.calls:
                result = call(self.function, args, kwargs)
                if type(result) is not Miss:
                    return result
                if result is FAILED:
                    return cache.run_plainly(self.function, args, kwargs)
        return self._call_slowly(args, kwargs)

    def _call_slowly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not State.enabled or context.recorder:
            return self.function(*args, **kwargs)
        programs = self.programs
        calls = programs.calls
        result = programs(self.function, args, kwargs)
        if programs.calls is not calls and not kwargs:
            programs.last_call = map_nested(args, _described)
        return result

    @property
    def programs(self) -> Programs:
        if self._cache is not State.cache:
            self._programs = State.cache.of(self.function, self.mode, self.input_spec or ())
            self._cache = State.cache
        return self._programs

    @unconverted
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None or not hasattr(self.function, "__get__") or inspect.ismethod(self.function):
            return self
        if context.recorder:
            return functools.partial(self, instance)
        bound = object.__new__(StaticFunction)
        vars(bound).update(vars(self), function=self.function.__get__(instance, owner), _cache=None)
        bound.__wrapped__ = bound.function  # type: ignore[attr-defined]
        return bound

    def __reduce__(self) -> Any:
        """Copies and pickles start with no programs."""
        if not inspect.ismethod(self.function):
            return self.__qualname__  # type: ignore[attr-defined]
        return _rebound, (self.function.__self__, self.function.__name__, self.input_spec, self.mode)

    @property
    def dygraph_function(self) -> Callable[..., Any]:
        return self.function

    @property
    def code(self) -> str:
        """The source after conversion."""
        code = code_of(self.function)
        if code is None:
            raise TypeError(f"{self.function!r} is not a Python function")
        return passes.converted_source(code)

    @property
    def known_spec(self) -> Sequence[Any] | None:
        """`input_spec`, or failing that the shapes and constants of the last call that was traced."""
        return self.programs.last_call if self.input_spec is None else self.input_spec

    @property
    def concrete_program(self) -> Program:
        """The Program of the latest trace; before any call, the one for `input_spec`."""
        if self.programs.entries:
            return self.programs.entries[0].program
        return trace_alone(self.function, self.function, self.known_spec).program

    main_program = concrete_program

    def rollback(self) -> Callable[..., Any]:
        """The plain function. A Layer that `to_static` changed gets it back."""
        owner = getattr(self.function, "__self__", None)
        if isinstance(owner, Layer) and vars(owner).get("forward") is self:
            del owner.forward
            if owner.forward != self.function:
                owner.forward = self.function  # type: ignore[method-assign]
        return self.function


def _rebound(owner: Any, name: str, input_spec: Any, mode: Mode) -> StaticFunction:
    function = inspect.getattr_static(type(owner), name)
    return StaticFunction(getattr(function, "function", function).__get__(owner), input_spec, mode)


def _described(x: Any) -> Any:
    """An InputSpec or a constant, but nothing that could keep a model alive."""
    x = spec_of(x)
    return x if isinstance(x, InputSpec | bool | int | float | str | None) else NotImplemented


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = "native",
    full_graph: bool | None = False,
) -> Any:
    """Convert a function, a method or a Layer. Without `function`, this gives a decorator.

    `input_spec` has an entry for each positional argument; sizes that it leaves open are served by one
    program. With `full_graph`, what cannot go into the graph raises `ConversionError`; otherwise it
    runs as Python. `build_strategy` changes nothing: programs are always optimised and fused.
    """
    if input_spec is not None and not isinstance(input_spec, list | tuple):
        raise TypeError(f"input_spec must be a list or tuple, not {type(input_spec).__name__}")
    mode = Mode(backend_name(backend), bool(full_graph))
    if function is None:
        return lambda function: to_static(function, input_spec, build_strategy, backend, full_graph)
    if isinstance(function, Layer):
        function.forward = to_static(function.forward, input_spec, build_strategy, backend, full_graph)  # type: ignore[method-assign]
        return function
    if isinstance(function, staticmethod | classmethod):
        return type(function)(to_static(function.__func__, input_spec, build_strategy, backend, full_graph))
    if isinstance(function, StaticFunction):
        function, input_spec = function.function, function.input_spec if input_spec is None else input_spec
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"to_static takes a function, a method or a Layer instance, not {function!r}")
    return StaticFunction(function, map_nested(input_spec, spec_of), mode)
