"""Names that model files import at the top, and use only on a GPU or across processes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn


def absent(name: str, reason: str = "it needs a GPU or several processes") -> Any:
    """A class that can be imported, subclassed and tested for, and that raises when called or applied."""

    def refuse(*args: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(f"graphlift does not have {name}: {reason}")

    return type(name, (), {"__new__": refuse, "apply": refuse})


def lacking(package: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`, which says whose name is missing."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"graphlift does not have 'paddle.{package}.{name}'")

    return refuse
