"""Types of machine values. Unlike LLVM's, they remember signedness and what a pointer points to."""

from __future__ import annotations

import struct
from functools import cache

import numpy as np


class Type:
    """A scalar or a vector. Types are interned, so `is` compares them.

    `kind` is NumPy's letter (`b`, `i`, `u` or `f`), or `p` for a pointer to `pointee`.
    """

    __slots__ = ("kind", "bits", "lanes", "pointee", "text", "mangled")

    def __init__(self, kind: str, bits: int, lanes: int, pointee: Type | None) -> None:
        self.kind, self.bits, self.lanes, self.pointee = kind, bits, lanes, pointee
        if kind == "p":
            text, mangled = "ptr", "p0"
        elif kind == "f":
            text, mangled = {16: "half", 32: "float", 64: "double"}[bits], f"f{bits}"
        else:
            text = mangled = f"i{bits}"
        self.text: str = text if lanes == 1 else f"<{lanes} x {text}>"
        self.mangled: str = mangled if lanes == 1 else f"v{lanes}{mangled}"

    def __repr__(self) -> str:
        return self.text

    @staticmethod
    def of(dtype: np.dtype | str) -> Type:
        dtype = np.dtype(dtype)
        return BOOL if dtype.kind == "b" else _interned(dtype.kind, 8 * dtype.itemsize, 1, None)

    def vector(self, lanes: int) -> Type:
        """The same element, `lanes` times. One lane is a scalar."""
        return _interned(self.kind, self.bits, lanes, self.pointee)

    def as_kind(self, kind: str, bits: int | None = None) -> Type:
        """Another element type with the same lanes, and by default the same width."""
        return _interned(kind, bits or self.bits, self.lanes, None)

    @property
    def element(self) -> Type:
        return self.vector(1)

    @property
    def stored(self) -> Type:
        """The form in memory, where a bool takes a byte."""
        return self.as_kind("u", 8) if self.kind == "b" else self

    @property
    def size(self) -> int:
        """Bytes in memory."""
        return max(self.bits // 8, 1) * self.lanes

    def literal(self, number: float) -> str:
        """`number` as LLVM writes an element of this type."""
        if self.kind == "f":
            with np.errstate(over="ignore"):
                rounded = float(np.dtype(f"f{self.bits // 8}").type(number))
            return "0x" + struct.pack(">d", rounded).hex()
        if self.kind == "b":
            return "true" if number else "false"
        if self.kind == "p":
            return f"inttoptr (i64 {number} to ptr)" if number else "null"
        half = 1 << self.bits - 1
        return str((int(number) + half) % (2 * half) - half)


@cache
def _interned(kind: str, bits: int, lanes: int, pointee: Type | None) -> Type:
    return Type(kind, bits, lanes, pointee)


def pointer_to(pointee: Type) -> Type:
    return _interned("p", 64, 1, pointee)


BOOL = _interned("b", 1, 1, None)
I8, I32, I64, U64, F32, F64 = map(Type.of, ("i1", "i4", "i8", "u8", "f4", "f8"))
BYTES = pointer_to(I8)
