"""Runs the Program of one trace on the weights that its Layers hold now."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift_runtime.backends import Executable, Run, compile_program
from graphlift_runtime.ir import Program

from ..tensor.core import Tensor, changes, present, root_of

# A weight that has changed before this many calls in a row is passed as an input from then on.
MAX_REBINDS = 3


class Runner:
    """`run` takes the arrays of `program.inputs`; the weights are bound, and so packed, once."""

    def __init__(self, program: Program, backend: str, check_layers: Callable[[], Any], watched: int) -> None:
        self.program, self.backend, self._check_layers = program, backend, check_layers
        self._watched = watched  # how many of `tensors` the Program does not write itself
        self.count = -1
        self.miss: Any = None
        self.tensors: Sequence[Tensor] = ()  # all that the Layers hold, the Program's weights first
        self.settings: list[Any] = []
        self.run: Run = self._bind_and_run
        self._lock = threading.Lock()
        self._executable: Executable | None = None
        self._bound: list[tuple[Tensor, int]] = []
        self._thawed: list[int] = []
        self._rebinds = self._calls = 0

    def refresh(self) -> None:
        """Look at the Layers again, after something has changed somewhere."""
        count, found = changes.count, self._check_layers()
        if isinstance(found, tuple):
            self.hold(found[0], found[1], count)
        else:
            self.miss, self.count = found, count

    def hold(self, tensors: Sequence[Tensor], settings: list[Any], count: int) -> None:
        """Take what the Layers held when `changes.count` was `count`."""
        self.miss, self.tensors, self.settings = None, tensors, settings
        for tensor in tensors[: self._watched]:
            root_of(tensor)._watched = True
        if self._changed_weights():
            self.run = self._bind_and_run
        self.count = count

    @property
    def weights(self) -> Sequence[Tensor]:
        return self.tensors[: len(self.program.weights)]

    @property
    def executable(self) -> Executable:
        if self._executable is None:
            program = self.program
            frozen = [weight for n, weight in enumerate(program.weights) if n not in self._thawed]
            inputs = [*program.inputs, *(program.weights[n] for n in self._thawed)]
            self._executable = compile_program(
                dataclasses.replace(program, inputs=inputs, weights=frozen), self.backend
            )
        return self._executable

    def _changed_weights(self) -> list[int]:
        pairs = enumerate(zip(self.weights, self._bound))
        changed = [
            n for n, (now, (then, version)) in pairs if now is not then or present(now)._version != version
        ]
        return [n for n in changed if n not in self._thawed]

    def _bind_and_run(self, *inputs: np.ndarray) -> tuple[Any, ...]:
        with self._lock:
            if self.run == self._bind_and_run:
                self._bind()
        return self.run(*inputs)

    def _bind(self) -> None:
        self._rebinds = self._rebinds + 1 if self._calls <= 1 else 1
        if self._rebinds > MAX_REBINDS:
            self._thawed, self._executable, self._rebinds = self._thawed + self._changed_weights(), None, 0
        weights = [present(tensor) for tensor in self.weights]
        run = self.executable.bind([x._data for n, x in enumerate(weights) if n not in self._thawed])
        self._bound, self._calls = [(tensor, tensor._version) for tensor in weights], 0
        if self._thawed:
            frozen, thawed = run, self._thawed
            run = lambda *inputs: frozen(*inputs, *[present(self.tensors[n])._data for n in thawed])  # noqa: E731

        def counted(*inputs: np.ndarray) -> tuple[Any, ...]:
            self._calls += 1
            if self._calls > 1 and self.run is counted:
                self.run = run
            return run(*inputs)

        self.run = counted
