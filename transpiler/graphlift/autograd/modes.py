"""Switches for whether gradients are recorded. Each is a context manager and a decorator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

from .. import conversion
from ..tensor.core import context


class GradMode:
    """Sets the mode inside a `with` block. Earlier modes are kept per thread, so instances can be shared."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled

    def __enter__(self) -> None:
        vars(context).setdefault("outer_grad_modes", []).append(context.grad_enabled)
        context.grad_enabled = self.enabled

    def __exit__(self, *exception: object) -> None:
        context.grad_enabled = vars(context)["outer_grad_modes"].pop()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        enabled = self.enabled

        def call(*args: Any, **kwargs: Any) -> Any:
            with GradMode(enabled):
                return function(*args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, None, None]:
            items, end = function(*args, **kwargs), object()
            while True:
                with GradMode(enabled):
                    item = next(items, end)
                if item is end:
                    return
                yield item

        wrapper = iterate if inspect.isgeneratorfunction(function) else call
        return conversion.converted(functools.wraps(function)(wrapper))


def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """Record no gradients: `with no_grad():`, `@no_grad()` or `@no_grad`."""
    return GradMode(False) if func is None else GradMode(False)(func)


def enable_grad(func: Callable[..., Any] | None = None) -> Any:
    """Record gradients again, inside `no_grad`."""
    return GradMode(True) if func is None else GradMode(True)(func)


class set_grad_enabled(GradMode):  # noqa: N801
    """Set the mode at once. As a context manager or a decorator, it also puts the old one back."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"the mode must be True or False, not {mode!r}")
        super().__init__(mode)
        self.before, context.grad_enabled = context.grad_enabled, mode

    def __enter__(self) -> None:
        context.grad_enabled = self.enabled

    def __exit__(self, *exception: object) -> None:
        context.grad_enabled = self.before

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        context.grad_enabled = self.before
        return super().__call__(function)


def is_grad_enabled() -> bool:
    return context.grad_enabled
