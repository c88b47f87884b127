"""The NumPy backend: the reference, and the backend that runs anywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..errors import RunError
from ..ir import Program
from .frame import Frame
from .translate import Translation


class Interpreter:
    """Runs a Program as it stands, with no optimisation."""

    def __init__(self, program: Program) -> None:
        self._translation = translation = Translation(program)
        self._donated = list(program.updates.values())
        self._spare = [None] * (len(translation.slots) - len(program.inputs) - len(program.weights))
        slots = [translation.slots[value] for value in program.outputs]
        self._results = [(slot, program.updates.get(position)) for position, slot in enumerate(slots)]

    def bind(self, weights: Sequence[np.ndarray] = ()) -> Callable[..., tuple[Any, ...]]:
        def run(*inputs: Any) -> tuple[Any, ...]:
            frame = self._run(Frame((*inputs, *weights, *self._spare)))
            # A result that is taken holds a reference, so a second output of the same buffer is a copy.
            results = self._results
            return tuple(
                [frame.result(slot, own is not None and frame[slot] is inputs[own]) for slot, own in results]
            )

        return run

    def evaluate(self, arguments: Iterable[np.ndarray]) -> list[Any]:
        """The outputs for these inputs and weights, without copying those that are views of them."""
        frame = self._run(Frame((*arguments, *self._spare)))
        return [np.asarray(frame[slot]) for slot, _ in self._results]

    @np.errstate(all="ignore")
    def _run(self, frame: Frame) -> Frame:
        if self._donated:
            frame.donate(self._donated)
        try:
            self._translation.entry(frame)
        except BaseException as error:
            frame.roll_back()
            if not isinstance(error, RunError | ArithmeticError | LookupError | ValueError):
                raise
            node = self._translation.failed_node(error.__traceback__)
            raise RunError(getattr(error, "message", str(error)), node.location if node else None) from None
        return frame
