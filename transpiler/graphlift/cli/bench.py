"""`graphlift bench`: how long a model takes on each backend, and on which lines."""

from __future__ import annotations

import contextlib
import io
import statistics
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from graphlift_runtime.backends import backend_name, compile_program
from graphlift_runtime.errors import Location
from graphlift_runtime.storage import Model

from .faults import note
from .samples import Reference, take_samples
from .summary import Rows, print_table

TIMED_SECONDS, LEAST_RUNS = 0.5, 3
SHOWN_LINES = 15


def print_timings(model: Model, plain: Reference, example: dict[str, Any]) -> None:
    method, weights = model.main, model.weights_of(model.main)
    (sample,) = take_samples(method, plain, example, 1)
    has_native = backend_name("native") == "native"
    if not has_native:
        note("note: llvmlite is not installed, so there is no native code to time")
    with contextlib.redirect_stdout(io.StringIO()):
        seconds = {"eager": _median_seconds(lambda: plain(sample.inputs))}
        for label, backend in [("interpreter", "numpy"), ("native", "native")][: 1 + has_native]:
            executable: Any = compile_program(method.program, backend)
            seconds[label] = _median_seconds(executable.bind(weights), *sample.inputs)
        by_line = executable.profile(weights, sample.inputs) if has_native else {}

    rows: Rows = [(label, _duration(t), f"{seconds['eager'] / t:.1f}x") for label, t in seconds.items()]
    print_table(f"Median time of a call on {sample.describe(method)}", rows, right=(1, 2))
    if has_native:
        total = sum(by_line.values()) or 1
        slowest = sorted(by_line.items(), key=lambda item: -item[1])[:SHOWN_LINES]
        rows = [(f"{t / total:.0%}", _duration(t), *_line(model, place)) for place, t in slowest]
        print_table("\nNative time by source line", rows, right=(0, 1))
        fallbacks = Counter((node.op.name, node.location) for node in executable.fallbacks)
        print_table("\nOps that fall back to NumPy", [(op, *_line(model, place)) for op, place in fallbacks])


def _median_seconds(function: Callable[..., Any], *arguments: Any) -> float:
    function(*arguments)
    times: list[float] = []
    deadline = time.perf_counter() + TIMED_SECONDS
    while (start := time.perf_counter()) < deadline or len(times) < LEAST_RUNS:
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.1f} {unit}"


def _line(model: Model, location: Location | None) -> tuple[str, str]:
    if location is None:
        return "", ""
    return location.short, model.source.get(location[:2], "").strip()
