"""What the functions share: layouts with a channel axis, and moves that take symbolic dims."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Shape, equal

from ...tensor.axes import expanded, reshaped, to_axis
from ...tensor.core import Tensor, apply, as_tensor, promote, require

_CHANNELS_LAST = {"NC": False, "NCL": False, "NCW": False, "NCHW": False, "NCDHW": False}
_CHANNELS_LAST |= {"NLC": True, "NWC": True, "NHWC": True, "NDHWC": True}


def is_channels_last(data_format: str) -> bool:
    last = _CHANNELS_LAST.get(data_format.upper())
    if last is None:
        raise ValueError(f"data_format must be one of {', '.join(_CHANNELS_LAST)}, not {data_format!r}")
    return last


def channel_axis(x: Tensor, data_format: str) -> int:
    return x.ndim - 1 if is_channels_last(data_format) else 1


def channels_first(x: Tensor, data_format: str, rank: int | None = None) -> Tensor:
    """`x` as `[batch, channels, *space]`, with `rank` axes of space if that is given."""
    if rank is not None and x.ndim != rank + 2:
        raise ValueError(f"expected an input of rank {rank + 2} ({data_format}), got shape {list(x.dims)}")
    return permuted(x, 0, x.ndim - 1, *range(1, x.ndim - 1)) if is_channels_last(data_format) else x


def in_format(x: Tensor, data_format: str) -> Tensor:
    """The inverse of `channels_first`."""
    return permuted(x, 0, *range(2, x.ndim), 1) if is_channels_last(data_format) else x


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def floating(x: Tensor) -> Tensor:
    return x if isinstance(x, Tensor) and x.np_dtype.kind == "f" else promote(x, inexact=True)[0]


def permuted(x: Tensor, *order: int) -> Tensor:
    return apply(ops.Transpose(order), x)


def filled(shape: Sequence[Dim], value: Any, like: Tensor) -> Tensor:
    return expanded(as_tensor(value, like.np_dtype), shape)


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector shaped to broadcast along `axis` of a tensor of `rank`."""
    return vector if axis == rank - 1 else reshaped(vector, [*vector.dims, *[1] * (rank - 1 - axis)])


def taken(x: Tensor, axis: int, *indices: Tensor) -> Tensor:
    """`x[:, ..., i, j]`, with int64 indices for the axes from `axis` on."""
    return apply(ops.Gather(axis), x, *indices)


def chunks(x: Tensor, count: int, axis: int = -1) -> list[Tensor]:
    """`x` in `count` equal parts."""
    axis = to_axis(axis, x.ndim)
    if x.dims[axis] % count != 0:
        require(equal(x.dims[axis] % count, 0), f"axis {axis} does not split into {count} equal parts")
    return [apply(cut, x) for cut in _equal_cuts(x.dims, axis, count)]


@functools.lru_cache(maxsize=64)  # a recurrent cell makes the same cuts at every step
def _equal_cuts(shape: Shape, axis: int, count: int) -> list[ops.Slice]:
    size, whole = shape[axis] // count, [ops.Span(0, length) for length in shape]
    return [ops.Slice((*whole[:axis], ops.Span(k * size, size), *whole[axis + 1 :])) for k in range(count)]
