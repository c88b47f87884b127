"""Diagonals and triangles of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT64, INT64, Dim, at_most, dims

from .api import public
from .axes import flat, positions
from .core import Tensor, apply, as_tensor, cast, require, to_dim, to_dtype
from .creation import full, meshgrid, zeros
from .joining import concat, stack
from .manipulation import atleast_2d, moveaxis
from .math import select, sqrt


def _offsets(rows: Dim, columns: Dim) -> Tensor:
    """For each element of a matrix, how far it lies above the main diagonal."""
    return positions(columns, 1, 2) - positions(rows, 0, 2)


def _places(rows: Dim, columns: Dim, offset: Any) -> tuple[Tensor, Tensor]:
    down, across = dims.maximum(-to_dim(offset), 0), dims.maximum(to_dim(offset), 0)
    steps = positions(dims.maximum(dims.minimum(rows - down, columns - across), 0))
    return steps + down, steps + across


def _matrix_sizes(x: Tensor) -> tuple[Dim, Dim]:
    if x.ndim < 2:
        raise ValueError(f"expected a matrix or a stack of them, not a tensor of shape {list(x.dims)}")
    return x.dims[-2], x.dims[-1]


@public
def eye(num_rows: Any, num_columns: Any = None, dtype: Any = None) -> Tensor:
    blank = zeros([num_rows, num_rows if num_columns is None else num_columns], dtype)
    return apply(ops.Scatter(0), blank, as_tensor(1, blank.np_dtype), *_places(*_matrix_sizes(blank), 0))


@public
def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    return select(_offsets(*_matrix_sizes(x)) <= diagonal, x, as_tensor(0, x.np_dtype))


@public
def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    return select(_offsets(*_matrix_sizes(x)) >= diagonal, x, as_tensor(0, x.np_dtype))


def _lower_triangle(rows: Dim, columns: Dim, offset: Dim, backwards: bool) -> tuple[Tensor, Tensor]:
    """The row and the column of each element. Rows grow by one from the first until they are full."""
    require(at_most(0, dims.minimum(rows, columns)), "a matrix cannot have a negative size")
    top, first = dims.maximum(-offset, 0), dims.minimum(dims.maximum(offset, 0) + 1, columns)
    height = dims.maximum(rows - top, 0)
    growing = dims.minimum(height, columns - first)
    sloped = growing * (2 * first + growing - 1) // 2
    counted = positions(sloped + (height - growing) * columns)
    counted = counted.flip(0) if backwards else counted
    # The inverse of the sum of the rows' lengths, taken between two elements so that rounding cannot matter.
    middle, base = cast(counted, FLOAT64) + 0.5, as_tensor(2 * first - 1, FLOAT64)
    is_sloped, width = counted < as_tensor(sloped), as_tensor(columns)
    full = (middle - as_tensor(sloped)) / width + as_tensor(growing)
    row = cast(select(is_sloped, 4 * middle / (sqrt(base * base + 8 * middle) + base), full), INT64)
    partial = row.minimum(as_tensor(growing))
    start = partial * (partial + as_tensor(2 * first - 1)) // 2 + (row - partial) * width
    return row + as_tensor(top), counted - start


@public
def tril_indices(row: Any, col: Any = None, offset: int = 0, dtype: Any = "int64") -> Tensor:
    rows, columns = to_dim(row), to_dim(row if col is None else col)
    return cast(stack(_lower_triangle(rows, columns, to_dim(offset), False)), to_dtype(dtype))


@public
def triu_indices(row: Any, col: Any = None, offset: int = 0, dtype: Any = "int64") -> Tensor:
    rows, columns = to_dim(row), to_dim(row if col is None else col)
    # Turned by half a circle, it is a lower triangle.
    down, across = _lower_triangle(rows, columns, columns - rows - to_dim(offset), True)
    return cast(stack([as_tensor(rows - 1) - down, as_tensor(columns - 1) - across]), to_dtype(dtype))


@public
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    x = moveaxis(x, [axis1, axis2], [-2, -1])
    return apply(ops.Gather(x.ndim - 2), x, *_places(*_matrix_sizes(x), offset))


@public
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return diagonal(x, offset, axis1, axis2).sum(-1, x.np_dtype)


@public
def diagonal_scatter(x: Tensor, y: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    x = moveaxis(x, [axis1, axis2], [-2, -1])
    filled = apply(ops.Scatter(x.ndim - 2), x, as_tensor(y, x.np_dtype), *_places(*_matrix_sizes(x), offset))
    return moveaxis(filled, [-2, -1], [axis1, axis2]).clone()


def _embedded(x: Tensor, offset: Any, fill: Any) -> Tensor:
    size = x.dims[-1] + dims.maximum(to_dim(offset), -to_dim(offset))
    return diagonal_scatter(full([*x.dims[:-1], size, size], fill, x.np_dtype), x, offset, -2, -1)


@public
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return moveaxis(_embedded(as_tensor(input), offset, 0), [-2, -1], [dim1, dim2]).clone()


@public
def diagflat(x: Tensor, offset: int = 0) -> Tensor:
    return _embedded(flat(x), offset, 0)


@public
def diag(x: Tensor, offset: int = 0, padding_value: float = 0) -> Tensor:
    if x.ndim > 2:
        raise ValueError(f"diag takes a vector or a matrix, not a tensor of shape {list(x.dims)}")
    return diagonal(x, offset) if x.ndim == 2 else _embedded(flat(x), offset, padding_value)


def fill_diagonal(x: Tensor, value: Any, offset: int = 0, wrap: bool = False) -> Tensor:
    """With `wrap`, the diagonal of a tall matrix starts again after a blank row."""
    first, *others = (positions(size, axis, x.ndim) for axis, size in enumerate(x.dims))
    first = first % (x.dims[1] + 1) if wrap else first
    is_diagonal = first < x.dims[1]
    for other in others:
        is_diagonal = is_diagonal & (other == first + offset)
    return select(is_diagonal, as_tensor(value, x.np_dtype), x)


@public
def block_diag(inputs: Sequence[Tensor]) -> Tensor:
    blocks = [atleast_2d(x) for x in inputs]
    return concat(
        [
            concat(
                [x if i == j else zeros([x.dims[0], y.dims[1]], x.np_dtype) for j, y in enumerate(blocks)], 1
            )
            for i, x in enumerate(blocks)
        ]
    )


@public
def vander(x: Tensor, n: int | None = None, increasing: bool = False) -> Tensor:
    powers = cast(positions(x.dims[0] if n is None else to_dim(n)), x.np_dtype)
    return x.unsqueeze(1) ** (powers if increasing else powers.flip(0))


@public
def cartesian_prod(x: Sequence[Tensor]) -> Tensor:
    return x[0] if len(x) == 1 else stack([flat(grid) for grid in meshgrid(x)], 1)
