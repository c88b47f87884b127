"""Whether an exported model's outputs are the plain model's, within rounding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphlift_runtime.storage import Slot, Tree

# Of the largest magnitude in the tensor, since a sum's error does not shrink with its result.
RELATIVE_TOLERANCE, HALF_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-3, 2e-2, 1e-6


def tolerance(expected: np.ndarray, dtype: np.dtype) -> float:
    if dtype.kind not in "fc":
        return 0
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return ABSOLUTE_TOLERANCE + scale * (HALF_TOLERANCE if dtype == np.float16 else RELATIVE_TOLERANCE)


def differences(tree: Tree, outputs: Sequence[Any], expected: Any) -> Iterator[tuple[int | None, str]]:
    """Each way in which `outputs`, nested as `tree`, differ from `expected`, after the output's index."""
    if isinstance(tree, Slot):
        if problem := _difference(outputs[tree.index], expected):
            yield tree.index, problem
    elif isinstance(tree, dict) and isinstance(expected, dict) and tree.keys() == expected.keys():
        for key, item in tree.items():
            yield from differences(item, outputs, expected[key])
    elif isinstance(tree, list | tuple) and isinstance(expected, list | tuple) and len(tree) == len(expected):
        for item, wanted in zip(tree, expected):
            yield from differences(item, outputs, wanted)
    elif type(tree) is not type(expected) or tree != expected:
        yield None, "has another structure, or another constant in it"


def _difference(got: Any, given: Any) -> str | None:
    if isinstance(got, list):
        if not isinstance(given, list | tuple) or len(got) != len(given):
            return "is a list of another length"
        return next(filter(None, map(_difference, got, given)), None)
    expected = np.asarray(given)
    # A Python number has no dtype of its own.
    if got.shape != expected.shape or (got.dtype != expected.dtype and not isinstance(given, int | float)):
        return f"is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if got.dtype.kind in "fc":
        wrong = ~np.isclose(got, expected, rtol=0, atol=tolerance(expected, got.dtype), equal_nan=True)
    else:
        wrong = got != expected
    if not wrong.any():
        return None
    place = np.argwhere(wrong)[0].tolist()
    where = f" at {place} ({wrong.sum():,} of {wrong.size:,} elements differ)" if place else ""
    return f"is {got[tuple(place)]!s}, not {expected[tuple(place)]!s}{where}"
