"""`paddle.incubate`. The compiler fuses by itself, so a fused form is the plain one."""

from __future__ import annotations

import sys
from typing import Any

from .. import nn as layers
from ..tensor.api import with_shared_keywords
from ..tensor.core import Tensor
from ..tensor.creation import arange
from ..tensor.linalg import matmul
from .absent import absent, lacking

__path__: list[str] = []
__getattr__ = lacking("incubate")
functional = manipulation = nn = tensor = sys.modules[__name__]

_ABSENT = """
    FusedTransformerEncoderLayer create_async_load fused_layer_norm fused_rms_norm
    fused_rotary_position_embedding masked_multihead_attention variable_length_memory_efficient_attention
"""
globals().update({name: absent(name, "Paddle has it for GPUs only") for name in _ABSENT.split()})


@with_shared_keywords
def fused_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, transpose_weight: bool = False
) -> Tensor:
    product = matmul(x, weight, False, transpose_weight)
    return product if bias is None else product + bias


@with_shared_keywords
def swiglu(x: Tensor, y: Tensor | None = None) -> Tensor:
    gate, value = x.chunk(2, -1) if y is None else (x, y)
    return gate * gate.sigmoid() * value


@with_shared_keywords
def softmax_mask_fuse(x: Tensor, mask: Tensor) -> Tensor:
    return (x + mask).softmax(-1)


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    is_future = arange(x.shape[-1]) > arange(x.shape[-2]).unsqueeze(1)
    return x.masked_fill(is_future, float("-inf")).softmax(-1)


class FusedLinear(layers.Linear):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        if transpose_weight:
            raise NotImplementedError("graphlift does not have FusedLinear(transpose_weight=True)")
        super().__init__(in_features, out_features, weight_attr, bias_attr, name)
