"""PyTorch's names for the arguments of Layers, which Paddle takes too."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def also_spelt(**names: str) -> Callable[[F], F]:
    """`also_spelt(eps="epsilon")` lets a method take `eps` for its parameter `epsilon`."""

    def decorate(method: F) -> F:
        @functools.wraps(method)
        def call(*args: Any, **keywords: Any) -> Any:
            renamed = {names.get(key, key): value for key, value in keywords.items()}
            if len(renamed) < len(keywords):
                raise TypeError(f"{method.__qualname__}() got one argument under two names: {list(keywords)}")
            return method(*args, **renamed)

        return call  # type: ignore[return-value]

    return decorate
