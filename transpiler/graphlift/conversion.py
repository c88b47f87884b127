"""Marks that tell the tracer how to treat a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# graphlift's functions are called as they are while tracing, since they read nothing but their
# arguments. Those of these modules read the state of Layers and optimizers, or branch and loop on
# tensors, so they are converted like the user's own code.
CONVERTED_MODULES = (
    "graphlift.nn.layer",
    "graphlift.nn.decode",
    "graphlift.optimizer",
    "graphlift.vision.layers",
)


def converted(function: F) -> F:
    """Convert this function of graphlift's when it is traced: it may branch and loop on tensors."""
    function.__dict__["_graphlift_mode"] = "converted"
    return function


def unconverted(function: F) -> F:
    """Call this function as it is when it is traced: it reads nothing but its arguments."""
    function.__dict__["_graphlift_mode"] = "unconverted"
    return function


def eager_only(function: F) -> F:
    """Break the graph at this function: it reads or changes state that a trace cannot follow."""
    function.__dict__["_graphlift_mode"] = "eager"
    return function


# The modules given to `jit.ignore_module`: a call into one is a graph break.
IGNORED_MODULES: set[str] = set()


class Inlined:
    """A wrapper that a trace looks through: it calls `function` instead."""

    function: Callable[..., Any]
