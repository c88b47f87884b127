"""Lists of tensors, as pure values. A position is an int64 scalar and may count from the end."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir import DTYPES, INT64, Dim, Effect, Inference, ListType, Op, TensorType
from .rules import ANY, attributes, check_axes, common_dtype, expect, replace_at

Arrays = list[np.ndarray]


def _admit(op: Op, items: ListType, item: TensorType) -> ListType:
    common_dtype(op, ANY, item)
    expect(op, (items.dtype, items.rank) == (item.dtype, item.rank), f"{item} does not belong in {items}")
    return ListType(items.dtype, tuple(a if a == b else None for a, b in zip(items.shape, item.shape)))


def _check(op: Op, items: ListType, *position: TensorType) -> ListType:
    expect(op, isinstance(items, ListType), "it takes a list")
    expect(
        op,
        all(isinstance(p, TensorType) and (p.dtype, p.rank) == (INT64, 0) for p in position),
        "bad position",
    )
    return items


class ListEdit(Op, abstract=True):
    def kernel(self, items: Arrays, *operands: np.ndarray) -> Arrays:
        return self.update(list(items), *operands)


class Positional(Op, abstract=True):
    def effect(self, *operands: Any) -> Effect:
        return Effect.RAISES


@attributes
class ListOf(Op):
    """Its operands as a list. The attributes give a type to an empty one."""

    dtype: np.dtype
    shape: tuple[Dim | None, ...]

    def infer(self, check: Inference, *items: TensorType) -> ListType:
        expect(self, self.dtype in DTYPES, f"the dtype {self.dtype} is not supported")
        result = ListType(self.dtype, self.shape)
        for item in items:
            result = _admit(self, result, item)
        return result

    def kernel(self, *items: np.ndarray) -> Arrays:
        return list(items)


@attributes
class ListLength(Op):
    def infer(self, check: Inference, items: ListType) -> TensorType:
        _check(self, items)
        return TensorType(INT64, ())

    def kernel(self, items: Arrays) -> np.ndarray:
        return np.array(len(items), INT64)


@attributes
class ListAppend(ListEdit):
    def infer(self, check: Inference, items: ListType, item: TensorType) -> ListType:
        return _admit(self, _check(self, items), item)

    def update(self, items: Arrays, item: np.ndarray) -> Arrays:
        items.append(item)
        return items


@attributes
class ListGet(Positional):
    def infer(self, check: Inference, items: ListType, position: TensorType) -> TensorType:
        shape = _check(self, items, position).shape
        return TensorType(items.dtype, tuple(check.fresh() if dim is None else dim for dim in shape))

    def kernel(self, items: Arrays, position: np.ndarray) -> np.ndarray:
        return items[int(position)]


@attributes
class ListSet(ListEdit, Positional):
    def infer(self, check: Inference, items: ListType, position: TensorType, item: TensorType) -> ListType:
        return _admit(self, _check(self, items, position), item)

    def update(self, items: Arrays, position: np.ndarray, item: np.ndarray) -> Arrays:
        items[int(position)] = item
        return items


@attributes
class ListDelete(ListEdit, Positional):
    def infer(self, check: Inference, items: ListType, position: TensorType) -> ListType:
        return _check(self, items, position)

    def update(self, items: Arrays, position: np.ndarray) -> Arrays:
        del items[int(position)]
        return items


@attributes
class ListConcat(Positional):
    """Joins the items along `axis`, a new one if `stack`. It fails if there are none, or they differ."""

    axis: int
    stack: bool = False

    def infer(self, check: Inference, items: ListType) -> TensorType:
        check_axes(self, [self.axis], _check(self, items).rank + self.stack)
        shape = items.shape
        shape = (
            (*shape[: self.axis], None, *shape[self.axis :])
            if self.stack
            else replace_at(shape, self.axis, None)
        )
        return TensorType(items.dtype, tuple(check.fresh() if dim is None else dim for dim in shape))

    def kernel(self, items: Arrays) -> np.ndarray:
        return np.stack(items, self.axis) if self.stack else np.concatenate(items, self.axis)
