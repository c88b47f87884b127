"""Reading and replacing the elements that index tensors or masks name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, INT64, at_most, dims

from .api import public, public_as
from .axes import copied, expanded, flat, part, positions, reshaped, to_axis
from .core import Tensor, apply, as_tensor, cast, require, to_dim
from .creation import full_like, zeros
from .joining import stack, unstack
from .manipulation import broadcast_tensors, key_of
from .math import clip, select

COMBINERS = {"assign": "set", "add": "add", "sum": "add", "mean": "add", "amax": "max", "amin": "min"}
COMBINERS |= dict.fromkeys(("mul", "multiply", "prod"), "mul")


def _indices(index: Any) -> Tensor:
    index = as_tensor(index)
    if index.np_dtype.kind not in "iu":
        raise TypeError(f"an index must be a tensor of integers, not of {index.np_dtype}")
    return cast(index, INT64)


def _rows(index: Any) -> Tensor:
    """An index of rank 0 or 1; a single column counts as a vector."""
    index = _indices(index)
    return (
        reshaped(apply(ops.Conform((index.dims[0], 1)), index), index.dims[:1]) if index.ndim > 1 else index
    )


def _coordinates(index: Tensor, axis: int, sizes: Sequence[Any]) -> list[Tensor]:
    """`index` for `axis`, and every position for each of the other axes."""
    if index.ndim != len(sizes):
        raise ValueError(f"the index of shape {list(index.dims)} needs rank {len(sizes)}, as the tensor has")
    return [_indices(index) if at == axis else positions(n, at, len(sizes)) for at, n in enumerate(sizes)]


def _is_torch_call(second: Any, third: Any, dim: Any) -> bool:
    return dim is not None or (isinstance(second, int) and isinstance(third, Tensor))


# Reading


@public
def gather(x: Tensor, index: Any = None, axis: Any = None, *, dim: int | None = None) -> Tensor:
    """Rows along `axis`. In PyTorch's form, `gather(x, dim, index)`, one element for each index."""
    if _is_torch_call(index, axis, dim):
        dim, index = (index, axis) if dim is None else (dim, index)
        return take_along_axis(x, index, dim, False)
    return apply(ops.Gather(to_axis(0 if axis is None else axis, x.ndim)), x, _rows(index))


@public
def index_select(x: Tensor, index: Any, axis: Any = 0) -> Tensor:
    if _is_torch_call(index, axis, None):
        index, axis = axis, index
    index = _rows(index)
    return apply(ops.Gather(to_axis(axis, x.ndim)), x, index if index.ndim else flat(index))


@public
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    columns = unstack(_indices(index), -1)
    return apply(ops.Gather(0), x, *columns) if columns else expanded(x, (*index.dims[:-1], *x.dims))


@public_as("take_along_dim")
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    sizes = arr.dims if broadcast or arr.ndim != indices.ndim else indices.dims
    if not arr.ndim:
        return apply(ops.Gather(0), flat(arr), _indices(indices))
    return apply(ops.Gather(0), arr, *_coordinates(indices, to_axis(axis, arr.ndim), sizes))


@public
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    return take_along_axis(x, index, 1)


@public
def take(x: Tensor, index: Tensor, mode: str = "raise") -> Tensor:
    x, index = flat(x), _indices(index)
    if mode == "wrap":
        index = index % x.dims[0]
    elif mode == "clip":
        index = clip(index, 0, x.dims[0] - 1)
    elif mode != "raise":
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return apply(ops.Gather(0), x, index)


@public
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = broadcast_tensors([x, cast(mask, BOOL)])
    return apply(ops.Gather(0), flat(x), apply(ops.Nonzero(), flat(mask)))


@public
def multiplex(inputs: Sequence[Tensor], index: Tensor) -> Tensor:
    return apply(ops.Gather(0), stack(inputs), _rows(index), positions(index.dims[0]))


# Replacing. Each gives a new tensor.


def _scattered(x: Tensor, axis: int, combine: str, values: Any, *indices: Tensor) -> Tensor:
    if x.np_dtype == BOOL:
        combine = {"add": "max", "mul": "min"}.get(combine, combine)
    return apply(ops.Scatter(axis, combine), x, as_tensor(values, x.np_dtype), *indices)


@public
def scatter(
    x: Tensor,
    index: Any = None,
    updates: Any = None,
    overwrite: Any = True,
    *,
    dim: int | None = None,
    src: Any = None,
    value: Any = None,
    reduce: str | None = None,
) -> Tensor:
    """Replace rows. In PyTorch's form, `scatter(x, dim, index, src)`, one element for each index."""
    if dim is None and isinstance(index, int):
        dim, index = index, updates
    if dim is not None:
        values = next(given for given in (src, value, overwrite) if given is not None)
        return put_along_axis(x, index, values, dim, reduce or "assign", broadcast=False)
    index = _rows(index)
    if index.ndim and updates.ndim and updates.dims[0] != index.dims[0]:
        require(at_most(index.dims[0], updates.dims[0]), "scatter has more indices than updates")
        updates = part(updates, 0, 0, index.dims[0])
    if overwrite:
        return _scattered(x, 0, "set", updates, index)
    return _scattered(_scattered(x, 0, "set", 0, index), 0, "add", updates, index)


@public
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    columns = unstack(_indices(index), -1)
    if not columns:
        return x + reshaped(updates, (dims.product(index.dims[:-1]), *x.dims)).sum(0, x.np_dtype)
    return _scattered(x, 0, "add", updates, *columns)


@public
def scatter_nd(index: Tensor, updates: Tensor, shape: Any) -> Tensor:
    return scatter_nd_add(zeros(shape, updates.np_dtype), index, updates)


@public
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Any,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    if reduce not in COMBINERS:
        raise ValueError(f"reduce must be one of {', '.join(COMBINERS)}, not {reduce!r}")
    combine, values = COMBINERS[reduce], as_tensor(values, arr.np_dtype)
    where = _coordinates(indices, to_axis(axis, arr.ndim), arr.dims if broadcast else indices.dims)
    if not broadcast and values.ndim == indices.ndim and dims.product(values.dims) != 1:
        values = values[tuple(slice(size) for size in indices.dims)]
    if not include_self and combine != "set":
        arr = _scattered(arr, 0, "set", _neutral(combine, arr.np_dtype), *where)
    result = _scattered(arr, 0, combine, values, *where)
    if reduce != "mean":
        return result
    counts = clip(_scattered(full_like(arr, int(include_self)), 0, "add", 1, *where), 1)
    return result / counts if arr.np_dtype.kind == "f" else result // counts


def _neutral(combine: str, dtype: np.dtype) -> float:
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-math.inf, math.inf)
    return {"add": 0, "mul": 1, "max": low, "min": high}[combine]


@public
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    return put_along_axis(input, index, src, dim, reduce, include_self, False)


@public
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter_reduce(input, dim, index, src, "add")


@public
def index_add(x: Tensor, index: Any, axis: Any, value: Tensor, alpha: float = 1) -> Tensor:
    if _is_torch_call(index, axis, None):
        index, axis = axis, index
    return _scattered(x, to_axis(axis, x.ndim), "add", value * alpha, _rows(index))


@public
def index_fill(x: Tensor, index: Any, axis: Any, value: Any) -> Tensor:
    if _is_torch_call(index, axis, None):
        index, axis = axis, index
    return _scattered(x, to_axis(axis, x.ndim), "set", value, _rows(index))


@public
def index_put(x: Tensor, indices: Sequence[Tensor], value: Any, accumulate: bool = False) -> Tensor:
    found = [i for index in indices for i in (index.nonzero(True) if index.np_dtype == BOOL else [index])]
    return _scattered(x, 0, "add" if accumulate else "set", value, *map(_indices, found))


@public
def masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return select(as_tensor(mask, BOOL), as_tensor(value, x.np_dtype), x)


@public
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    where = apply(ops.Nonzero(), flat(expanded(cast(mask, BOOL), x.dims)))
    require(
        at_most(where.dims[0], dims.product(value.dims)), "masked_scatter has too few values for its mask"
    )
    return reshaped(_scattered(flat(x), 0, "set", part(flat(value), 0, 0, where.dims[0]), where), x.dims)


@public
def slice_scatter(x: Tensor, value: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> Tensor:
    result = copied(x)
    result[key_of(x, axes, starts, ends, strides)] = value
    return result


@public
def select_scatter(x: Tensor, values: Tensor, axis: int, index: int) -> Tensor:
    result = copied(x)
    result[(slice(None),) * to_axis(axis, x.ndim) + (to_dim(index),)] = values
    return result
