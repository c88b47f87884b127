"""A 6-layer BERT of width 768 on 128 tokens with a padding mask, at batch 1 and 8."""

import numpy as np
from common import (
    affine,
    jax_gelu,
    jax_layer_norm,
    jax_linear,
    jax_weights,
    linear,
    load_paddle,
    load_torch,
    normal,
)

GROUP = "models"
SIZES = {"small": dict(batch=1, seq=128), "large": dict(batch=8, seq=128)}
NUDGE = ()
LAYERS, WIDTH, HEADS, VOCAB, POSITIONS = 6, 768, 12, 30522, 512
HEAD_DIM = WIDTH // HEADS


def weights(rng, c):
    w = {"words.weight": normal(rng, VOCAB, WIDTH), "positions.weight": normal(rng, POSITIONS, WIDTH)}
    for i in range(LAYERS):
        for name in ("query", "key", "value", "out"):
            w.update(linear(rng, f"layers.{i}.{name}", WIDTH, WIDTH))
        w.update(linear(rng, f"layers.{i}.up", WIDTH, 4 * WIDTH))
        w.update(linear(rng, f"layers.{i}.down", 4 * WIDTH, WIDTH))
        w.update({**affine(rng, f"layers.{i}.norm1", WIDTH), **affine(rng, f"layers.{i}.norm2", WIDTH)})
    return {**w, **affine(rng, "norm", WIDTH), **linear(rng, "pooler", WIDTH, WIDTH)}


def inputs(rng, c):
    lengths = rng.integers(c.seq // 2, c.seq + 1, (c.batch, 1))
    return rng.integers(0, VOCAB, (c.batch, c.seq), dtype="int64"), (np.arange(c.seq) < lengths).astype(
        "float32"
    )


def paddle_model(w, c):
    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    class EncoderLayer(nn.Layer):
        def __init__(self):
            super().__init__()
            self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
            self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
            self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

        def heads(self, x):
            return x.reshape([x.shape[0], x.shape[1], HEADS, HEAD_DIM]).transpose([0, 2, 1, 3])

        def forward(self, x, bias):
            q, k, v = self.heads(self.query(x)), self.heads(self.key(x)), self.heads(self.value(x))
            scores = paddle.matmul(q, k, transpose_y=True) * HEAD_DIM**-0.5 + bias
            mixed = paddle.matmul(F.softmax(scores, axis=-1), v)
            x = self.norm1(x + self.out(mixed.transpose([0, 2, 1, 3]).reshape(x.shape)))
            return self.norm2(x + self.down(F.gelu(self.up(x))))

    class Bert(nn.Layer):
        def __init__(self):
            super().__init__()
            self.words, self.positions = nn.Embedding(VOCAB, WIDTH), nn.Embedding(POSITIONS, WIDTH)
            self.norm, self.pooler = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)
            self.layers = nn.LayerList([EncoderLayer() for _ in range(LAYERS)])

        def forward(self, tokens, mask):
            x = self.norm(self.words(tokens) + self.positions(paddle.arange(tokens.shape[1])))
            bias = ((mask - 1) * 1e4).unsqueeze([1, 2])
            for layer in self.layers:
                x = layer(x, bias)
            return x, paddle.tanh(self.pooler(x[:, 0]))

    return load_paddle(Bert(), w)


def torch_model(w, c):
    import torch
    import torch.nn.functional as F
    from torch import nn

    class EncoderLayer(nn.Module):
        def __init__(self):
            super().__init__()
            self.head_count = HEADS
            self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
            self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
            self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

        def heads(self, x):
            return x.reshape(x.shape[0], x.shape[1], self.head_count, -1).transpose(1, 2)

        def forward(self, x, bias):
            q, k, v = self.heads(self.query(x)), self.heads(self.key(x)), self.heads(self.value(x))
            mixed = F.scaled_dot_product_attention(q, k, v, bias)
            x = self.norm1(x + self.out(mixed.transpose(1, 2).reshape(x.shape)))
            return self.norm2(x + self.down(F.gelu(self.up(x))))

    class Bert(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.positions = nn.Embedding(VOCAB, WIDTH), nn.Embedding(POSITIONS, WIDTH)
            self.norm, self.pooler = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)
            self.layers = nn.ModuleList([EncoderLayer() for _ in range(LAYERS)])

        def forward(self, tokens, mask):
            x = self.norm(self.words(tokens) + self.positions(torch.arange(tokens.shape[1])))
            bias = ((mask - 1) * 1e4)[:, None, None]
            for layer in self.layers:
                x = layer(x, bias)
            return x, torch.tanh(self.pooler(x[:, 0]))

    return load_torch(Bert(), w)


def jax_model(w, c):
    import jax
    import jax.numpy as jnp

    w = jax_weights(w)

    def layer(name, x, bias):
        q, k, v = (
            jax_linear(w, f"{name}.{part}", x).reshape(c.batch, c.seq, HEADS, HEAD_DIM).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = jax.nn.softmax(q @ k.swapaxes(2, 3) * HEAD_DIM**-0.5 + bias) @ v
        x = x + jax_linear(w, f"{name}.out", mixed.swapaxes(1, 2).reshape(x.shape))
        x = jax_layer_norm(w, f"{name}.norm1", x)
        x = x + jax_linear(w, f"{name}.down", jax_gelu(jax_linear(w, f"{name}.up", x)))
        return jax_layer_norm(w, f"{name}.norm2", x)

    def forward(tokens, mask):
        x = jax_layer_norm(w, "norm", w["words.weight"][tokens] + w["positions.weight"][: c.seq])
        for i in range(LAYERS):
            x = layer(f"layers.{i}", x, ((mask - 1) * 1e4)[:, None, None])
        return x, jnp.tanh(jax_linear(w, "pooler", x[:, 0]))

    return forward
