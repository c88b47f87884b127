"""Branches, loops, run-time checks and output."""

from __future__ import annotations

import contextvars
from typing import Any

import numpy as np

from ..errors import RunError
from ..ir import Effect, Inference, Op, Requirement, TensorType
from .rules import ANY, attributes, common_dtype, expect

# While this is set, `report` ops add (op, arrays) to it and print nothing.
REPORTS: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("reports", default=None)


@attributes
class Cond(Op):
    """Runs the first block if its operand, a bool scalar, is true, and else the second."""


@attributes
class While(Op):
    """Takes a bool scalar and the first carried values. While the bool is true, runs the block,
    which takes the carried values and gives the next bool and the next values."""


@attributes
class Check(Op):
    """Fails with `message` unless its operand, a bool scalar, is true."""

    message: str

    def infer(self, check: Inference, holds: TensorType) -> tuple[()]:
        common_dtype(self, "b", holds)
        expect(self, holds.rank == 0, "it takes a scalar")
        return ()

    def kernel(self, holds: np.ndarray) -> tuple[()]:
        if not holds:
            raise RunError(self.message)
        return ()

    def effect(self, *operands: Any) -> Effect:
        return Effect.RAISES


@attributes
class Require(Op):
    """Nothing but a requirement on sizes, which stands in the node's `requires` like any other."""

    requirement: Requirement

    def infer(self, check: Inference) -> tuple[()]:
        if not self.requirement.relation.decide():
            check.requires.append(self.requirement)
        return ()

    def kernel(self) -> tuple[()]:
        return ()


@attributes
class Report(Op):
    """Prints its operands between the pieces of `text`, or hands them to the caller under `tag`."""

    tag: int
    text: tuple[str, ...]

    def infer(self, check: Inference, *values: TensorType) -> tuple[()]:
        for value in values:
            common_dtype(self, ANY, value)
        return ()

    def kernel(self, *values: np.ndarray) -> tuple[()]:
        if (reports := REPORTS.get()) is not None:
            reports.append((self, [np.array(value) for value in values]))
        else:
            print("".join(f"{piece}{value}" for piece, value in zip(self.text, (*values, ""))), end="")
        return ()

    def effect(self, *operands: Any) -> Effect:
        return Effect.OBSERVED
