"""What the definitions of ops share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ir import Op, TensorType

ANY, NUMBER, REAL, INEXACT, FLOAT, INTEGER, BITS = "biufc", "iufc", "biuf", "fc", "f", "iu", "biu"


if TYPE_CHECKING:
    from dataclasses import dataclass as attributes
else:
    # Hashable but not frozen: eager mode makes an op for each call, and freezing triples that cost.
    attributes = dataclass(unsafe_hash=True)


def common_dtype(op: Op, kinds: str, *operands: Any) -> np.dtype:
    """The one dtype of these tensor types, which must be of one of NumPy's `kinds`."""
    if not operands or not all(isinstance(operand, TensorType) for operand in operands):
        raise TypeError(f"{op.name} takes tensors")
    dtype = operands[0].dtype
    if dtype.kind not in kinds or any(operand.dtype != dtype for operand in operands):
        raise TypeError(f"{op.name} does not take {' and '.join(str(x.dtype) for x in operands)}")
    return dtype


def expect(op: Op, condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"{op.name}: {problem}")


def check_axes(op: Op, axes: Sequence[int], rank: int) -> None:
    fine = len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes)
    expect(op, fine, f"axes {list(axes)} do not fit a tensor of rank {rank}")


def replace_at(items: tuple[Any, ...], position: int, *new: Any) -> tuple[Any, ...]:
    return (*items[:position], *new, *items[position + 1 :])


class Movement(Op, abstract=True):
    """Moves elements without reading them, so its kernel moves symbolic data as well."""

    def infer_data(self, *operands: np.ndarray) -> np.ndarray:
        return self.kernel(*operands)
