"""Attention, and the encoder and decoder built from it."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from ...tensor.core import Tensor, default_dtype
from ...tensor.creation import full, zeros
from ...tensor.joining import concat
from ...tensor.linalg import matmul
from .. import functional as F
from ..parameters import ParamAttr
from .common import Dropout, Linear
from .container import LayerList
from .layers import Layer
from .norm import LayerNorm


def _convert_param_attr_to_list(param_attr: Any, n: int) -> list[Any]:
    """An attribute for each of `n` parts of a layer, given that many or one for all."""
    attr = ParamAttr._to_attr(param_attr)
    if isinstance(attr, list):
        if len(attr) != n:
            raise ValueError(f"expected {n} parameter attributes, got {len(attr)}")
        return attr
    return [
        dataclasses.replace(attr, name=f"{attr.name}_{i}") if attr and attr.name else attr for i in range(n)
    ]


def _convert_attention_mask(attn_mask: Any, dtype: Any) -> Any:
    """A mask to add to scores. One of bools or integers says with 1 where to attend."""
    if attn_mask is None or attn_mask.dtype == dtype:
        return attn_mask
    return attn_mask.astype(dtype) if attn_mask.is_floating_point() else (attn_mask.astype(dtype) - 1.0) * 1e9


class MultiHeadAttention(Layer):
    class Cache(NamedTuple):
        """The keys and values so far, which each call extends."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values that stay as they are, such as those of an encoder's output."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"embed_dim {embed_dim} does not split into {num_heads} heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.reshape([0, 0, self.num_heads, self.head_dim]).transpose([0, 2, 1, 3])

    def compute_kv(self, key: Tensor, value: Any) -> tuple[Tensor, Tensor]:
        return self._by_head(self.k_proj(key)), self._by_head(self.v_proj(value))

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """A StaticCache of `key` and `value` projected; or a Cache that starts from them, or empty."""
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, value))
        if value is not None:
            return self.Cache(key, value)
        shape = [key.shape[0], self.num_heads, 0, self.head_dim]
        return self.Cache(zeros(shape, key.dtype), zeros(shape, key.dtype))

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> Any:
        q = self._by_head(self.q_proj(query))
        k, v = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            k, v = concat([cache.k, k], 2), concat([cache.v, v], 2)
            cache = self.Cache(k, v)
        return (q, k, v) if cache is None else (q, k, v, cache)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The output, followed by the weights if `need_weights` and by the new cache if one is given."""
        q, k, v, *caches = self._prepare_qkv(
            query, query if key is None else key, query if value is None else value, cache
        )
        scores = matmul(q * self.head_dim**-0.5, k, False, True)
        if attn_mask is not None:
            scores = scores + _convert_attention_mask(attn_mask, scores.dtype)
        weights = F.dropout(F.softmax(scores), self.dropout, training=self.training)
        out = self.out_proj(matmul(weights, v).transpose([0, 2, 1, 3]).flatten(2))
        extras = [weights, *caches] if self.need_weights else caches
        return (out, *extras) if extras else out


class _Block(Layer):
    """Attentions and then a feed-forward net, each with a norm, dropout and a residual connection."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        # A stack builds its further layers from these arguments.
        config = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        self._config, self.normalize_before = config, normalize_before
        parts = len(self._attentions) + 1
        weights, biases = (
            _convert_param_attr_to_list(weight_attr, parts),
            _convert_param_attr_to_list(bias_attr, parts),
        )
        rate = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases):
            setattr(self, name, MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias))
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for number in range(1, parts + 1):
            setattr(self, f"norm{number}", LayerNorm(d_model, layer_norm_eps))
        for number in range(1, parts + 1):
            setattr(self, f"dropout{number}", Dropout(dropout))
        self.activation = getattr(F, activation)

    def _attend(
        self, attention: Any, norm: Any, dropout: Any, x: Tensor, memory: Any, mask: Any, cache: Any
    ) -> Any:
        query = norm(x) if self.normalize_before else x
        source = query if memory is None else memory
        out = attention(query, source, source, mask, cache)
        out, cache = (out, None) if cache is None else out
        x = x + dropout(out)
        return x if self.normalize_before else norm(x), cache

    def _feed_forward(self, norm: Any, dropout: Any, x: Tensor) -> Tensor:
        hidden = self.activation(self.linear1(norm(x) if self.normalize_before else x))
        x = x + dropout(self.linear2(self.dropout(hidden)))
        return x if self.normalize_before else norm(x)


class TransformerEncoderLayer(_Block):
    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        x, cache = self._attend(self.self_attn, self.norm1, self.dropout1, src, None, src_mask, cache)
        x = self._feed_forward(self.norm2, self.dropout2, x)
        return x if cache is None else (x, cache)

    def gen_cache(self, src: Tensor) -> Any:
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        own, static = (None, None) if cache is None else cache
        x, own = self._attend(self.self_attn, self.norm1, self.dropout1, tgt, None, tgt_mask, own)
        x, static = self._attend(self.cross_attn, self.norm2, self.dropout2, x, memory, memory_mask, static)
        x = self._feed_forward(self.norm3, self.dropout3, x)
        return x if cache is None else (x, (own, static))

    def gen_cache(self, memory: Tensor) -> Any:
        static = self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache)
        return self.self_attn.gen_cache(memory), static


class _Stack(Layer):
    def __init__(self, layer: Any, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList([type(layer)(**layer._config) if i else layer for i in range(num_layers)])
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, context: list[Tensor], masks: dict[str, Any], cache: Any) -> Any:
        masks = {name: _convert_attention_mask(mask, x.dtype) for name, mask in masks.items()}
        new_cache = []
        for depth, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *context, **masks)
            else:
                x, entry = layer(x, *context, **masks, cache=cache[depth])
                new_cache.append(entry)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, new_cache)


class TransformerEncoder(_Stack):
    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        return self._run(src, [], {"src_mask": src_mask}, cache)

    def gen_cache(self, src: Tensor) -> list[Any]:
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        return self._run(tgt, [memory], {"tgt_mask": tgt_mask, "memory_mask": memory_mask}, cache)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        cache = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*cache)) if do_zip else cache


def _encoder_and_decoder_attrs(attr: Any) -> tuple[Any, Any]:
    """From one for all, or those of (self-attention, [cross-attention,] feed-forward)."""
    if not isinstance(attr, list | tuple):
        return attr, attr
    if len(attr) not in (1, 2, 3):
        raise ValueError(f"expected 1, 2 or 3 parameter attributes, got {len(attr)}")
    return [attr[0], attr[-1]], [attr[0], attr[1 if len(attr) == 3 else 0], attr[-1]]


class Transformer(Layer):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead = d_model, nhead
        config = (
            d_model,
            nhead,
            dim_feedforward,
            dropout,
            activation,
            attn_dropout,
            act_dropout,
            normalize_before,
        )
        weights, biases = _encoder_and_decoder_attrs(weight_attr), _encoder_and_decoder_attrs(bias_attr)
        if custom_encoder is None:
            encoder_layer = TransformerEncoderLayer(*config, weights[0], biases[0])
            custom_encoder = TransformerEncoder(encoder_layer, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoder_layer = TransformerDecoderLayer(*config, weights[1], biases[1])
            custom_decoder = TransformerDecoder(decoder_layer, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        memory = self.encoder(src, src_mask=_convert_attention_mask(src_mask, src.dtype))
        tgt_mask, memory_mask = [_convert_attention_mask(mask, tgt.dtype) for mask in (tgt_mask, memory_mask)]
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: Any) -> Tensor:
        return full([length, length], -float("inf"), default_dtype()).triu(1)
