"""Calls into code that is not converted: C functions, NumPy and the standard library.

Those known to be pure run now, on plain values. Any other might give something else next time.
"""

from __future__ import annotations

import collections
import types
from typing import Any

import numpy as np

from ..tensor.core import Number, setting
from ..tensor.core.number import kind_of
from ..tracing.structure import CONTAINERS, VALUE_TYPES, is_constant
from ..tracing.tracer import Tracer
from ..tracing.values import Text
from . import arrays, containers, scalars, text
from .base import as_number, is_outside_object
from .iterators import iterate

PURE_MODULES = {
    *"math cmath numpy re string textwrap fractions decimal statistics unicodedata keyword json".split(),
    *"_operator _bisect heapq _struct numbers packaging".split(),
}
PURE_BUILTINS = {
    *"abs ascii bin bool bytes chr complex divmod float hex int issubclass oct ord pow round str".split(),
    *"object Fraction Decimal".split(),
}
PURE_PATH_FUNCTIONS = {"join", "basename", "dirname", "splitext", "split", "normpath"}
IMPURE_NAMES = {
    *"load save savez savez_compressed savetxt loadtxt genfromtxt fromfile tofile memmap dump".split(),
    *"seterr geterr errstate set_printoptions get_printoptions getcontext setcontext".split(),
    *("empty", "empty_like"),
}
# They read only the code and declarations of a function or class.
REFLECTION = {
    "signature",
    "getfullargspec",
    "isclass",
    "isfunction",
    "ismethod",
    "fields",
    "is_dataclass",
    "namedtuple",
}
VIEWS: tuple[type, ...] = (
    type({}.keys()),
    type({}.values()),
    type({}.items()),
    type(collections.OrderedDict().keys()),
)


def name_of(function: Any) -> str:
    module, name = module_of(function), getattr(function, "__qualname__", None) or type(function).__name__
    return name if module in ("builtins", "") else f"{module.lstrip('_')}.{name}"


def module_of(function: Any) -> str:
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        return "numpy"
    if owner is not None and not isinstance(owner, types.ModuleType):
        return (owner if isinstance(owner, type) else type(owner)).__module__
    return getattr(function, "__module__", None) or ""


def _is_pure(function: Any) -> bool:
    module, name = module_of(function), getattr(function, "__name__", "")
    if name in IMPURE_NAMES or module.startswith("numpy.random"):
        return False
    if module in ("posixpath", "ntpath"):
        return name in PURE_PATH_FUNCTIONS
    return module.partition(".")[0] in PURE_MODULES or (module == "builtins" and name in PURE_BUILTINS)


def call_pure(tracer: Tracer, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    is_numpy = module_of(function).startswith("numpy")
    if is_numpy and (result := arrays.call(tracer, function, arguments, keywords)) is not NotImplemented:
        return result
    if not is_numpy:
        arguments = tuple(as_number(tracer, argument) for argument in arguments)
    if not keywords and any(isinstance(x, Number) for x in arguments) and all(map(kind_of, arguments)):
        if (result := scalars.call(tracer, function, arguments)) is not NotImplemented:
            return result
    given = [
        list(iterate(x))
        if hasattr(type(x), "__next__") or isinstance(x, VIEWS) or hasattr(x, "as_plain")
        else x
        for x in arguments
    ]
    plain, named = tracer.concrete(given), tracer.concrete(keywords)
    try:
        with setting(recorder=None):
            return function(*plain, **named)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
    tracer.refuse("unsupported", f"`{name_of(function)}` writes to a NumPy array from outside.")


def _call_method(tracer: Tracer, base: type, name: str, owner: Any, *arguments: Any, **keywords: Any) -> Any:
    """The method `name` that the C class `base` gives `owner`."""
    function = getattr(base, name)
    if base in CONTAINERS and not is_outside_object(tracer, owner):
        return containers.call_method(tracer, base, name, owner, *arguments, **keywords)
    if isinstance(owner, str | Text) and name == "format":
        return text.later(
            tracer, lambda form, given, named: form.format(*given, **named), owner, arguments, keywords
        )
    if isinstance(owner, str | Text) and name == "join":
        return text.later(tracer, str.join, owner, list(iterate(*arguments)))
    if issubclass(base, (*VALUE_TYPES, np.ndarray)) and name not in IMPURE_NAMES:
        return call_pure(tracer, function, (owner, *arguments), keywords)
    if base is types.GeneratorType:
        iterate(owner)
    elif is_outside_object(tracer, owner) and base is not object:
        unknown(tracer, function)
    elif not (
        base in (object, type, property, types.MappingProxyType, *VIEWS)
        or base.__module__ == "re"
        or issubclass(base, BaseException)
    ):
        unknown(tracer, function)
    return function(owner, *arguments, **keywords)


def _call_itertools(
    tracer: Tracer, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    def prepared(x: Any) -> Any:
        if callable(x) and not hasattr(type(x), "__iter__"):
            return tracer.converters.call(x)
        is_item = function.__name__ == "repeat" or is_constant(x) or isinstance(x, Number)
        return x if is_item else iterate(x)

    if function.__name__ == "from_iterable":
        return function(map(iterate, iterate(*arguments)))
    if function.__name__ == "accumulate" and len(arguments) == 1:
        keywords = {"func": lambda a, b: tracer.converters.binary("add", a, b), **keywords}
    named = {name: prepared(x) if name in ("func", "key") else x for name, x in keywords.items()}
    return function(*map(prepared, arguments), **named)


def call_foreign(tracer: Tracer, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    module, name, owner = (
        module_of(function),
        getattr(function, "__name__", ""),
        getattr(function, "__self__", None),
    )
    if hasattr(function, "__objclass__") and owner is None and arguments:
        return _call_method(tracer, function.__objclass__, name, *arguments, **keywords)
    if module == "itertools":
        return _call_itertools(tracer, function, arguments, keywords)
    if isinstance(owner, type) and name in ("__new__", "fromkeys", "mro", "__subclasses__"):
        return function(
            *[iterate(x) if name == "fromkeys" and n == 0 else x for n, x in enumerate(arguments)], **keywords
        )
    if owner is not None and not isinstance(owner, types.ModuleType | type | np.ufunc):
        declared = next(
            (base for base in type(owner).__mro__ if isinstance(vars(base).get(name), C_METHODS)), None
        )
        if base := getattr(function, "__objclass__", declared):
            return _call_method(tracer, base, name, owner, *arguments, **keywords)
    if module == "_heapq" and arguments and isinstance(arguments[0], list):
        tracer.will_write(arguments[0])
        return function(*arguments, **keywords)
    if name in REFLECTION and module in ("inspect", "dataclasses", "collections"):
        if name == "signature" and isinstance(arguments[0], types.FunctionType):
            tracer.converters.call(arguments[0])  # guards its code
        with setting(recorder=None):
            return function(*arguments, **keywords)
    if _is_pure(function) or (isinstance(owner, type) and issubclass(owner, VALUE_TYPES)):
        return call_pure(tracer, function, arguments, keywords)
    unknown(tracer, function)


C_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)


def unknown(tracer: Tracer, function: Any) -> Any:
    cause = f"`{name_of(function)}` is not known to be pure, so its result cannot be frozen into the graph."
    tracer.refuse("unknown-call", cause)
