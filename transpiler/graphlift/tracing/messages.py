"""Text for a Program's own use: the message of a failed check, and what an export prints."""

from __future__ import annotations

from typing import Any

from ..tensor.core import Number, Tensor
from .values import Array, Opaque, Text

GAP = "\0"


class _Gap:
    """Takes the place of a run-time value in any kind of string formatting."""

    def __format__(self, spec: str) -> str:
        return GAP

    def __repr__(self) -> str:
        return GAP


def with_gaps(x: Any, found: list[Any]) -> Any:
    """`x` with a gap for each tensor and Number in it, which are added to `found`."""
    if isinstance(x, Tensor | Number | Array):
        found.append(x.tensor if isinstance(x, Array) else x)
        return _Gap()
    if isinstance(x, Text):
        arguments = with_gaps(x.arguments, found)
        try:
            return x.function(*arguments)
        except (TypeError, ValueError):  # a format such as %d, which takes nothing but a number
            return " ".join(map(str, arguments))
    if isinstance(x, list | tuple):
        return (tuple if isinstance(x, tuple) else list)(with_gaps(item, found) for item in x)
    if isinstance(x, dict):
        return {key: with_gaps(item, found) for key, item in x.items()}
    return "..." if isinstance(x, Opaque) else x


def failure_text(error: BaseException) -> str:
    details = ", ".join(str(argument) for argument in with_gaps(error.args, [])).replace(GAP, "...")
    return f"{type(error).__name__}: {details}" if details else type(error).__name__
