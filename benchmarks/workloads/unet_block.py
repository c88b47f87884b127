"""A decoder block of a U-Net: bilinear upsampling, a skip connection, a convolution, group norm and SiLU."""

from common import affine, load_paddle, load_torch, normal

GROUP = "further"
SIZES = {"small": dict(batch=1, side=8, width=16), "large": dict(batch=2, side=32, width=48)}
NUDGE = ("side",)
GROUPS = 8


def weights(rng, c):
    filters = normal(rng, c.width, 2 * c.width, 3, 3, scale=(18 * c.width) ** -0.5)
    return {
        "conv.weight": filters,
        "conv.bias": normal(rng, c.width, scale=0.1),
        **affine(rng, "norm", c.width),
    }


def inputs(rng, c):
    return normal(rng, c.batch, c.width, c.side, c.side), normal(
        rng, c.batch, c.width, 2 * c.side, 2 * c.side
    )


def paddle_model(w, c):
    import paddle
    import paddle.nn.functional as F
    from paddle import nn

    class Block(nn.Layer):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = (
                nn.Conv2D(2 * c.width, c.width, 3, padding=1),
                nn.GroupNorm(GROUPS, c.width),
            )

        def forward(self, x, skip):
            x = F.interpolate(x, scale_factor=2, mode="bilinear")
            return F.silu(self.norm(self.conv(paddle.concat([x, skip], 1))))

    return load_paddle(Block(), w)


def torch_model(w, c):
    import torch
    import torch.nn.functional as F
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = (
                nn.Conv2d(2 * c.width, c.width, 3, padding=1),
                nn.GroupNorm(GROUPS, c.width),
            )

        def forward(self, x, skip):
            x = F.interpolate(x, scale_factor=2.0, mode="bilinear")
            return F.silu(self.norm(self.conv(torch.cat([x, skip], 1))))

    return load_torch(Block(), w)


def jax_model(w, c):
    import jax
    import jax.numpy as jnp

    def block(x, skip):
        x = jnp.concatenate([jax.image.resize(x, skip.shape, "bilinear"), skip], 1).transpose(0, 2, 3, 1)
        filters, layout = w["conv.weight"].transpose(2, 3, 1, 0), ("NHWC", "HWIO", "NHWC")
        x = (
            jax.lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=layout)
            + w["conv.bias"]
        )
        groups = x.transpose(0, 3, 1, 2).reshape(c.batch, GROUPS, -1)
        x = jax.nn.standardize(groups, epsilon=1e-5).reshape(skip.shape)
        return jax.nn.silu(x * w["norm.weight"][:, None, None] + w["norm.bias"][:, None, None])

    return block
