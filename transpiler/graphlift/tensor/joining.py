"""Many tensors into one, and one into many."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, at_most, dims, equal

from .api import public, public_as
from .axes import copied, index_along, part, reshaped, to_axis
from .core import (
    Tensor,
    TensorList,
    apply,
    fixed,
    promote,
    require,
    span_of,
    to_dim,
    to_dims,
    to_number,
    view,
)
from .manipulation import atleast_1d, atleast_2d, atleast_3d, unsqueeze


def _parts(x: Any, function: str) -> list[Tensor]:
    parts = list(x)
    if not parts:
        raise ValueError(f"{function} needs at least one tensor")
    is_uniform = all(isinstance(each, Tensor) and each._data.dtype == parts[0]._data.dtype for each in parts)
    return parts if is_uniform else promote(*parts)


@public_as("cat", "concatenate")
def concat(x: Any, axis: Any = 0) -> Tensor:
    if isinstance(x, TensorList):
        return x.join(to_axis(axis, x.rank), stack=False)
    parts = _parts([x] if isinstance(x, Tensor) else x, "concat")
    rank = max([each.ndim for each in parts])
    if not rank:
        raise ValueError("concat cannot join tensors of rank 0; use stack")
    if rank > 1:  # `to_tensor([])` is the usual start of a tensor that grows
        parts = [each for each in parts if each.dims != (0,)]
    return apply(ops.Concat(to_axis(axis, rank)), *parts)


@public
def stack(x: Any, axis: int = 0) -> Tensor:
    if isinstance(x, TensorList):
        return x.join(to_axis(axis, x.rank + 1), stack=True)
    parts = _parts(x, "stack")
    axis = to_axis(axis, parts[0].ndim + 1)
    return apply(ops.Concat(axis), *[reshaped(p, (*p.dims[:axis], 1, *p.dims[axis:])) for p in parts])


@public
def hstack(x: Sequence[Tensor]) -> Tensor:
    parts = [atleast_1d(each) for each in x]
    return concat(parts, 0 if parts[0].ndim == 1 else 1)


@public_as("row_stack")
def vstack(x: Sequence[Tensor]) -> Tensor:
    return concat([atleast_2d(each) for each in x], 0)


@public
def dstack(x: Sequence[Tensor]) -> Tensor:
    return concat([atleast_3d(each) for each in x], 2)


@public
def column_stack(x: Sequence[Tensor]) -> Tensor:
    return concat([each if each.ndim > 1 else unsqueeze(atleast_1d(each), 1) for each in x], 1)


def _pieces(x: Tensor, axis: int, sizes: Sequence[Dim]) -> list[Tensor]:
    starts = itertools.accumulate(sizes, initial=0)
    return [part(x, axis, start, size) for start, size in zip(starts, sizes)]


@public_as(aliases=False)
def split(x: Tensor, num_or_sections: Any, axis: Any = 0) -> list[Tensor]:
    axis = to_axis(axis, x.ndim)
    size = x.dims[axis]
    if not isinstance(num_or_sections, list | tuple) and not getattr(num_or_sections, "ndim", 0):
        count = fixed(num_or_sections)
        if count < 1:
            raise ValueError(f"cannot split a tensor into {count} parts")
        require(equal(size % count, 0), f"axis {axis} of size {size} does not split into {count} equal parts")
        return _pieces(x, axis, [size // count] * count)
    given = to_dims(num_or_sections)
    sizes = [size - sum(given) - 1 if each == -1 else each for each in given]
    problem = f"the sections {list(given)} do not add up to the size {size} of axis {axis}"
    for relation in (equal(sum(sizes), size), at_most(0, dims.minimum(*sizes, 0))):
        require(relation, problem)
    return _pieces(x, axis, sizes)


@public
def chunk(x: Tensor, chunks: int, axis: Any = 0) -> list[Tensor]:
    return split(x, chunks, axis)


@public
def tensor_split(x: Tensor, num_or_indices: Any, axis: int = 0) -> list[Tensor]:
    axis = to_axis(axis, x.ndim)
    size = x.dims[axis]
    if isinstance(num_or_indices, list | tuple):
        edges = [None, *map(to_dim, num_or_indices), None]
        spans = [span_of(slice(*pair), size) for pair in itertools.pairwise(edges)]
        return [apply(index_along(x, axis, span), x) for span in spans]
    count = fixed(num_or_indices)
    return _pieces(x, axis, [(size + count - 1 - at) // count for at in range(count)])


@public
def hsplit(x: Tensor, num_or_indices: Any) -> list[Tensor]:
    return tensor_split(x, num_or_indices, 0 if x.ndim == 1 else 1)


@public
def vsplit(x: Tensor, num_or_indices: Any) -> list[Tensor]:
    return tensor_split(x, num_or_indices, 0)


@public
def dsplit(x: Tensor, num_or_indices: Any) -> list[Tensor]:
    return tensor_split(x, num_or_indices, 2)


@public
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    axis = to_axis(axis, input.ndim)
    count = fixed(to_number(input.dims[axis]))
    return [view(input, index_along(input, axis, at), axis == 0) for at in range(count)]


@public
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    axis = to_axis(axis, x.ndim)
    if num is not None:
        x = apply(ops.Conform((*x.dims[:axis], fixed(num), *x.dims[axis + 1 :])), x)
    return [copied(each) for each in unbind(x, axis)]
