"""Where an index lands in memory. Every view of a tensor is a change of layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphlift_runtime.ir import Dim, Shape, Symbol, dims

_TYPICAL_SIZE = 200


class Layout(NamedTuple):
    """Index `i` is at `offset + sum(i * strides)`, in elements."""

    offset: Dim
    strides: tuple[Dim, ...]

    @staticmethod
    def row_major(shape: Shape) -> Layout:
        strides: list[Dim] = []
        stride: Dim = 1
        for size in reversed(shape):
            strides.append(0 if size == 1 else stride)
            stride = stride * size
        return Layout(0, tuple(reversed(strides)))

    def is_row_major(self, shape: Shape, trailing_axes: int | None = None) -> bool:
        """Whether the last `trailing_axes` axes, by default all, have no gaps and are in order."""
        axes = range(0 if trailing_axes is None else max(len(shape) - trailing_axes, 0), len(shape))
        expected = Layout.row_major(shape).strides
        return all(shape[axis] == 1 or self.strides[axis] == expected[axis] for axis in axes)

    def runs_down(self, axis: int) -> bool:
        """Whether neighbours in memory lie along `axis`, and those along the last axis are far apart."""
        return self.strides[axis] == 1 and abs(estimate(self.strides[-1])) > 4

    def picked(self, axes: Sequence[int | None]) -> Layout:
        """The given axes in that order. `None` is a new axis, along which nothing moves."""
        return Layout(self.offset, tuple(0 if axis is None else self.strides[axis] for axis in axes))

    def shifted(self, starts: Sequence[Dim]) -> Layout:
        """The layout whose origin is at `starts`, on the leading axes."""
        return Layout(sum((a * b for a, b in zip(starts, self.strides)), self.offset), self.strides)

    def reshaped(self, old: Shape, new: Shape) -> Layout | None:
        """The same elements in the same order under another shape, if strides can express that."""
        runs: list[tuple[Dim, Dim]] = []
        for size, stride in zip(old, self.strides):
            if size != 1 and runs and runs[-1][1] == size * stride:
                runs[-1] = runs[-1][0] * size, stride
            elif size != 1:
                runs.append((size, stride))
        strides: list[Dim] = []
        covered: Dim = 1
        for size in reversed(new):
            strides.append(runs[-1][1] * covered if runs and size != 1 else 0)
            covered = covered * size
            # The outermost run takes whatever is left, since the sizes are known to agree.
            if len(runs) > 1 and covered == runs[-1][0]:
                runs.pop()
                covered = 1
        return Layout(self.offset, tuple(reversed(strides))) if len(runs) <= 1 else None


def estimate(dim: Dim, known: Mapping[Symbol, int] | None = None) -> int:
    """A likely value of `dim`, for choices that affect only speed."""
    if isinstance(dim, int):
        return dim
    guess = dims.substitute(dim, {symbol: (known or {}).get(symbol, _TYPICAL_SIZE) for symbol in dim.symbols})
    assert isinstance(guess, int)
    return guess if guess > 0 else _TYPICAL_SIZE
