"""The table from Paddle's ops to tensor code.

A rule takes the op's operands by position and its attributes by keyword, so an attribute that it does
not name is an error. An operand is a Tensor, a list of them, the Value of a tensor array, or `None`.
A rule with the keyword `op` is also given the Operation. It may leave out trailing results.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ...tensor.core import Tensor, fixed, to_dims

F = TypeVar("F", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}


def rule(function: F) -> F:
    RULES[function.__name__] = function
    return function


def rule_for(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def same_as_functions(module: Any, names: str) -> None:
    """For ops whose operands and attributes are the arguments of the function of their name."""
    RULES.update({name: getattr(module, name) for name in names.split()})


def constants(operand: Tensor | list[Tensor]) -> list[int]:
    """An operand that has to be known while reading, such as axes."""
    return [fixed(size) for size in to_dims(operand)]


def unsupported(unless: object, what: str) -> None:
    if not unless:
        raise NotImplementedError(f"{what} is not supported")
