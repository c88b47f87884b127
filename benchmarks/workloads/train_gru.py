"""A step of Adam on a GRU that reads sequences whose lengths are given as a tensor."""

from common import jax_linear, linear, load_torch, normal

GROUP, OPTIMIZER = "training", "Adam"
SIZES = {
    "small": dict(batch=8, steps=20, features=32, hidden=64),
    "large": dict(batch=64, steps=50, features=128, hidden=256),
}
NUDGE = ("batch", "steps", "hidden")
CLASSES = 10


def weights(rng, c):
    shapes = {"weight_ih": [c.features], "weight_hh": [c.hidden], "bias_ih": [], "bias_hh": []}
    gru = {
        f"gru.{n}_l0": normal(rng, 3 * c.hidden, *rest, scale=c.hidden**-0.5) for n, rest in shapes.items()
    }
    return gru | linear(rng, "head", c.hidden, CLASSES)


def inputs(rng, c):
    lengths = rng.integers(c.steps // 2, c.steps + 1, c.batch)
    return normal(rng, c.batch, c.steps, c.features), lengths, rng.integers(0, CLASSES, c.batch)


def paddle_model(w, c):
    from paddle import nn

    class Reader(nn.Layer):
        def __init__(self):
            super().__init__()
            self.gru, self.head = nn.GRU(c.features, c.hidden), nn.Linear(c.hidden, CLASSES)

        def forward(self, x, lengths):
            return self.head(self.gru(x, sequence_length=lengths)[1][0])

    model = Reader()
    for name, value in w.items():
        layer, attribute = name.split(".")
        getattr(getattr(model, layer), attribute).set_value(value)
    return model


def torch_model(w, c):
    import torch
    from torch import nn

    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru, self.head = nn.GRU(c.features, c.hidden), nn.Linear(c.hidden, CLASSES)

        def forward(self, x, lengths):
            return self.head(self.gru(x.transpose(0, 1))[0][lengths - 1, torch.arange(c.batch)])

    return load_torch(Reader(), w)


def jax_forward(w, c, x, lengths):
    import jax
    import jax.numpy as jnp

    def step(state, given):
        time, projected = given
        x_reset, x_update, x_new = jnp.split(projected, 3, -1)
        h_reset, h_update, h_new = jnp.split(state @ w["gru.weight_hh_l0"].T + w["gru.bias_hh_l0"], 3, -1)
        new = jnp.tanh(x_new + jax.nn.sigmoid(x_reset + h_reset) * h_new)
        mixed = new + jax.nn.sigmoid(x_update + h_update) * (state - new)
        return jnp.where(time < lengths[:, None], mixed, state), None

    projected = x.swapaxes(0, 1) @ w["gru.weight_ih_l0"].T + w["gru.bias_ih_l0"]
    state, _ = jax.lax.scan(step, jnp.zeros((c.batch, c.hidden)), (jnp.arange(c.steps), projected))
    return jax_linear(w, "head", state), {}
