"""Ops that make tensors, and that cross between tensors and symbolic sizes."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np

from ..ir import FLOAT32, INT32, INT64, Dim, Effect, Emit, Inference, Op, Shape, TensorType, at_most, dims
from .constant import Constant, scalar
from .elementwise import Add, And, Cast, Mul, ShiftRight, Xor
from .layout import Reshape, require_sizes
from .rules import INTEGER, attributes, common_dtype, expect


@attributes
class Iota(Op):
    """0, 1, ..., `size - 1`, as int64."""

    size: Dim

    def infer(self, check: Inference) -> TensorType:
        require_sizes(check, (self.size,))
        return TensorType(INT64, (self.size,))

    def kernel(self) -> np.ndarray:
        return np.arange(self.size, dtype=INT64)  # type: ignore[arg-type]

    infer_data = kernel


@attributes
class DimValue(Op):
    """A symbolic integer as an int64 tensor. It fails where Python's integer would not fit."""

    dim: Dim

    def infer(self, check: Inference) -> TensorType:
        return TensorType(INT64, (), (self.dim,))

    def kernel(self) -> np.ndarray:
        return np.array(self.dim, INT64)


@attributes
class Bind(Op):
    """Passes an integer through, and names it with a fresh symbol that is at least `low`."""

    low: int | None = None

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        expect(self, common_dtype(self, INTEGER, x) == INT64 and x.rank == 0, "it takes one int64")
        if x.data and (known := x.data[0]) is not None and not dims.is_unwieldy(known):
            if self.low is not None:
                check.require(at_most(self.low, known), f"{{}} must be at least {self.low}", known)
            return x
        return TensorType(INT64, (), (check.fresh(self.low),))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        if self.low is not None and x < self.low:
            raise ValueError(f"{x} must be at least {self.low}")
        return x


@attributes
class Seed(Op):
    """A random int64 from the system: where the random draws of an exported program start."""

    def infer(self, check: Inference) -> TensorType:
        return TensorType(INT64, ())

    def kernel(self) -> np.ndarray:
        return np.array(secrets.randbits(63), INT64)

    def effect(self) -> Effect:  # type: ignore[override]
        return Effect.OBSERVED


DRAW_BITS, DRAWS_IN_CACHE = 24, 1 << 15


def _hashed(key: Any, x: Any) -> Any:
    """The bits of the draws at the positions `x`, which it overwrites.

    The key has 64 bits and takes SplitMix64's rounds. The positions have 32, and take MurmurHash3's.
    """
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9
    key = (key ^ key >> 27) * 0x94D049BB133111EB
    key ^= key >> 31
    x *= 0x9E3779B1
    x += key.astype(x.dtype)
    x ^= x >> 16
    x *= 0x85EBCA6B
    x ^= (key >> 32).astype(x.dtype)
    x ^= x >> 13
    x *= 0xC2B2AE35
    x ^= x >> 16
    return x >> 32 - DRAW_BITS


@dataclass(frozen=True)
class _Unsigned:
    """A signed integer value of a Program, with the operators of an unsigned array."""

    emit: Emit
    value: Any

    @property
    def dtype(self) -> np.dtype:
        return self.value.dtype

    def astype(self, dtype: np.dtype) -> _Unsigned:
        return _Unsigned(self.emit, self.emit(Cast(dtype), self.value))

    def _with(self, op: Op, other: _Unsigned | int) -> _Unsigned:
        if isinstance(other, int):
            other = _Unsigned(self.emit, self.emit(Constant(np.array(other, np.uint64).astype(self.dtype))))
        return _Unsigned(self.emit, self.emit(op, self.value, other.value))

    def __rshift__(self, bits: int) -> _Unsigned:
        return self._with(ShiftRight(), bits)._with(And(), (1 << 8 * self.dtype.itemsize - bits) - 1)

    __add__ = partialmethod(_with, Add())
    __mul__ = partialmethod(_with, Mul())
    __xor__ = partialmethod(_with, Xor())


@attributes
class Uniform(Op):
    """float32 draws from [0, 1): a hash of an int64 key and of each element's position.

    There is no state, so every backend gives the same draws, in any order and on any thread.
    """

    shape: Shape

    def infer(self, check: Inference, key: TensorType) -> TensorType:
        expect(self, common_dtype(self, INTEGER, key) == INT64 and key.rank == 0, "the key is one int64")
        require_sizes(check, self.shape)
        return TensorType(FLOAT32, self.shape)

    def kernel(self, key: np.ndarray) -> np.ndarray:
        draws, unsigned = np.empty(self.shape, FLOAT32), key.astype(np.uint64).reshape(1)  # type: ignore[type-var]
        for start in range(0, draws.size, DRAWS_IN_CACHE):
            x = np.arange(start, min(start + DRAWS_IN_CACHE, draws.size)).astype(np.uint32)
            draws.reshape(-1)[start : start + x.size] = _hashed(unsigned, x).view(INT32)
        draws *= 2.0**-DRAW_BITS
        return draws

    def decompose(self, emit: Emit, key: Any) -> Any:
        x = _Unsigned(emit, emit(Iota(dims.product(self.shape)))).astype(INT32)
        draws = _hashed(_Unsigned(emit, key), x).astype(FLOAT32).value
        return emit(Reshape(self.shape), emit(Mul(), draws, scalar(emit, 2.0**-DRAW_BITS, FLOAT32)))
