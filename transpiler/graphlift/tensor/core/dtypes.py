"""Paddle's dtype objects. Inside graphlift a dtype is NumPy's; these are what users see."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift_runtime.ir import DTYPES, FLOAT32

from .context import changes


class DType:
    """One object for each dtype. NumPy accepts it too, through `dtype`."""

    def __init__(self, name: str) -> None:
        self.name = name.upper()
        self._name = name

    @property
    def dtype(self) -> np.dtype:
        if self._name == "bfloat16":
            raise NotImplementedError("graphlift has no bfloat16: use float32 or float16")
        return np.dtype(self._name)

    def __repr__(self) -> str:
        return f"paddle.{self._name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_named, (self._name,)


BY_NAME = {name: DType(name) for name in (*(dtype.name for dtype in DTYPES), "bfloat16")}
PUBLIC = {dtype: BY_NAME[dtype.name] for dtype in DTYPES}
_KNOWN: dict[Any, np.dtype] = {key: dtype for dtype, public in PUBLIC.items() for key in (public, dtype.name)}
_default = FLOAT32


def dtype_named(name: str) -> DType:
    return BY_NAME[name]


def to_dtype(given: Any) -> np.dtype:
    """The NumPy dtype for anything that Paddle takes as one."""
    if (known := _KNOWN.get(given)) is not None:
        return known
    dtype = (
        BY_NAME.get(given, given).dtype if isinstance(BY_NAME.get(given, given), DType) else np.dtype(given)
    )
    if given is None or dtype not in DTYPES:
        raise TypeError(f"the dtype {given} is not supported; use one of {', '.join(d.name for d in DTYPES)}")
    return dtype


def default_dtype() -> np.dtype:
    return _default


def set_default_dtype(dtype: Any) -> None:
    global _default
    if to_dtype(dtype).kind != "f":
        raise TypeError(f"the default dtype must be a float type, not {dtype}")
    _default = to_dtype(dtype)
    changes.note()
