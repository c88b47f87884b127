"""Counts the machine's clock ticks by source line."""

from __future__ import annotations

from collections import defaultdict

from graphlift_runtime.errors import Location
from graphlift_runtime.native.llvm import I64, Builder, Value
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.loops.steps import Step, Tiled, work_of


class Timer:
    def __init__(self, b: Builder, counters: Value) -> None:
        self.b, self._counters = b, b.view(counters, I64)
        # For each counter, the lines that share it, and how large a part is each one's.
        self.shares: list[dict[Location | None, float]] = []
        self._last = b.variable(b.clock())

    def charge(self, step: Step) -> None:
        """Count the time since the last charge."""
        parts = step.nests if isinstance(step, Tiled) else [step]
        weights = [estimate(work_of(part)) + 1 for part in parts]
        shares: dict[Location | None, float] = defaultdict(float)
        for part, weight in zip(parts, weights):
            shares[part.location] += weight / sum(weights)
        now, counter = self.b.clock(), self._counters + len(self.shares)
        self.b.store(counter, self.b.load(counter) + (now - self._last.value))
        self._last.set(now)
        self.shares.append(shares)
