"""Settings of conversion that are not arguments of `to_static`."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .. import conversion

F = TypeVar("F", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Options:
    dynamic_shapes: bool = True
    specialized_dims: tuple[int, ...] = (0,)
    strict: bool = False


CURRENT = contextvars.ContextVar("options", default=Options())  # noqa: B039


@contextlib.contextmanager
def options(**changed: Any) -> Iterator[None]:
    """Change any of these for a `with` block.

    `dynamic_shapes`: whether ints and sizes that vary between calls become symbols.
    `specialized_dims`: the values that never do.
    `strict`: raise where a function would run wholly unconverted; graph breaks stay allowed.
    """
    token = CURRENT.set(dataclasses.replace(CURRENT.get(), **changed))
    try:
        yield
    finally:
        CURRENT.reset(token)


@conversion.eager_only
def graph_break() -> None:
    """End the graph here; the statements that follow start another."""


def not_to_static(func: F | None = None) -> Any:
    """Have a function run as Python when converted code calls it, which breaks the graph.

    Where no break is allowed (`full_graph=True`, an export) it is converted: Paddle traces it there too.
    """
    if func is None:
        return not_to_static
    getattr(func, "__func__", func).__dict__["_graphlift_not_to_static"] = True
    return func


def ignore_module(modules: Iterable[types.ModuleType]) -> None:
    """Treat every function of these modules as `not_to_static`."""
    conversion.IGNORED_MODULES.update(module.__name__ for module in modules)
