"""Keeps activations channels-last from one convolution to the next.

A convolution gives its result as a transposed view of a channels-last tensor. That transpose sinks
through the ops that follow, until it meets its inverse in front of the next convolution.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, FLOAT64, Block, Op, Shape, Value, dims
from graphlift_runtime.native.launch.layouts import SwapAxes
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.optimize import Simplifier

FLOATS = (FLOAT32, FLOAT64)
# Fewer channels than this are read where they lie, a plane apart.
FEW_CHANNELS = 8


def to_last(rank: int) -> tuple[int, ...]:
    return moved_last(tuple(range(rank)))


def moved_last(per_axis: tuple[Any, ...]) -> tuple[Any, ...]:
    return (per_axis[0], *per_axis[2:], per_axis[1])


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
        if x.node and isinstance(x.node.op, ops.Expand) and x.ndim == rank and x not in self._views:
            return self.emit(ops.Expand(moved_last(x.shape)), self.channels_last(x.node.inputs[0], rank))
        x = self.emit(ops.Reshape((1,) * (rank - x.ndim) + x.shape), x)
        view = self.emit(ops.Transpose(to_last(rank)), x)
        is_strided = x not in self._views and view.node and view.node.inputs == (x,)
        return self._laid_out(view, rank - 1) if is_strided else view

    def channels_first(self, x: Value) -> Value:
        view = self.emit(ops.Transpose(to_first(x.ndim)), x)
        self._views.add(view)
        return view

    def block(self, block: Block) -> list[Value]:
        return [self._row_major(x) for x in super().block(block)]

    def emit(self, op: Op, *operands: Value) -> Any:
        result = super().emit(op, *operands)
        rank = max((x.ndim for x in operands), default=0)
        if rank > 3 and op == ops.Transpose(to_first(rank)):
            self._views.add(result)
        if not any(x in self._views and x.ndim == rank for x in operands) or result in self._views:
            return result
        if isinstance(op, ops.Windows) and len(op.size) == rank - 2:
            self._views.add(result)
        elif isinstance(op, ops.Fold) and 2 * len(op.shape) == rank - 2:
            return self._fold(op, operands[0])
        elif (moved := _moved(op, operands[0].shape, rank)) and not op.effect(*(x.type for x in operands)):
            last = super().emit(moved, *(self.channels_last(x, rank) for x in operands))
            return self.channels_first(last) if last.ndim > 2 and _keeps_channels(op) else last
        return result

    def _fold(self, op: ops.Fold, windows: Value) -> Value:
        """The channels become one more axis to fold, with windows of size 1."""
        middle = 2 + len(op.shape)
        last = self.emit(ops.Transpose((*to_last(middle), *range(middle, windows.ndim))), windows)
        fold = ops.Fold((*op.shape, windows.shape[1]), (*op.strides, 1), (*op.dilations, 1))
        return self.channels_first(self.emit(fold, self.emit(ops.Reshape((*last.shape, 1)), last)))

    def _row_major(self, x: Value) -> Value:
        is_plain = x in self._views and x.node and x.node.op == ops.Transpose(to_first(x.ndim))
        return self._laid_out(x, 2) if is_plain else x

    def _laid_out(self, view: Value, split: int) -> Value:
        """A row-major copy of a transpose that exchanged the axes before `split` with those after it."""
        assert view.node
        sizes = dims.product(view.shape[split:]), dims.product(view.shape[1:split])
        if min(map(estimate, sizes)) < FEW_CHANNELS or view.dtype not in FLOATS:
            return view
        matrices = self.emit(ops.Reshape((view.shape[0], *sizes)), view.node.inputs[0])
        return self.emit(ops.Reshape(view.shape), self.emit(SwapAxes(), matrices))


def _keeps_channels(op: Op) -> bool:
    return not isinstance(op, ops.Reduce) or op.keepdim or 1 not in op.axes


def _moved(op: Op, shape: Shape, rank: int) -> Op | None:
    """The op that does the same to channels-last operands, if there is one. The first has this shape."""
    place = to_first(rank)
    match op:
        case ops.Elementwise() | ops.Where() | ops.Cast():
            return op
        case ops.Concat(axis) | ops.Softmax(axis):
            return replace(op, axis=place[axis])
        case ops.Pad(pads):
            return ops.Pad(moved_last(pads))
        case ops.Expand(new) if len(new) == rank:
            return ops.Expand(moved_last(new))
        case ops.Reshape(new) if len(new) > 2 and new[:2] == shape[:2]:
            return ops.Reshape(moved_last(new))
        case ops.Slice(index) if all(isinstance(entry, ops.Span) for entry in index):
            return ops.Slice(moved_last(index))
        # If the batch alone goes, the channels come first, which is neither layout.
        case ops.Reduce(axes, False) if 0 in axes and 1 not in axes and len(axes) < rank - 1:
            return None
        case ops.Reduce(axes) | ops.Normalize(axes):
            return replace(op, axes=tuple(sorted(place[axis] for axis in axes)))
    return None
