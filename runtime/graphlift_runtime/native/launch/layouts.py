"""The ops that lay weights out for the dense kernels. `dense/` has machine code for them as well."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime.ir import Inference, Op, Shape, TensorType
from graphlift_runtime.native.support.workspace import ALIGNMENT
from graphlift_runtime.ops.rules import attributes

_NEAR_BYTES, _FEW_ELEMENTS, _FAR_COLUMNS = 1024, 1 << 16, 8
_COLUMNS_AT_ONCE = 512


@attributes
class Pack(Op):
    """`[..., *depth, columns]` as `[..., panels, *depth, width]`. The last panel has spare columns."""

    width: int
    depth_axes: int = 1

    def _shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        split = -1 - self.depth_axes
        return (*shape[:split], (shape[-1] + self.width - 1) // self.width, *shape[split:-1], self.width)

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        return TensorType(x.dtype, self._shape(x.shape))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        packed, columns = aligned_empty(self._shape(x.shape), x.dtype), x.shape[-1]
        panels = np.moveaxis(packed, -2 - self.depth_axes, 0)
        panels[-1:] = 0
        # Far-apart columns are read a few at a time, since they may all fall in the same sets of the cache.
        is_far = abs(x.strides[-1]) > _NEAR_BYTES and x.size > _FEW_ELEMENTS
        strip = _FAR_COLUMNS if is_far else self.width
        for panel, start in zip(panels, range(0, columns, self.width)):
            source = x[..., start : start + self.width]
            for left in range(0, source.shape[-1], strip):
                part = np.s_[..., left : min(left + strip, source.shape[-1])]
                panel[part] = source[part]
        return packed


@attributes
class SwapAxes(Op):
    """`[batch, a, b]` copied to `[batch, b, a]`, in squares that are transposed in registers."""

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        return TensorType(x.dtype, (x.shape[0], x.shape[2], x.shape[1]))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return x.swapaxes(1, 2)


@attributes
class FilterPoints(Op):
    """The product of `filter_transform` and packed filters, written once and where it will stay."""

    shape: Shape

    def infer(self, check: Inference, transform: TensorType, packed: TensorType) -> TensorType:
        return TensorType(packed.dtype, self.shape)

    def kernel(self, transform: np.ndarray, packed: np.ndarray) -> np.ndarray:
        shape: Any = self.shape
        points = aligned_empty(shape, packed.dtype)
        # Products this small do not wake the threads of NumPy's BLAS, which would then spin against ours.
        for start in range(0, shape[-1], _COLUMNS_AT_ONCE):
            part = np.s_[..., start : start + _COLUMNS_AT_ONCE]
            np.matmul(transform, packed[part], out=points[part])
        return points


def aligned_empty(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line, so that the backend need not copy it to one."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`array`, row-major and at the start of a cache line."""
    if array.flags.c_contiguous and array.dtype == dtype and array.ctypes.data % ALIGNMENT == 0:
        return array
    copy = aligned_empty(array.shape, dtype)
    copy[...] = array
    return copy
