"""ResNet-18 on 224x224 images, at batch 1 and 8."""

from common import conv_bn, jax_conv_bn, jax_linear, linear, load_paddle, load_torch, normal

GROUP = "models"
SIZES = {"small": dict(batch=1, image=224), "large": dict(batch=8, image=224)}
NUDGE = ()
WIDTHS = [64, 64, 64, 128, 128, 256, 256, 512, 512]
BLOCKS = [(n_in, n_out, n_out // n_in) for n_in, n_out in zip(WIDTHS, WIDTHS[1:])]
CLASSES = 1000


def weights(rng, c):
    w = {**conv_bn(rng, "stem", 3, WIDTHS[0], 7), **linear(rng, "head", WIDTHS[-1], CLASSES)}
    for i, (n_in, n_out, stride) in enumerate(BLOCKS):
        w.update(conv_bn(rng, f"blocks.{i}.first", n_in, n_out, 3))
        w.update(conv_bn(rng, f"blocks.{i}.second", n_out, n_out, 3))
        if stride > 1:
            w.update(conv_bn(rng, f"blocks.{i}.shortcut", n_in, n_out, 1))
    return w


def inputs(rng, c):
    return (normal(rng, c.batch, 3, c.image, c.image),)


def paddle_model(w, c):
    import paddle.nn.functional as F
    from paddle import nn

    def unit(n_in, n_out, kernel, stride=1):
        conv = nn.Conv2D(n_in, n_out, kernel, stride, kernel // 2, bias_attr=False)
        return nn.Sequential(conv, nn.BatchNorm2D(n_out))

    class Block(nn.Layer):
        def __init__(self, n_in, n_out, stride):
            super().__init__()
            self.first, self.second = unit(n_in, n_out, 3, stride), unit(n_out, n_out, 3)
            self.shortcut = unit(n_in, n_out, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x):
            return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))

    class ResNet(nn.Layer):
        def __init__(self):
            super().__init__()
            self.stem = unit(3, WIDTHS[0], 7, 2)
            self.blocks = nn.Sequential(*[Block(*shape) for shape in BLOCKS])
            self.head = nn.Linear(WIDTHS[-1], CLASSES)

        def forward(self, x):
            x = self.blocks(F.max_pool2d(F.relu(self.stem(x)), 3, 2, 1))
            return self.head(F.adaptive_avg_pool2d(x, 1).flatten(1))

    return load_paddle(ResNet(), w)


def torch_model(w, c):
    import torch.nn.functional as F
    from torch import nn

    def unit(n_in, n_out, kernel, stride=1):
        conv = nn.Conv2d(n_in, n_out, kernel, stride, kernel // 2, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(n_out))

    class Block(nn.Module):
        def __init__(self, n_in, n_out, stride):
            super().__init__()
            self.first, self.second = unit(n_in, n_out, 3, stride), unit(n_out, n_out, 3)
            self.shortcut = unit(n_in, n_out, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x):
            return F.relu(self.second(F.relu(self.first(x), inplace=True)) + self.shortcut(x), inplace=True)

    class ResNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = unit(3, WIDTHS[0], 7, 2)
            self.blocks = nn.Sequential(*[Block(*shape) for shape in BLOCKS])
            self.head = nn.Linear(WIDTHS[-1], CLASSES)

        def forward(self, x):
            x = self.blocks(F.max_pool2d(F.relu(self.stem(x), inplace=True), 3, 2, 1))
            return self.head(F.adaptive_avg_pool2d(x, 1).flatten(1))

    return load_torch(ResNet(), w)


def jax_model(w, c):
    from jax import lax
    from jax.nn import relu

    def forward(x):
        x = relu(jax_conv_bn(w, "stem", x.transpose(0, 2, 3, 1), 2))
        pads = [(0, 0), (1, 1), (1, 1), (0, 0)]
        x = lax.reduce_window(x, -float("inf"), lax.max, (1, 3, 3, 1), (1, 2, 2, 1), pads)
        for i, (_, _, stride) in enumerate(BLOCKS):
            y = jax_conv_bn(w, f"blocks.{i}.second", relu(jax_conv_bn(w, f"blocks.{i}.first", x, stride)))
            x = relu(y + (jax_conv_bn(w, f"blocks.{i}.shortcut", x, stride) if stride > 1 else x))
        return jax_linear(w, "head", x.mean((1, 2)))

    return forward
