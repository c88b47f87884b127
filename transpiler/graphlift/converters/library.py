"""Calls graphlift's own tensor functions, which know tensors and Numbers but no other traced value."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

from ..tensor.core import Size, Tensor
from ..tracing.outside import is_library_function
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Choice, Text, items_of
from . import lists

SIMPLE = {Tensor, int, float, str, bool, types.NoneType}
MAX_DEPTH = 8


class _Undecided(Exception):
    def __init__(self, choice: Choice) -> None:
        self.choice = choice


def _prepared(tracer: Tracer, x: Any, chosen: dict[int, Any], depth: int = MAX_DEPTH) -> Any:
    kind = type(x)
    if kind in SIMPLE:
        return x
    x = tracer.settle(x)
    if isinstance(x, Choice):
        if id(x) not in chosen:
            raise _Undecided(x)
        return _prepared(tracer, chosen[id(x)], chosen, depth)
    if items := items_of(x):
        return lists.for_library(tracer, items)
    if isinstance(x, Array | Text):
        return x.tensor.clone() if isinstance(x, Array) else str(x)
    if isinstance(x, types.FunctionType | types.MethodType | functools.partial) and not is_library_function(
        x
    ):
        return functools.partial(tracer.invoke, x)
    if getattr(kind, "plain_type", None) is range:
        return range(*map(tracer.pin, x.as_plain()[1]))
    if depth and kind in (list, tuple, Size, dict, slice):
        parts = list(x.values()) if kind is dict else [x.start, x.stop, x.step] if kind is slice else x
        ready = [_prepared(tracer, part, chosen, depth - 1) for part in parts]
        if any(new is not old for new, old in zip(ready, parts)):
            return dict(zip(x, ready)) if kind is dict else slice(*ready) if kind is slice else kind(ready)
    return x


def call_library(tracer: Tracer, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call `function`, once for each alternative of any Choice among the arguments."""
    return _call(tracer, function, (arguments, keywords), {})


def _call(tracer: Tracer, function: Callable[..., Any], call: Any, chosen: dict[int, Any]) -> Any:
    try:
        given, named = _prepared(tracer, call, chosen)
    except _Undecided as undecided:
        choice = undecided.choice
    else:
        return function(*given, **named)
    return tracer.distribute(choice, lambda one: _call(tracer, function, call, {**chosen, id(choice): one}))
