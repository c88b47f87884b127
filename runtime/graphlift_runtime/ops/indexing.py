"""Ops that read or replace part of a tensor. The writes are pure: they give a new tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir import INT64, Dim, Effect, Inference, Op, Shape, TensorType, at_most
from .rules import ANY, INTEGER, NUMBER, REAL, Movement, attributes, common_dtype, expect


@attributes
class Span:
    """`size` positions from `start`, `step` apart. They lie inside the axis: nothing is clamped."""

    start: Dim
    size: Dim
    step: int = 1

    def __repr__(self) -> str:
        return f"{self.start}:+{self.size}" + (f":{self.step}" if self.step != 1 else "")


# For each axis, a span, or one position that drops the axis and may count from the end.
Index = tuple[Dim | Span, ...]


def _region(op: Op, check: Inference, index: Index, shape: Shape) -> Shape:
    expect(op, len(index) == len(shape), f"it needs an index for each axis of {list(shape)}")
    for axis, (entry, size) in enumerate(zip(index, shape)):
        if isinstance(entry, Span):
            expect(op, entry.step != 0, "the step is zero")
            ends = (entry.start, entry.start + (entry.size - 1) * entry.step)
            low, high = ends if entry.step > 0 else ends[::-1]
            for relation in (at_most(0, entry.size), at_most(0, low), at_most(high, size - 1)):
                check.require(relation, f"a slice leaves axis {axis} of shape {{}}", shape, error=IndexError)
        else:
            message = f"index {{}} is out of range for axis {axis} of shape {{}}"
            for relation in (at_most(-size, entry), at_most(entry, size - 1)):
                check.require(relation, message, entry, shape, error=IndexError)
    return tuple(entry.size for entry in index if isinstance(entry, Span))


def _numpy_index(index: Any) -> tuple[Any, ...]:
    key = []
    for entry in index:
        if type(entry) is Span:
            span: Any = entry
            stop = span.start + span.size * span.step
            entry = slice(span.start, stop if stop >= 0 else None, span.step) if span.size else slice(0)
        key.append(entry)
    return (*key, ...)


class Write(Op, abstract=True):
    """Replaces the elements of its first operand that `selection` names."""

    def selection(self, *operands: np.ndarray) -> tuple[Any, ...]:
        raise NotImplementedError

    def kernel(self, x: np.ndarray, *operands: np.ndarray) -> np.ndarray:
        return self.update(np.array(x, order="C"), *operands)


@attributes
class Slice(Movement):
    index: Index

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        return TensorType(common_dtype(self, ANY, x), _region(self, check, self.index, x.shape))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return x[_numpy_index(self.index)]


@attributes
class SetValue(Write, Movement):
    """`x` with `value`, broadcast, in the region that `slice` reads with the same index."""

    index: Index

    def infer(self, check: Inference, x: TensorType, value: TensorType) -> TensorType:
        check.stretch(1, value.shape, _region(self, check, self.index, x.shape))
        return TensorType(common_dtype(self, ANY, x, value), x.shape)

    def selection(self, *operands: np.ndarray) -> tuple[Any, ...]:
        return _numpy_index(self.index)

    def update(self, x: np.ndarray, value: np.ndarray) -> np.ndarray:
        x[self.selection()] = value
        return x


def _picked(op: Any, check: Inference, x: TensorType, indices: tuple[TensorType, ...], first: int) -> Shape:
    expect(op, common_dtype(op, INTEGER, *indices) == INT64, "indices must be int64")
    expect(
        op, 0 <= op.axis <= x.rank - len(indices), f"{len(indices)} indices at axis {op.axis} do not fit {x}"
    )
    picks = check.broadcast(*[index.shape for index in indices], first=first)
    return (*x.shape[: op.axis], *picks, *x.shape[op.axis + len(indices) :])


@attributes
class Gather(Op):
    """`x[:, ..., i, j]`: index tensors, broadcast together, for the axes from `axis` on.

    An index may count from the end; one out of range fails.
    """

    axis: int = 0

    def infer(self, check: Inference, x: TensorType, *indices: TensorType) -> TensorType:
        return TensorType(common_dtype(self, ANY, x), _picked(self, check, x, indices, first=1))

    def kernel(self, x: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        if len(indices) == 1 and x.flags.c_contiguous and x.size:  # `take` skips its check if x is empty
            return x.take(indices[0], self.axis)
        return x[(slice(None),) * self.axis + indices]

    def infer_data(self, x: np.ndarray, *indices: np.ndarray) -> np.ndarray | None:
        known = all(isinstance(i, int) and -x.size <= i < x.size for index in indices for i in index.flat)
        return self.kernel(x, *[index.astype(INT64) for index in indices]) if known else None

    def effect(self, *operands: TensorType) -> Effect:
        return Effect.RAISES


COMBINERS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@attributes
class Scatter(Write):
    """`x` with `value`, broadcast, where `gather` reads. With "set", the last repeat of an index wins."""

    axis: int = 0
    combine: str = "set"

    def infer(self, check: Inference, x: TensorType, value: TensorType, *indices: TensorType) -> TensorType:
        kinds = {"set": ANY, "add": NUMBER, "mul": NUMBER, "max": REAL, "min": REAL}.get(self.combine, "")
        check.stretch(1, value.shape, _picked(self, check, x, indices, first=2))
        return TensorType(common_dtype(self, kinds, x, value), x.shape)

    def selection(self, *operands: np.ndarray) -> tuple[Any, ...]:
        return (slice(None),) * self.axis + operands[1:]

    def update(self, x: np.ndarray, value: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        if self.combine == "set":  # NumPy goes in the order of memory, which decides which repeat is last
            x[self.selection(value, *[np.asarray(i, order="C") for i in indices])] = np.asarray(
                value, order="C"
            )
        else:
            picks = np.broadcast_shapes(*[index.shape for index in indices])
            shape = (*x.shape[: self.axis], *picks, *x.shape[self.axis + len(indices) :])
            # `ufunc.at` can read past the end of a value that it has to broadcast itself.
            COMBINERS[self.combine].at(x, self.selection(value, *indices), np.broadcast_to(value, shape))
        return x

    def effect(self, *operands: TensorType) -> Effect:
        return Effect.RAISES


@attributes
class Nonzero(Op):
    """The positions at which a vector of bools is true."""

    def infer(self, check: Inference, mask: TensorType) -> TensorType:
        common_dtype(self, "b", mask)
        expect(self, mask.rank == 1, "it takes a vector")
        return TensorType(INT64, (check.fresh(),))

    def kernel(self, mask: np.ndarray) -> np.ndarray:
        return mask.nonzero()[0].astype(INT64, copy=False)
