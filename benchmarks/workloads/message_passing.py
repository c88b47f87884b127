"""A graph network's layer: gather along the edges, gate, add up at each node, and project."""

from common import jax_linear, linear, load_paddle, load_torch, normal

GROUP = "further"
SIZES = {"small": dict(nodes=100, edges=600, width=32), "large": dict(nodes=4000, edges=40000, width=64)}
NUDGE = ("nodes", "edges")


def weights(rng, c):
    return linear(rng, "update", c.width, c.width)


def inputs(rng, c):
    sources, targets = rng.integers(0, c.nodes, (2, c.edges))
    return normal(rng, c.nodes, c.width), sources, targets


def paddle_model(w, c):
    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    class MessagePassing(nn.Layer):
        def __init__(self):
            super().__init__()
            self.update = nn.Linear(c.width, c.width)

        def forward(self, x, sources, targets):
            sent, received = paddle.gather(x, sources), paddle.gather(x, targets)
            messages = sent * F.sigmoid((sent * received).mean(1, keepdim=True))
            return x + F.relu(self.update(paddle.index_add(paddle.zeros_like(x), targets, 0, messages)))

    return load_paddle(MessagePassing(), w)


def torch_model(w, c):
    import torch
    from torch import nn

    class MessagePassing(nn.Module):
        def __init__(self):
            super().__init__()
            self.update = nn.Linear(c.width, c.width)

        def forward(self, x, sources, targets):
            sent, received = x.index_select(0, sources), x.index_select(0, targets)
            messages = sent * (sent * received).mean(1, keepdim=True).sigmoid()
            totals = torch.zeros_like(x).scatter_add(0, targets[:, None].expand_as(messages), messages)
            return x + self.update(totals).relu()

    return load_torch(MessagePassing(), w)


def jax_model(w, c):
    import jax

    def layer(x, sources, targets):
        messages = x[sources] * jax.nn.sigmoid((x[sources] * x[targets]).mean(1, keepdims=True))
        return x + jax.nn.relu(jax_linear(w, "update", jax.ops.segment_sum(messages, targets, c.nodes)))

    return layer
