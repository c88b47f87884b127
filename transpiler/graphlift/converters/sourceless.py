"""Runs a function that has no source, such as a dataclass's `__init__`, as it is.

Its code cannot be rewritten, so it is given proxies: whatever it does to one goes through a converter.
Only a branch or loop on a tensor is beyond it.
"""

from __future__ import annotations

import dis
import inspect
import types
from collections.abc import Callable
from typing import Any

from ..errors import ConversionError, GiveUp
from ..passes.syntax import all_code
from ..tensor.core import DType, Number, Tensor
from ..tracing.structure import VALUE_TYPES
from ..tracing.tracer import Tracer
from ..tracing.values import items_of
from .namespaces import Namespace, closure_variable, copy_defaults, guard_code, written_globals

SAFE = (
    Tensor,
    Number,
    DType,
    *VALUE_TYPES,
    types.NoneType,
    types.EllipsisType,
    types.NotImplementedType,
    slice,
)
OPERATORS = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor".split()
COMPARISONS = "eq ne lt le gt ge".split()


class Proxy:
    __slots__ = ("tracer", "value")

    def __getattribute__(self, name: str) -> Any:
        return _through(self, lambda c, value: c.get_attr(value, name))


def _through(proxy: Proxy, action: Callable[..., Any], *operands: Any, **keywords: Any) -> Any:
    tracer = object.__getattribute__(proxy, "tracer")
    return _wrap(tracer, action(tracer.converters, _unwrap(proxy), *_unwrap(operands), **_unwrap(keywords)))


def _wrap(tracer: Tracer, x: Any) -> Any:
    x = tracer.settle(x)
    is_error = isinstance(x, BaseException) or (isinstance(x, type) and issubclass(x, BaseException))
    if isinstance(x, (*SAFE, Proxy)) or is_error:
        return x
    if type(x) is tuple:
        return tuple(_wrap(tracer, item) for item in x)
    if id(x) not in tracer.proxies:
        proxy = tracer.proxies[id(x)] = object.__new__(Proxy)
        object.__setattr__(proxy, "tracer", tracer)
        object.__setattr__(proxy, "value", x)
    return tracer.proxies[id(x)]


def _unwrap(x: Any) -> Any:
    if type(x) is Proxy:
        return object.__getattribute__(x, "value")
    if type(x) is tuple:
        return tuple(map(_unwrap, x))
    if type(x) is list and not items_of(x):  # one that the function made itself
        x[:] = map(_unwrap, x)
    elif type(x) is dict:
        x.update({key: _unwrap(item) for key, item in x.items()})
    return x


def _forward(name: str, action: Callable[..., Any]) -> None:
    setattr(Proxy, f"__{name}__", lambda self, *given, **named: _through(self, action, *given, **named))


_forward("call", lambda c, function, /, *given, **named: c.call(function)(*given, **named))
_forward("setattr", lambda c, obj, name, value: c.set_attr(value, obj, name))
_forward("delattr", lambda c, obj, name: c.del_attr(obj, name))
_forward("getitem", lambda c, obj, key: c.get_item(obj, key))
_forward("setitem", lambda c, obj, key, value: c.set_value(value, obj, key))
_forward("delitem", lambda c, obj, key: c.del_item(obj, key))
_forward("contains", lambda c, obj, item: c.concrete(c.compare("in", item, obj)))
_forward("bool", lambda c, obj: c.concrete(obj))
_forward("len", lambda c, obj: int(c.call(len)(obj)))
_forward("iter", lambda c, obj: c.iterate(obj))
_forward("next", lambda c, obj: c.call(next)(obj))
_forward("format", lambda c, obj, spec: str(c.format_value(obj, None, spec)))
_forward("repr", lambda c, obj: str(c.format_value(obj, "r", "")))
_forward("str", lambda c, obj: str(c.format_value(obj, "s", "")))
_forward("enter", lambda c, obj: c.call(c.get_attr(obj, "__enter__"))())
_forward("exit", lambda c, obj, *error: c.call(c.get_attr(obj, "__exit__"))(*error))
_forward("neg", lambda c, obj: c.unary("neg", obj))
for _name in (*OPERATORS, *COMPARISONS):
    _forward(_name, lambda c, a, b, name=_name: c.binary(name, a, b))
for _name in OPERATORS:
    _forward(f"r{_name}", lambda c, b, a, name=_name: c.binary(name, a, b))
    _forward(f"i{_name}", lambda c, a, b, name=_name: c.inplace(name, a, b))
Proxy.__hash__ = lambda self: hash(_unwrap(self))  # type: ignore[method-assign, assignment]


def _is_traceable(code: types.CodeType) -> bool:
    """Whether proxies see all that this code does to older state."""
    parts = list(all_code(code))
    names = {name for part in parts for name in part.co_names}
    steps = [step for part in parts for step in dis.get_instructions(part)]
    writes_cell = any(
        s.opname in ("STORE_DEREF", "DELETE_DEREF") and s.argval in code.co_freevars for s in steps
    )
    hidden = any(step.opname.startswith(("IMPORT_", "MATCH_")) for step in steps)
    is_lazy = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
    return not (writes_cell or hidden or is_lazy or "super" in names or written_globals(code))


def sourceless_function(tracer: Tracer, function: types.FunctionType) -> Callable[..., Any]:
    code = function.__code__
    if not _is_traceable(code):
        tracer.refuse(
            "no-source", f"`{function.__qualname__}` has no source, and does what only source would show."
        )
    guard_code(tracer, function)

    def present(x: Any) -> Any:
        return _wrap(tracer, x)

    def call(*arguments: Any, **keywords: Any) -> Any:
        contents = [closure_variable(tracer, function, name).cell.cell_contents for name in code.co_freevars]
        cells = tuple(types.CellType(present(value)) for value in contents)
        unconverted = types.FunctionType(
            code, Namespace(tracer, function.__globals__, present).names, None, None, cells
        )
        copy_defaults(tracer, function, unconverted, present)
        try:
            result = unconverted(*map(present, arguments), **{k: present(v) for k, v in keywords.items()})
        except GiveUp as signal:
            if (error := signal.error).code == "needs-value":  # which a rewritten function might not have
                cause = f"`{function.__qualname__}` has no source to convert, and {error.cause}"
                signal.error = ConversionError("no-source", cause, error.location)
            raise
        return _unwrap(result)

    return call
