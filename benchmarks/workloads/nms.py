"""Greedy non-maximum suppression; the candidate list shrinks by a data-dependent amount each round."""

import numpy as np
from common import jax_argmax, load_paddle, load_torch, normal, uniform

GROUP = "control"
SIZES = {"small": dict(boxes=100, objects=20), "large": dict(boxes=1500, objects=120)}
NUDGE = ("boxes", "objects")


def weights(rng, c):
    return {}


def inputs(rng, c):
    owner = rng.integers(0, c.objects, c.boxes)
    corner = uniform(rng, 0, 600, c.objects, 2)[owner] + normal(rng, c.boxes, 2, scale=4)
    extent = uniform(rng, 40, 120, c.objects, 2)[owner] + normal(rng, c.boxes, 2, scale=4)
    scores = (rng.permutation(c.boxes) + 1) / c.boxes
    return np.concatenate([corner, corner + extent], axis=1), scores.astype("float32")


def paddle_model(w, c):
    import paddle
    from paddle import nn

    class Suppress(nn.Layer):
        def forward(self, boxes, scores):
            areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
            order = paddle.argsort(scores, descending=True)
            keep = []
            while order.numel() > 0:
                best = order[:1]
                keep.append(best)
                box, others = boxes[best], boxes[order]
                low = paddle.maximum(box[:, :2], others[:, :2])
                high = paddle.minimum(box[:, 2:], others[:, 2:])
                extent = (high - low).clip(min=0)
                overlap = extent[:, 0] * extent[:, 1]
                iou = overlap / (areas[best] + areas[order] - overlap)
                order = order[iou <= 0.5]
            return paddle.concat(keep)

    return load_paddle(Suppress(), w)


def torch_model(w, c):
    import torch
    from torch import nn

    class Suppress(nn.Module):
        def step(self, boxes, areas, order):
            best = order[:1]
            box, others = boxes[best], boxes[order]
            low = torch.maximum(box[:, :2], others[:, :2])
            high = torch.minimum(box[:, 2:], others[:, 2:])
            extent = (high - low).clamp(min=0)
            overlap = extent[:, 0] * extent[:, 1]
            return overlap / (areas[best] + areas[order] - overlap) <= 0.5

        def forward(self, boxes, scores):
            areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
            order = torch.argsort(scores, descending=True)
            keep = []
            while order.numel() > 0:
                keep.append(order[:1])
                order = order[self.step(boxes, areas, order)]
            return torch.cat(keep)

    return load_torch(Suppress(), w)


def jax_model(w, c):
    import jax.numpy as jnp
    from jax import lax

    def forward(boxes, scores):
        x1, y1, x2, y2 = boxes.T
        areas = (x2 - x1) * (y2 - y1)

        def step(state):
            live, best, count, keep = state
            width = jnp.maximum(jnp.minimum(x2[best], x2) - jnp.maximum(x1[best], x1), 0)
            height = jnp.maximum(jnp.minimum(y2[best], y2) - jnp.maximum(y1[best], y1), 0)
            overlap = width * height
            live = jnp.where(overlap / (areas[best] + areas - overlap) <= 0.5, live, -jnp.inf)
            return live, jax_argmax(live), count + 1, keep.at[count].set(best)

        start = (scores, scores.argmax(), 0, jnp.zeros(c.boxes, "int32"))
        _, _, count, keep = lax.while_loop(lambda s: s[0][s[1]] > -jnp.inf, step, start)
        return keep, count

    return forward


def jax_trim(keep, count):
    return (keep[:count],)
