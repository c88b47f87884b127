"""The geometry of sliding windows, from the forms in which Paddle takes sizes and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime.ir import Dim, Shape, dims

from ...tensor.core import Tensor, fixed
from .axes import check_choice, is_channels_last

Pads = tuple[tuple[Dim, Dim], ...]


def per_axis(value: Any, rank: int, name: str) -> tuple[int, ...]:
    """One constant for each axis, given that many or one for all."""
    if type(value) is int:
        return (value,) * rank
    if not isinstance(value, list | tuple) or any(type(item) is not int for item in value):
        value = np.ravel(fixed(value)).tolist()
        if any(item != int(item) for item in value):
            raise ValueError(f"{name} must be whole numbers, not {value}")
        value = [int(item) for item in value]
    if len(value) not in (1, rank):
        raise ValueError(f"{name} must be one number or {rank} of them, not {value}")
    return tuple(value) * (rank // len(value))


def is_same_padding(padding: Any) -> bool:
    return isinstance(padding, str) and padding.upper() == "SAME"


def pads_for(
    padding: Any, sizes: Shape, window: Sequence[Dim], strides: Sequence[int], data_format: str
) -> Pads:
    """The padding before and after each axis of space.

    Paddle takes "SAME", "VALID", one number, one or two for each axis, or a pair for every axis of
    the tensor.
    """
    rank = len(sizes)
    if isinstance(padding, str):
        check_choice("padding", padding.upper(), "SAME", "VALID")
        if not is_same_padding(padding):
            return ((0, 0),) * rank
        totals = [dims.maximum((n - 1) // s * s + k - n, 0) for n, k, s in zip(sizes, window, strides)]
        return tuple((total // 2, total - total // 2) for total in totals)
    if isinstance(padding, Tensor):
        padding = fixed(padding)
    if (
        isinstance(padding, list | tuple)
        and len(padding) == rank + 2
        and isinstance(padding[0], list | tuple)
    ):
        first = 1 if is_channels_last(data_format) else 2
        if any(any(pair) for pair in (*padding[:first], *padding[first + rank :])):
            raise ValueError(f"the batch and channel axes cannot be padded: {padding}")
        padding = [width for pair in padding[first : first + rank] for width in pair]
    if isinstance(padding, list | tuple) and len(padding) == 2 * rank:
        widths = per_axis(padding, 2 * rank, "padding")
        return tuple(zip(widths[::2], widths[1::2]))
    widths = per_axis(padding, rank, "padding")
    return tuple(zip(widths, widths))


def extent(width: Dim, dilation: int) -> Dim:
    """How far a dilated window reaches."""
    return (width - 1) * dilation + 1
