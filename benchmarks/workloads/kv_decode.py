"""Greedy decoding with one transformer layer, writing each step's key and value into a cache."""

import numpy as np
from common import affine, jax_layer_norm, jax_linear, jax_weights, linear, load_paddle, load_torch, normal

GROUP = "control"
SIZES = {
    "small": dict(vocab=128, heads=4, head_dim=16, slots=32),
    "large": dict(vocab=1000, heads=8, head_dim=32, slots=64),
}
NUDGE = ("vocab", "slots")


def weights(rng, c):
    d = c.heads * c.head_dim
    return {
        "embed.weight": normal(rng, c.vocab, d),
        "positions": normal(rng, c.slots, d),
        **affine(rng, "norm1", d),
        **linear(rng, "qkv", d, 3 * d),
        **linear(rng, "out", d, d),
        **affine(rng, "norm2", d),
        **linear(rng, "up", d, 2 * d),
        **linear(rng, "down", 2 * d, d),
        **linear(rng, "project", d, c.vocab),
    }


def inputs(rng, c):
    steps = rng.integers(c.slots * 3 // 4, c.slots + 1)
    context = normal(rng, 1, c.heads * c.head_dim, scale=0.5)
    return rng.integers(0, c.vocab, 1, dtype="int64"), context, np.array(steps, "int64")


def paddle_model(w, c):
    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    class Decoder(nn.Layer):
        def __init__(self):
            super().__init__()
            d = c.heads * c.head_dim
            self.heads, self.head_dim, self.slots = c.heads, c.head_dim, c.slots
            self.embed = nn.Embedding(c.vocab, d)
            self.positions = self.create_parameter([c.slots, d])
            self.norm1, self.norm2 = nn.LayerNorm(d), nn.LayerNorm(d)
            self.qkv, self.out = nn.Linear(d, 3 * d), nn.Linear(d, d)
            self.up, self.down = nn.Linear(d, 2 * d), nn.Linear(2 * d, d)
            self.project = nn.Linear(d, c.vocab)

        def forward(self, token, context, steps):
            keys = paddle.zeros([self.heads, self.slots, self.head_dim])
            values = paddle.zeros([self.heads, self.slots, self.head_dim])
            tokens = paddle.zeros([self.slots], dtype="int64")
            x = context
            for t in range(steps):
                x = self.embed(token) + self.positions[t] + context
                qkv = self.qkv(self.norm1(x)).reshape([3, self.heads, self.head_dim])
                keys[:, t] = qkv[1]
                values[:, t] = qkv[2]
                scores = paddle.matmul(qkv[0].unsqueeze(1), keys[:, : t + 1], transpose_y=True)
                mixed = paddle.matmul(F.softmax(scores * self.head_dim**-0.5), values[:, : t + 1])
                x = x + self.out(mixed.reshape([1, self.heads * self.head_dim]))
                x = x + self.down(F.relu(self.up(self.norm2(x))))
                token = self.project(x).argmax(axis=-1)
                tokens[t] = token[0]
            return tokens, x

    return load_paddle(Decoder(), w)


def torch_model(w, c):
    import torch
    import torch.nn.functional as F
    from torch import nn

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            d = c.heads * c.head_dim
            self.heads, self.head_dim, self.slots = c.heads, c.head_dim, c.slots
            self.scale = c.head_dim**-0.5
            self.embed = nn.Embedding(c.vocab, d)
            self.positions = nn.Parameter(torch.empty(c.slots, d))
            self.norm1, self.norm2 = nn.LayerNorm(d), nn.LayerNorm(d)
            self.qkv, self.out = nn.Linear(d, 3 * d), nn.Linear(d, d)
            self.up, self.down = nn.Linear(d, 2 * d), nn.Linear(2 * d, d)
            self.project = nn.Linear(d, c.vocab)

        def step_in(self, token, position, context):
            x = self.embed(token) + position + context
            return x, self.qkv(self.norm1(x)).reshape(3, self.heads, self.head_dim)

        def step_out(self, x, query, keys, values):
            scores = query.unsqueeze(1) @ keys.transpose(1, 2)
            mixed = F.softmax(scores * self.scale, dim=-1) @ values
            x = x + self.out(mixed.reshape(1, self.heads * self.head_dim))
            x = x + self.down(F.relu(self.up(self.norm2(x))))
            return x, self.project(x).argmax(dim=-1)

        def forward(self, token, context, steps):
            keys = torch.zeros(self.heads, self.slots, self.head_dim)
            values = torch.zeros(self.heads, self.slots, self.head_dim)
            tokens = torch.zeros(self.slots, dtype=torch.int64)
            x = context
            for t in range(int(steps)):
                x, qkv = self.step_in(token, self.positions[t], context)
                keys[:, t] = qkv[1]
                values[:, t] = qkv[2]
                x, token = self.step_out(x, qkv[0], keys[:, : t + 1], values[:, : t + 1])
                tokens[t] = token[0]
            return tokens, x

    return load_torch(Decoder(), w)


def jax_model(w, c):
    import jax
    import jax.numpy as jnp
    from jax import lax

    w = jax_weights(w)

    def forward(token, context, steps):
        def step(t, state):
            token, _, keys, values, tokens = state
            x = w["embed.weight"][token] + w["positions"][t] + context[0]
            q, k, v = jax_linear(w, "qkv", jax_layer_norm(w, "norm1", x)).reshape(3, c.heads, c.head_dim)
            keys, values = keys.at[:, t].set(k), values.at[:, t].set(v)
            scores = jnp.einsum("hd,hsd->hs", q, keys) * c.head_dim**-0.5
            attention = jax.nn.softmax(jnp.where(jnp.arange(c.slots) <= t, scores, -jnp.inf))
            x = x + jax_linear(w, "out", jnp.einsum("hs,hsd->hd", attention, values).ravel())
            x = x + jax_linear(w, "down", jax.nn.relu(jax_linear(w, "up", jax_layer_norm(w, "norm2", x))))
            token = jax_linear(w, "project", x).argmax()
            return token, x, keys, values, tokens.at[t].set(token)

        cache = jnp.zeros((c.heads, c.slots, c.head_dim))
        start = (token[0], context[0], cache, cache, jnp.zeros(c.slots, "int32"))
        _, x, _, _, tokens = lax.fori_loop(0, steps, step, start)
        return tokens, x[None]

    return forward
