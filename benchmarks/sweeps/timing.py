"""Runs the cases in one package, graphlift or torch."""

import ast
import importlib
import math
import pickle
import re
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cases import CASES, Case
from .inputs import SIDES, arrays, parameter

SECONDS_EACH, LEAST_CALLS, MOST_SAMPLES = 0.015, 3, 1000


class Run(NamedTuple):
    seconds: float
    # Evenly spaced elements of each result.
    samples: list[np.ndarray]


def selected(pattern: str) -> list[Case]:
    return [case for case in CASES if re.search(pattern, case.ours)]


class Subject:
    """A package, with the inputs of one size as its tensors."""

    def __init__(self, package: str, n: int) -> None:
        m, self.is_torch = importlib.import_module(package), package == "torch"
        self.to_tensor = m.tensor if self.is_torch else m.to_tensor
        self.tensors = {name: self.to_tensor(array) for name, array in arrays(n).items()}
        own = (
            {"batch_first": {"batch_first": True}}
            if self.is_torch
            else {"batch_first": {}, "V": m.vision.ops}
        )
        self.m, self.names = m, {"m": m, "nn": m.nn, "F": m.nn.functional, "n": n, **own}

    def prepared(self, case: Case) -> tuple[Callable[..., Any], list[Any]]:
        """The call as a function, and its arguments. A layer is built here, once."""
        text, names = str(case.theirs if self.is_torch else case.ours), dict(self.names)
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Call):
                source = str(ast.get_source_segment(text, node.func))
                # Only a layer that may draw at random is left in training mode.
                names["layer"] = self._filled(eval(source, names), is_training=not case.is_checked)
                text = text.replace(source, "layer")
        used = sorted({n.id for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Name)} & {*self.tensors})
        return eval(f"lambda {', '.join(used)}: {text}", names), [self.tensors[name] for name in used]

    def _filled(self, layer: Any, is_training: bool) -> Any:
        for weight in layer.parameters():
            if weight.requires_grad:
                weight.detach().copy_(self.to_tensor(parameter(list(weight.shape))))
        layer.train() if is_training else layer.eval()
        return layer

    def runs(self, case: Case) -> list[Run]:
        """In eager mode and, for graphlift, converted."""
        function, given = self.prepared(case)
        with self.m.no_grad():
            converted = [] if self.is_torch else [self.m.jit.to_static(function, full_graph=True)]
            return [_run(each, given) for each in (function, *converted)]


def _samples(result: Any) -> list[np.ndarray]:
    if isinstance(result, list | tuple):
        return [sample for part in result for sample in _samples(part)]
    flat = np.ravel(result.resolve_conj() if hasattr(result, "resolve_conj") else result)
    return [flat[:: flat.size // MOST_SAMPLES | 1].copy()]


def _run(function: Callable[..., Any], given: list[Any]) -> Run:
    samples = _samples(function(*given))
    best, calls, begun = math.inf, 0, time.perf_counter()
    while (start := time.perf_counter()) < begun + SECONDS_EACH * (1 if calls >= LEAST_CALLS else 5):
        function(*given)
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return Run(best, samples)


def measure(package: str, cases: list[Case]) -> dict[Case, dict[str, list[Run]]]:
    subjects = {size: Subject(package, n) for size, n in SIDES.items()}
    return {case: {size: subject.runs(case) for size, subject in subjects.items()} for case in cases}


def measure_torch(path: str) -> None:
    """Replace the cases that are pickled at `path` by their runs."""
    warnings.simplefilter("ignore")
    Path(path).write_bytes(pickle.dumps(measure("torch", pickle.loads(Path(path).read_bytes()))))
