"""Viterbi decoding over a length given as a tensor: slice assignment forward, then a backtrace."""

import numpy as np
from common import load_paddle, load_torch, normal

GROUP = "control"
SIZES = {"small": dict(frames=48, tags=12), "large": dict(frames=256, tags=64)}
NUDGE = ("frames", "tags")


def weights(rng, c):
    return {"transitions": normal(rng, c.tags, c.tags)}


def inputs(rng, c):
    length = rng.integers(c.frames * 3 // 4, c.frames + 1)
    return normal(rng, c.frames, c.tags), np.array(length, "int64")


def paddle_model(w, c):
    import paddle
    from paddle import nn

    class Viterbi(nn.Layer):
        def __init__(self):
            super().__init__()
            self.transitions = self.create_parameter([c.tags, c.tags])

        def forward(self, emissions, length):
            back = paddle.zeros(emissions.shape, dtype="int64")
            score = emissions[0]
            for t in range(1, length):
                candidates = score.unsqueeze(0) + self.transitions
                back[t] = candidates.argmax(axis=1)
                score = candidates.max(axis=1) + emissions[t]
            path = paddle.zeros([emissions.shape[0]], dtype="int64")
            tag = score.argmax()
            for i in range(length):
                frame = length - 1 - i
                path[frame] = tag
                tag = back[frame][tag]
            return path, score.max()

    return load_paddle(Viterbi(), w)


def torch_model(w, c):
    import torch
    from torch import nn

    class Viterbi(nn.Module):
        def __init__(self):
            super().__init__()
            self.transitions = nn.Parameter(torch.empty(c.tags, c.tags))

        def step(self, score, emission):
            best, previous = (score.unsqueeze(0) + self.transitions).max(dim=1)
            return best + emission, previous

        def forward(self, emissions, length):
            count = int(length)
            back = torch.zeros(emissions.shape, dtype=torch.int64)
            score = emissions[0]
            for t in range(1, count):
                score, previous = self.step(score, emissions[t])
                back[t] = previous
            path = torch.zeros(emissions.shape[0], dtype=torch.int64)
            tag = score.argmax()
            for i in range(count):
                frame = count - 1 - i
                path[frame] = tag
                tag = back[frame][int(tag)]
            return path, score.max()

    return load_torch(Viterbi(), w)


def jax_model(w, c):
    import jax.numpy as jnp
    from jax import lax

    transitions = jnp.asarray(w["transitions"])

    # Keeping the scores and taking one argmax per frame on the way back avoids XLA's slow 2-D argmax.
    def forward(emissions, length):
        def advance(t, state):
            score, history = state
            return (score + transitions).max(1) + emissions[t], history.at[t].set(score)

        def retreat(i, state):
            tag, path = state
            frame = length - 1 - i
            return (history[frame] + transitions[tag]).argmax(), path.at[frame].set(tag)

        score, history = lax.fori_loop(1, length, advance, (emissions[0], jnp.zeros_like(emissions)))
        _, path = lax.fori_loop(0, length, retreat, (score.argmax(), jnp.zeros(c.frames, "int32")))
        return path, score.max()

    return forward
