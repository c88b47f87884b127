"""Publishes tensor functions, and gives each the keywords that all of Paddle's share."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .core import Tensor, assign
from .place import check_device

F = TypeVar("F", bound=Callable[..., Any])

# name -> function. `graphlift` and `graphlift.tensor` export these.
FUNCTIONS: dict[str, Callable[..., Any]] = {}

# Another spelling of a keyword -> the parameters that it may stand for.
ALIASES = {
    "A": ("x",),
    "boundaries": ("sorted_sequence",),
    "condition": ("x",),
    "dilation": ("dilations",),
    "dim": ("axis",),
    "dim0": ("axis0",),
    "dim1": ("axis1",),
    "dim2": ("axis2",),
    "dims": ("axis", "repeat_times", "perm"),
    "dtype": ("shape_or_dtype",),
    "end": ("stop", "y"),
    "end_dim": ("stop_axis",),
    "eps": ("epsilon",),
    "exponent": ("y",),
    "indices_or_sections": ("num_or_indices",),
    "input": ("x", "arr", "values"),
    "keepdims": ("keepdim",),
    "kernel_size": ("kernel_sizes",),
    "lambd": ("threshold",),
    "m": ("num_columns",),
    "mat2": ("y",),
    "n": ("num_rows",),
    "ord": ("p",),
    "other": ("y", "other"),
    "output_size": ("output_sizes",),
    "padding": ("paddings",),
    "return_indices": ("return_mask",),
    "sections": ("num_or_indices",),
    "size": ("shape", "shape_or_dtype"),
    "sizes": ("shape",),
    "source": ("value",),
    "start_dim": ("start_axis",),
    "steps": ("num",),
    "stride": ("strides",),
    "target": ("label",),
    "tensor": ("y",),
    "tensors": ("x",),
    "vec2": ("y",),
    "x1": ("x",),
    "x2": ("y",),
}
_SHARED_KEYWORDS = inspect.Parameter("shared", inspect.Parameter.VAR_KEYWORD)


def with_shared_keywords(function: F, aliases: bool = True) -> F:
    """Add `name`, `out`, `device`, `requires_grad`, `pin_memory` and the `ALIASES` to a function."""
    signature = inspect.signature(function)
    parameters = signature.parameters
    own, code = frozenset(parameters), function.__code__
    arity = sys.maxsize if code.co_flags & inspect.CO_VARARGS else code.co_argcount

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if len(args) > arity and isinstance(args[-1], str | None):  # `name`, by position
            args = args[:-1]
        if not keywords:
            return function(*args)
        if own.issuperset(keywords):
            return function(*args, **keywords)
        shared = {key: keywords.pop(key) for key in list(keywords) if key not in own}
        for alias in [key for key in shared if aliases and own.intersection(ALIASES.get(key, ()))]:
            name = next(name for name in ALIASES[alias] if name in own)
            if name in keywords:
                raise ValueError(f"{function.__name__}() got both '{name}' and its alias '{alias}'")
            keywords[name] = shared.pop(alias)
        return _deliver(function, args, keywords, **shared)

    call.__signature__ = signature.replace(parameters=[*parameters.values(), _SHARED_KEYWORDS])  # type: ignore[attr-defined]
    return call  # type: ignore[return-value]


def _deliver(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    keywords: dict[str, Any],
    /,
    name: str | None = None,
    out: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    **unknown: Any,
) -> Any:
    if unknown:
        raise TypeError(f"{function.__name__}() got an unexpected keyword argument '{next(iter(unknown))}'")
    check_device(device)
    result = function(*args, **keywords)
    if out is not None:
        for target, value in [(out, result)] if isinstance(out, Tensor) else zip(out, result, strict=True):
            assign(target, value)
        result = out
    if requires_grad:
        result.stop_gradient = False
    return result


def public(function: F, *other_names: str, aliases: bool = True) -> F:
    """Export a function under its own name and `other_names`."""
    call = with_shared_keywords(function, aliases)
    FUNCTIONS.update(dict.fromkeys((function.__name__, *other_names), call))
    return call


def public_as(*other_names: str, aliases: bool = True) -> Callable[[F], F]:
    """`public` with options. `aliases=False` is for functions whose PyTorch namesake means something else."""
    return lambda function: public(function, *other_names, aliases=aliases)
