"""Ops that rearrange, join and split tensors."""

from __future__ import annotations

from typing import Any

from graphlift_runtime.ir import Relation

from ... import tensor as T
from ...nn import functional as F
from ...tensor.axes import reshaped, to_axis
from ...tensor.core import Tensor, require
from .document import Operation
from .table import constants, rule, rule_for, same_as_functions

same_as_functions(
    T,
    """concat stack split unstack flatten unsqueeze transpose expand tile flip reverse crop numel
    is_empty broadcast_tensors diag diag_embed diagonal tril triu reshape""",
)


@rule_for("builtin.combine")
def combine(*items: Any) -> list[Any]:
    return list(items)


@rule_for("builtin.split")
def separate(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


@rule_for("builtin.slice")
def pick(items: list[Any], *, index: int) -> Any:
    return items[index]


@rule_for("shape", "shape64")
def shape(x: Tensor, *, op: Operation) -> Tensor:
    return T.shape(x).astype(op.declared.dtype)


@rule
def squeeze(x: Tensor, axis: Any) -> Tensor:
    """An unknown size is taken for 1 if its axis is named, as Paddle's inference of the rank does."""
    named = {to_axis(each, x.ndim) for each in constants(axis)}
    kept = []
    for position, size in enumerate(x.dims):
        if named and position not in named or (isinstance(size, int) and size != 1):
            kept.append(size)
        elif not named and size != 1:
            require(Relation(size - 1, "!="), "squeeze would change the rank of its result for this size")
            kept.append(size)
    return reshaped(x, kept)


@rule
def expand_as(x: Tensor, y: Tensor | None, *, target_shape: list[int]) -> Tensor:
    return T.expand(x, target_shape) if y is None else T.expand_as(x, y)


@rule
def roll(x: Tensor, shifts: Any, *, axis: list[int]) -> Tensor:
    return T.roll(x, shifts, axis or None)


@rule
def split_with_num(x: Tensor, axis: Tensor, *, num: int) -> list[Tensor]:
    return T.split(x, num, axis)


@rule
def unbind(x: Tensor, *, axis: int, op: Operation) -> list[Tensor]:
    return T.unstack(x, axis, len(op.declared))


@rule_for("repeat_interleave", "repeat_interleave_with_tensor_index")
def repeat_interleave(x: Tensor, repeats: Any, *, axis: int, output_size: int = -1) -> Tensor:
    return T.repeat_interleave(x, repeats, axis, output_size=None if output_size < 0 else output_size)


@rule
def view_shape(x: Tensor, *, dims: list[int]) -> Tensor:
    return T.reshape(x, dims)


@rule
def as_strided(x: Tensor, *, dims: list[int], stride: list[int], offset: int) -> Tensor:
    return T.as_strided(x, dims, stride, offset)


@rule
def tensor_unfold(x: Tensor, *, axis: int, size: int, step: int) -> Tensor:
    return T.unfold(x, axis, size, step)


@rule
def pad(x: Tensor, value: Tensor, *, paddings: list[int]) -> Tensor:
    return F.pad(x, paddings, value=value.item(), pad_from_left_axis=True)


@rule
def pad3d(x: Tensor, paddings: Any, *, mode: str, pad_value: float, data_format: str) -> Tensor:
    return F.pad(x, paddings, mode, pad_value, data_format)
