"""Records of 64-bit words, which generated code and Python both read."""

from __future__ import annotations

import ctypes

from graphlift_runtime.native.llvm import BYTES, I64, Builder, Index, Value


class Record:
    """The record at `pointer`. A field is an offset in words."""

    def __init__(self, b: Builder, pointer: Value) -> None:
        self.b, self.words = b, b.view(pointer, I64)

    def __getitem__(self, field: Index) -> Value:
        return self.b.load(self.words + field)

    def __setitem__(self, field: Index, word: Index) -> None:
        self.b.store(self.words + field, self.b.value(word))

    def pointer(self, field: Index) -> Value:
        return self.b.load(self.b.view(self.words + field, BYTES))


def lasting_memory(size: int) -> int:
    """The address of zeros that are never freed, for what native code may use as the interpreter exits."""
    return ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)(
        ("PyMem_RawCalloc", ctypes.pythonapi)
    )(size, 1)
