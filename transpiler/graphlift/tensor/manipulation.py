"""The same elements in another shape, order or dtype."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Dim, Inference, Poly, Shape, Symbol, at_most, dims, equal

from . import core
from .api import public, public_as
from .axes import (
    along,
    copied,
    expanded,
    flat,
    index_along,
    listed,
    part,
    positions,
    reshaped,
    spread,
    to_axis,
)
from .core import Tensor, apply, as_tensor, fixed, presumed, require, span_of, to_dim, to_dims, to_dtype


@public
def cast(x: Tensor, dtype: Any) -> Tensor:
    return copied(x) if x.np_dtype == to_dtype(dtype) else core.cast(x, to_dtype(dtype))


# Views


def _given(items: tuple[Any, ...], keyword: Any, name: str) -> Any:
    """A sequence passed whole (perhaps with a `name` after it), item by item, or by keyword."""
    if keyword is None and not items:
        raise TypeError(f"the argument '{name}' is missing")
    return keyword if not items else items[0] if isinstance(items[0], list | tuple) else spread(items)


def _nonzero_product(shape: Sequence[Dim]) -> Dim:
    return dims.product([size for size in shape if size != 0])


def _resolved(shape: Shape, source: Shape) -> Shape:
    """`shape` with 0 (keep that size) and -1 (what is left) worked out."""
    total = dims.product(source)
    if 0 in shape:
        kept = tuple([source[at] if n == 0 and at < len(source) else n for at, n in enumerate(shape)])
        # In an empty tensor 0 is meant as it stands, unless the shape has more zeros than the tensor.
        if total != 0 or shape.count(0) > source.count(0) >= kept.count(0) >= (-1 not in shape):
            if isinstance(total, Poly) and -1 in shape and shape.count(0) == 1:
                relation = at_most(kept[shape.index(0)], total)
                require(relation, f"the shape {list(shape)} is ambiguous for an empty tensor")
            shape = kept
    if -1 not in shape:
        return shape
    at = shape.index(-1)
    others = shape[:at] + shape[at + 1 :]
    if -1 in others:
        raise ValueError(f"only one size may be -1 in the shape {list(shape)}")
    left = (
        _nonzero_product(source) // _nonzero_product(others) if 0 in others else total // dims.product(others)
    )
    return (*shape[:at], left, *shape[at + 1 :])


def _resolved_at_run_time(shape: Shape, source: Shape) -> Shape:
    """The same for sizes read from a tensor, any of which may turn out to be 0 or -1."""
    total, given = dims.product(source), []
    for at, size in enumerate(shape):
        is_zero = 1 - dims.minimum(dims.maximum(size, -size), 1)
        given.append(size + is_zero * dims.minimum(total, 1) * source[at] if at < len(source) else size)
    whole, known = (dims.product([dims.maximum(size, 1) for size in sizes]) for sizes in (source, given))
    has_zero = 1 - dims.minimum(1, *[dims.maximum(size, -size) for size in given])
    left = whole // known * dims.maximum(has_zero, dims.minimum(total, 1))
    return tuple(size + dims.minimum(dims.maximum(-size, 0), 1) * (left + 1) for size in given)


@public
def reshape(x: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    shape = _given(sizes, shape, "shape")
    wanted = to_dims(shape)
    if isinstance(shape, Tensor) and any((s := dims.as_symbol(n)) and s.low < 0 for n in wanted):
        return core.view(x, ops.Reshape(_resolved_at_run_time(wanted, x.dims)))
    wanted = _resolved(wanted, x.dims)
    if any(type(size) is int and size < 0 for size in wanted):
        raise ValueError(f"the shape {list(wanted)} has a negative size")
    return core.view(x, ops.Reshape(wanted))


@public
def view(x: Tensor, *sizes: Any, shape_or_dtype: Any = None) -> Tensor:
    given = _given(sizes, shape_or_dtype, "shape_or_dtype")
    if isinstance(given, str | core.DType | np.dtype):
        if to_dtype(given) != x.np_dtype:
            raise NotImplementedError("graphlift cannot view the bytes of a tensor as another dtype")
        given = x.dims
    return reshape(x, given)


@public
def view_as(x: Tensor, other: Tensor) -> Tensor:
    return core.view(x, ops.Reshape(other.dims))


@public
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1) -> Tensor:
    shape = x.dims
    start, stop = to_axis(start_axis, len(shape)), to_axis(stop_axis, len(shape)) + 1
    if start >= stop:
        raise ValueError(f"flatten: start_axis {start_axis} comes after stop_axis {stop_axis}")
    return core.view(x, ops.Reshape((*shape[:start], dims.product(shape[start:stop]), *shape[stop:])))


@public
def ravel(x: Tensor) -> Tensor:
    return flatten(x)


@public
def unflatten(x: Tensor, axis: int, shape: Any) -> Tensor:
    axis = to_axis(axis, x.ndim)
    sizes = _resolved(to_dims(shape), x.dims[axis : axis + 1])
    return core.view(x, ops.Reshape((*x.dims[:axis], *sizes, *x.dims[axis + 1 :])))


@public
def squeeze(x: Tensor, axis: Any = None) -> Tensor:
    """An axis whose size is not 1 stays. An unknown size is taken to be 1 only if its axis is named."""
    named = [] if axis is None else [to_axis(each, x.ndim) for each in listed(axis)]
    kept = [n for at, n in enumerate(x.dims) if (named and at not in named) or not _is_one(n, bool(named))]
    return core.view(x, ops.Reshape(tuple(kept)))


def _is_one(size: Dim, is_named: bool) -> bool:
    if type(size) is int:
        return size == 1
    return presumed(
        equal(size, 1), is_named, f"squeeze took the size {size} {'' if is_named else 'not '}to be 1"
    )


@public
def unsqueeze(x: Tensor, axis: Any) -> Tensor:
    shape = list(x.dims)
    for each in [axis] if type(axis) is int else listed(axis):
        shape.insert(to_axis(each, len(shape) + 1), 1)
    return core.view(x, ops.Reshape(tuple(shape)))


def _permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    return core.view(x, ops.Transpose(tuple(order)), list(order) == sorted(order))


@public_as("swapaxes", "swapdims")
def transpose(x: Tensor, perm: Any = None, axis1: Any = None, *, axis0: Any = None) -> Tensor:
    """`transpose(x, order)`, or `transpose(x, a, b)` to swap two axes."""
    if axis1 is None or isinstance(perm, list | tuple):
        return permute(x, perm)
    order = list(range(x.ndim))
    a, b = to_axis(perm if axis0 is None else axis0, x.ndim), to_axis(axis1, x.ndim)
    if order:
        order[a], order[b] = b, a
    return _permuted(x, order)


@public
def permute(x: Tensor, *axes: Any, perm: Any = None) -> Tensor:
    perm, rank = _given(axes, perm, "dims"), x.ndim
    return _permuted(x, [to_axis(axis, rank) for axis in (perm if type(perm) is list else listed(perm))])


@public
def moveaxis(x: Tensor, source: Any, destination: Any) -> Tensor:
    sources, targets = ([to_axis(axis, x.ndim) for axis in listed(given)] for given in (source, destination))
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for target, axis in sorted(zip(targets, sources, strict=True)):
        order.insert(target, axis)
    return _permuted(x, order)


@public
def t(x: Tensor) -> Tensor:
    if x.ndim > 2:
        raise ValueError(f"t takes a tensor of rank 2 or less, not of shape {list(x.dims)}; use transpose")
    return _permuted(x, range(x.ndim)[::-1])


@public
def matrix_transpose(x: Tensor) -> Tensor:
    return transpose(x, -2, -1)


def _at_least(inputs: tuple[Any, ...], *new_axes: list[int]) -> Any:
    tensors = [as_tensor(x) for x in inputs]
    results = [unsqueeze(x, new_axes[x.ndim]) if x.ndim < len(new_axes) else x for x in tensors]
    return results[0] if len(results) == 1 else results


@public
def atleast_1d(*inputs: Any) -> Any:
    return _at_least(inputs, [0])


@public
def atleast_2d(*inputs: Any) -> Any:
    return _at_least(inputs, [0, 1], [0])


@public
def atleast_3d(*inputs: Any) -> Any:
    return _at_least(inputs, [0, 1, 2], [0, 2], [2])


def key_of(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any = None) -> tuple[Any, ...]:
    key = [builtins.slice(None)] * x.ndim
    axes = listed(axes)
    steps = [1] * len(axes) if strides is None else listed(strides)
    if not len(axes) == len(starts := to_dims(starts)) == len(ends := to_dims(ends)) == len(steps):
        raise ValueError("axes, starts, ends and strides must have the same length")
    for axis, start, end, step in zip(axes, starts, ends, steps):
        key[to_axis(axis, x.ndim)] = builtins.slice(start, end, step)
    return tuple(key)


@public
def slice(input: Tensor, axes: Any, starts: Any, ends: Any) -> Tensor:
    return input[key_of(input, axes, starts, ends)]


@public
def strided_slice(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any) -> Tensor:
    return x[key_of(x, axes, starts, ends, strides)]


@public
def narrow(input: Tensor, dim: int, start: Any, length: Any) -> Tensor:
    axis, length = to_axis(dim, input.ndim), to_dim(length)
    rest = span_of(builtins.slice(start, None), input.dims[axis])
    require(at_most(0, length), "narrow: the length is negative")
    require(at_most(-input.dims[axis], to_dim(start)), "narrow: start is before the axis begins")
    require(at_most(length, rest.size), "narrow: start + length is past the end of the axis")
    return core.view(input, index_along(input, axis, ops.Span(rest.start, length)), axis == 0)


# Copies


@public
def crop(x: Tensor, shape: Any = None, offsets: Any = None) -> Tensor:
    starts = (0,) * x.ndim if offsets is None else to_dims(offsets)
    for axis, size in enumerate(x.dims if shape is None else to_dims(shape)):
        size = x.dims[axis] - starts[axis] if size == -1 else size
        margins = dims.minimum(starts[axis], size, x.dims[axis] - starts[axis] - size)
        require(at_most(0, margins), f"crop leaves axis {axis} of the tensor")
        x = part(x, axis, starts[axis], size)
    return x


@public_as("broadcast_to")
def expand(x: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    wanted = to_dims(_given(sizes, shape, "shape"))
    new = len(wanted) - x.ndim
    return expanded(x, [x.dims[at - new] if n == -1 and at >= new else n for at, n in enumerate(wanted)])


@public
def expand_as(x: Tensor, y: Tensor) -> Tensor:
    return expanded(x, y.dims)


def common_shape(*shapes: Shape) -> Shape:
    return Inference(lambda low: Symbol("n", low)).broadcast(*shapes)


@public
def broadcast_shapes(*shapes: Any) -> list[Any]:
    return [core.to_number(size) for size in common_shape((), *map(to_dims, shapes))]


@public
def broadcast_shape(x_shape: Any, y_shape: Any) -> list[Any]:
    return broadcast_shapes(x_shape, y_shape)


@public
def broadcast_tensors(input: Sequence[Tensor]) -> list[Tensor]:
    shape = common_shape(*[x.dims for x in input])
    return [expanded(x, shape) for x in input]


@public
def tile(x: Tensor, *times: Any, repeat_times: Any = None) -> Tensor:
    counts = to_dims(_given(times, repeat_times, "repeat_times"))
    rank = max(len(counts), x.ndim)
    pairs = list(zip((1,) * (rank - len(counts)) + counts, (1,) * (rank - x.ndim) + x.dims))
    # An axis that is not repeated needs no partner, which keeps the rank in between low.
    source = [n for count, size in pairs for n in ([size] if count == 1 else [1, size])]
    target = [n for count, size in pairs for n in ([size] if count == 1 else [count, size])]
    return reshaped(expanded(reshaped(x, source), target), [count * size for count, size in pairs])


@public
def repeat_interleave(x: Tensor, repeats: Any, axis: int | None = None, *, output_size: Any = None) -> Tensor:
    x, axis = along(x, axis)
    before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
    if isinstance(repeats, Tensor) and repeats.dims not in ((), (1,)):
        counts = core.cast(apply(ops.Conform((size,)), repeats), INT64)
        require(at_most(0, -to_dim((counts < 0).sum())), "repeats cannot be negative")
        ends, total = counts.cumsum(0), to_dim(counts.sum())
        marks = apply(ops.Scatter(0, "add"), positions(total + 1) * 0, as_tensor(1), ends)
        result = apply(ops.Gather(axis), x, part(marks.cumsum(0), 0, 0, total))
    else:
        count = to_dim(repeats)
        copies = expanded(reshaped(x, (*before, size, 1, *after)), (*before, size, count, *after))
        result = reshaped(copies, (*before, size * count, *after))
    if output_size is None:
        return result
    return apply(ops.Conform((*before, to_dim(output_size), *after)), result)


@public_as("reverse")
def flip(x: Tensor, axis: Any) -> Tensor:
    axes = [to_axis(each, x.ndim) for each in listed(axis)]
    spans = [ops.Span(n - 1, n, -1) if at in axes else ops.Span(0, n) for at, n in enumerate(x.dims)]
    return apply(ops.Slice(tuple(spans)), x)


@public
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    turns, (a, b) = fixed(k) % 4, axes
    flipped = flip(x, [[], [b], [a, b], [a]][turns])
    return copied(transpose(flipped, a, b)) if turns % 2 else flipped


@public
def roll(x: Tensor, shifts: Any, axis: Any = None) -> Tensor:
    if axis is None:
        return reshaped(roll(flat(x), shifts, 0), x.dims)
    shifts, axes = to_dims(shifts), listed(axis)
    if len(shifts) != len(axes):
        raise ValueError(f"roll needs one shift for each of the axes {axes}")
    for shift, each in zip(shifts, axes):
        each = to_axis(each, x.ndim)
        size = x.dims[each]
        tail = shift % dims.maximum(size, 1)
        x = apply(ops.Concat(each), part(x, each, size - tail, tail), part(x, each, 0, size - tail))
    return x


@public
def unfold(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    axis = to_axis(axis, x.ndim)
    windows = apply(ops.Windows((fixed(size),), (fixed(step),), (1,)), moveaxis(x, axis, -1))
    return copied(moveaxis(windows, -2, axis))


@public
def as_strided(x: Tensor, shape: Any, stride: Any, offset: Any = 0) -> Tensor:
    """A copy. `stride` counts elements of the flattened tensor, and `offset` counts bytes."""
    shape = to_dims(shape)
    index = as_tensor(to_dim(offset) // x.np_dtype.itemsize)
    for axis, (size, step) in enumerate(zip(shape, to_dims(stride), strict=True)):
        index = index + positions(size, axis, len(shape)) * step
    return apply(ops.Gather(0), flat(x), index)
