"""Ops that rearrange elements. All but `concat`, `pad` and `fold` give views."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..ir import Dim, Inference, Op, Relation, Shape, TensorType, at_most, dims, equal
from .rules import ANY, NUMBER, Movement, attributes, check_axes, common_dtype, expect

Pads = tuple[tuple[Dim, Dim], ...]


def require_sizes(check: Inference, shape: Shape) -> None:
    for dim in shape:
        check.require(at_most(0, dim), "the shape {} has a negative size", shape)


@attributes
class Reshape(Movement):
    shape: Shape

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        require_sizes(check, self.shape)
        check.require(equal(x.size, dims.product(self.shape)), "cannot reshape {} to {}", x.shape, self.shape)
        return TensorType(common_dtype(self, ANY, x), self.shape)

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(self.shape)  # type: ignore[arg-type]


@attributes
class Conform(Movement):
    """Checks that a tensor has this shape, where its type does not prove it."""

    shape: Shape

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        expect(self, x.rank == len(self.shape), f"expected shape {list(self.shape)}, got {list(x.shape)}")
        for given, wanted in zip(x.shape, self.shape):
            check.same(given, wanted, "expected shape {}, got {}", self.shape, x.shape)
        return TensorType(common_dtype(self, ANY, x), self.shape)

    def kernel(self, x: np.ndarray) -> np.ndarray:
        expect(self, x.shape == self.shape, f"expected shape {list(self.shape)}, got {list(x.shape)}")
        return x


@attributes
class Transpose(Movement):
    order: tuple[int, ...]

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        expect(self, sorted(self.order) == list(range(x.rank)), f"{list(self.order)} does not order {x}")
        return TensorType(common_dtype(self, ANY, x), tuple(x.shape[axis] for axis in self.order))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return x.transpose(self.order)


@attributes
class Expand(Movement):
    """Broadcasts to `shape`. This is the only op whose operand may have a size of 1 only at run time."""

    shape: Shape

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        require_sizes(check, self.shape)
        message = "cannot broadcast shape {} to {}"
        check.require(at_most(x.rank, len(self.shape)), message, x.shape, self.shape)
        for given, wanted in zip(reversed(x.shape), reversed(self.shape)):
            check.require(Relation((given - wanted) * (given - 1), "=="), message, x.shape, self.shape)
        return TensorType(common_dtype(self, ANY, x), self.shape)

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(x, self.shape)  # type: ignore[arg-type]


@attributes
class Concat(Movement):
    axis: int

    def infer(self, check: Inference, *parts: TensorType) -> TensorType:
        dtype, shape = common_dtype(self, ANY, *parts), parts[0].shape
        check_axes(self, [self.axis], len(shape))
        message = f"cannot join shapes {{}} and {{}} along axis {self.axis}"
        for part in parts[1:]:
            check.require(equal(part.rank, len(shape)), message, parts[0].shape, part.shape)
            shape = tuple(
                a + b if axis == self.axis else check.same(a, b, message, parts[0].shape, part.shape)
                for axis, (a, b) in enumerate(zip(shape, part.shape))
            )
        return TensorType(dtype, shape)

    def kernel(self, *parts: np.ndarray) -> np.ndarray:
        return np.concatenate(parts, self.axis)


def pad_array(x: np.ndarray, pads: Any, fill: Any) -> np.ndarray:
    """Pad the last `len(pads)` axes."""
    if not any(map(any, pads)):
        return x
    sizes = x.shape[x.ndim - len(pads) :]
    shape = x.shape[: x.ndim - len(pads)] + tuple([n + a + b for n, (a, b) in zip(sizes, pads)])
    padded = np.full(shape, fill, x.dtype)
    inside: Any = (..., *[slice(a, a + n) for n, (a, _) in zip(sizes, pads)])
    padded[inside] = x
    return padded


def padded_shape(op: Op, check: Inference, shape: Shape, pads: Pads) -> Shape:
    expect(op, len(pads) == len(shape), f"it needs {len(shape)} pairs of pads")
    for width in itertools.chain(*pads):
        check.require(at_most(0, width), "the pad {} is negative", width)
    return tuple(size + before + after for size, (before, after) in zip(shape, pads))


@attributes
class Pad(Op):
    """Surrounds a tensor with a scalar. `pads` has a pair (before, after) for each axis."""

    pads: Pads

    def infer(self, check: Inference, x: TensorType, fill: TensorType) -> TensorType:
        expect(self, fill.rank == 0, "the value must be a scalar")
        return TensorType(common_dtype(self, ANY, x, fill), padded_shape(self, check, x.shape, self.pads))

    def kernel(self, x: np.ndarray, fill: np.ndarray) -> np.ndarray:
        return pad_array(x, self.pads, fill)


def window_counts(op: Any, check: Inference, shape: Shape, window: Shape) -> Shape:
    """How many windows fit along each axis of `shape`, with the op's strides and dilations."""
    steps = (*op.strides, *op.dilations)
    fine = len(shape) == len(window) == len(op.strides) == len(op.dilations) and min(steps, default=0) > 0
    expect(op, fine, f"strides and dilations must be {len(shape)} positive numbers each")
    counts = []
    for size, width, stride, dilation in zip(shape, window, op.strides, op.dilations):
        extent = (width - 1) * dilation + 1
        check.require(at_most(1, width), "the window {} is empty", window)
        check.require(
            at_most(extent, size), "the window {} is larger than the padded input {}", window, shape
        )
        counts.append((size - extent) // stride + 1)
    return tuple(counts)


def windows_of(x: np.ndarray, size: Any, strides: Any, dilations: Any, writeable: bool = False) -> np.ndarray:
    lead = x.ndim - len(size)
    counts = [(n - (k - 1) * d - 1) // s + 1 for n, k, s, d in zip(x.shape[lead:], size, strides, dilations)]
    if min(counts) < 1 or min(*size, *strides, *dilations) < 1:
        raise ValueError(f"the window {list(size)} does not fit the padded input {list(x.shape[lead:])}")
    steps = [step * factor for step, factor in zip(x.strides[lead:] * 2, (*strides, *dilations))]
    return as_strided(x, (*x.shape[:lead], *counts, *size), (*x.strides[:lead], *steps), writeable=writeable)


def taps(size: Any) -> Iterator[tuple[Any, ...]]:
    """The index of each position within a window."""
    return ((..., *tap) for tap in itertools.product(*map(range, size)))


@attributes
class Windows(Op):
    """Sliding windows over the last axes: `[..., h, w]` gives `[..., rows, columns, *size]`."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        lead = max(x.rank - len(self.size), 0)
        counts = window_counts(self, check, x.shape[lead:], self.size)
        return TensorType(common_dtype(self, ANY, x), (*x.shape[:lead], *counts, *self.size))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return windows_of(x, self.size, self.strides, self.dilations)


@attributes
class Fold(Op):
    """The transpose of `windows`: adds `[..., rows, columns, *size]` back into `[..., *shape]`."""

    shape: Shape
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        rank = len(self.shape)
        expect(self, 0 < 2 * rank <= x.rank, f"{x} does not hold windows of rank {rank}")
        counts = window_counts(self, check, self.shape, x.shape[-rank:])
        for given, wanted in zip(x.shape[-2 * rank :], counts):
            check.same(given, wanted, "the windows {} do not tile {}", x.shape, self.shape)
        return TensorType(common_dtype(self, NUMBER, x), (*x.shape[: -2 * rank], *self.shape))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        rank = len(self.shape)
        total = np.zeros((*x.shape[: -2 * rank], *self.shape), x.dtype)  # type: ignore[type-var]
        windows = windows_of(total, x.shape[-rank:], self.strides, self.dilations, writeable=True)
        expect(self, windows.shape == x.shape, f"the windows {list(x.shape)} do not tile {list(self.shape)}")
        for tap in taps(x.shape[-rank:]):
            windows[tap] += x[tap]
        return total
