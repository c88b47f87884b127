"""Unary, binary, augmented and comparison operators."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from graphlift_runtime.ir import equal

from ..tensor.core import Number, Tensor
from ..tensor.core.number import negation
from ..tracing.structure import CONTAINERS, builtin_base, is_constant, same_constant
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Choice, Text, items_of
from . import algorithms, arrays, containers
from .attributes import special
from .base import as_number, converter, is_outside_object, is_symbolic
from .branches import not_
from .library import call_library
from .text import later

MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
TESTS = {
    "is": operator.is_,
    "is_not": operator.is_not,
    "in": lambda item, target: item in target,
    "not_in": lambda item, target: item not in target,
}


def _function(name: str) -> Any:
    return TESTS.get(name) or getattr(operator, f"__{name}__")


def _method(tracer: Tracer, x: Any, name: str) -> Any:
    is_ours = type(x).__module__.startswith(("graphlift.tensor", "graphlift.converters")) or is_constant(x)
    return None if is_ours or isinstance(x, Tensor) else special(tracer, x, f"__{name}__")


def _by_methods(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    """The result by the operands' own Python methods, or `NotImplemented`."""
    forward = _method(tracer, a, name)
    backward = _method(tracer, b, MIRRORED.get(name, f"r{name}"))
    attempts = [(forward, b), (backward if name in MIRRORED or type(a) is not type(b) else None, a)]
    if type(a) is not type(b) and isinstance(b, type(a)):
        attempts.reverse()
    elif not forward and backward and builtin_base(type(a)) is builtin_base(type(b)) is not object:
        return NotImplemented
    for method, other in attempts:
        if method and (result := method(other)) is not NotImplemented:
            return result
    if name == "ne" and not (forward or backward) and (_method(tracer, a, "eq") or _method(tracer, b, "eq")):
        return not_(binary("eq", a, b))
    return NotImplemented


def _on_sequences(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    """Lists and tuples that hold run-time values, or are of run-time length; else `NotImplemented`."""
    is_sequence = [isinstance(x, list | tuple) for x in (a, b)]
    if name == "mul" and any(is_sequence):
        items, count = (a, as_number(tracer, b)) if is_sequence[0] else (b, as_number(tracer, a))
        is_open = items_of(items) or (isinstance(count, Number) and not tracer.symbols.backing(count.term))
        return (
            tracer.invoke(algorithms.repeat, items, count)
            if is_open and type(items) is list
            else items * count
        )
    if not all(is_sequence):
        return NotImplemented
    if name == "add" and (items_of(a) or items_of(b)) and isinstance(a, list) and isinstance(b, list):
        return tracer.invoke(algorithms.extend, containers.listed(tracer, a), b)
    is_comparable = isinstance(a, list) == isinstance(b, list) or "Size" in (
        type(a).__name__,
        type(b).__name__,
    )
    if name not in MIRRORED or not is_comparable or is_constant((*a, *b)):
        return NotImplemented
    if name in ("eq", "ne"):
        same = tracer.invoke(algorithms.same_items, a, b)
        return same if name == "eq" else not_(same)
    return tracer.invoke(algorithms.comes_before, *((a, b) if name[0] == "l" else (b, a)), name[1] == "e")


@converter(lambda name, a, b: _function(name)(a, b), chooses=3)
def binary(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    function = _function(name)
    if is_constant(a) and is_constant(b):
        return function(a, b)
    if isinstance(a, str | Text) and name in ("add", "mod") and not _method(tracer, b, f"r{name}"):
        return later(tracer, function, a, b)
    if (result := _by_methods(tracer, name, a, b)) is not NotImplemented:
        return result
    if isinstance(a, Array) or isinstance(b, Array):
        return arrays.operate(tracer, name, a, b)
    if isinstance(a, Tensor) or (isinstance(b, Tensor) and not isinstance(a, list | tuple)):
        return call_library(tracer, function, a, b)
    if (result := _on_sequences(tracer, name, a, b)) is not NotImplemented:
        return result
    if isinstance(a, np.ndarray) != isinstance(b, np.ndarray) or isinstance(a, Text) or isinstance(b, Text):
        a, b = tracer.concrete(a), tracer.concrete(b)
    if any(_hides_state(tracer, x) for x in (a, b)) or (
        isinstance(a, dict) and name in MIRRORED and is_symbolic([a, b])
    ):
        tracer.refuse("unknown-call", f"the operator `{name}` on a {type(a).__name__} cannot be traced.")
    if name in ("eq", "ne") and any(
        type(x).__eq__ is not object.__eq__ and _method(tracer, x, "eq") for x in (a, b)
    ):
        return (a is b) == (name == "eq")  # both methods gave NotImplemented
    return function(a, b)


def _hides_state(tracer: Tracer, x: Any) -> bool:
    base = builtin_base(type(x))
    return is_outside_object(tracer, x) and not is_constant(x) and base.__eq__ is not object.__eq__


@converter(lambda name, a, b: _function(f"i{name}")(a, b), chooses=3)
def inplace(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    if (method := _method(tracer, a, f"i{name}")) and (result := method(b)) is not NotImplemented:
        return result
    if isinstance(a, Array):
        return arrays.update(tracer, a, binary(name, a, b))
    base = builtin_base(type(a))
    if base in CONTAINERS and hasattr(base, f"__i{name}__"):
        return containers.call_method(tracer, base, f"__i{name}__", a, b)
    if isinstance(a, np.ndarray):
        containers.builtin_set(tracer, a, ..., _function(f"i{name}")(a.copy(), tracer.concrete(b)))
        return a
    if is_outside_object(tracer, a) and hasattr(base, f"__i{name}__"):
        tracer.refuse("unknown-call", f"a {type(a).__name__} from outside is updated in place.")
    return binary(name, a, b)


@converter(lambda name, x: _function(name)(x), chooses=2)
def unary(tracer: Tracer, name: str, x: Any) -> Any:
    if isinstance(x, Array):
        return arrays.operate(tracer, name, x)
    method = _method(tracer, x, name)
    return method() if method else _function(name)(x)


def _identical(tracer: Tracer, a: Any, b: Any) -> Any:
    if a is b:
        return True
    choice, other = (a, b) if isinstance(a, Choice) else (b, a)
    if isinstance(choice, Choice):
        options = {n: choice.options[n] for n in tracer.possible(choice)}
        matches = [n for n, option in options.items() if same_constant(option, other)]
        if is_constant(other) and not isinstance(other, bool) and len(matches) <= 1:
            return tracer.number(equal(choice.tag, matches[0])) if matches else False
        return tracer.distribute(choice, lambda option: _identical(tracer, option, other))
    flag, other = (a, b) if isinstance(a, Number) else (b, a)
    if isinstance(flag, Number) and isinstance(other, bool | int | Number):
        is_same_kind = flag.kind is (other.kind if isinstance(other, Number) else type(other))
        return is_same_kind and (
            flag == other if other is not True and other is not False else flag if other else negation(flag)
        )
    if id(b) in tracer.aliases.closure([a]):
        tracer.refuse("maybe-aliased", "whether these are the same object depends on the path taken.")
    if isinstance(a, Tensor) and a in tracer.outside and b in tracer.outside:
        first, second = tracer.outside.source(a), tracer.outside.source(b)
        tracer.guards.check(
            first._replace(stable=False), f"{{}} is not {second.code}", f"{{}} is not {second.label}"
        )
    return False


@converter(lambda name, a, b: _function(name)(a, b))
def compare(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    if name in ("is", "is_not"):
        same = _identical(tracer, a, b)
        return same if name == "is" else negation(same)
    if name not in TESTS:
        return binary(name, a, b)
    found = _membership(a, b)
    return found if name == "in" else not_(found)


@converter(TESTS["in"], chooses=2)
def _membership(tracer: Tracer, item: Any, target: Any) -> Any:
    if method := _method(tracer, target, "contains"):
        return tracer.converters.as_bool(method(item))
    return containers.contains(tracer, target, item)
