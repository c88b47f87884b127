"""A tensor during lowering: a shape and an expression, with nothing computed yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Dim, Shape, dims
from graphlift_runtime.native.loops.expr import Buffer, Expr, Load, Position, loads, relayout
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.loops.steps import Stored


@dataclass(frozen=True, eq=False)
class Tensor:
    shape: Shape
    expr: Expr
    # The line that the work is charged to, wherever it ends up being done.
    location: Location | None = None

    @staticmethod
    def of(stored: Stored) -> Tensor:
        return Tensor(stored.shape, Load(stored.buffer, Layout.row_major(stored.shape)))

    @staticmethod
    def unwritten(dtype: np.dtype, shape: Shape) -> Tensor:
        return Tensor.of(Stored(Buffer(dtype, dims.product(shape)), shape))

    @property
    def dtype(self) -> np.dtype:
        return self.expr.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @cached_property
    def size(self) -> Dim:
        return dims.product(self.shape)

    @cached_property
    def buffers(self) -> set[Buffer]:
        return {load.buffer for load in loads([self.expr])}

    @property
    def is_view(self) -> bool:
        return isinstance(self.expr, Load) and not self.expr.args

    @property
    def is_computed(self) -> bool:
        return bool(self.expr.args)

    @property
    def load(self) -> Load:
        assert isinstance(self.expr, Load)
        return self.expr

    @property
    def as_stored(self) -> Stored | None:
        """Where it is, if it already lies row-major at the start of a buffer."""
        if self.is_view and self.load.layout.offset == 0 and self.load.layout.is_row_major(self.shape):
            return Stored(self.load.buffer, self.shape)
        return None

    def viewed(self, shape: Shape, change: Callable[[Layout], Layout]) -> Tensor:
        return Tensor(shape, relayout(change)(self.expr), self.location)

    def transposed(self, order: Sequence[int]) -> Tensor:
        return self.viewed(tuple(self.shape[axis] for axis in order), lambda layout: layout.picked(order))

    def window(self, starts: Sequence[Dim], shape: Shape) -> Tensor:
        """The block of `shape` whose corner is at `starts`."""
        return self.viewed(shape, lambda layout: layout.shifted(starts))

    def along(self, axis: int, start: Dim, size: Dim) -> Tensor:
        return self.window([*[0] * axis, start], (*self.shape[:axis], size, *self.shape[axis + 1 :]))

    def at(self, axis: int, position: Dim) -> Tensor:
        """What lies at one position of `axis`, which goes."""
        others = [other for other in range(self.rank) if other != axis]
        return self.along(axis, position, 1).transposed(others)


def dim_expr(dim: Dim) -> Expr:
    return Position(Layout(dim, ()))
