"""Seeded inputs for a Program, and the plain model's results on them."""

from __future__ import annotations

import contextlib
import io
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from graphlift_runtime.ir import Dim, Program, Value
from graphlift_runtime.signature import Signature
from graphlift_runtime.storage import Method

from ..tensor.core.recorder import is_library_file
from .faults import Fault, describe_error, users_code

# Takes an array for each input of the Program, and gives the outputs as the model nests them.
Reference = Callable[[list[np.ndarray]], Any]


class Trial(NamedTuple):
    """Sizes for an open first axis and for other open axes, and the ranges of the values."""

    first: int
    other: int
    sizes_differ: bool
    floats: tuple[float, float]
    integers: tuple[int, int]  # they are often indices or lengths, so they stay small


# A model may take only some sizes and values, so these are tried in order until enough have run.
TRIALS = (
    Trial(2, 5, True, (-1, 1), (0, 3)),
    Trial(1, 1, False, (0, 2), (0, 1)),
    Trial(3, 8, False, (-1, 1), (0, 3)),
    Trial(2, 32, False, (0, 2), (0, 1)),
    Trial(1, 64, False, (1, 3), (1, 1)),
    Trial(1, 224, False, (0, 2), (0, 1)),
)
# With many open axes, the larger trials would not fit in memory.
MAX_GROWTH = 1 << 24
# Seeded values may keep a loop from ever ending.
MAX_RUNS_OF_A_LINE = 20_000


@dataclass
class Sample:
    inputs: list[np.ndarray]
    expected: Any

    def describe(self, method: Method) -> str:
        shapes = [f"{name}{list(x.shape)}" for name, x in zip(method.input_names, self.inputs)]
        return ", ".join(shapes) or "no inputs"


def take_samples(method: Method, reference: Reference, example: dict[str, Any], count: int) -> list[Sample]:
    """The user's example if there is one, or else up to `count` seeded samples."""
    if example:
        inputs = Signature(method).arrays((), example)
        with users_code("the model fails on the example"):
            return [Sample(inputs, reference(inputs))]
    samples, failures = [], []
    for seed, trial in enumerate(TRIALS):
        sizes = _open_sizes(method.program, trial)
        growth = [math.prod(sizes.get(dim, 1) for dim in value.shape) for value in method.program.inputs]
        if seed and max(growth, default=1) > MAX_GROWTH:
            continue
        random = np.random.default_rng(seed)
        inputs = [_seeded(value, sizes, trial, random) for value in method.program.inputs]
        try:
            with _bounded_loops(), contextlib.redirect_stdout(io.StringIO()):
                samples.append(Sample(inputs, reference(inputs)))
        except (Exception, EndlessLoop) as error:
            failures.append(error)
        if len(samples) == count:
            break
    if not samples:
        problem = describe_error(failures[0])
        raise Fault(f"the model fails on seeded values, so give it real ones with --example: {problem}")
    return samples


def _open_sizes(program: Program, trial: Trial) -> dict[Dim, int]:
    sizes: dict[Dim, int] = {}
    for value in program.inputs:
        for symbol, axis in value.bare_symbols():
            sizes.setdefault(
                symbol.dim, (trial.other if axis else trial.first) + trial.sizes_differ * len(sizes)
            )
    return sizes


def _seeded(value: Value, sizes: dict[Dim, int], trial: Trial, random: np.random.Generator) -> np.ndarray:
    shape = [sizes.get(dim, dim) for dim in value.shape]
    if value.dtype.kind in "fc":
        return np.array(random.uniform(*trial.floats, shape), value.dtype)
    return np.array(random.integers(*trial.integers, shape, endpoint=True), value.dtype)


class EndlessLoop(BaseException):
    """No `Exception`, so that the model's handlers let it pass."""


@contextlib.contextmanager
def _bounded_loops() -> Iterator[None]:
    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        runs: Counter[int] = Counter()

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            runs[frame.f_lineno] += 1
            if runs[frame.f_lineno] > MAX_RUNS_OF_A_LINE:
                raise EndlessLoop(f"a line has run {MAX_RUNS_OF_A_LINE:,} times")
            return on_line

        return None if is_library_file(frame.f_code.co_filename) else on_line

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)
