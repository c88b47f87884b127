"""A step of Adam on the three-layer perceptron."""

from workloads import mlp

GROUP, OPTIMIZER = "training", "Adam"
SIZES = {
    "small": dict(batch=32, features=64, hidden=128, classes=10),
    "large": dict(batch=256, features=784, hidden=1024, classes=100),
}
NUDGE = mlp.NUDGE
weights, paddle_model, torch_model = mlp.weights, mlp.paddle_model, mlp.torch_model


def inputs(rng, c):
    return *mlp.inputs(rng, c), rng.integers(0, c.classes, c.batch)


def jax_forward(w, c, x):
    return mlp.jax_model(w, c)(x), {}
