"""The op that holds an array."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir import DTYPES, Emit, Inference, Op, TensorType
from .rules import expect

SMALL_CONSTANT_BYTES = 4096


@dataclass(eq=False)
class Constant(Op):
    """An array that nobody writes to."""

    value: np.ndarray

    def infer(self, check: Inference) -> TensorType:
        expect(self, self.value.dtype in DTYPES, f"the dtype {self.value.dtype} is not supported")
        result = TensorType(self.value.dtype, self.value.shape)
        if not result.may_carry_data:
            return result
        data = tuple(int(item) if item % 1 == 0 else None for item in self.value.ravel().tolist())
        return TensorType(result.dtype, result.shape, data if any(d is not None for d in data) else None)

    def kernel(self) -> np.ndarray:
        return self.value

    def _key(self) -> object:
        array = self.value
        return (
            (array.dtype, array.shape, array.tobytes()) if array.nbytes <= SMALL_CONSTANT_BYTES else id(array)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def scalar(emit: Emit, number: float, dtype: np.dtype) -> Any:
    return emit(Constant(np.array(number, dtype)))
