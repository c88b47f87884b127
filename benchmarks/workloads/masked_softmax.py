"""Scale attention scores, mask the padded keys and take the softmax."""

import numpy as np
from common import load_paddle, load_torch, normal

GROUP = "fusion"
SIZES = {"small": dict(batch=2, heads=4, seq=32), "large": dict(batch=4, heads=8, seq=192)}
NUDGE = ("seq",)


def weights(rng, c):
    return {}


def inputs(rng, c):
    lengths = rng.integers(c.seq // 2, c.seq + 1, (c.batch, 1, 1, 1))
    return normal(rng, c.batch, c.heads, c.seq, c.seq, scale=8), np.arange(c.seq) >= lengths


def paddle_model(w, c):
    import paddle.nn.functional as F
    from paddle import nn

    class MaskedSoftmax(nn.Layer):
        def forward(self, scores, padding):
            return F.softmax(scores * 0.125 - 1e4 * padding.astype("float32"), axis=-1)

    return load_paddle(MaskedSoftmax(), w)


def torch_model(w, c):
    import torch.nn.functional as F
    from torch import nn

    class MaskedSoftmax(nn.Module):
        def forward(self, scores, padding):
            return F.softmax(scores * 0.125 - 1e4 * padding.float(), dim=-1)

    return load_torch(MaskedSoftmax(), w)


def jax_model(w, c):
    import jax

    return lambda scores, padding: jax.nn.softmax(scores * 0.125 - 1e4 * padding.astype("float32"))
