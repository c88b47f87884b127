"""A step of AdamW on the transformer encoder layer, with a label for each position."""

from common import normal
from workloads import encoder_layer

GROUP, OPTIMIZER = "training", "AdamW"
SIZES = {
    "small": dict(batch=4, seq=16, width=64, heads=4),
    "large": dict(batch=16, seq=64, width=256, heads=4),
}
NUDGE = ("batch", "seq")
weights, paddle_model, torch_model = (
    encoder_layer.weights,
    encoder_layer.paddle_model,
    encoder_layer.torch_model,
)


def inputs(rng, c):
    return normal(rng, c.batch, c.seq, c.width), rng.integers(0, c.width, (c.batch, c.seq))


def jax_forward(w, c, x):
    import jax

    return jax.vmap(encoder_layer.jax_model(w, c))(x[:, None])[:, 0], {}
