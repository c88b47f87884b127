"""Axes as users give them, and the small rearrangements that many functions start with."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, dims

from .core import Tensor, apply, fixed


def to_axis(axis: Any, rank: int) -> int:
    """An axis counted from the front. A tensor of rank 0 takes 0 and -1."""
    if type(axis) is not int:
        axis = fixed(axis)
        axis = operator.index(axis[0] if isinstance(axis, list) and len(axis) == 1 else axis)
    limit = rank or 1
    if not -limit <= axis < limit:
        raise ValueError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % limit


def listed(given: Any) -> list[Any]:
    """One constant or several, as a list."""
    given = fixed(given.tolist() if hasattr(given, "__array_interface__") else given)
    return list(given) if isinstance(given, list | range) else [given]


def to_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """The sorted axes of a reduction: all of them for `None` or an empty list."""
    if type(axis) is int and rank:
        return (to_axis(axis, rank),)
    axes = [] if axis is None else [to_axis(each, rank) for each in listed(axis)]
    if len(set(axes)) < len(axes):
        raise ValueError(f"the axes {axis} repeat")
    return tuple(sorted(axes) if axes and rank else range(rank))


def spread(given: tuple[Any, ...]) -> Any:
    """The sequence that was passed either whole, `f([2, 3])`, or item by item, `f(2, 3)`."""
    return given[0] if len(given) == 1 else list(given)


# These give copies that share memory until one side is written, so they cost nothing.


def copied(x: Tensor) -> Tensor:
    return apply(ops.Conform(x.dims), x)


def reshaped(x: Tensor, shape: Iterable[Dim]) -> Tensor:
    return apply(ops.Reshape(tuple(shape)), x)


def flat(x: Tensor) -> Tensor:
    return reshaped(x, [dims.product(x.dims)])


def expanded(x: Tensor, shape: Iterable[Dim]) -> Tensor:
    shape = tuple(shape)
    return copied(x) if shape == x.dims else apply(ops.Expand(shape), x)


def moved(x: Tensor, source: int, destination: int) -> Tensor:
    order = [axis for axis in range(x.ndim) if axis != source]
    order.insert(destination, source)
    return apply(ops.Transpose(tuple(order)), x)


def index_along(x: Tensor, axis: int, entry: Dim | ops.Span) -> ops.Slice:
    return ops.Slice(tuple([entry if at == axis else ops.Span(0, size) for at, size in enumerate(x.dims)]))


def part(x: Tensor, axis: int, start: Dim, size: Dim, step: int = 1) -> Tensor:
    return apply(index_along(x, axis, ops.Span(start, size, step)), x)


def along(x: Tensor, axis: Any) -> tuple[Tensor, int]:
    """For functions of one axis: `None` means the flattened tensor, and rank 0 counts as a vector."""
    return (flat(x), 0) if axis is None or not x.ndim else (x, to_axis(axis, x.ndim))


def positions(size: Dim, axis: int = 0, rank: int = 1) -> Tensor:
    """0, 1, ..., `size - 1` along one of `rank` axes."""
    counted = apply(ops.Iota(size))
    return counted if rank == 1 else reshaped(counted, [size if at == axis else 1 for at in range(rank)])
