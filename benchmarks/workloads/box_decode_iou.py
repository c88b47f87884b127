"""Decode box offsets against anchors, then take the pairwise IoU with target boxes."""

import numpy as np
from common import load_paddle, load_torch, normal, uniform

GROUP = "fusion"
SIZES = {"small": dict(anchors=128, targets=16), "large": dict(anchors=4096, targets=96)}
NUDGE = ("anchors", "targets")


def random_boxes(rng, count):
    corner = uniform(rng, 0, 200, count, 2)
    return np.concatenate([corner, corner + uniform(rng, 40, 160, count, 2)], axis=1)


def weights(rng, c):
    return {"anchors": random_boxes(rng, c.anchors)}


def inputs(rng, c):
    return normal(rng, c.anchors, 4), random_boxes(rng, c.targets)


def paddle_model(w, c):
    import paddle
    from paddle import nn

    class Match(nn.Layer):
        def __init__(self):
            super().__init__()
            self.anchors = self.create_parameter([c.anchors, 4])

        def forward(self, offsets, targets):
            size = self.anchors[:, 2:] - self.anchors[:, :2]
            centre = self.anchors[:, :2] + 0.5 * size + 0.1 * offsets[:, :2] * size
            half = 0.5 * size * paddle.exp(0.2 * offsets[:, 2:])
            boxes = paddle.concat([centre - half, centre + half], axis=1)
            x1, y1, x2, y2 = boxes[:, 0:1], boxes[:, 1:2], boxes[:, 2:3], boxes[:, 3:4]
            u1, v1, u2, v2 = targets[:, 0], targets[:, 1], targets[:, 2], targets[:, 3]
            width = (paddle.minimum(x2, u2) - paddle.maximum(x1, u1)).clip(min=0)
            height = (paddle.minimum(y2, v2) - paddle.maximum(y1, v1)).clip(min=0)
            overlap = width * height
            return boxes, overlap / ((x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - overlap)

    return load_paddle(Match(), w)


def torch_model(w, c):
    import torch
    from torch import nn

    class Match(nn.Module):
        def __init__(self):
            super().__init__()
            self.anchors = nn.Parameter(torch.empty(c.anchors, 4))

        def forward(self, offsets, targets):
            size = self.anchors[:, 2:] - self.anchors[:, :2]
            centre = self.anchors[:, :2] + 0.5 * size + 0.1 * offsets[:, :2] * size
            half = 0.5 * size * torch.exp(0.2 * offsets[:, 2:])
            boxes = torch.cat([centre - half, centre + half], dim=1)
            x1, y1, x2, y2 = boxes[:, 0:1], boxes[:, 1:2], boxes[:, 2:3], boxes[:, 3:4]
            u1, v1, u2, v2 = targets.t().contiguous().unbind(0)
            width = (torch.minimum(x2, u2) - torch.maximum(x1, u1)).clamp(min=0)
            height = (torch.minimum(y2, v2) - torch.maximum(y1, v1)).clamp(min=0)
            overlap = width * height
            return boxes, overlap / ((x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - overlap)

    return load_torch(Match(), w)


def jax_model(w, c):
    import jax.numpy as jnp

    anchors = w["anchors"]
    size = anchors[:, 2:] - anchors[:, :2]

    def forward(offsets, targets):
        centre = anchors[:, :2] + 0.5 * size + 0.1 * offsets[:, :2] * size
        half = 0.5 * size * jnp.exp(0.2 * offsets[:, 2:])
        boxes = jnp.concatenate([centre - half, centre + half], axis=1)
        x1, y1, x2, y2 = jnp.split(boxes, 4, axis=1)
        u1, v1, u2, v2 = targets.T
        width = jnp.maximum(jnp.minimum(x2, u2) - jnp.maximum(x1, u1), 0)
        height = jnp.maximum(jnp.minimum(y2, v2) - jnp.maximum(y1, v1), 0)
        overlap = width * height
        return boxes, overlap / ((x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - overlap)

    return forward
