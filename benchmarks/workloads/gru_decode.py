"""Greedy GRU decoding at batch 1: embedding, cell, projection, argmax, list append, early stop."""

import numpy as np
from common import jax_argmax, jax_linear, jax_weights, linear, load_paddle, load_torch, normal, uniform

GROUP = "control"
SIZES = {"small": dict(vocab=128, hidden=32), "large": dict(vocab=2000, hidden=256)}
NUDGE = ("vocab", "hidden")
END, LIMIT = 0, 100


def weights(rng, c):
    n = c.hidden
    w = {
        "embed.weight": normal(rng, c.vocab, n),
        "cell.weight_ih": normal(rng, 3 * n, n, scale=1.5 / n**0.5),
        "cell.weight_hh": normal(rng, 3 * n, n, scale=1 / n**0.5),
        "cell.bias_ih": normal(rng, 3 * n, scale=0.1),
        "cell.bias_hh": normal(rng, 3 * n, scale=0.1),
        **linear(rng, "project", n, c.vocab, gain=2.0),
    }
    # Hidden unit 0 is a slow clock that raises the end token's logit, so decoding stops after 40 to 60 steps.
    for gate, bias in ((n, 4.0), (2 * n, 3.0)):
        w["cell.weight_ih"][gate] = w["cell.weight_hh"][gate] = w["cell.bias_hh"][gate] = 0
        w["cell.bias_ih"][gate] = bias
    w["project.weight"][0, END] = 15.0
    w["project.weight"][1:, END] = 0
    return w


def inputs(rng, c):
    state = uniform(rng, -1, 1, 1, c.hidden)
    state[0, 0] = rng.uniform(-1.0, -0.8)
    return rng.integers(1, c.vocab, 1, dtype="int64"), state, np.array(LIMIT, "int64")


def paddle_model(w, c):
    import paddle
    from paddle import nn

    class Decoder(nn.Layer):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(c.vocab, c.hidden)
            self.cell = nn.GRUCell(c.hidden, c.hidden)
            self.project = nn.Linear(c.hidden, c.vocab)

        def forward(self, token, state, limit):
            tokens = []
            for _ in range(limit):
                output, state = self.cell(self.embed(token), state)
                token = self.project(output).argmax(axis=-1)
                tokens.append(token)
                if token == END:
                    break
            return paddle.concat(tokens), state

    return load_paddle(Decoder(), w)


def torch_model(w, c, cell=None):
    import torch
    from torch import nn

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.end = END
            self.embed = nn.Embedding(c.vocab, c.hidden)
            self.cell = (cell or nn.GRUCell)(c.hidden, c.hidden)
            self.project = nn.Linear(c.hidden, c.vocab)

        def step(self, token, state):
            state = self.cell(self.embed(token), state)
            return self.project(state).argmax(dim=-1), state

        def forward(self, token, state, limit):
            tokens = []
            for _ in range(int(limit)):
                token, state = self.step(token, state)
                tokens.append(token)
                if int(token) == self.end:
                    break
            return torch.cat(tokens), state

    return load_torch(Decoder(), w)


def export_model(w, c):
    """The torch twin with the cell spelled out, because aten::gru_cell has no ONNX export."""
    import torch
    import torch.nn.functional as F

    class Cell(torch.nn.GRUCell):
        def forward(self, x, h):
            xr, xz, xn = F.linear(x, self.weight_ih, self.bias_ih).split([self.hidden_size] * 3, 1)
            hr, hz, hn = F.linear(h, self.weight_hh, self.bias_hh).split([self.hidden_size] * 3, 1)
            new = torch.tanh(xn + torch.sigmoid(xr + hr) * hn)
            return new + torch.sigmoid(xz + hz) * (h - new)

    return torch_model(w, c, Cell)


def jax_model(w, c):
    import jax
    import jax.numpy as jnp
    from jax import lax

    w = jax_weights(w)

    def step(carry):
        token, h, count, tokens = carry
        xr, xz, xn = jnp.split(w["cell.weight_ih"] @ w["embed.weight"][token] + w["cell.bias_ih"], 3)
        hr, hz, hn = jnp.split(w["cell.weight_hh"] @ h + w["cell.bias_hh"], 3)
        new = jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn)
        h = new + jax.nn.sigmoid(xz + hz) * (h - new)
        token = jax_argmax(jax_linear(w, "project", h))
        return token, h, count + 1, tokens.at[count].set(token)

    def forward(token, state, limit):
        start = (token[0], state[0], 0, jnp.zeros(LIMIT, "int32"))
        _, h, count, tokens = lax.while_loop(lambda s: (s[0] != END) & (s[2] < limit), step, start)
        return tokens, count, h[None]

    return forward


def jax_trim(tokens, count, state):
    return tokens[:count], state
