"""A step of momentum SGD on three convolutions with batch norm: one pooled, one plain and one strided."""

from common import conv_bn, jax_linear, linear, load_paddle, load_torch, normal

GROUP, OPTIMIZER = "training", "Momentum"
SIZES = {"small": dict(batch=8, side=16, width=16), "large": dict(batch=32, side=32, width=32)}
NUDGE = ("batch", "side")
CLASSES = 10


def stages(c):
    """The name, input channels, output channels and stride of each convolution."""
    return [("a", 3, c.width, 1), ("b", c.width, 2 * c.width, 1), ("c", 2 * c.width, 4 * c.width, 2)]


def weights(rng, c):
    found = linear(rng, "head", 4 * c.width, CLASSES)
    for name, n_in, n_out, _ in stages(c):
        found |= conv_bn(rng, name, n_in, n_out, 3)
    return found


def inputs(rng, c):
    return normal(rng, c.batch, 3, c.side, c.side), rng.integers(0, CLASSES, c.batch)


def paddle_model(w, c):
    import paddle.nn.functional as F
    from paddle import nn

    class Network(nn.Layer):
        def __init__(self):
            super().__init__()
            for name, n_in, n_out, stride in stages(c):
                conv = nn.Conv2D(n_in, n_out, 3, stride, 1, bias_attr=False)
                self.add_sublayer(name, nn.Sequential(conv, nn.BatchNorm2D(n_out), nn.ReLU()))
            self.head = nn.Linear(4 * c.width, CLASSES)

        def forward(self, x):
            return self.head(self.c(self.b(F.max_pool2d(self.a(x), 2))).mean([2, 3]))

    return load_paddle(Network(), w)


def torch_model(w, c):
    import torch.nn.functional as F
    from torch import nn

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            for name, n_in, n_out, stride in stages(c):
                conv = nn.Conv2d(n_in, n_out, 3, stride, 1, bias=False)
                self.add_module(name, nn.Sequential(conv, nn.BatchNorm2d(n_out), nn.ReLU()))
            self.head = nn.Linear(4 * c.width, CLASSES)

        def forward(self, x):
            return self.head(self.c(self.b(F.max_pool2d(self.a(x), 2))).mean([2, 3]))

    return load_torch(Network(), w)


def jax_forward(w, c, x):
    import jax
    from jax import lax

    x, statistics = x.transpose(0, 2, 3, 1), {}
    for name, _, _, stride in stages(c):
        layout = ("NHWC", "OIHW", "NHWC")
        x = lax.conv_general_dilated(
            x, w[f"{name}.0.weight"], (stride,) * 2, [(1, 1)] * 2, dimension_numbers=layout
        )
        mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
        for key, value in ((f"{name}.1._mean", mean), (f"{name}.1._variance", variance)):
            statistics[key] = 0.9 * w[key] + 0.1 * value
        x = jax.nn.relu(
            (x - mean) * (lax.rsqrt(variance + 1e-5) * w[f"{name}.1.weight"]) + w[f"{name}.1.bias"]
        )
        if name == "a":
            half = c.side // 2
            x = x[:, : 2 * half, : 2 * half].reshape(c.batch, half, 2, half, 2, -1).max((2, 4))
    return jax_linear(w, "head", x.mean((1, 2))), statistics
