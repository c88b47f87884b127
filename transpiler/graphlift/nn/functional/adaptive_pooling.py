"""Pooling to a given output size."""

from __future__ import annotations

from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, INT64, Dim, Shape, at_most, dims

from ...tensor import random
from ...tensor.api import with_shared_keywords
from ...tensor.axes import positions
from ...tensor.core import Tensor, apply, as_tensor, cast, require, to_dim
from ...tensor.math import select
from .axes import along, channels_first, floating, in_format, taken
from .pooling import max_with_positions
from .windows import per_axis


def _output_sizes(output_size: Any, sizes: Shape) -> Shape:
    is_sequence = isinstance(output_size, list | tuple) or (
        isinstance(output_size, Tensor) and output_size.ndim
    )
    given = list(output_size) if is_sequence else [output_size]
    if len(given) not in (1, len(sizes)):
        raise ValueError(f"output_size must be one size or {len(sizes)} of them, not {len(given)}")
    given *= len(sizes) // len(given)
    counts = tuple(size if wanted is None else to_dim(wanted) for wanted, size in zip(given, sizes))
    for size in (*sizes, *counts):
        require(at_most(1, size), "adaptive pooling cannot take or give an empty axis")
    return counts


def _bins(size: Dim, count: Dim) -> tuple[Tensor, Tensor]:
    """Positions `[count, width]` from the start of each bin on, and each bin's last position `[count, 1]`."""
    scaled = positions(count).unsqueeze(1) * as_tensor(size)
    width = dims.minimum(size, (size + count - 1) // count + 1)
    return scaled // as_tensor(count) + positions(width), (scaled + as_tensor(size - 1)) // as_tensor(count)


def _pool_evenly(combine: str, x: Tensor, counts: Shape) -> tuple[Tensor, Dim] | None:
    """The maxima or sums and the area of a bin, if all bins are known to be alike."""
    sizes = x.dims[2:]
    if all(count in (1, size) for count, size in zip(counts, sizes)):
        axes = tuple(axis for axis, count in enumerate(counts, 2) if count == 1)
        reduction = ops.Max if combine == "max" else ops.Sum
        return apply(reduction(axes, True), x), dims.product(x.dims[axis] for axis in axes)
    window: Any = tuple(size // count for size, count in zip(sizes, counts))
    if all(type(width) is int and width * count == size for width, count, size in zip(window, counts, sizes)):
        op = ops.Pool(combine, window, window, ((0, 0),) * len(sizes), (1,) * len(sizes))
        return apply(op, x), dims.product(window)
    return None


def adaptive_avg_pool(rank: int, x: Tensor, output_size: Any, data_format: str) -> Tensor:
    x = floating(channels_first(x, data_format, rank))
    counts = _output_sizes(output_size, x.dims[2:])
    if even := _pool_evenly("add", x, counts):
        return in_format(even[0] / as_tensor(even[1], x.np_dtype), data_format)
    for axis, count in enumerate(counts, 2):
        places, last = _bins(x.dims[axis], count)
        inside = along(places <= last, axis + 1, x.ndim + 1)
        total = select(inside, taken(x, axis, places.minimum(last)), 0).sum(axis + 1)
        x = total / cast(inside, x.np_dtype).sum(1)
    return in_format(x, data_format)


def adaptive_max_pool(rank: int, x: Tensor, output_size: Any, return_mask: bool) -> Any:
    x = floating(channels_first(x, "NCHW", rank))
    counts = _output_sizes(output_size, x.dims[2:])
    if not return_mask and (even := _pool_evenly("max", x, counts)):
        return even[0]
    bins = [_bins(size, count) for size, count in zip(x.dims[2:], counts)]
    values, mask = max_with_positions(x, [places.minimum(last) for places, last in bins])
    return (values, mask) if return_mask else values


def fractional_max_pool(
    rank: int, x: Tensor, output_size: Any, kernel_size: Any, random_u: float | None, return_mask: bool
) -> Any:
    """Graham's pseudo-random pooling: windows start at multiples of a fractional stride."""
    if random_u is not None and not 0 < random_u < 1:
        raise ValueError(f"random_u must lie between 0 and 1, not {random_u}")
    x = floating(channels_first(x, "NCHW", rank))
    u = random.rand([], FLOAT32) if random_u is None else as_tensor(random_u, FLOAT32)
    window = per_axis(kernel_size or 0, rank, "kernel_size")
    counts = _output_sizes(output_size, x.dims[2:])
    members = [_fractional_members(*axis, u) for axis in zip(x.dims[2:], counts, window)]
    values, mask = max_with_positions(x, members)
    return (values, mask) if return_mask else values


def _fractional_members(size: Dim, count: Dim, width: int, u: Tensor) -> Tensor:
    length, number = as_tensor(size, FLOAT32), as_tensor(count, FLOAT32)
    stride = (length - width) / (number - 1 if width else number)
    if not width:  # the windows tile the axis, so the phase must keep the first and last in bounds
        least = as_tensor(size // count, FLOAT32)
        u = u * ((least + 2) / stride - 1).minimum((length + 1 - least) / stride - (number - 1))
    edges = cast((cast(positions(count + 1), FLOAT32) + u) * stride, INT64).unsqueeze(1)
    edges = edges - edges[0]
    last = as_tensor(size - 1) if width else (edges[1:] - 1).minimum(as_tensor(size - 1))
    return (edges[:-1] + positions(width or size // count + 2)).minimum(last)


@with_shared_keywords
def adaptive_avg_pool1d(x: Tensor, output_size: Any) -> Tensor:
    return adaptive_avg_pool(1, x, output_size, "NCL")


@with_shared_keywords
def adaptive_avg_pool2d(x: Tensor, output_size: Any, data_format: str = "NCHW") -> Tensor:
    return adaptive_avg_pool(2, x, output_size, data_format)


@with_shared_keywords
def adaptive_avg_pool3d(x: Tensor, output_size: Any, data_format: str = "NCDHW") -> Tensor:
    return adaptive_avg_pool(3, x, output_size, data_format)


@with_shared_keywords
def adaptive_max_pool1d(x: Tensor, output_size: Any, return_mask: bool = False) -> Any:
    return adaptive_max_pool(1, x, output_size, return_mask)


@with_shared_keywords
def adaptive_max_pool2d(x: Tensor, output_size: Any, return_mask: bool = False) -> Any:
    return adaptive_max_pool(2, x, output_size, return_mask)


@with_shared_keywords
def adaptive_max_pool3d(x: Tensor, output_size: Any, return_mask: bool = False) -> Any:
    return adaptive_max_pool(3, x, output_size, return_mask)


@with_shared_keywords
def fractional_max_pool2d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
) -> Any:
    return fractional_max_pool(2, x, output_size, kernel_size, random_u, return_mask)


@with_shared_keywords
def fractional_max_pool3d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
) -> Any:
    return fractional_max_pool(3, x, output_size, kernel_size, random_u, return_mask)
