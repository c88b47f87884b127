"""Keeps activations channels-last from one convolution to the next.

A convolution gives its result as a transposed view of a channels-last tensor. That transpose sinks
through the ops that follow, until it meets its inverse in front of the next convolution.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, FLOAT64, Block, Op, Value, dims
from graphlift_runtime.native.dense.packing import SwapAxes
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.optimize import Simplifier

FLOATS = (FLOAT32, FLOAT64)
# Fewer channels than this are read where they lie, a plane apart.
FEW_CHANNELS = 8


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
        view = self.emit(ops.Transpose(to_last(rank)), x)
        return self._laid_out(view, rank - 1) if view.node and view.node.inputs == (x,) else view

    def _laid_out(self, view: Value, split: int) -> Value:
        """A row-major copy of a transpose that exchanged the axes before `split` with those after it."""
        assert view.node
        sizes = dims.product(view.shape[split:]), dims.product(view.shape[1:split])
        if min(map(estimate, sizes)) < FEW_CHANNELS or view.dtype not in FLOATS:
            return view
        matrices = self.emit(ops.Reshape((view.shape[0], *sizes)), view.node.inputs[0])
        return self.emit(ops.Reshape(view.shape), self.emit(SwapAxes(), matrices))

    def _row_major(self, x: Value) -> Value:
        is_plain = x in self._views and x.node and x.node.op == ops.Transpose(to_first(x.ndim))
        return self._laid_out(x, 2) if is_plain else x

    def block(self, block: Block) -> list[Value]:
        return [self._row_major(x) for x in super().block(block)]

    def channels_first(self, x: Value) -> Value:
        view = self.emit(ops.Transpose(to_first(x.ndim)), x)
        self._views.add(view)
        return view

    def emit(self, op: Op, *operands: Value) -> Any:
        if isinstance(op, ops.Windows):
            operands = (self._row_major(operands[0]),)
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
