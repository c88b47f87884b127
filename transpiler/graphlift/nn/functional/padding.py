"""Padding with a constant, or with the tensor's own edge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, at_most, dims

from ...tensor.api import with_shared_keywords
from ...tensor.axes import part, positions
from ...tensor.core import Tensor, apply, as_tensor, require, to_dims
from ...tensor.joining import concat
from .axes import check_choice, is_channels_last, taken


@with_shared_keywords
def pad(
    x: Tensor,
    pad: Any,
    mode: str = "constant",
    value: Any = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
) -> Tensor:
    """Pad with pairs of widths, of which the first is for the last axis (of space, if they fit those).

    A constant pad with a pair for every axis starts at the first axis, if `pad_from_left_axis`.
    """
    check_choice("mode", mode, "constant", "reflect", "replicate", "circular")
    widths = to_dims(pad)
    pairs = list(zip(widths[::2], widths[1::2]))
    is_spatial = len(pairs) == x.ndim - 2
    if len(widths) % 2 or len(pairs) > x.ndim or not (is_spatial or mode == "constant"):
        raise ValueError(f"cannot pad shape {list(x.dims)} by {list(widths)} in mode {mode!r}")
    if len(pairs) < x.ndim or not pad_from_left_axis:
        pairs.reverse()
    if is_spatial and data_format is not None and is_channels_last(data_format):
        pairs.append((0, 0))
    if mode == "constant" or not pairs:
        return pad_last_axes(x, pairs, value)
    # Whole rows are gathered. Along the last axis that would go element by element, so only the margins are.
    parts, last, size = [x], x.ndim - 1, x.dims[-1]
    if pairs[-1] != (0, 0):
        before, after = _grown(pairs[-1])
        spans = (-before, before), (size, after)
        left, right = (taken(x, last, _source_positions(size, *span, mode)) for span in spans)
        parts = [left, x, right]
    for axis, pair in enumerate(pairs[:-1], x.ndim - len(pairs)):
        if pair != (0, 0):
            places = _source_positions(x.dims[axis], -pair[0], x.dims[axis] + sum(pair), mode)
            parts = [taken(each, axis, places) for each in parts]
    return _cropped(concat(parts, last), last, pairs[-1])


def _source_positions(size: Dim, start: Dim, count: Dim, mode: str) -> Tensor:
    """Where `count` elements come from, the first of which lies at `start` on an axis of `size`."""
    places = positions(count) + as_tensor(start)
    last = as_tensor(size - 1)
    if mode == "replicate":
        return places.clip(0, last)
    if mode == "circular":
        return places % (last + 1)
    reach = dims.maximum(-start, start + count - size)
    require(at_most(reach, size - 1), "a reflecting pad must be shorter than its axis")
    return last - (last - places.abs()).abs()


def pad_last_axes(x: Tensor, pairs: Sequence[tuple[Dim, Dim]], value: Any = 0) -> Tensor:
    """Pad with a constant. A negative width crops."""
    pairs = [(0, 0)] * (x.ndim - len(pairs)) + list(pairs)
    x = apply(ops.Pad(tuple(map(_grown, pairs))), x, as_tensor(value, x.np_dtype).reshape([]))
    for axis, pair in enumerate(pairs):
        x = _cropped(x, axis, pair)
    return x


def _grown(pair: tuple[Dim, Dim]) -> tuple[Dim, Dim]:
    return dims.maximum(pair[0], 0), dims.maximum(pair[1], 0)


def _cropped(x: Tensor, axis: int, pair: tuple[Dim, Dim]) -> Tensor:
    """`x`, which has grown by the positive widths of `pair`, less the negative ones."""
    if pair == (grown := _grown(pair)):
        return x
    size = x.dims[axis] + sum(pair) - sum(grown)
    require(at_most(0, size), f"the padding {list(pair)} crops more than axis {axis} has")
    return part(x, axis, grown[0] - pair[0], size)


@with_shared_keywords
def zeropad2d(x: Tensor, padding: Any, data_format: str = "NCHW") -> Tensor:
    return pad(x, padding, data_format=data_format)
