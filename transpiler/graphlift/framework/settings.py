"""Process-wide settings."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from .. import conversion
from ..tensor import core

# Paddle's flags choose between ways to compute the same result, or add checks. They are only remembered.
_flags: dict[str, Any] = {"FLAGS_prim_all": False, "FLAGS_use_cinn": False, "FLAGS_enable_pir_api": True}


@conversion.eager_only
def set_flags(flags: Mapping[str, Any]) -> None:
    if not isinstance(flags, Mapping):
        raise TypeError(f"set_flags takes a dict, not a {type(flags).__name__}")
    for name, value in flags.items():
        if not name.startswith("FLAGS_"):
            raise ValueError(f"{name!r} is not a flag: their names start with 'FLAGS_'")
        if name == "FLAGS_check_nan_inf" and value:
            raise NotImplementedError("graphlift does not have FLAGS_check_nan_inf; test with isfinite")
    _flags.update(flags)


@conversion.eager_only
def get_flags(flags: str | Iterable[str]) -> dict[str, Any]:
    names = [flags] if isinstance(flags, str) else list(flags)
    if unknown := [name for name in names if name not in _flags]:
        raise ValueError(f"the flag {unknown[0]} has not been set, and graphlift has no default for it")
    return {name: _flags[name] for name in names}


@conversion.eager_only
def set_default_dtype(d: Any) -> None:
    core.set_default_dtype(d)


def disable_signal_handler() -> None:
    """graphlift installs none."""


class LazyGuard(contextlib.nullcontext[None]):
    """Paddle puts off filling parameters made under it; here they are filled at once."""
