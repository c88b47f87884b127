"""The filter before a language model's draw: keep the best tokens, and of those the ones that make up 90%."""

from common import load_paddle, load_torch

GROUP = "further"
SIZES = {"small": dict(batch=1, tokens=2000, best=20), "large": dict(batch=8, tokens=50000, best=50)}
NUDGE = ("tokens",)


def weights(rng, c):
    return {}


def inputs(rng, c):
    """No two logits tie, since frameworks order ties differently."""
    ranks = rng.permuted([range(c.tokens)] * c.batch, axis=1)
    return ((ranks * rng.uniform(-0.1, -0.05, (c.batch, 1))).astype("float32"),)


def paddle_model(w, c):
    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    class Filter(nn.Layer):
        def forward(self, logits):
            best, tokens = paddle.topk(logits / 0.8, c.best)
            chances = F.softmax(best)
            kept = chances * (chances.cumsum(1) - chances < 0.9).astype("float32")
            return kept / kept.sum(1, keepdim=True), tokens

    return load_paddle(Filter(), w)


def torch_model(w, c):
    from torch import nn

    class Filter(nn.Module):
        def __init__(self):
            super().__init__()
            self.best = c.best

        def forward(self, logits):
            best, tokens = (logits / 0.8).topk(self.best)
            chances = best.softmax(1)
            kept = chances * (chances.cumsum(1) - chances < 0.9).float()
            return kept / kept.sum(1, keepdim=True), tokens

    return load_torch(Filter(), w)


def jax_model(w, c):
    import jax

    def model(logits):
        best, tokens = jax.lax.top_k(logits / 0.8, c.best)
        chances = jax.nn.softmax(best)
        kept = chances * (chances.cumsum(1) - chances < 0.9)
        return kept / kept.sum(1, keepdims=True), tokens

    return model
