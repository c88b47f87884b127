"""Replaces composite ops by their decompositions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..ir import Op, Program, Value
from .rewriter import Rewriter


def decompose(program: Program, wanted: Callable[..., bool] = lambda op, *operands: True) -> Program:
    """`wanted(op, *operands)` picks among the ops that have a decomposition."""

    class Decomposer(Rewriter):
        def emit(self, op: Op, *operands: Value) -> Any:
            if hasattr(op, "decompose") and wanted(op, *operands):
                return op.decompose(self.emit, *operands)
            return super().emit(op, *operands)

    return Decomposer().rewrite(program)
