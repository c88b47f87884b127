"""Decides what a call really runs: converted code, a tensor function, a model of a builtin, or nothing."""

from __future__ import annotations

import enum
import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

from ..conversion import CONVERTED_MODULES, IGNORED_MODULES, Inlined
from ..nn.layer.layers import Layer
from ..tensor.core import context
from ..tensor.core.recorder import is_library_file, is_user_file
from ..tracing.structure import builtin_base
from ..tracing.tracer import Tracer
from ..tracing.values import Choice
from .attributes import class_member, get_attr, special
from .containers import get_item
from .foreign import PURE_MODULES, REFLECTION, call_foreign, module_of, name_of
from .library import call_library
from .namespaces import converted_function, is_traced
from .overrides import KEEP_CHOICES, OVERRIDES
from .sourceless import sourceless_function

# The parts of the standard library that are plain Python over their arguments.
CONVERTED_STANDARD_MODULES = set("abc collections contextlib dataclasses functools inspect os typing".split())


def call(function: Any) -> Any:
    tracer = context.recorder
    return _resolve(tracer, function) if type(tracer) is Tracer else function


def _resolve(tracer: Tracer, function: Any) -> Callable[..., Any]:
    if isinstance(function, Choice):
        return lambda *given, **named: tracer.distribute(function, lambda one: call(one)(*given, **named))
    if isinstance(function, types.MethodType):
        return functools.partial(_resolve(tracer, function.__func__), function.__self__)
    if isinstance(function, types.MethodWrapperType):
        return functools.partial(
            _resolve(tracer, getattr(function.__objclass__, function.__name__)), function.__self__
        )
    if (
        type(function).__hash__ in (object.__hash__, type(len).__hash__, type.__hash__)
        and function in OVERRIDES
    ):
        action = functools.partial(OVERRIDES[function], tracer)
        return action if function in KEEP_CHOICES else _for_each_choice(tracer, action)
    if isinstance(function, types.FunctionType):
        return _function(tracer, function)
    if isinstance(function, Inlined):
        return call(get_attr(function, "function"))
    if isinstance(function, type):
        return _constructor(tracer, function)
    if isinstance(function, functools.partial):
        return functools.partial(call(function.func), *function.args, **function.keywords)
    if isinstance(function, operator.itemgetter | operator.attrgetter):
        return functools.partial(_getter, function)
    if method := special(tracer, function, "__call__"):
        return method
    if not callable(function):
        raise TypeError(f"'{type(function).__name__}' object is not callable")
    is_storing = getattr(function, "__name__", "") in ("append", "setdefault", "get", "pop")
    action = functools.partial(call_foreign, tracer, function)
    return (
        action
        if is_storing and not isinstance(getattr(function, "__self__", None), dict)
        else _for_each_choice(tracer, action)
    )


def _for_each_choice(tracer: Tracer, action: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **keywords: Any) -> Any:
        for position, given in enumerate(arguments):
            if isinstance(given, Choice):
                before, after = arguments[:position], arguments[position + 1 :]
                return tracer.distribute(given, lambda option: run(*before, option, *after, **keywords))  # noqa: B023
        return action(*arguments, **keywords)

    return run


def _getter(getter: Any, obj: Any) -> Any:
    keys = getter.__reduce__()[1]
    if isinstance(getter, operator.itemgetter):
        found = [get_item(obj, key) for key in keys]
    else:
        found = [functools.reduce(get_attr, key.split("."), obj) for key in keys]
    return found[0] if len(found) == 1 else tuple(found)


def treatment(function: types.FunctionType, full_graph: bool = False) -> str:
    """One of "converted", "unconverted" (a tensor function), "eager" (a graph break) and "foreign"."""
    file, module = function.__code__.co_filename, function.__globals__.get("__name__") or ""
    mark = function.__dict__.get("_graphlift_mode")
    is_ignored = module.partition(".")[0] in IGNORED_MODULES or module in IGNORED_MODULES
    if mark == "eager" or (
        not full_graph and (is_ignored or "_graphlift_not_to_static" in function.__dict__)
    ):
        return "eager"
    if is_library_file(file):
        return mark or (
            "converted"
            if module.startswith((*CONVERTED_MODULES, "graphlift.converters.patterns"))
            else "unconverted"
        )
    package = module.partition(".")[0]
    if is_user_file(file):
        return "foreign" if package == "numpy" else "converted"
    is_plain = package in CONVERTED_STANDARD_MODULES and function.__name__ not in REFLECTION
    return "converted" if is_plain else "foreign"


def _function(tracer: Tracer, function: types.FunctionType) -> Callable[..., Any]:
    kind = "traced" if is_traced(function) else treatment(function, tracer.settings.full_graph)
    if kind == "eager":
        return lambda *given, **named: tracer.refuse(
            "graph-break", f"`{function.__qualname__}` has to run as Python."
        )
    if kind == "unconverted" and function.__module__.startswith(__package__):
        return function
    if kind == "unconverted":
        return functools.partial(call_library, tracer, function)
    if kind == "foreign":
        return _for_each_choice(tracer, functools.partial(call_foreign, tracer, function))
    flags = function.__code__.co_flags
    if flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        tracer.refuse("unsupported", f"`{function.__qualname__}` is asynchronous.")
    runnable = function if kind == "traced" else converted_function(tracer, function)
    if runnable is None:
        return sourceless_function(tracer, function)
    if not flags & inspect.CO_GENERATOR:
        return runnable

    def start(*arguments: Any, **keywords: Any) -> Any:
        generator = runnable(*arguments, **keywords)
        tracer.generators[generator] = (runnable, arguments, keywords)
        return generator

    return start


def _constructor(tracer: Tracer, cls: Any) -> Callable[..., Any]:
    module, base = cls.__module__, builtin_base(cls)
    is_record = issubclass(cls, tuple) and hasattr(cls, "_fields") and "namedtuple" in cls.__new__.__module__
    if is_record or (issubclass(cls, BaseException) and not isinstance(cls.__init__, types.FunctionType)):
        return cls
    if issubclass(cls, enum.Enum):
        return lambda *given: cls(*tracer.concrete(given))
    if (
        module.startswith("graphlift.")
        and not issubclass(cls, Layer)
        and not module.startswith(CONVERTED_MODULES)
    ):
        return functools.partial(call_library, tracer, cls)
    if base is cls or module_of(cls).partition(".")[0] in PURE_MODULES:
        return _for_each_choice(tracer, functools.partial(call_foreign, tracer, cls))
    if isinstance(getattr(cls, "__del__", None), types.FunctionType):
        tracer.refuse("unsupported", f"`{name_of(cls)}` has a `__del__`, whose timing a graph cannot keep.")
    return special(tracer, cls, "__call__") or functools.partial(instantiate, tracer, cls)


def instantiate(tracer: Tracer, cls: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """`type.__call__`."""
    is_plain = cls.__new__ in (object.__new__, Layer.__new__)
    obj = (
        cls.__new__(cls) if is_plain else tracer.invoke(get_attr(cls, "__new__"), cls, *arguments, **keywords)
    )
    if (
        isinstance(obj, cls)
        and (initialize := class_member(tracer, type(obj).__mro__, "__init__")) is not object.__init__
    ):
        tracer.invoke(initialize, obj, *arguments, **keywords)
    elif is_plain and (arguments or keywords):
        raise TypeError(f"{cls.__name__}() takes no arguments")
    return obj


OVERRIDES[type.__call__] = instantiate
