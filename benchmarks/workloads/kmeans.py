"""Ten rounds of Lloyd's algorithm: assign each point to its nearest centre, then move the centres."""

import numpy as np
from common import load_paddle, load_torch, normal

GROUP = "further"
SIZES = {"small": dict(points=256, width=8, centres=6), "large": dict(points=8000, width=24, centres=20)}
NUDGE = ("points", "width")
ROUNDS = 10


def weights(rng, c):
    return {}


def inputs(rng, c):
    centres = normal(rng, c.centres, c.width, scale=5)
    points = centres[np.arange(c.points) % c.centres] + normal(rng, c.points, c.width, scale=0.5)
    return points, centres + normal(rng, c.centres, c.width, scale=0.5)


def paddle_model(w, c):
    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    class KMeans(nn.Layer):
        def forward(self, points, centres):
            for _ in range(ROUNDS):
                distances = (centres * centres).sum(1) - 2 * paddle.matmul(points, centres, transpose_y=True)
                members = F.one_hot(distances.argmin(1), c.centres)
                centres = paddle.matmul(members, points, transpose_x=True) / members.sum(0).unsqueeze(1)
            return centres

    return load_paddle(KMeans(), w)


def torch_model(w, c):
    import torch.nn.functional as F
    from torch import nn

    class KMeans(nn.Module):
        rounds = ROUNDS
        __constants__ = ["rounds"]

        def forward(self, points, centres):
            for _ in range(self.rounds):
                distances = (centres * centres).sum(1) - 2 * points @ centres.T
                members = F.one_hot(distances.argmin(1), centres.shape[0]).float()
                centres = members.T @ points / members.sum(0).unsqueeze(1)
            return centres

    return load_torch(KMeans(), w)


def jax_model(w, c):
    import jax
    from common import jax_argmax

    def kmeans(points, centres):
        def step(_, centres):
            nearest = jax_argmax(2 * centres @ points.T - (centres * centres).sum(1, keepdims=True))
            members = jax.nn.one_hot(nearest, c.centres, axis=0)
            return members @ points / members.sum(1, keepdims=True)

        return jax.lax.fori_loop(0, ROUNDS, step, centres)

    return kmeans
