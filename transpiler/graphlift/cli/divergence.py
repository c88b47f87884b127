"""Finds the first source line at which a Program stops computing what the plain model does.

Both run with every value noted. The Program is optimised, so values are matched by content, not by
order: a line differs if the Program has ops from it, yet never computes the line's last result.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift_runtime import RunError, ops
from graphlift_runtime.backends import compile_program
from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Node, TensorType, Value
from graphlift_runtime.optimize import Rewriter
from graphlift_runtime.storage import Model

from ..tensor.core import context, setting
from ..tensor.core.recorder import user_location
from .comparison import tolerance

SKETCH_SIZE = 512


class Sketch(NamedTuple):
    """Enough of an array to tell it from others: evenly spaced elements, and the mean."""

    dtype: np.dtype
    shape: tuple[int, ...]
    elements: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray) -> Sketch:
        spaced = array.flat[:: array.size // SKETCH_SIZE + 1]
        with np.errstate(all="ignore"):
            return cls(array.dtype, array.shape, np.append(spaced, array.mean() if array.size else 0))


def first_differing_line(
    model: Model, run_plain: Callable[[], Any], inputs: list[np.ndarray]
) -> Location | None:
    computed = collections.defaultdict(list)
    for sketch in _program_values(model, inputs):
        computed[sketch.dtype, sketch.shape].append(sketch.elements)
    stacked = {kind: np.stack(rows) for kind, rows in computed.items()}
    made = {
        (node.location[:2], value.dtype, value.ndim)
        for node in model.main.program.body.walk()
        for value in node.outputs
        if node.location
    }
    for location, (dtype, shape, elements) in _line_results(run_plain):
        if (location[:2], dtype, len(shape)) in made:
            rows = stacked.get((dtype, shape), np.empty((0, len(elements))))
            is_close = np.isclose(rows, elements, rtol=0, atol=tolerance(elements, dtype), equal_nan=True)
            if not is_close.all(axis=1).any():
                return location
    return None


def _line_results(run_plain: Callable[[], Any]) -> list[tuple[Location, Sketch]]:
    """The last result of each visit to a line."""
    results: list[tuple[Location, Sketch]] = []
    run_kernel = context.quietly

    def noting(kernel: Callable[..., Any], *operands: Any) -> Any:
        result = run_kernel(kernel, *operands)
        if isinstance(result, np.ndarray | np.generic) and (location := user_location()):
            if results and results[-1][0] == location:
                results.pop()
            results.append((location, Sketch.of(np.asarray(result))))
        return result

    with setting(quietly=noting):
        run_plain()
    return results


class _Reporting(Rewriter):
    def node(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        results = super().node(node, operands)
        for value in results:
            if isinstance(value.type, TensorType):
                self.builder.emit(ops.Report(0, ()), value)
        return results


class _Sketches(list[Any]):
    def append(self, report: Any) -> None:
        self.extend(map(Sketch.of, report[1]))


def _program_values(model: Model, inputs: list[np.ndarray]) -> list[Sketch]:
    weights = model.weights_of(model.main)
    run = compile_program(_Reporting().rewrite(model.main.program)).bind(weights)
    sketches = _Sketches(map(Sketch.of, [*inputs, *weights]))
    token = ops.REPORTS.set(sketches)
    try:
        with contextlib.suppress(RunError):
            run(*inputs)
    finally:
        ops.REPORTS.reset(token)
    return sketches
