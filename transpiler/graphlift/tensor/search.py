"""Finding, sorting and counting."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, FLOAT32, FLOAT64, INT32, INT64, at_most

from .api import public, public_as
from .axes import along, flat, part, positions, reshaped, to_axes, to_axis
from .core import Tensor, apply, as_tensor, cast, fixed, positions_of, promote, require, to_dim, to_dtype
from .creation import linspace, zeros
from .gather import take_along_axis
from .joining import concat, stack
from .linalg import grouped
from .math import inexact, select

MOST_EDGES = 2**32 - 1
# Up to this many, comparing with each member beats searching them.
MOST_COMPARED = 64


class Found(NamedTuple):
    values: Tensor
    indices: Tensor


@public
def where(condition: Tensor, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("where takes both x and y, or neither")
    return select(as_tensor(condition, BOOL), x, y)


@public
def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    found = positions_of(cast(x if x.ndim else flat(x), BOOL))
    return tuple(found) if as_tuple else part(stack(found, 1), 1, 0, x.ndim)


@public
def argwhere(input: Tensor) -> Tensor:
    return nonzero(input)


def _extreme_position(op: type[ops.ArgReduce], x: Tensor, axis: Any, keepdim: bool, dtype: Any) -> Tensor:
    vector, at = along(x, axis)
    found = apply(op(at, bool(keepdim)), vector)
    if keepdim and vector is not x:
        found = reshaped(found, [1] * x.ndim)
    return cast(found, to_dtype(dtype))


@public
def argmax(x: Tensor, axis: Any = None, keepdim: bool = False, dtype: Any = "int64") -> Tensor:
    return _extreme_position(ops.ArgMax, x, axis, keepdim, dtype)


@public
def argmin(x: Tensor, axis: Any = None, keepdim: bool = False, dtype: Any = "int64") -> Tensor:
    return _extreme_position(ops.ArgMin, x, axis, keepdim, dtype)


# Sorting. It is always stable.


@public
def argsort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    vector, axis = along(x, axis)
    order = apply(ops.Argsort(axis, vector.dims[axis], bool(descending)), vector)
    return order if x.ndim else reshaped(order, ())


@public_as(aliases=False)
def sort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    return take_along_axis(x, argsort(x, axis, descending), axis)


@public
def msort(input: Tensor) -> Tensor:
    return sort(input, 0)


@public
def topk(x: Tensor, k: Any, axis: int | None = None, largest: bool = True, sorted: bool = True) -> Found:
    vector, axis = along(x, -1 if axis is None else axis)
    order = apply(ops.Argsort(axis, to_dim(k), bool(largest)), vector)
    order = order if x.ndim else reshaped(order, ())
    return Found(take_along_axis(x, order, axis), order)


def _found_at(x: Tensor, indices: Tensor, axis: int, keepdim: bool) -> Found:
    values = take_along_axis(x, indices, axis)
    return Found(values, indices) if keepdim else Found(values.squeeze(axis), indices.squeeze(axis))


@public
def kthvalue(x: Tensor, k: int, axis: int | None = None, keepdim: bool = False) -> Found:
    axis = to_axis(-1 if axis is None else axis, x.ndim)
    require(at_most(1, to_dim(k)), "kthvalue counts from 1")
    if not x.ndim:
        return topk(x, k)
    return _found_at(x, part(topk(x, k, axis, largest=False).indices, axis, to_dim(k) - 1, 1), axis, keepdim)


@public
def mode(x: Tensor, axis: int = -1, keepdim: bool = False) -> Found:
    """The least of the most frequent values, and where it last occurs."""
    if not x.ndim:
        return topk(x, 1, axis)
    axis = to_axis(axis, x.ndim)
    order = argsort(x, axis)
    index = positions(x.dims[axis], axis, x.ndim)
    ordered = take_along_axis(x, order, axis)
    run_start = apply(ops.Cumulate(axis, "max"), select(ordered != ordered.roll(1, axis), index, 0))
    return _found_at(x, take_along_axis(order, argmax(index - run_start, axis, True), axis), axis, keepdim)


@public
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    *,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    if side not in (None, "left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    edges, values = promote(sorted_sequence, values)
    edges = edges if sorter is None else take_along_axis(edges, sorter, -1)
    rows, width = flat(values) if edges.ndim == 1 else values, edges.dims[-1]
    precedes = operator.le if right or side == "right" else operator.lt
    most = width if isinstance(width, int) else MOST_EDGES
    require(at_most(width, most), f"searchsorted takes at most {most} edges when their count is unknown")
    # A binary search that settles one bit of the result at a time. Edges count from 1.
    edges, found = concat([zeros([*edges.dims[:-1], 1], edges.np_dtype), edges], -1), zeros(rows.dims, INT64)
    for bit in reversed(range(most.bit_length())):
        probe = (found + 2**bit).minimum(as_tensor(width))
        found = select(precedes(take_along_axis(edges, probe, -1), rows), probe, found)
    found = select(rows != rows, as_tensor(width), found)
    return cast(reshaped(found, values.dims), INT32 if out_int32 else INT64)


@public
def bucketize(x: Tensor, sorted_sequence: Tensor, out_int32: bool = False, right: bool = False) -> Tensor:
    return searchsorted(sorted_sequence, x, out_int32, right)


@public
def isin(x: Tensor, test_x: Tensor, assume_unique: bool = False, invert: bool = False) -> Tensor:
    x, members = promote(x, flat(test_x))
    if members.dims[0] in range(MOST_COMPARED + 1) or x.np_dtype.kind == "c":
        found = (reshaped(x, (*x.dims, 1)) == members).any(-1)
    else:
        members = sort(members)
        reached = searchsorted(members, x, right=True)
        found = (reached > 0) & (concat([zeros([1], x.np_dtype), members])[reached] == x)
    return ~found if invert else found


# Order statistics


def _ranked(x: Tensor, axis: Any, keepdim: bool) -> tuple[Tensor, Tensor, list[Any]]:
    """A row for each result, the order that sorts the rows, and the shape of the results."""
    axes = to_axes(axis, x.ndim)
    rows = grouped(x, [at for at in range(x.ndim) if at not in axes], axes)
    return (
        rows,
        argsort(rows),
        [1 if at in axes else n for at, n in enumerate(x.dims) if keepdim or at not in axes],
    )


def _last_rank(rows: Tensor) -> Tensor:
    return ((rows == rows).sum(1, None, True) - 1).clip(0)


def _quantile(x: Tensor, q: Any, axis: Any, keepdim: bool, interpolation: str, skip_nan: bool) -> Tensor:
    rows, order, shape = _ranked(inexact(x), axis, keepdim)
    levels = as_tensor(q, FLOAT64)
    require(at_most(to_dim(((levels < 0) | (levels > 1)).sum()), 0), "a quantile must lie between 0 and 1")
    rank = cast(_last_rank(rows), FLOAT64) * flat(levels)
    below, above = rank.floor(), rank.ceil()
    weights = {
        "linear": rank - below,
        "lower": 0,
        "higher": 1,
        "midpoint": 0.5,
        "nearest": rank.round() - below,
    }
    if interpolation not in weights:
        raise ValueError(f"interpolation must be one of {', '.join(weights)}, not {interpolation!r}")
    ordered, weight = take_along_axis(rows, order, 1), as_tensor(weights[interpolation], rows.np_dtype)
    low, high = (take_along_axis(ordered, cast(at, INT64), 1) for at in (below, above))
    result = select((low == high) | (weight == 0), low, low * (1 - weight) + high * weight)
    if not skip_nan:
        result = select((rows != rows).any(1, True), math.nan, result)
    return reshaped(result.T, [*(() if levels.dims == (1,) else levels.dims), *shape])


@public
def quantile(
    x: Tensor, q: Any, axis: Any = None, keepdim: bool = False, interpolation: str = "linear"
) -> Tensor:
    return _quantile(x, q, axis, keepdim, interpolation, skip_nan=False)


@public
def nanquantile(
    x: Tensor, q: Any, axis: Any = None, keepdim: bool = False, interpolation: str = "linear"
) -> Tensor:
    return _quantile(x, q, axis, keepdim, interpolation, skip_nan=True)


def _median(x: Tensor, axis: Any, keepdim: bool, mode: str, skip_nan: bool) -> Any:
    if mode == "avg":
        return _quantile(x, 0.5, axis, keepdim, "midpoint", skip_nan)
    if mode != "min":
        raise ValueError(f"mode must be 'avg' or 'min', not {mode!r}")
    rows, order, shape = _ranked(x, axis, keepdim)
    indices = take_along_axis(order, _last_rank(rows) // 2, 1)
    if not skip_nan:
        indices = select((rows != rows).any(1, True), argmax(rows != rows, 1, True), indices)
    values = reshaped(take_along_axis(rows, indices, 1), shape)
    return Found(values, reshaped(indices, shape)) if isinstance(axis, int) else values


@public_as(aliases=False)
def median(x: Tensor, axis: Any = None, keepdim: bool = False, mode: str = "avg") -> Any:
    return _median(x, axis, keepdim, mode, skip_nan=False)


@public_as(aliases=False)
def nanmedian(x: Tensor, axis: Any = None, keepdim: bool = False, mode: str = "avg") -> Any:
    return _median(x, axis, keepdim, mode, skip_nan=True)


# Distinct values


def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the runs of equal rows: where each starts, which one each row is in, and their lengths."""
    size = rows.dims[0]
    is_start = (rows != rows.roll(1, 0)).any(1) | (positions(size) == 0)
    starts = apply(ops.Nonzero(), is_start)
    ends = part(concat([starts, as_tensor([size])]), 0, 1, starts.dims[0])
    return starts, is_start.cumsum(0) - 1, ends - starts


def _as_rows(x: Tensor, axis: Any) -> tuple[Tensor, int, Tensor]:
    x, axis = along(x, axis)
    return x, axis, grouped(x, [axis], [at for at in range(x.ndim) if at != axis])


def _with_extras(values: Tensor, dtype: Any, *extras: tuple[bool, Tensor]) -> Any:
    chosen = [cast(extra, to_dtype(dtype)) for is_wanted, extra in extras if is_wanted]
    return (values, *chosen) if chosen else values


@public
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    sorted: bool = True,
) -> Any:
    x, axis, rows = _as_rows(x, axis)
    order = positions(rows.dims[0])
    for column in rows.unbind(1)[::-1]:  # stable sorts, from the last key to the first
        order = order[argsort(column[order])]
    starts, groups, counts = _runs(rows[order])
    first, inverse = order[starts], apply(ops.Scatter(), order, groups, order)
    extras = (return_index, first), (return_inverse, inverse), (return_counts, counts)
    return _with_extras(apply(ops.Gather(axis), x, first), dtype, *extras)


@public
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
) -> Any:
    x, axis, rows = _as_rows(x, axis)
    starts, groups, counts = _runs(rows)
    return _with_extras(
        apply(ops.Gather(axis), x, starts), dtype, (return_inverse, groups), (return_counts, counts)
    )


@public
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    require(at_most(to_dim((x < 0).sum()), 0), "bincount takes no negative value")
    size = concat([cast(x, INT64) + 1, as_tensor([minlength], INT64)]).max()
    if weights is None:
        return zeros([size], INT64).index_add(x, 0, as_tensor(1))
    return zeros([size], FLOAT32 if weights.np_dtype == FLOAT32 else FLOAT64).index_add(x, 0, weights)


@public
def histogram_bin_edges(input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    return linspace(*_limits(input, min, max), bins + 1)


def _limits(x: Tensor, low: Any, high: Any) -> tuple[Tensor, Tensor]:
    is_automatic = fixed(low) == fixed(high) == 0
    low, high = (as_tensor(edge, FLOAT64) for edge in ((x.min(), x.max()) if is_automatic else (low, high)))
    margin = cast(low == high, FLOAT64)
    return low - margin, high + margin


@public
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
) -> Tensor:
    x, (low, high) = cast(flat(input), FLOAT64), _limits(input, min, max)
    is_inside = (x >= low) & (x <= high)
    slots = cast(select(is_inside, (x - low) * bins / (high - low), 0), INT64).clip(0, bins - 1)
    amounts = cast(is_inside, INT64) if weight is None else select(is_inside, cast(flat(weight), FLOAT32), 0)
    counts = zeros([bins], amounts.np_dtype).index_add(slots, 0, amounts)
    return counts / counts.sum() * cast(bins / (high - low), FLOAT32) if density else counts
