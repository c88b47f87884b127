"""A nest of loops that stores or reduces some expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Dim, Shape, dims
from graphlift_runtime.native.loops.expr import (
    Apply,
    Buffer,
    Expr,
    Load,
    Position,
    loads,
    relayout,
    reshaper,
    walk,
)
from graphlift_runtime.native.loops.layout import Layout


@dataclass(frozen=True)
class Write:
    """Store `value` at `place`, or its `reduction` over the nest's reduced axes.

    A reduction is `add`, `mul`, `max`, `min`, `argmax` or `argmin`.
    """

    place: Load
    value: Expr
    reduction: str | None = None


@dataclass(frozen=True, eq=False)
class Nest:
    """For each index of `shape`, in any order unless `is_ordered`: do the writes.

    An ordered nest may reach an element twice, and read what it wrote. Unordered nests of one shape
    that write one buffer cover either the same elements or none in common.
    """

    shape: Shape
    writes: tuple[Write, ...]
    reduced: frozenset[int] = frozenset()
    is_ordered: bool = False
    location: Location | None = None
    # Memory that later work will want, to be prefetched meanwhile.
    hints: tuple[Load, ...] = ()

    @cached_property
    def loads(self) -> list[Load]:
        return list(loads(expr for write in self.writes for expr in (write.value, *write.place.args)))

    @cached_property
    def accesses(self) -> list[Load]:
        return [*self.loads, *(write.place for write in self.writes)]

    @cached_property
    def exprs(self) -> list[Expr]:
        return list(walk(expr for write in self.writes for expr in (write.value, write.place)))

    @cached_property
    def layouts(self) -> set[Layout]:
        return {expr.layout for expr in (*self.exprs, *self.hints) if isinstance(expr, Load | Position)}

    @cached_property
    def read(self) -> dict[Buffer, None]:
        return dict.fromkeys(load.buffer for load in self.loads)

    @cached_property
    def written(self) -> dict[Buffer, None]:
        return dict.fromkeys(write.place.buffer for write in self.writes)

    @cached_property
    def cost(self) -> int:
        """Roughly the instructions for one index."""
        return sum(
            expr.own_cost if isinstance(expr, Apply) else isinstance(expr, Load) for expr in self.exprs
        )

    @cached_property
    def transposed_axis(self) -> int | None:
        """In a plain nest that writes along its last axis: another axis, along which an operand lies."""
        if self.reduced or self.is_ordered or any(access.args for access in self.accesses):
            return None
        if any(write.place.layout.strides[-1:] != (1,) for write in self.writes):
            return None
        axes = range(len(self.shape) - 1)
        return next((axis for load in self.loads for axis in axes if load.layout.runs_down(axis)), None)

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)

    def rewritten(self, rewrite: Callable[[Expr], Expr]) -> Nest:
        def moved(access: Load) -> Load:
            place = rewrite(access)
            assert isinstance(place, Load)
            return place

        writes = [Write(moved(write.place), rewrite(write.value), write.reduction) for write in self.writes]
        return replace(self, writes=tuple(writes), hints=tuple(map(moved, self.hints)))

    def picked(self, axes: Sequence[int], shape: Shape | None = None) -> Nest:
        """The nest over these axes alone, in this order, and with new extents if `shape` is given."""
        shape = tuple(self.shape[axis] for axis in axes) if shape is None else shape
        if list(axes) == list(range(len(self.shape))):
            return self if shape == self.shape else replace(self, shape=shape)
        reduced = frozenset(new for new, old in enumerate(axes) if old in self.reduced)
        nest = self.rewritten(relayout(lambda layout: layout.picked(axes)))
        return replace(nest, shape=shape, reduced=reduced)

    def squeezed(self) -> Nest:
        return self.picked([axis for axis, size in enumerate(self.shape) if size != 1])

    def continues(self, axis: int) -> bool:
        """Whether `axis` and the one before it can run as one loop."""
        return (axis in self.reduced) == (axis - 1 in self.reduced) and all(
            layout.strides[axis - 1] == layout.strides[axis] * self.shape[axis] for layout in self.layouts
        )

    def joined(self, axes: Sequence[int]) -> Nest:
        """The nest in which each of `axes` runs as one loop with the axis before it."""
        sizes = list(self.shape)
        for axis in axes:
            sizes[axis] = sizes[axis] * sizes[axis - 1]
        kept = [axis for axis in range(len(sizes)) if axis + 1 not in axes]
        return self.picked(kept, tuple(sizes[axis] for axis in kept))

    def collapsed(self) -> Nest:
        """The same work in as few loops as can do it."""
        nest = self.squeezed()
        return nest.joined([axis for axis in range(1, len(nest.shape)) if nest.continues(axis)])

    def reshaped(self, shape: Shape) -> Nest | None:
        """A nest without reductions over another shape of the same size, if strides can express it."""
        rewrite = reshaper(self.layouts, self.shape, shape)
        return replace(self.rewritten(rewrite), shape=shape) if rewrite else None
