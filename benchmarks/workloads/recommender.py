"""A click model: pooled embeddings, their pairwise products, and a small perceptron."""

from common import jax_linear, linear, load_paddle, load_torch, normal

GROUP = "further"
SIZES = {
    "small": dict(batch=8, fields=8, bag=4, rows=1000, width=16),
    "large": dict(batch=256, fields=20, bag=10, rows=50000, width=32),
}
NUDGE = ("batch", "fields")
HIDDEN = 64


def weights(rng, c):
    layers = linear(rng, "hidden", c.fields**2, HIDDEN) | linear(rng, "score", HIDDEN, 1)
    return {"table.weight": normal(rng, c.rows, c.width, scale=0.7), **layers}


def inputs(rng, c):
    return (rng.integers(0, c.rows, (c.batch, c.fields, c.bag)),)


def paddle_model(w, c):
    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    class Recommender(nn.Layer):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(c.rows, c.width)
            self.hidden, self.score = nn.Linear(c.fields**2, HIDDEN), nn.Linear(HIDDEN, 1)

        def forward(self, ids):
            pooled = self.table(ids).mean(2)
            pairs = paddle.tril(paddle.matmul(pooled, pooled, transpose_y=True), -1)
            return F.sigmoid(self.score(F.relu(self.hidden(pairs.flatten(1)))))

    return load_paddle(Recommender(), w)


def torch_model(w, c):
    from torch import nn

    class Recommender(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.EmbeddingBag(c.rows, c.width)
            self.hidden, self.score = nn.Linear(c.fields**2, HIDDEN), nn.Linear(HIDDEN, 1)

        def forward(self, ids):
            pooled = self.table(ids.flatten(0, 1)).view(ids.shape[0], ids.shape[1], -1)
            pairs = (pooled @ pooled.transpose(1, 2)).tril(-1)
            return self.score(self.hidden(pairs.flatten(1)).relu()).sigmoid()

    return load_torch(Recommender(), w)


def jax_model(w, c):
    import jax
    import jax.numpy as jnp

    table = jnp.asarray(w["table.weight"])

    def model(ids):
        pooled = table[ids].mean(2)
        pairs = jnp.tril(pooled @ pooled.swapaxes(1, 2), -1).reshape(c.batch, -1)
        return jax.nn.sigmoid(jax_linear(w, "score", jax.nn.relu(jax_linear(w, "hidden", pairs))))

    return model
