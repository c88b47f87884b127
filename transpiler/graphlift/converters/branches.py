"""`if`, conditional expressions, boolean operators and `assert`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..tensor.core import Number, Tensor, context
from ..tensor.core.number import negation, truth
from ..tracing.merging import branch
from ..tracing.structure import builtin_base, is_constant
from ..tracing.tracer import Tracer
from ..tracing.values import Array, Choice, Text, items_of
from .attributes import special
from .base import converter, is_outside_object

Thunk = Callable[[], Any]


def raw_truth(tracer: Tracer, x: Any) -> Any:
    """`bool(x)`: a plain bool, or a Number if it depends on the run."""
    if x is True or x is False or is_constant(x):
        return bool(x)
    if isinstance(x, Choice):
        return tracer.distribute(x, lambda option: raw_truth(tracer, option))
    if isinstance(x, Tensor | Array):
        x = tracer.item(x.tensor if isinstance(x, Array) else x, evaluate=False)
        return truth(x) if isinstance(x, Number) else bool(x)
    if isinstance(x, Number):
        return truth(x)
    if items := items_of(x):
        return tracer.number(items.length) != 0
    if method := special(tracer, x, "__bool__") or special(tracer, x, "__len__"):
        return raw_truth(tracer, method())
    base = builtin_base(type(x))
    if is_outside_object(tracer, x) and (hasattr(base, "__bool__") or hasattr(base, "__len__")):
        tracer.refuse("unknown-call", f"the truth of a {type(x).__name__} from outside is tested.")
    return bool(str(x) if isinstance(x, Text) else x)


def test(tracer: Tracer, x: Any) -> Any:
    """Like `raw_truth`, but plain wherever a guard or the path so far can settle it."""
    return tracer.decide(raw_truth(tracer, x))


def if_else(condition: Any, then: Thunk, otherwise: Thunk) -> Any:
    tracer = context.recorder
    if type(tracer) is Tracer and isinstance(condition := test(tracer, condition), Number):
        return branch(tracer, condition, then, otherwise)
    return then() if condition else otherwise()


def if_(condition: Any, then: Thunk, otherwise: Thunk | None = None) -> None:
    tracer = context.recorder
    if type(tracer) is Tracer and isinstance(condition := test(tracer, condition), Number):
        branch(tracer, condition, then, otherwise or (lambda: None))
    elif condition:
        then()
    elif otherwise:
        otherwise()


def and_(first: Any, second: Thunk) -> Any:
    return if_else(first, second, lambda: first)


def or_(first: Any, second: Thunk) -> Any:
    return if_else(first, lambda: first, second)


@converter(bool)
def as_bool(tracer: Tracer, x: Any = False) -> Any:
    return raw_truth(tracer, x)


@converter(lambda x: not x)
def not_(tracer: Tracer, x: Any) -> Any:
    return negation(raw_truth(tracer, x))


def both(first: Any, second: Thunk) -> Any:
    return if_else(first, lambda: as_bool(second()), lambda: False)


def either(first: Any, second: Thunk) -> Any:
    return if_else(first, lambda: True, lambda: as_bool(second()))


@converter(bool)
def concrete(tracer: Tracer, x: Any) -> bool:
    """The test of a statement that has to stay Python, such as one that holds a `yield`."""
    return bool(test(tracer, x))


def assert_(condition: Any, message: Thunk | None = None) -> None:
    def fail() -> None:
        raise AssertionError(message()) if message else AssertionError

    if_(condition, lambda: None, fail)
