"""The recurrence of a selective state-space layer, as in Mamba, a step at a time."""

from common import load_paddle, load_torch, normal, uniform

GROUP = "further"
SIZES = {"small": dict(batch=1, steps=32, width=64), "large": dict(batch=4, steps=96, width=384)}
NUDGE = ("steps", "width")
STATES = 16


def weights(rng, c):
    return {"decay": uniform(rng, -2, -0.1, c.width, STATES)}


def inputs(rng, c):
    wide, narrow = (c.batch, c.steps, c.width), (c.batch, c.steps, STATES)
    return normal(rng, *wide), uniform(rng, 0.01, 0.5, *wide), normal(rng, *narrow), normal(rng, *narrow)


def paddle_model(w, c):
    import paddle
    from paddle import nn

    class SelectiveScan(nn.Layer):
        def __init__(self):
            super().__init__()
            self.decay = self.create_parameter([c.width, STATES])

        def forward(self, x, rate, write, read):
            state, outputs = paddle.zeros([c.batch, c.width, STATES]), []
            for t in range(c.steps):
                step = rate[:, t].unsqueeze(2)
                state = (step * self.decay).exp() * state
                state = state + step * x[:, t].unsqueeze(2) * write[:, t].unsqueeze(1)
                outputs.append((state * read[:, t].unsqueeze(1)).sum(2))
            return paddle.stack(outputs, 1)

    return load_paddle(SelectiveScan(), w)


def torch_model(w, c):
    import torch
    from torch import nn

    class SelectiveScan(nn.Module):
        def __init__(self):
            super().__init__()
            self.decay = nn.Parameter(torch.empty(c.width, STATES))

        def step(self, state, x, rate, write, read):
            state = (rate[:, :, None] * self.decay).exp() * state + (rate * x)[:, :, None] * write[:, None]
            return state, (state * read[:, None]).sum(2)

        def forward(self, x, rate, write, read):
            state, outputs = torch.zeros(x.shape[0], x.shape[2], read.shape[2]), []
            for t in range(x.shape[1]):
                state, output = self.step(state, x[:, t], rate[:, t], write[:, t], read[:, t])
                outputs.append(output)
            return torch.stack(outputs, 1)

    return load_torch(SelectiveScan(), w)


def jax_model(w, c):
    import jax
    import jax.numpy as jnp

    def step(state, now):
        x, rate, write, read = now
        state = jnp.exp(rate[:, None] * w["decay"].T) * state + (rate * x)[:, None] * write[:, :, None]
        return state, (state * read[:, :, None]).sum(1)

    def scan(*sequences):
        first = jnp.zeros((c.batch, STATES, c.width))
        return jax.lax.scan(step, first, [x.swapaxes(0, 1) for x in sequences])[1].swapaxes(0, 1)

    return scan
