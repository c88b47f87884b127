"""What every converter shares."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..tensor.core import Number, Tensor, context
from ..tracing.structure import is_constant, take_apart
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Choice, Opaque, Text


def converter(
    plain: Callable[..., Any], chooses: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `traced(tracer, ...)` a converter, which is `plain(...)` outside a trace.

    If any of its first `chooses` arguments is a Choice, it runs for each alternative.
    """

    def decorate(traced: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(traced)
        def convert(*arguments: Any) -> Any:
            tracer = context.recorder
            if type(tracer) is not Tracer:
                return plain(*arguments)
            for position, given in enumerate(arguments[:chooses]):
                if type(given) is Choice:
                    before, after = arguments[:position], arguments[position + 1 :]
                    return tracer.distribute(given, lambda option: convert(*before, option, *after))  # noqa: B023
            return traced(tracer, *arguments)

        return convert

    return decorate


def type_of(x: Any) -> type:
    """The type that `x` has in plain Python, or for a tensor that paths have merged, `Tensor`."""
    if isinstance(x, Number | Array):
        return x.kind
    return str if isinstance(x, Text) else getattr(type(x), "plain_type", type(x))


def exact_type_of(tracer: Tracer, x: Any) -> type:
    if isinstance(x, Tensor):
        tracer.expect_none_of(x, lambda other: type(other) is not Tensor, "the class")
    return type_of(x)


def is_symbolic(x: Any, depth: int = 6) -> bool:
    """Whether `x` is, or holds, something that has no plain value yet."""
    if isinstance(x, Tensor | Number | Opaque):
        return True
    apart = depth and not is_constant(x) and isinstance(x, list | tuple | dict | slice) and take_apart(x)
    return bool(apart) and any(is_symbolic(part, depth - 1) for part in apart[1])  # type: ignore[index]


def is_outside_object(tracer: Tracer, x: Any) -> bool:
    """Whether `x` is older than the call and is not a copy, so that each read from it needs a guard."""
    return x in tracer.outside and not tracer.is_copy(x)


def as_number(tracer: Tracer, x: Any) -> Any:
    """A one-element tensor or array as a plain number or a Number; anything else as it is."""
    x = x.tensor if isinstance(x, Array) else x
    return tracer.item(x) if isinstance(x, Tensor) else x
