"""The dicts in which a Layer keeps its parameters, sublayers, buffers and hooks."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from ...tensor.core import changes


def _noted(method: Callable[..., Any]) -> Any:
    @functools.wraps(method)
    def mutate(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        changes.note()
        return result

    return mutate


class Registry(OrderedDict[Any, Any]):
    """Announces each change, so that compiled functions know when to look at Layers again."""

    # `update`, `setdefault` and `|=` go through `__setitem__`.
    __setitem__ = _noted(OrderedDict.__setitem__)
    __delitem__ = _noted(OrderedDict.__delitem__)
    pop = _noted(OrderedDict.pop)
    popitem = _noted(OrderedDict.popitem)
    clear = _noted(OrderedDict.clear)
    move_to_end = _noted(OrderedDict.move_to_end)


class Attributes(dict[str, Any]):
    """A Layer's `__dict__`, which announces direct writes as a Registry does."""

    __slots__ = ()
    __setitem__ = _noted(dict.__setitem__)
    __delitem__ = _noted(dict.__delitem__)
    __ior__ = _noted(dict.__ior__)
    update = _noted(dict.update)
    setdefault = _noted(dict.setdefault)
    pop = _noted(dict.pop)
    popitem = _noted(dict.popitem)
    clear = _noted(dict.clear)
