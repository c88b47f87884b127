"""Picks the backend that runs a Program."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from .interpreter import Interpreter
from .ir import Node, Program
from .optimize import optimize, split_weights

# Takes an array for each input, of the right dtype and shape. Gives one for each output (a list of
# arrays for a list), shared with nothing else; see `Program.updates` for the exception.
Run = Callable[..., tuple[Any, ...]]
BACKENDS = {"native": "native", "CINN": "native", "numpy": "numpy", None: "numpy"}


class Executable(Protocol):
    @property
    def fallbacks(self) -> Sequence[Node]:
        """The nodes for which native code calls back to NumPy."""

    def bind(self, weights: Iterable[np.ndarray]) -> Run:
        """Do the work that depends on the weights alone. They must not change while the result is used."""


class _Interpreted:
    fallbacks: Sequence[Node] = ()

    def __init__(self, program: Program) -> None:
        self._prepare, self._main = map(Interpreter, split_weights(optimize(program)))

    def bind(self, weights: Iterable[np.ndarray]) -> Run:
        return self._main.bind(self._prepare.evaluate(weights))


def backend_name(backend: str | None) -> str:
    """The backend that will run, "native" or "numpy": the latter where llvmlite is absent."""
    if backend not in BACKENDS:
        raise ValueError(f"unknown backend {backend!r}: use 'native' or 'numpy'")
    return BACKENDS[backend] if importlib.util.find_spec("llvmlite") else "numpy"


def compile_program(program: Program, backend: str | None = "native") -> Executable:
    if backend_name(backend) == "native":
        return importlib.import_module(".native", __package__).compile_program(program)
    return _Interpreted(program)
