"""Expressions evaluated at one index of a nest, or at a vector of indices along one axis."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from graphlift_runtime.native.emit.storage import Storage
from graphlift_runtime.native.llvm import Index, Value
from graphlift_runtime.native.llvm.memory import MOST_SHUFFLED_STRIDE
from graphlift_runtime.native.loops.expr import Apply, Buffer, Const, Expr, Load, Position, machine_type
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.loops.nest import Write


@dataclass
class Point:
    """A value that is the same in every lane stays a scalar."""

    storage: Storage
    index: Sequence[Index] = ()
    axis: int | None = None
    lanes: int = 1
    mask: Value | None = None
    # The buffers that do not change while the nest runs.
    fixed: Collection[Buffer] = ()
    known: dict[Expr, Value] = field(default_factory=dict)

    def value(self, expr: Expr) -> Value:
        if expr not in self.known:
            self.known[expr] = self._evaluate(expr)
        return self.known[expr]

    def write(self, writes: Iterable[Write]) -> None:
        for place, value in [(write.place, self.value(write.value)) for write in writes]:
            self.store(place, value)

    def store(self, place: Load, value: Value) -> None:
        b = self.storage.b
        indirect = self.value(place.args[0]) if place.args else 0
        pointer = self.address(place) + indirect
        b.store(pointer, b.splat(value, self.lanes), self.mask, self._stride(place.layout))

    def address(self, access: Load) -> Value:
        """Of the first lane, before any indirection."""
        return self._advanced(self.storage.pointer(access.buffer), access.layout)

    def _evaluate(self, expr: Expr) -> Value:
        b = self.storage.b
        if isinstance(expr, Apply):
            return expr.function(*map(self.value, expr.args))
        if isinstance(expr, Const):
            return b.constant(expr.value, machine_type(expr.dtype))
        if isinstance(expr, Position):
            start, stride = self._advanced(b.constant(0), expr.layout), self._stride(expr.layout)
            return start if _is_zero(stride) else start + b.iota(self.lanes) * stride
        assert isinstance(expr, Load)
        return self._load(expr)

    def _load(self, load: Load) -> Value:
        b, is_fixed, stride = self.storage.b, load.buffer in self.fixed, self._stride(load.layout)
        pointer = self.address(load)
        if load.args:
            indirect = self.value(load.args[0])
            if indirect.type.lanes > 1:
                return b.gather(pointer, indirect + b.iota(self.lanes) * stride, self.mask)
            pointer = pointer + indirect
        if _is_zero(stride):
            return b.load(pointer, fixed=is_fixed)
        is_cheap = self.mask is None or b.target.has_masks
        if isinstance(stride, int) and is_cheap and (column := _column(load, stride)) is not None:
            # Whole rows, which the loads of the other columns share.
            mask = (
                None
                if self.mask is None
                else b.shuffle(self.mask, [n // stride for n in range(self.lanes * stride)])
            )
            rows = b.load(pointer - column, self.lanes * stride, mask, fixed=is_fixed)
            return b.shuffle(rows, range(column, self.lanes * stride, stride))
        return b.load(pointer, self.lanes, self.mask, stride, is_fixed)

    def _advanced(self, origin: Value, layout: Layout) -> Value:
        """Added from the outermost loop inwards, so that each partial sum leaves the loops within."""
        dim = self.storage.frame.dim
        origin = origin + dim(layout.offset)
        for position, stride in zip(self.index, layout.strides):
            origin = origin + position * dim(stride)
        return origin

    def _stride(self, layout: Layout) -> Index:
        return (
            0 if self.axis is None or self.lanes == 1 else self.storage.frame.dim(layout.strides[self.axis])
        )


def _column(load: Load, width: int) -> int | None:
    """The column that `load` keeps to, if its buffer is a table of short rows of `width`."""
    if load.args or not 1 < width <= MOST_SHUFFLED_STRIDE:
        return None
    column = load.layout.offset % width
    is_table = all(size % width == 0 for size in (load.buffer.size, *load.layout.strides))
    return column if is_table and isinstance(column, int) else None


def _is_zero(stride: Index) -> bool:
    return isinstance(stride, int) and stride == 0
