"""Pooling over sliding windows of a given size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import INT32, INT64, Dim, Shape, at_most, dims

from ...tensor.api import with_shared_keywords
from ...tensor.axes import positions, reshaped
from ...tensor.core import Tensor, apply, as_tensor, cast, presumed, to_dims
from .axes import along, channels_first, filled, floating, in_format, taken
from .windows import Pads, pads_for, per_axis


def _overhang(padded: Dim, width: int, step: int, ceil_mode: bool) -> int:
    """How far the last window may reach beyond the padding.

    Paddle rounds the count of steps towards zero, so a window a little wider than the input fits once.
    """
    if ceil_mode or step == 1:
        return step - 1
    message = f"a pooling window of {width} is wider than its padded input, whose size is not known"
    return 0 if presumed(at_most(width, padded), True, message) else step - 1


class _Windows:
    """Where the windows lie on an input of `sizes`."""

    def __init__(
        self, sizes: Shape, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool, data_format: str
    ) -> None:
        self.sizes = sizes
        self.window = per_axis(kernel_size, len(sizes), "kernel_size")
        self.strides = self.window if stride is None else per_axis(stride, len(sizes), "stride")
        if min(*self.window, *self.strides) < 1:
            raise ValueError(f"the kernel {self.window} and the stride {self.strides} must be positive")
        self.pads = pads_for(padding, sizes, self.window, self.strides, data_format)
        self.outer_pads: Pads = tuple(
            (before, after + _overhang(size + before + after, width, step, ceil_mode))
            for (before, after), size, width, step in zip(self.pads, sizes, self.window, self.strides)
        )

    def pool(self, combine: str, x: Tensor) -> Tensor:
        return apply(ops.Pool(combine, self.window, self.strides, self.outer_pads, (1,) * len(self.sizes)), x)

    def starts(self, axis: int) -> Tensor:
        step, pair = self.strides[axis], self.outer_pads[axis]
        return positions((self.sizes[axis] + sum(pair) - self.window[axis]) // step + 1) * step - as_tensor(
            pair[0]
        )

    def areas(self, exclusive: bool) -> Any:
        """How many elements each window averages: with or without those of the padding."""
        area: Any = 1
        for axis, (size, width, pair) in enumerate(zip(self.sizes, self.window, self.pads)):
            if self.outer_pads[axis] == ((0, 0) if exclusive else (pair[0], pair[0])):
                area = area * width
                continue
            starts = self.starts(axis)
            ends = (starts + width).minimum(as_tensor(size if exclusive else size + pair[0]))
            lengths = ends - (starts.clip(0) if exclusive else starts)
            area = along(lengths, axis, len(self.sizes)) * area
        return area

    def members(self) -> list[Tensor]:
        return [
            (self.starts(axis).unsqueeze(1) + positions(width)).clip(0, as_tensor(size - 1))
            for axis, (size, width) in enumerate(zip(self.sizes, self.window))
        ]


def max_with_positions(x: Tensor, members: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The greatest element of each window, and its flat position within its channel.

    For each axis of space, `members` has the positions that each window covers: `[windows, width]`.
    """
    rank, (batch, channels, *sizes) = len(members), x.dims
    flat = as_tensor(0)
    for axis, (size, member) in enumerate(zip(sizes, members)):
        shape: list[Dim] = [1] * (2 * rank)
        shape[axis], shape[rank + axis] = member.dims
        flat = flat * as_tensor(size) + reshaped(member, shape)
    counts = flat.dims[:rank]
    flat = reshaped(flat, [dims.product(counts), dims.product(flat.dims[rank:])])
    candidates = taken(reshaped(x, [batch, channels, dims.product(sizes)]), 2, flat)
    best = candidates.argmax(-1)
    values = candidates.take_along_axis(best.unsqueeze(-1), -1)
    places = cast(taken(flat, 0, positions(flat.dims[0]), best), INT32)
    return reshaped(values, [batch, channels, *counts]), reshaped(places, [batch, channels, *counts])


def max_pool(
    rank: int,
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str,
) -> Any:
    x = floating(channels_first(x, data_format, rank))
    windows = _Windows(x.dims[2:], kernel_size, stride, padding, ceil_mode, data_format)
    if return_mask:
        return tuple(in_format(out, data_format) for out in max_with_positions(x, windows.members()))
    return in_format(windows.pool("max", x), data_format)


def avg_pool(
    rank: int,
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: float | None,
    data_format: str,
) -> Tensor:
    x = floating(channels_first(x, data_format, rank))
    windows = _Windows(x.dims[2:], kernel_size, stride, padding, ceil_mode, data_format)
    out = windows.pool("add", x) / as_tensor(windows.areas(exclusive), x.np_dtype)
    if divisor_override is not None:
        out = out * dims.product(windows.window) / divisor_override
    return in_format(out, data_format)


def lp_pool(
    rank: int,
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    data_format: str,
) -> Tensor:
    if norm_type == 0:
        raise ValueError("norm_type cannot be 0")
    if norm_type == float("inf"):
        return max_pool(rank, x, kernel_size, stride, padding, False, ceil_mode, data_format)
    x = floating(channels_first(x, data_format, rank))
    windows = _Windows(x.dims[2:], kernel_size, stride, padding, ceil_mode, data_format)
    return in_format(windows.pool("add", x**norm_type) ** (1 / norm_type), data_format)


def max_unpool(
    rank: int,
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    data_format: str,
    output_size: Any,
) -> Tensor:
    """Zeros, with each element of `x` back where `max_pool` found it."""
    x, indices = channels_first(x, data_format, rank), channels_first(indices, data_format, rank)
    batch, channels, *sizes = x.dims
    windows = _Windows(tuple(sizes), kernel_size, stride, padding, False, data_format)
    shape = [
        (n - 1) * s + k - sum(p) for n, s, k, p in zip(sizes, windows.strides, windows.window, windows.pads)
    ]
    if output_size is not None:
        shape = list(to_dims(output_size)[-rank:])
    planes, count = batch * channels, dims.product(sizes)
    out = apply(
        ops.Scatter(),
        filled((planes, dims.product(shape)), 0, x),
        reshaped(x, [planes, count]),
        along(positions(planes), 0, 2),
        reshaped(cast(indices, INT64), [planes, count]),
    )
    return in_format(reshaped(out, [batch, channels, *shape]), data_format)


@with_shared_keywords
def max_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
) -> Any:
    return max_pool(1, x, kernel_size, stride, padding, return_mask, ceil_mode, "NCL")


@with_shared_keywords
def max_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Any:
    return max_pool(2, x, kernel_size, stride, padding, return_mask, ceil_mode, data_format)


@with_shared_keywords
def max_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
) -> Any:
    return max_pool(3, x, kernel_size, stride, padding, return_mask, ceil_mode, data_format)


@with_shared_keywords
def avg_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
) -> Tensor:
    return avg_pool(1, x, kernel_size, stride, padding, ceil_mode, exclusive, None, "NCL")


@with_shared_keywords
def avg_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    return avg_pool(2, x, kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format)


@with_shared_keywords
def avg_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    return avg_pool(3, x, kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format)


@with_shared_keywords
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
) -> Tensor:
    return lp_pool(1, x, norm_type, kernel_size, stride, padding, ceil_mode, data_format)


@with_shared_keywords
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Tensor:
    return lp_pool(2, x, norm_type, kernel_size, stride, padding, ceil_mode, data_format)


@with_shared_keywords
def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCL",
    output_size: Any = None,
) -> Tensor:
    return max_unpool(1, x, indices, kernel_size, stride, padding, data_format, output_size)


@with_shared_keywords
def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCHW",
    output_size: Any = None,
) -> Tensor:
    return max_unpool(2, x, indices, kernel_size, stride, padding, data_format, output_size)


@with_shared_keywords
def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCDHW",
    output_size: Any = None,
) -> Tensor:
    return max_unpool(3, x, indices, kernel_size, stride, padding, data_format, output_size)
