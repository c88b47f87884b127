"""Attention over `[batch, length, heads, width]`. Paddle keeps it in a module of this name."""

from __future__ import annotations

from typing import Any

from graphlift_runtime.ir import BOOL, equal

from ...tensor.api import with_shared_keywords
from ...tensor.axes import expanded, positions, reshaped
from ...tensor.core import Tensor, as_tensor, require
from ...tensor.math import select
from .activation import softmax
from .axes import permuted
from .masking import dropout as drop


def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Any, p: float, causal: bool, training: bool, scale: Any
) -> tuple[Tensor, Tensor]:
    heads, width = query.dims[2:]
    key, value = _shared_by(heads, key), _shared_by(heads, value)
    scale = as_tensor(width, query.np_dtype).rsqrt() if scale is None else scale
    scores = permuted(query * scale, 0, 2, 1, 3) @ permuted(key, 0, 2, 3, 1)
    if causal:
        if mask is not None:
            raise ValueError("give attn_mask or is_causal, not both")
        mask = positions(key.dims[1]) <= positions(query.dims[1], 0, 2)
    if mask is not None:
        scores = select(mask, scores, -float("inf")) if mask.np_dtype == BOOL else scores + mask
    weights = drop(softmax(scores), p, training=training)
    return permuted(weights @ permuted(value, 0, 2, 1, 3), 0, 2, 1, 3), weights


def _shared_by(heads: Any, x: Tensor) -> Tensor:
    """Keys or values with each head repeated for the query heads that share it."""
    batch, length, given, width = x.dims
    if given == heads:
        return x
    require(equal(heads % given, 0), f"{heads} query heads cannot share {given} key heads")
    copies = expanded(x.unsqueeze(3), [batch, length, given, heads // given, width])
    return reshaped(copies, [batch, length, heads, width])


@with_shared_keywords
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
) -> Tensor:
    """A mask of bools says where to attend; any other is added to the scores."""
    if not enable_gqa:
        require(equal(query.dims[-2], key.dims[-2]), "without enable_gqa, the numbers of heads must agree")
    q, k, v = [x.unsqueeze(0) if query.ndim == 3 else x for x in (query, key, value)]
    out = _attend(q, k, v, attn_mask, dropout_p, is_causal, training, scale)[0]
    return out.squeeze(0) if query.ndim == 3 else out


@with_shared_keywords
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    training: bool = True,
    softmax_scale: float | None = None,
) -> tuple[Tensor, Tensor | None]:
    out, weights = _attend(query, key, value, None, dropout, causal, training, softmax_scale)
    return out, weights if return_softmax else None
