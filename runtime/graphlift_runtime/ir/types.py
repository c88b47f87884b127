"""The types of values: tensors and lists of tensors. A Python number is a tensor of rank 0."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .dims import Dim, product

Shape: TypeAlias = tuple[Dim, ...]

BOOL, INT32, INT64 = np.dtype("bool"), np.dtype("int32"), np.dtype("int64")
FLOAT16, FLOAT32, FLOAT64 = np.dtype("float16"), np.dtype("float32"), np.dtype("float64")
DTYPES = {
    np.dtype(name): short
    for name, short in {
        "bool": "bool",
        "uint8": "u8",
        "int8": "i8",
        "int16": "i16",
        "int32": "i32",
        "int64": "i64",
        "float16": "f16",
        "float32": "f32",
        "float64": "f64",
        "complex64": "c64",
        "complex128": "c128",
    }.items()
}
MAX_DATA_LENGTH = 128


@dataclass(frozen=True, slots=True)
class TensorType:
    """`data` holds the elements of a small tensor of whole numbers, with `None` for unknown ones."""

    dtype: np.dtype
    shape: Shape
    data: tuple[Dim | None, ...] | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return product(self.shape)

    @property
    def may_carry_data(self) -> bool:
        size = self.size if self.rank <= 1 else None
        return isinstance(size, int) and size <= MAX_DATA_LENGTH and self.dtype.kind in "iuf"

    def __repr__(self) -> str:
        return f"{DTYPES[self.dtype]}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True, slots=True)
class ListType:
    """A list of tensors of one dtype and rank. A dim that differs between them is `None`."""

    dtype: np.dtype
    shape: tuple[Dim | None, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        dims = ", ".join("?" if dim is None else str(dim) for dim in self.shape)
        return f"list<{DTYPES[self.dtype]}[{dims}]>"


Type: TypeAlias = TensorType | ListType
