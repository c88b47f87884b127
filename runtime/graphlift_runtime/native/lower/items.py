"""A list of tensors as a few tensors: its elements end to end, and where the items differ, a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphlift_runtime.ir import INT64, Dim, ListType, dims
from graphlift_runtime.native.launch.lists import is_ragged
from graphlift_runtime.native.loops.expr import Position
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.lower.context import Context
from graphlift_runtime.native.lower.tensor import Tensor


@dataclass(frozen=True)
class Items:
    """`starts` and `sizes` have an entry for each item: where it is in `data`, and its size along each axis.

    Where the items have one shape these are formulas, and only `data` takes memory.
    """

    data: Tensor
    starts: Tensor
    sizes: tuple[Tensor, ...]

    @property
    def length(self) -> Dim:
        return self.starts.shape[0]

    @staticmethod
    def uniform(data: Tensor, length: Dim, shape: Sequence[Dim]) -> Items:
        starts = Tensor((length,), Position(Layout(0, (dims.product(shape),))))
        return Items(data, starts, tuple(repeated(size, length) for size in shape))

    @staticmethod
    def unwritten_parts(type: ListType, length: Dim, total: Dim) -> list[Tensor]:
        if not is_ragged(type):
            shape: Any = type.shape
            return [Tensor.unwritten(type.dtype, (length, *shape))]
        table = [Tensor.unwritten(INT64, (length,)) for _ in range(1 + type.rank)]
        return [Tensor.unwritten(type.dtype, (total,)), *table]

    @staticmethod
    def from_parts(parts: Sequence[Tensor]) -> Items:
        data, *table = parts
        if not table:
            flat = data.viewed((data.size,), lambda layout: Layout.row_major((data.size,)))
            return Items.uniform(flat, data.shape[0], data.shape[1:])
        return Items(data, table[0], tuple(table[1:]))

    def parts(self, cx: Context, type: ListType) -> list[Tensor]:
        """The tensors that stand for a list of this type between blocks, and to and from Python."""
        if not is_ragged(type):
            shape: Any = type.shape
            return [cx.reshape(self.data, (self.length, *shape))]
        return [self.data, self.starts, *self.sizes]


def repeated(dim: Dim, length: Dim) -> Tensor:
    return Tensor((length,), Position(Layout(dim, (0,))))
