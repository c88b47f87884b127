"""What builtins and a few library functions do while tracing. Each entry takes the tracer first."""

from __future__ import annotations

import collections
import copy
import functools
import itertools
import logging
import math
import operator
import sys
import traceback
import types
import warnings
from collections.abc import Callable
from typing import Any

from .. import passes
from ..nn.layer.layers import Layer
from ..tensor import FUNCTIONS
from ..tensor.core import Number, Tensor
from ..tensor.core.number import kind_of
from ..tensor.core.recorder import is_library_file
from ..tracing.structure import UNBOUND, Layout, is_constant, take_apart
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Text, items_of
from . import algorithms, attributes, containers, foreign, iterators, lists, operators, scalars, text
from .attributes import special
from .base import exact_type_of, is_outside_object, type_of
from .branches import as_bool, not_
from .iterators import Cursor, Flattened, Mapped, Range, iterate

unbind = FUNCTIONS["unbind"]


def _length(tracer: Tracer, x: Any) -> Any:
    if isinstance(x, Tensor | Array):
        shape = (x.tensor if isinstance(x, Array) else x).shape
        if not shape:
            raise TypeError("a tensor of rank 0 has no length")
        return shape[0]
    if isinstance(x, Range):
        return x.length
    if method := special(tracer, x, "__len__"):
        return method()
    if is_outside_object(tracer, x) and hasattr(x, "__len__") and not isinstance(x, type):
        foreign.unknown(tracer, len)
    return lists.length(tracer, x) if type(x) is list else len(str(x) if isinstance(x, Text) else x)


def _is_instance(tracer: Tracer, x: Any, classes: Any) -> bool:
    if isinstance(x, Tensor) and not isinstance(x, classes):
        tracer.expect_none_of(x, lambda other: isinstance(other, classes), "the class")
    return isinstance(x, classes) if type_of(x) is type(x) else issubclass(type_of(x), classes)


def _get_attr(tracer: Tracer, obj: Any, name: Any, *default: Any) -> Any:
    if not default:
        return attributes.get_attr(obj, name)
    try:
        value = attributes.look_up(tracer, obj, tracer.concrete(name))
    except AttributeError:
        return default[0]
    return tracer.settle(attributes.or_else(value, lambda: default[0]))


def _extreme(is_max: bool, tracer: Tracer, *arguments: Any, **keywords: Any) -> Any:
    items = arguments[0] if len(arguments) == 1 else arguments
    if isinstance(items, list | tuple) and items and not keywords:
        if is_constant(tuple(items)):
            return (max if is_max else min)(items)
        if all(kind_of(item) is int for item in items):
            return scalars.extreme(is_max, items)
    return tracer.invoke(algorithms.extreme, items, is_max, **keywords)


def _sum(tracer: Tracer, iterable: Any, start: Any = 0) -> Any:
    """Python's own `sum` of floats compensates for rounding, so plain numbers go to it."""
    if isinstance(iterable, list | tuple | range) and is_constant((*iterable, start)):
        return sum(iterable, start)
    return tracer.invoke(algorithms.total, iterable, start)


def _next(tracer: Tracer, iterator: Any, *default: Any) -> Any:
    if not hasattr(type(iterator), "__next__"):
        raise TypeError(f"'{type_of(iterator).__name__}' object is not an iterator")
    is_open = isinstance(iterator, Cursor) and isinstance(iterator.length, Number)
    if isinstance(iterator, Mapped | Flattened) or (is_open and default):
        return tracer.invoke(algorithms.first, iterator, *default)
    if is_open:
        iterators.expect_movable(tracer, iterator)
        tracer.check(iterator.position < iterator.length, "StopIteration", StopIteration)
        iterator.position += 1
        return iterator.get(iterator.position - 1)
    return tracer.settle(next(iterate(iterator), *default))


def _by_method(function: Any, *names: str) -> Callable[..., Any]:
    """A builtin that defers to a special method, and else works on numbers."""

    def call(tracer: Tracer, *arguments: Any, **keywords: Any) -> Any:
        x = arguments[0] if arguments else None
        if function in (abs, round, pow, divmod) and any(isinstance(given, Tensor) for given in arguments):
            return function(*arguments, **keywords)
        if function is abs and isinstance(x, Array):
            return operators.unary("abs", x)
        for name in () if isinstance(x, Tensor) or is_constant(x) else names:
            if method := special(tracer, x, name):
                return method(*arguments[1:], **keywords)
        return foreign.call_pure(tracer, function, arguments, keywords)

    return call


def _collect(cls: Any) -> Callable[..., Any]:
    def call(tracer: Tracer, *arguments: Any, **keywords: Any) -> Any:
        first = 1 if cls is collections.defaultdict else 0
        given = [*arguments]
        if len(given) > first:
            given[first] = containers.source_of_items(tracer, given[first], issubclass(cls, dict))
        return cls(*given, **keywords)

    return call


def _copy(tracer: Tracer, x: Any, deep: bool, made: dict[int, Any]) -> Any:
    x = tracer.settle(x)
    if is_constant(x) or isinstance(x, Number | Text | types.FunctionType) or id(x) in made:
        return made.get(id(x), x)
    if isinstance(x, Tensor) and deep:
        made[id(x)] = x.detach().clone()
        made[id(x)].stop_gradient = x.stop_gradient
        return made[id(x)]
    if items_of(x) and not deep:
        return lists.copy(tracer, x)
    hooks = (
        "__deepcopy__" if deep else "__copy__",
        "__getstate__",
        "__setstate__",
        "__reduce__",
        "__reduce_ex__",
    )
    apart = take_apart(x)
    if (
        not apart
        or isinstance(x, Tensor | Layer)
        or items_of(x)
        or any(special(tracer, x, hook) for hook in hooks)
    ):
        foreign.unknown(tracer, copy.deepcopy if deep else copy.copy)
    layout, parts = apart  # type: ignore[misc]
    if is_outside_object(tracer, x):
        names = attributes.instance_dict(tracer, x)
        layout, parts = Layout(type(x), 0, tuple(names)), list(names.values())
    if not layout.is_mutable:
        return layout.assemble([_copy(tracer, part, deep, made) for part in parts]) if deep else x
    made[id(x)] = layout.blank()
    return layout.fill(made[id(x)], [_copy(tracer, part, deep, made) for part in parts] if deep else parts)


def _identity(tracer: Tracer, x: Any) -> int:
    """graphlift's own code uses `id` only to tell objects apart within one call."""
    frames = (frame.f_code for frame, _ in traceback.walk_stack(None))
    caller = next(code for code in frames if passes.is_converted(code))
    tracer.tell_apart(x)
    return id(x) if is_library_file(caller.co_filename) else foreign.unknown(tracer, id)


def _hash(tracer: Tracer, x: Any) -> int:
    return hash(tracer.concrete(x)) if not isinstance(x, Tensor) else foreign.unknown(tracer, hash)


def _logger(tracer: Tracer, *name: Any) -> logging.Logger:
    logger = logging.getLogger(*tracer.concrete(name))
    tracer.outside.source(logger)
    return logger


def _unbind(tracer: Tracer, input: Tensor, axis: Any = 0, **aliases: Any) -> Any:
    position = int(aliases.get("dim", axis)) % max(input.ndim, 1)
    if input.ndim and isinstance(input.shape[position], Number):
        return tracer.invoke(algorithms.unbind, input, position)
    return unbind(input, axis, **aliases)


def _to_list(tracer: Tracer, tensor: Tensor) -> Any:
    is_open = tensor.ndim and isinstance(tensor.shape[0], Number)
    return tracer.invoke(algorithms.to_list, tensor) if is_open else tensor.tolist()


def _direct(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda tracer, *arguments, **keywords: function(*arguments, **keywords)


def _converted(function: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    return lambda tracer, *arguments, **keywords: tracer.invoke(function, *first, *arguments, **keywords)


OVERRIDES: dict[Any, Callable[..., Any]] = {
    len: _length,
    isinstance: _is_instance,
    type: lambda tracer, x, *more: foreign.unknown(tracer, type) if more else exact_type_of(tracer, x),
    callable: lambda tracer, x: any("__call__" in vars(cls) for cls in type_of(x).__mro__),
    getattr: _get_attr,
    hasattr: lambda tracer, obj, name: operators.compare(
        "is_not", _get_attr(tracer, obj, name, Cursor), Cursor
    ),
    setattr: _direct(attributes.assign_attr),
    delattr: _direct(attributes.del_attr),
    vars: lambda tracer, *obj: (
        attributes.instance_dict(tracer, *obj) if obj else foreign.unknown(tracer, vars)
    ),
    id: _identity,
    hash: _hash,
    bool: _direct(as_bool),
    int: _by_method(int, "__int__", "__index__"),
    float: _by_method(float, "__float__"),
    abs: _by_method(abs, "__abs__"),
    round: _by_method(round, "__round__"),
    pow: _by_method(pow, "__pow__"),
    divmod: _by_method(divmod, "__divmod__"),
    operator.index: _by_method(operator.index, "__index__"),
    str: lambda tracer, x="", *more: (
        str(*tracer.concrete((x, *more))) if more else text.format_value(x, "s", "")
    ),
    repr: lambda tracer, x: text.format_value(x, "r", ""),
    format: lambda tracer, x, spec="": text.format_value(x, None, spec),
    print: text.printed,
    warnings.warn: text.warned,
    logging.getLogger: _logger,
    range: iterators.make_range,
    itertools.count: iterators.make_count,
    enumerate: iterators.make_enumerate,
    zip: iterators.make_zip,
    reversed: iterators.make_reversed,
    map: iterators.make_map,
    filter: iterators.make_filter,
    iter: lambda tracer, x, *more: foreign.unknown(tracer, iter) if more else iterate(x),
    next: _next,
    list: containers.listed,
    sorted: containers.ordered,
    sum: _sum,
    any: _converted(algorithms.any_true),
    all: _converted(algorithms.all_true),
    max: functools.partial(_extreme, True),
    min: functools.partial(_extreme, False),
    functools.reduce: _converted(algorithms.reduce),
    math.gcd: _converted(algorithms.greatest_common_divisor),
    math.prod: lambda tracer, items, start=1: tracer.invoke(algorithms.reduce, operator.mul, items, start),
    copy.copy: lambda tracer, x: _copy(tracer, x, False, {}),
    copy.deepcopy: lambda tracer, x: _copy(tracer, x, True, {}),
    collections._count_elements: _converted(algorithms.count_elements),  # type: ignore[attr-defined]
    Tensor.tolist: _to_list,
    unbind: _unbind,
    functools.update_wrapper: _direct(functools.update_wrapper),
    functools.wraps: _direct(functools.wraps),
    operator.getitem: _direct(containers.get_item),
    operator.setitem: _direct(containers.set_item),
    operator.not_: _direct(not_),
    operator.truth: _direct(as_bool),
    operator.contains: lambda tracer, target, item: operators.compare("in", item, target),
    operator.is_: _direct(functools.partial(operators.compare, "is")),
    operator.is_not: _direct(functools.partial(operators.compare, "is_not")),
    object.__getattribute__: attributes.default_get,
    object.__setattr__: attributes.default_set,
    object.__delattr__: attributes.default_set,
    Layer.__getattr__: attributes.layer_get,
    Layer.__setattr__: lambda tracer, layer, name, value: attributes.default_set(
        tracer, layer, name, value, Layer
    ),
    Layer.__delattr__: lambda tracer, layer, name: attributes.default_set(
        tracer, layer, name, UNBOUND, Layer
    ),
}
for _class in (
    tuple,
    set,
    frozenset,
    dict,
    collections.OrderedDict,
    collections.defaultdict,
    collections.deque,
):
    OVERRIDES[_class] = _collect(_class)
for _name in {"exc_info", "exception"} & set(dir(sys)):
    OVERRIDES[getattr(sys, _name)] = _direct(getattr(sys, _name))
# These only hold what they are given.
for _holder in (slice, super, property, staticmethod, classmethod, functools.partial, types.SimpleNamespace,
                types.MethodType, operator.itemgetter, operator.attrgetter):  # fmt: skip
    OVERRIDES[_holder] = _direct(_holder)
for _name in "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor eq ne lt le gt ge".split():
    OVERRIDES[getattr(operator, f"__{_name}__")] = _direct(functools.partial(operators.binary, _name))
for _name in ("neg", "pos", "invert"):
    OVERRIDES[getattr(operator, _name)] = _direct(functools.partial(operators.unary, _name))
for _name in ("debug", "info", "warning", "error", "critical", "log"):
    for _function in (getattr(logging, _name), getattr(logging.Logger, _name)):
        OVERRIDES[_function] = lambda tracer, *given, _call=_function, **named: text.logged(
            tracer, _call, *given, **named
        )

# A Choice may be stored by these as it is; every other entry runs once for each alternative.
KEEP_CHOICES = {
    print,
    setattr,
    slice,
    functools.partial,
    types.SimpleNamespace,
    operator.is_,
    operator.is_not,
    object.__setattr__,
    Layer.__setattr__,
}
