"""Paddle's tensor functions, as plain Python over the ops. `core` has the Tensor itself."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from . import (
    attribute,
    contraction,
    creation,
    decompositions,
    linalg,
    logic,
    manipulation,
    math,
    members,
    methods,
    random,
    search,
    special,
    stat,
)
from .api import FUNCTIONS
from .core import Tensor
from .parameter import Parameter

methods.attach()
members.attach()
globals().update(FUNCTIONS)


def __getattr__(name: str) -> Any:
    if name not in FUNCTIONS:
        raise AttributeError(f"graphlift has no tensor function '{name}'")
    return FUNCTIONS[name]


# Paddle files its functions differently, so each of its modules finds them all.
for _module in (attribute, creation, linalg, logic, manipulation, math, random, search, stat):
    vars(_module)["__getattr__"] = __getattr__


class _CallableModule(ModuleType):
    """`paddle.tensor` is both this package and a function that makes a tensor."""

    __call__ = staticmethod(creation.to_tensor)


sys.modules[__name__].__class__ = _CallableModule
