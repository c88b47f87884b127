"""Index arithmetic and branches that fold where the sizes are known."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from graphlift_runtime.native.kernel import View
from graphlift_runtime.native.llvm import Builder, Index, Value

Condition: TypeAlias = bool | Value

# Handing work to another thread costs about as much as this many vector instructions.
_LEAST_SHARED_WORK = 10_000


def ceil_div(count: Any, size: Any) -> Any:
    """For dims and for indices."""
    return (count + (size - 1)) // size


def volume(sizes: Sequence[Index]) -> Index:
    return math.prod(sizes)  # type: ignore[arg-type]


def dot(positions: Sequence[Index], strides: Sequence[Index]) -> Index:
    return sum(position * stride for position, stride in zip(positions, strides))


def ravel(positions: Sequence[Index], sizes: Sequence[Index]) -> Index:
    """How many elements precede this one in row-major order."""
    return dot(positions, [volume(sizes[axis + 1 :]) for axis in range(len(sizes))])


def unravel(flat: Index, sizes: Sequence[Index]) -> list[Index]:
    """The position in each axis of the element that is `flat`-th in row-major order."""
    positions: list[Index] = []
    for axis in reversed(range(len(sizes))):
        if is_exactly(sizes[axis], 1):
            positions.append(0)
        elif all(is_exactly(size, 1) for size in sizes[:axis]):
            positions.append(flat)
        else:
            positions.append(flat % sizes[axis])
            flat = flat // sizes[axis]
    return positions[::-1]


def unravel_rows(b: Builder, rows: Sequence[Index], sizes: Sequence[Index]) -> list[list[Index]]:
    """`unravel` for the rows of a tile, with one set of divisions. A row follows the last, or repeats it."""
    positions = [unravel(rows[0], sizes)]
    is_known = isinstance(volume(sizes), int)
    for previous, row in zip(rows, rows[1:]):
        positions.append(_advanced(b, positions[-1], sizes, 1 if is_known else row - previous))
    return positions


def _advanced(b: Builder, positions: Sequence[Index], sizes: Sequence[Index], step: Index) -> list[Index]:
    moved = list(positions)
    outermost, *inner = [axis for axis, size in enumerate(sizes) if not is_exactly(size, 1)] or [0]
    for axis in reversed(inner):
        wraps = b.compare("eq", moved[axis] + step, sizes[axis])
        moved[axis], step = b.select(wraps, 0, moved[axis] + step), b.select(wraps, 1, 0)
    moved[outermost] += step
    return moved


def is_exactly(index: Index, number: int) -> bool:
    return isinstance(index, int) and index == number


def broadcast_at(view: View, leading: Sequence[Index], kept: int = 2) -> Value:
    """The start of the last `kept` axes, at an index that the axes before them are broadcast to."""
    sizes = view.dims[: len(view.dims) - kept]
    own = leading[len(leading) - len(sizes) :]
    return view.at(*(0 if is_exactly(size, 1) else position for size, position in zip(sizes, own)))


def is_worth_sharing(instructions: Index) -> Condition:
    return instructions > _LEAST_SHARED_WORK


def branch(
    b: Builder, condition: Condition, if_true: Callable[[], None], if_false: Callable[[], None]
) -> None:
    if isinstance(condition, Value):
        b.either(condition, if_true, if_false)
    else:
        (if_true if condition else if_false)()


@contextmanager
def only_if(b: Builder, condition: Condition) -> Iterator[None]:
    """`when`, for a condition that may be known to hold."""
    if isinstance(condition, Value):
        with b.when(condition):
            yield
    else:
        assert condition
        yield
