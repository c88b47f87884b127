"""Matrix products, convolution and pooling."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..ir import FLOAT16, FLOAT32, Emit, Inference, Op, TensorType, dims, equal
from .constant import scalar
from .layout import (
    Pad,
    Pads,
    Reshape,
    Transpose,
    Windows,
    pad_array,
    padded_shape,
    taps,
    window_counts,
    windows_of,
)
from .reductions import Max, Sum
from .rules import FLOAT, NUMBER, attributes, common_dtype, expect


@attributes
class Matmul(Op):
    """`[..., m, k] @ [..., k, n]`; the leading axes broadcast."""

    def infer(self, check: Inference, a: TensorType, b: TensorType) -> TensorType:
        expect(self, min(a.rank, b.rank) >= 2, "it takes matrices")
        check.same(a.shape[-1], b.shape[-2], "cannot multiply shapes {} and {}", a.shape, b.shape)
        batch = check.broadcast(a.shape, b.shape, keep=2)
        return TensorType(common_dtype(self, NUMBER, a, b), (*batch, a.shape[-2], b.shape[-1]))

    def kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if a.dtype == FLOAT16:  # NumPy has no BLAS for it
            return self.kernel(a.astype(FLOAT32), b.astype(FLOAT32)).astype(FLOAT16)
        if b.ndim == 2 and a.ndim > 2 and a.size:  # one large product beats a stack of small ones
            return (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[1])
        return a @ b


def _pad_last_axes(emit: Emit, x: Any, pads: Pads, fill: float) -> Any:
    if all(pair == (0, 0) for pair in pads):
        return x
    return emit(Pad(((0, 0),) * (x.ndim - len(pads)) + pads), x, scalar(emit, fill, x.dtype))


@attributes
class Conv(Op):
    """Correlates `[batch, channels, *space]` with filters `[out, channels // groups, *window]`."""

    strides: tuple[int, ...]
    pads: Pads
    dilations: tuple[int, ...]
    groups: int = 1

    def infer(self, check: Inference, x: TensorType, filters: TensorType) -> TensorType:
        message = f"the input {{}} does not fit the filters {{}} with groups={self.groups}"
        expect(
            self, x.rank == filters.rank > 2 and self.groups > 0, f"{x} does not fit the filters {filters}"
        )
        expect(self, all(isinstance(dim, int) for dim in filters.shape[2:]), "the window must be constant")
        for relation in (
            equal(x.shape[1], filters.shape[1] * self.groups),
            equal(filters.shape[0] % self.groups, 0),
        ):
            check.require(relation, message, x.shape, filters.shape)
        counts = window_counts(
            self, check, padded_shape(self, check, x.shape[2:], self.pads), filters.shape[2:]
        )
        return TensorType(common_dtype(self, FLOAT, x, filters), (x.shape[0], filters.shape[0], *counts))

    def kernel(self, x: np.ndarray, filters: np.ndarray) -> np.ndarray:
        if x.ndim != filters.ndim or x.shape[1] != filters.shape[1] * self.groups:
            raise ValueError(f"the input {list(x.shape)} does not fit the filters {list(filters.shape)}")
        return self._by_matmul(
            lambda op, *operands: op.kernel(*operands), pad_array(x, self.pads, 0), filters
        )

    def decompose(self, emit: Emit, x: Any, filters: Any) -> Any:
        return self._by_matmul(emit, _pad_last_axes(emit, x, self.pads, 0), filters)

    def _by_matmul(self, emit: Emit, padded: Any, filters: Any) -> Any:
        rank, batch, outputs = len(self.strides), padded.shape[0], filters.shape[0]
        windows = emit(Windows(filters.shape[2:], self.strides, self.dilations), padded)
        counts, depth = windows.shape[2 : 2 + rank], dims.product(filters.shape[1:])
        columns = emit(Transpose((0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))), windows)
        columns = emit(Reshape((batch, self.groups, depth, dims.product(counts))), columns)
        rows = emit(Reshape((self.groups, outputs // self.groups, depth)), filters)
        return emit(Reshape((batch, outputs, *counts)), emit(Matmul(), rows, columns))


@attributes
class Pool(Op):
    """The "max" or "add" of each window over the last axes. The padding never counts."""

    combine: str
    size: tuple[int, ...]
    strides: tuple[int, ...]
    pads: Pads
    dilations: tuple[int, ...]

    @property
    def fill(self) -> float:
        return -math.inf if self.combine == "max" else 0

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        expect(self, self.combine in ("max", "add"), f"cannot combine by {self.combine!r}")
        lead = max(x.rank - len(self.size), 0)
        counts = window_counts(self, check, padded_shape(self, check, x.shape[lead:], self.pads), self.size)
        return TensorType(common_dtype(self, FLOAT, x), (*x.shape[:lead], *counts))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        combiner = np.maximum if self.combine == "max" else np.add
        windows = windows_of(pad_array(x, self.pads, self.fill), self.size, self.strides, self.dilations)
        if math.prod(self.size) > math.prod(windows.shape[x.ndim - len(self.size) : x.ndim]):
            return combiner.reduce(windows, tuple(range(x.ndim, windows.ndim)))
        # NumPy reduces short axes slowly, so small windows go a position at a time.
        first, *rest = taps(self.size)
        result = windows[first].copy()
        for tap in rest:
            combiner(result, windows[tap], out=result)
        return result

    def decompose(self, emit: Emit, x: Any) -> Any:
        padded = _pad_last_axes(emit, x, self.pads, self.fill)
        windows = emit(Windows(self.size, self.strides, self.dilations), padded)
        return emit((Max if self.combine == "max" else Sum)(tuple(range(x.ndim, windows.ndim))), windows)
