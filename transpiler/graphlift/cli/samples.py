"""Seeded inputs for a Program, and the plain model's results on them."""

from __future__ import annotations

import contextlib
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from graphlift_runtime.ir import Dim, Program
from graphlift_runtime.signature import Signature
from graphlift_runtime.storage import Method

from ..tensor.core.recorder import is_library_file
from .faults import Fault, describe_error, users_code

# Takes an array for each input of the Program, and gives the outputs as the model nests them.
Reference = Callable[[list[np.ndarray]], Any]

# A model may take only some sizes and values, so these are tried in order until enough have run.
# (open size of a first axis, of other axes, whether open sizes differ, least value)
TRIALS = (
    (2, 5, True, -1),
    (1, 1, False, 0),
    (3, 8, False, -1),
    (2, 32, False, 0),
    (1, 64, False, 1),
    (1, 224, False, 0),
)
# Seeded values may keep a loop from ever ending.
MAX_RUNS_OF_A_LINE = 50_000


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
        inputs = _seeded_inputs(method.program, np.random.default_rng(seed), *trial)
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


def _seeded_inputs(
    program: Program, random: np.random.Generator, first: int, other: int, differ: bool, least: int
) -> list[np.ndarray]:
    sizes: dict[Dim, int] = {}

    def size_of(axis: int, dim: Dim) -> int:
        return (
            dim
            if isinstance(dim, int)
            else sizes.setdefault(dim, (other if axis else first) + differ * len(sizes))
        )

    arrays = []
    for value in program.inputs:
        shape = [size_of(axis, dim) for axis, dim in enumerate(value.shape)]
        # Integers are often indices or lengths, so they stay small.
        if value.dtype.kind in "fc":
            drawn = random.uniform(least, least + 2, shape)
        else:
            drawn = random.integers(max(least, 0), 2 if value.dtype.kind == "b" or least >= 0 else 4, shape)
        arrays.append(np.asarray(drawn).astype(value.dtype))
    return arrays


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
