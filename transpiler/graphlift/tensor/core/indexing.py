"""`x[key]` and `x[key] = value`.

Ints, slices, `None` and `...` give a view. Index tensors, lists and masks then pick from that
view, and reading them gives a copy.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, INT64, Dim, Shape, dims

from .dispatch import apply, assign, view, write
from .number import Number
from .operands import as_tensor, cast
from .sizes import fixed, to_dim
from .tensor import Tensor

EVERYTHING = slice(None)


class Key(NamedTuple):
    """A parsed key. `picks` pairs an axis of the view with the index tensor or mask that starts there."""

    entries: ops.Index
    shape: Shape
    picks: list[tuple[int, Tensor]]
    contiguous: bool


def span_of(entry: slice, size: Dim) -> ops.Span:
    """The positions that a slice takes of an axis, clamped as Python does."""
    step = 1 if entry.step is None else int(fixed(entry.step))
    start, stop = (None if bound is None else to_dim(bound) for bound in (entry.start, entry.stop))
    if type(size) is int and not isinstance(start, dims.Poly) and not isinstance(stop, dims.Poly):
        positions = range(size)[start:stop:step]
        return ops.Span(positions.start, len(positions), step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def clamped(bound: Dim | None, default: Dim) -> Dim:
        if bound is None:
            return default
        if isinstance(bound, int) and bound >= 2**31 - 1:  # how "to the end" is often written
            return high
        is_negative = dims.minimum(dims.maximum(-bound, 0), 1)
        return dims.maximum(dims.minimum(bound + is_negative * size, high), low)

    first, last = (low, high) if step > 0 else (high, low)
    first, last = clamped(start, first), clamped(stop, last)
    distance = last - first if step > 0 else first - last
    return ops.Span(first, dims.maximum((distance + abs(step) - 1) // abs(step), 0), step)


def _entries(key: Any) -> list[Any]:
    if not isinstance(key, tuple):
        is_tuple = isinstance(key, list) and any(isinstance(e, slice) or e is None or e is ... for e in key)
        key = key if is_tuple else (key,)
    entries = []
    for entry in key:
        if type(entry) not in (int, slice) and entry is not None and entry is not ...:
            entry = _as_entry(entry)
        entries.append(entry)
    return entries


def _as_entry(entry: Any) -> Any:
    if isinstance(entry, np.integer | dims.Poly) or (isinstance(entry, Number) and entry.kind is int):
        return to_dim(entry)
    is_empty = isinstance(entry, list | tuple | range) and not entry
    tensor = as_tensor(entry, INT64 if is_empty else None)
    if tensor.np_dtype == BOOL:
        return tensor
    if tensor.np_dtype.kind not in "iu":
        raise IndexError(
            f"an index must be an int, a slice, or a tensor of ints or bools, not {tensor.np_dtype}"
        )
    return cast(tensor, INT64) if tensor.ndim else to_dim(tensor)


def _width(entry: Any) -> int:
    if isinstance(entry, Tensor) and entry.np_dtype == BOOL:
        return entry.ndim
    return 0 if entry is None or entry is ... else 1


def parse(x: Tensor, key: Any) -> Key:
    entries, sizes = _entries(key), x.dims
    spare = len(sizes) - sum(map(_width, entries))
    dots = [position for position, entry in enumerate(entries) if entry is ...]
    if spare < 0 or len(dots) > 1:
        raise IndexError(f"too many indices for a tensor of shape {list(sizes)}")
    at = dots[0] if dots else len(entries)
    entries[at : at + 1] = [EVERYTHING] * spare
    index: list[Any] = []
    shape: list[Dim] = []
    picks = []
    contiguous, has_span = True, False
    for entry in entries:
        if isinstance(entry, Tensor):
            picks.append((len(shape), entry))
            covered = sizes[len(index) : len(index) + _width(entry)]
            index += [ops.Span(0, size) for size in covered]
            shape += covered or [1]
        elif entry is None:
            shape.append(1)
        elif type(entry) is slice:
            size = sizes[len(index)]
            is_whole = entry.start is None and entry.stop is None and entry.step is None
            index.append(ops.Span(0, size) if is_whole else span_of(entry, size))
            shape.append(index[-1].size)
            contiguous = contiguous and (is_whole or (not has_span and index[-1].step == 1))
            has_span = True
        else:
            index.append(entry)
            contiguous = contiguous and not has_span
    return Key(tuple(index), tuple(shape), picks, contiguous)


def _basic_view(x: Tensor, key: Key) -> Tensor:
    result = view(x, ops.Slice(key.entries), key.contiguous)
    return result if result.ndim == len(key.shape) else view(result, ops.Reshape(key.shape))


def positions_of(mask: Tensor) -> list[Tensor]:
    """For each axis of a mask, the positions of its true elements."""
    flat = apply(ops.Nonzero(), apply(ops.Reshape((dims.product(mask.dims),)), mask))
    found = []
    for size in mask.dims[:0:-1]:
        divisor = as_tensor(dims.maximum(size, 1), INT64)
        found.append(apply(ops.Mod(), flat, divisor))
        flat = apply(ops.FloorDiv(), flat, divisor)
    return [flat, *found[::-1]]


def _picked(x: Tensor, key: Key) -> tuple[Tensor, int, list[Tensor]]:
    """A view in which the picked axes are adjacent, the first of them, and an index tensor for each."""
    x = _basic_view(x, key)
    axes: list[int] = []
    indices: list[Tensor] = []
    for axis, pick in key.picks:
        found = positions_of(_conformed(pick, x, axis)) if pick.np_dtype == BOOL else [pick]
        axes += range(axis, axis + len(found))
        indices += found
    if axes[-1] - axes[0] == len(axes) - 1:
        return x, axes[0], indices
    return view(x, ops.Transpose((*axes, *(a for a in range(x.ndim) if a not in axes)))), 0, indices


def _conformed(mask: Tensor, x: Tensor, axis: int) -> Tensor:
    wanted = x.dims[axis : axis + mask.ndim]
    if any(type(a) is int and type(b) is int and a != b for a, b in zip(mask.dims, wanted)):
        raise IndexError(f"a mask of shape {list(mask.dims)} does not fit axis {axis} of {list(x.dims)}")
    return mask if mask.dims == wanted else apply(ops.Conform(wanted), mask)


def get_item(x: Tensor, key: Any) -> Tensor:
    parsed = parse(x, key)
    if not parsed.picks:
        return _basic_view(x, parsed)
    x, axis, indices = _picked(x, parsed)
    return apply(ops.Gather(axis), x, *indices)


def set_item(x: Tensor, key: Any, value: Any) -> None:
    parsed, value = parse(x, key), as_tensor(value, x.np_dtype)
    if not parsed.picks:
        if sum(isinstance(entry, ops.Span) for entry in parsed.entries) != len(parsed.shape):
            x = _basic_view(x, parsed)
            parsed = parse(x, ...)
        write(x, ops.SetValue(parsed.entries), _with_rank(value, len(parsed.shape)))
        return
    (axis, mask), *others = parsed.picks
    if not others and mask.np_dtype == BOOL and dims.product(value.dims) == 1:
        # One value under a mask needs no positions, so every size stays known.
        x = _basic_view(x, parsed)
        mask = _conformed(mask, x, axis)
        mask = apply(ops.Reshape((*mask.dims, *[1] * (x.ndim - axis - mask.ndim))), mask)
        assign(x, apply(ops.Where(), mask, _with_rank(value, 0), x))
        return
    x, axis, indices = _picked(x, parsed)
    rank = x.ndim - len(indices) + max(index.ndim for index in indices)
    write(x, ops.Scatter(axis), _with_rank(value, rank), *indices)


def _with_rank(value: Tensor, rank: int) -> Tensor:
    """Drop leading axes of size 1 that the target does not have."""
    return apply(ops.Reshape(value.dims[value.ndim - rank :]), value) if value.ndim > rank else value


Tensor.__getitem__, Tensor.__setitem__ = get_item, set_item  # type: ignore[assignment]
