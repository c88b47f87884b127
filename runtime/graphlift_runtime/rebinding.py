"""Runs a Program whose weights may be replaced between calls."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .backends import Executable, Run, compile_program
from .errors import ModelError
from .ir import Program


class RebindingRun:
    """Compiles on first use. The arrays given as weights must never change: pass new ones instead."""

    def __init__(self, program: Program, backend: str | None = "native") -> None:
        self.program, self.backend = program, backend
        self._bound: tuple[Sequence[np.ndarray], Run] | None = None

    @functools.cached_property
    def _executable(self) -> Executable:
        return compile_program(self.program, self.backend)

    def __call__(self, weights: Sequence[np.ndarray], inputs: Sequence[np.ndarray]) -> tuple[Any, ...]:
        bound = self._bound
        if bound is None or not all(map(operator.is_, weights, bound[0])):
            check_weights(self.program, weights)
            bound = self._bound = (weights, self._executable.bind(weights))
        return bound[1](*inputs)


def check_weights(program: Program, weights: Sequence[Any]) -> None:
    for value, given in zip(program.weights, weights, strict=True):
        if (given.dtype, given.shape) != (value.dtype, value.shape):
            raise ModelError(
                f"the weight `{value.name}` has become {given.dtype}{list(given.shape)}; "
                f"the program needs {value.dtype}{list(value.shape)}"
            )
