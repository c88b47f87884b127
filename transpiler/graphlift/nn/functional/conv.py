"""Convolution, its transpose, and the sliding blocks that they are made of."""

from __future__ import annotations

import itertools
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, at_most, dims, equal

from ...tensor.api import with_shared_keywords
from ...tensor.axes import reshaped
from ...tensor.core import Tensor, apply, promote, require, to_dims
from .axes import along, channels_first, in_format, permuted
from .padding import pad_last_axes
from .windows import Pads, extent, is_same_padding, pads_for, per_axis


def _geometry(
    x: Tensor, weight: Tensor, stride: Any, padding: Any, dilation: Any, data_format: str
) -> tuple[tuple[int, ...], Pads, tuple[int, ...]]:
    if weight.ndim != x.ndim:
        raise ValueError(f"the input {list(x.dims)} does not fit the filters {list(weight.dims)}")
    strides = per_axis(stride, x.ndim - 2, "stride")
    # Paddle drops the dilation when it works out "SAME" padding.
    dilations = per_axis(1 if is_same_padding(padding) else dilation, x.ndim - 2, "dilation")
    return strides, pads_for(padding, x.dims[2:], weight.dims[2:], strides, data_format), dilations


def _finish(out: Tensor, bias: Tensor | None, data_format: str) -> Tensor:
    return in_format(out if bias is None else out + along(bias, 1, out.ndim), data_format)


def conv(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
) -> Tensor:
    x, weight = promote(channels_first(x, data_format, rank), weight, inexact=True)
    geometry = _geometry(x, weight, stride, padding, dilation, data_format)
    op = ops.Conv(*geometry, per_axis(groups, 1, "groups")[0])
    return _finish(apply(op, x, weight), bias, data_format)


def conv_transpose(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: int,
    output_size: Any,
    data_format: str,
) -> Tensor:
    """Each input position adds a copy of the filters, scaled, to a window of the output."""
    x, weight = promote(channels_first(x, data_format, rank), weight, inexact=True)
    strides, pads, dilations = _geometry(x, weight, stride, padding, dilation, data_format)
    (batch, _, *sizes), (inputs, outputs, *window) = x.dims, weight.dims
    message = f"the input {list(x.dims)} does not fit the filters {list(weight.dims)} with groups={groups}"
    require(equal(x.dims[1], inputs // groups * groups), message)
    for size in sizes:
        require(at_most(1, size), "a transposed convolution cannot take an empty axis of space")
    full = tuple((n - 1) * s + extent(k, d) for n, s, k, d in zip(sizes, strides, window, dilations))

    extras: Any = per_axis(output_padding, rank, "output_padding")
    if output_size is not None:
        if any(extras):
            raise ValueError("give output_padding or output_size, not both")
        wanted = to_dims(output_size)
        wanted = wanted * rank if len(wanted) == 1 else wanted
        extras = [size - (n - sum(pair)) for size, n, pair in zip(wanted, full, pads, strict=True)]
    for extra, step, spread in zip(extras, strides, dilations):
        for relation in (at_most(0, extra), at_most(extra, max(step, spread) - 1)):
            require(relation, "the output may exceed its least size only by less than the stride")

    if all(map(_has_phases, sizes, window, strides, dilations)):
        out = _by_phases(x, weight, strides, dilations, groups)
    else:
        rows = permuted(reshaped(weight, [groups, inputs // groups, outputs * dims.product(window)]), 0, 2, 1)
        blocks = apply(
            ops.Matmul(), rows, reshaped(x, [batch, groups, inputs // groups, dims.product(sizes)])
        )
        blocks = reshaped(blocks, [batch, groups * outputs, *window, *sizes])
        out = _fold(blocks, ops.Fold(full, strides, dilations))
    out = pad_last_axes(out, [(-before, extra - after) for (before, after), extra in zip(pads, extras)])
    return _finish(out, bias, data_format)


def _has_phases(size: Dim, width: Dim, stride: int, dilation: int) -> bool:
    """Whether windows overlap, by whole strides, on an axis whose padded ends would be little of the work."""
    if not isinstance(width, int) or width <= stride or width % stride or min(stride, dilation) != 1:
        return False
    return not isinstance(size, int) or size >= 4 * (width // stride - 1) * dilation


def _by_phases(
    x: Tensor, weight: Tensor, strides: tuple[int, ...], dilations: tuple[int, ...], groups: int
) -> Tensor:
    """The outputs at one offset within a stride are a plain convolution with the taps at that offset."""
    (inputs, outputs, *window), rank = weight.dims, len(strides)
    taps = [width // stride for width, stride in zip(window, strides)]
    tap_axes, phase_axes = range(3, 3 + 2 * rank, 2), range(4, 4 + 2 * rank, 2)
    split = reshaped(weight, [groups, inputs // groups, outputs, *itertools.chain(*zip(taps, strides))])
    filters = permuted(split.flip(list(tap_axes)), 0, *phase_axes, 2, 1, *tap_axes)
    filters = reshaped(filters, [groups * dims.product(strides) * outputs, inputs // groups, *taps])
    reach = [extent(count, dilation) - 1 for count, dilation in zip(taps, dilations)]
    phases = apply(ops.Conv((1,) * rank, tuple(zip(reach, reach)), dilations, groups), x, filters)
    batch, _, *counts = phases.dims
    phases = reshaped(phases, [batch, groups, *strides, outputs, *counts])
    woven = permuted(
        phases, 0, 1, 2 + rank, *(at for axis in range(rank) for at in (3 + rank + axis, 2 + axis))
    )
    return reshaped(woven, [batch, groups * outputs, *(count * step for count, step in zip(counts, strides))])


def _swap_window_axes(x: Tensor) -> Tensor:
    """`[batch, channels, *a, *b]` as `[batch, channels, *b, *a]`."""
    middle = 1 + x.ndim // 2
    return permuted(x, 0, 1, *range(middle, x.ndim), *range(2, middle))


def _fold(blocks: Tensor, op: ops.Fold) -> Tensor:
    return apply(op, _swap_window_axes(blocks))


def _block_geometry(kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> tuple[Any, ...]:
    has_four = isinstance(paddings, list | tuple) and len(paddings) == 4
    widths = per_axis(paddings, 4, "paddings") if has_four else per_axis(paddings, 2, "paddings") * 2
    pads = tuple(zip(widths[:2], widths[2:]))  # from top, left, bottom, right
    window = per_axis(kernel_sizes, 2, "kernel_sizes")
    return window, per_axis(strides, 2, "strides"), pads, per_axis(dilations, 2, "dilations")


@with_shared_keywords
def unfold(x: Tensor, kernel_sizes: Any, strides: Any = 1, paddings: Any = 0, dilations: Any = 1) -> Tensor:
    """Each window of an image as a column: `[batch, channels * window, positions]`."""
    window, strides, pads, dilations = _block_geometry(kernel_sizes, strides, paddings, dilations)
    blocks = apply(ops.Windows(window, strides, dilations), pad_last_axes(channels_first(x, "NCHW", 2), pads))
    batch, channels, rows, columns = blocks.dims[:4]
    return reshaped(_swap_window_axes(blocks), [batch, channels * dims.product(window), rows * columns])


@with_shared_keywords
def fold(
    x: Tensor, output_sizes: Any, kernel_sizes: Any, strides: Any = 1, paddings: Any = 0, dilations: Any = 1
) -> Tensor:
    """Add the columns that `unfold` gives back into an image."""
    window, strides, pads, dilations = _block_geometry(kernel_sizes, strides, paddings, dilations)
    sizes = to_dims(output_sizes)
    padded = tuple(size + sum(pair) for size, pair in zip(sizes * (2 // len(sizes)), pads))
    counts = [(n - extent(k, d)) // s + 1 for n, k, s, d in zip(padded, window, strides, dilations)]
    blocks = reshaped(
        channels_first(x, "NCL", 1), [x.dims[0], x.dims[1] // dims.product(window), *window, *counts]
    )
    image = _fold(blocks, ops.Fold(padded, strides, dilations))
    return pad_last_axes(image, [(-before, -after) for before, after in pads])


@with_shared_keywords
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCL",
) -> Tensor:
    return conv(1, x, weight, bias, stride, padding, dilation, groups, data_format)


@with_shared_keywords
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    return conv(2, x, weight, bias, stride, padding, dilation, groups, data_format)


@with_shared_keywords
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
) -> Tensor:
    return conv(3, x, weight, bias, stride, padding, dilation, groups, data_format)


@with_shared_keywords
def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCL",
) -> Tensor:
    return conv_transpose(
        1, x, weight, bias, stride, padding, output_padding, dilation, groups, output_size, data_format
    )


@with_shared_keywords
def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_size: Any = None,
    data_format: str = "NCHW",
) -> Tensor:
    return conv_transpose(
        2, x, weight, bias, stride, padding, output_padding, dilation, groups, output_size, data_format
    )


@with_shared_keywords
def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCDHW",
) -> Tensor:
    return conv_transpose(
        3, x, weight, bias, stride, padding, output_padding, dilation, groups, output_size, data_format
    )
