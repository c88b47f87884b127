"""The running state of one reduction."""

from __future__ import annotations

import functools
import math

from graphlift_runtime.ir import Dim
from graphlift_runtime.native.emit.point import Point
from graphlift_runtime.native.llvm import I32, I64, Builder, Type, Value
from graphlift_runtime.native.loops.arithmetic import COMBINERS
from graphlift_runtime.native.loops.nest import Write


def _identity(reduction: str, type: Type) -> float:
    if reduction in ("add", "mul"):
        return int(reduction == "mul")
    magnitude = type.bits - (type.kind == "i")
    low, high = (
        (-math.inf, math.inf)
        if type.kind == "f"
        else (-(type.kind == "i") << magnitude, (1 << magnitude) - 1)
    )
    return low if reduction.endswith("max") else high


class Accumulator:
    """One vector of partial results for each of several points that run side by side."""

    def __init__(self, b: Builder, write: Write, lanes: int, count: int) -> None:
        assert write.reduction
        self.b, self.write, self.reduction = b, write, write.reduction
        type = Type.of(write.value.dtype).vector(lanes)
        self.totals = [b.variable(_identity(self.reduction, type), type) for _ in range(count)]

    def add(self, which: int, point: Point, mask: Value | None) -> None:
        total = self.totals[which]
        old = total.value
        # With the new element first, a test for NaN does not wait for the previous step.
        new = COMBINERS[self.reduction](point.value(self.write.value), old)
        total.set(new if mask is None else self.b.select(mask, new, old))

    def each(self, which: int) -> Value:
        """The results of one point, whose lanes are separate reductions."""
        return self.totals[which].value

    def overall(self) -> Value:
        """The result over all points and lanes."""
        combine = COMBINERS[self.reduction]
        return self.b.reduce(functools.reduce(combine, [total.value for total in self.totals]), combine)


class PositionAccumulator(Accumulator):
    """argmax and argmin, along the nest's last axis. The first extreme wins, and NaN is the most extreme."""

    def __init__(self, b: Builder, write: Write, lanes: int, count: int, extent: Dim) -> None:
        super().__init__(b, write, lanes, count)
        self.type = I32 if isinstance(extent, int) and extent < 2**30 else I64
        # Where the vector that held each lane's extreme began.
        self.starts = [b.variable(0, self.type.vector(lanes)) for _ in range(count)]

    def add(self, which: int, point: Point, mask: Value | None) -> None:
        b, total, start = self.b, self.totals[which], self.starts[which]
        x, old = point.value(self.write.value), total.value
        wins = ~(x <= old if self.reduction == "argmax" else x >= old) & old.eq(old)
        wins = wins if mask is None else wins & mask
        total.set(b.select(wins, x, old))
        start.set(b.select(wins, b.cast(b.value(point.index[-1]), self.type), start.value))

    def each(self, which: int) -> Value:
        return self.b.cast(self.starts[which].value, I64)

    def overall(self) -> Value:
        b, totals = self.b, [total.value for total in self.totals]
        combine = COMBINERS[self.reduction.removeprefix("arg")]
        best, lanes = (
            b.reduce(functools.reduce(combine, totals), combine),
            b.iota(totals[0].type.lanes, self.type),
        )
        nowhere = _identity("min", self.type)
        candidates = [
            b.select(total.eq(best) | total.is_nan(), start.value + lanes, nowhere)
            for total, start in zip(totals, self.starts)
        ]
        return b.cast(b.reduce(functools.reduce(b.minimum, candidates), b.minimum), I64)
