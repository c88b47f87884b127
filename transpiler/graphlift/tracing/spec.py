"""What a user declares about inputs: InputSpecs, alone or in lists, tuples and dicts."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..tensor.core import Tensor, default_dtype, to_dtype
from ..tensor.core.dtypes import PUBLIC


class InputSpec:
    """The shape and dtype of an input. `None` or -1 is any size; a name ties sizes together."""

    def __init__(
        self,
        shape: Sequence[Any],
        dtype: Any = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, list | tuple):
            raise TypeError(f"the shape of an InputSpec must be a list or tuple, not {shape!r}")
        self.shape = tuple(map(_checked_size, shape))
        self.dtype = PUBLIC[default_dtype() if dtype is None else to_dtype(dtype)]
        self.name = name
        self.stop_gradient = stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_numpy(cls, ndarray: np.ndarray, name: str | None = None) -> InputSpec:
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | None) -> InputSpec:
        self.shape = (_checked_size(batch_size), *self.shape)
        return self

    def unbatch(self) -> InputSpec:
        if not self.shape:
            raise ValueError("an InputSpec of rank 0 has no batch axis")
        self.shape = self.shape[1:]
        return self

    def admits(self, array: np.ndarray) -> bool:
        fits = all(given == size for given, size in zip(array.shape, self.shape) if isinstance(size, int))
        return fits and array.ndim == len(self.shape) and array.dtype == self.dtype.dtype

    def _key(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name})"


def spec_of(x: Any) -> Any:
    """The InputSpec of an example tensor or array; anything else as it is."""
    return InputSpec(list(x.shape), x.dtype) if isinstance(x, Tensor | np.ndarray) else x


def rebuilt(container: Any, parts: list[Any]) -> Any:
    """A plain dict, list or tuple like `container`, or a named tuple, with these parts."""
    if isinstance(container, dict):
        return dict(zip(dict.keys(container), parts))
    return parts if isinstance(container, list) else getattr(container, "_make", tuple)(parts)


def map_nested(x: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(x, list | tuple | dict):
        return rebuilt(x, [map_nested(part, change) for part in (x.values() if isinstance(x, dict) else x)])
    return change(x)


def _checked_size(size: Any) -> int | str | None:
    if size is None or (isinstance(size, str) and size.isidentifier()):
        return size
    if isinstance(size, str) or operator.index(size) < -1:
        raise ValueError(f"a size in an InputSpec must be at least 0, None, -1 or a name, not {size!r}")
    return None if size == -1 else operator.index(size)
