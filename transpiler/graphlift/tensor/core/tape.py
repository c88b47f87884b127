"""What eager ops leave behind for the backward pass."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Origin(NamedTuple):
    """The step that made a tensor, and which of its results the tensor is."""

    step: Step
    position: int


@dataclass(eq=False, slots=True)
class Step:
    """One op as it ran. For each operand, `sources` has where its gradient goes: an `Origin`, a
    leaf tensor, or `None`. The arrays never change: a tensor that shares one copies it before a write."""

    op: Any
    sources: list[Any]
    operands: list[np.ndarray]
    results: list[np.ndarray]
