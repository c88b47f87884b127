"""Ops that make tensors, and that cross between tensors and symbolic sizes."""

from __future__ import annotations

import secrets
from typing import Any

import numpy as np

from ..ir import INT32, INT64, Dim, Effect, Emit, Inference, Op, Shape, TensorType, at_most, dims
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


# Each round is (shift, factor): those of SplitMix64 for the key, and of MurmurHash3 for the elements.
KEY_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
ELEMENT_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))
POSITION_FACTOR = 0x9E3779B1
DRAWS_IN_CACHE = 1 << 15


@attributes
class Uniform(Op):
    """float32 draws from [0, 1): a hash of an int64 key and of each element's position.

    There is no state, so every backend gives the same draws, in any order and on any thread.
    """

    shape: Shape

    def infer(self, check: Inference, key: TensorType) -> TensorType:
        expect(self, common_dtype(self, INTEGER, key) == INT64 and key.rank == 0, "the key is one int64")
        require_sizes(check, self.shape)
        return TensorType(np.dtype("float32"), self.shape)

    def kernel(self, key: np.ndarray) -> np.ndarray:
        mixed = int(key) % 2**64
        for bits, factor in KEY_ROUNDS:
            mixed = (mixed ^ mixed >> bits) * factor % 2**64
        high, low = divmod(mixed ^ mixed >> 31, 2**32)
        draws = np.empty(self.shape, np.float32)  # type: ignore[type-var]
        for start in range(0, draws.size, DRAWS_IN_CACHE):
            x = np.arange(start, min(start + DRAWS_IN_CACHE, draws.size)).astype(np.uint32)
            x *= POSITION_FACTOR
            for (bits, factor), salt, mix in zip(ELEMENT_ROUNDS, (low, high), (np.add, np.bitwise_xor)):
                mix(x, salt, out=x)
                x ^= x >> bits
                x *= factor
            x ^= x >> 16
            draws.reshape(-1)[start : start + x.size] = x.view(INT32) >> 8 & 0xFFFFFF
        draws *= 2.0**-24
        return draws

    def decompose(self, emit: Emit, key: Any) -> Any:
        def by(op: Op, x: Any, number: int) -> Any:
            return emit(op, x, emit(Constant(np.array(number % 2**64, np.uint64).astype(x.dtype))))

        def shift(x: Any, bits: int) -> Any:
            return by(And(), by(ShiftRight(), x, bits), (1 << (8 * x.dtype.itemsize - bits)) - 1)

        def stir(x: Any, bits: int, factor: int) -> Any:
            return by(Mul(), emit(Xor(), x, shift(x, bits)), factor)

        key = stir(stir(key, *KEY_ROUNDS[0]), *KEY_ROUNDS[1])
        key = emit(Xor(), key, shift(key, 31))
        low, high = emit(Cast(INT32), key), emit(Cast(INT32), shift(key, 32))
        x = by(Mul(), emit(Cast(INT32), emit(Iota(dims.product(self.shape)))), POSITION_FACTOR)
        x = stir(emit(Add(), x, low), *ELEMENT_ROUNDS[0])
        x = stir(emit(Xor(), x, high), *ELEMENT_ROUNDS[1])
        x = emit(Cast(np.dtype("float32")), shift(emit(Xor(), x, shift(x, 16)), 8))
        return emit(Reshape(self.shape), emit(Mul(), x, scalar(emit, 2.0**-24, x.dtype)))
