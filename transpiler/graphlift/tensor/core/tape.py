"""What eager ops leave behind for the backward pass."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphlift_runtime import ops

# The gradients of these ops read masks, indices and shapes, but no float: so zeros give zeros.
LINEAR = frozenset(
    [
        *(ops.Add, ops.Sub, ops.Neg, ops.Sum, ops.Where, ops.WithGradientOf),
        *(ops.Cast, ops.Real, ops.Imag, ops.Complex),
        *(ops.Reshape, ops.Conform, ops.Transpose, ops.Expand, ops.Concat, ops.Pad, ops.Windows, ops.Fold),
        *(ops.Slice, ops.SetValue, ops.Gather, ops.Fourier),
    ]
)


class Cleared(enum.Enum):
    """A `_grad` of zeros. Nothing is stored, so the next backward pass has nothing to read and add."""

    CLEARED = "cleared"


CLEARED = Cleared.CLEARED


class Layout(NamedTuple):
    """What is kept of an array whose elements no gradient reads."""

    dtype: np.dtype
    shape: tuple[int, ...]
    ndim: int


class Origin(NamedTuple):
    """The step that made a tensor, and which of its results the tensor is."""

    step: Step
    position: int


@dataclass(eq=False, slots=True)
class Step:
    """One op as it ran. For each operand, `sources` has where its gradient goes: an `Origin`, a
    leaf tensor, or `None`. The arrays never change: a tensor that shares one copies it before a write.

    A backward pass that does not retain the graph sets `op` to `None` and lets the arrays go.
    """

    op: Any
    sources: list[Any]
    operands: list[Any]
    results: list[Any]
    # By the position of a result: its hooks, and a weak reference to it if it retains its gradient.
    hooks: dict[int, Any] | None = None
    retained: dict[int, Any] | None = None


def freed_origin() -> Origin:
    """The origin of a result whose graph a backward pass inside a Program has used up."""
    return Origin(Step(None, [], [], [None]), 0)
