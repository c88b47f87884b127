"""Keeps activations channels-last from one convolution to the next.

A convolution gives its result as a transposed view of a channels-last tensor. That transpose sinks
through the ops that follow, until it meets its inverse in front of the next convolution.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Op, Value
from graphlift_runtime.optimize import Simplifier


def to_last(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


def to_first(rank: int) -> tuple[int, ...]:
    return (0, rank - 1, *range(1, rank - 1))


class ChannelsLast(Simplifier):
    def __init__(self) -> None:
        super().__init__()
        self._views: set[Value] = set()

    def is_channels_last(self, x: Value) -> bool:
        return x in self._views

    def channels_last(self, x: Value, rank: int) -> Value:
        """`x`, broadcast to `rank` axes, with the second axis moved to the end."""
        if not x.ndim:
            return x
        x = self.emit(ops.Reshape((1,) * (rank - x.ndim) + x.shape), x)
        return self.emit(ops.Transpose(to_last(rank)), x)

    def channels_first(self, x: Value) -> Value:
        view = self.emit(ops.Transpose(to_first(x.ndim)), x)
        self._views.add(view)
        return view

    def emit(self, op: Op, *operands: Value) -> Any:
        result = super().emit(op, *operands)
        rank = max((x.ndim for x in operands), default=0)
        if not any(x in self._views and x.ndim == rank for x in operands):
            return result
        moved = _moved(op, rank)
        if moved is None or op.effect(*(x.type for x in operands)):
            return result
        last = self.emit(moved, *(self.channels_last(x, rank) for x in operands))
        return self.channels_first(last) if last.ndim == rank else last


def _moved(op: Op, rank: int) -> Op | None:
    """The op that does the same to channels-last operands, if there is one."""
    order, place = to_last(rank), to_first(rank)
    match op:
        case ops.Elementwise() | ops.Where() | ops.Cast():
            return op
        case ops.Concat(axis):
            return ops.Concat(place[axis])
        case ops.Pad(pads):
            return ops.Pad(tuple(pads[axis] for axis in order))
        case ops.Expand(shape) if len(shape) == rank:
            return ops.Expand(tuple(shape[axis] for axis in order))
        case ops.Slice(index) if all(isinstance(entry, ops.Span) for entry in index):
            return ops.Slice(tuple(index[axis] for axis in order))
        # Without `keepdim`, the axes that remain must be in the same order either way.
        case ops.Reduce(axes, keepdim) if keepdim or 1 in axes or set(range(2, rank)) <= set(axes):
            return replace(op, axes=tuple(sorted(place[axis] for axis in axes)))
    return None
