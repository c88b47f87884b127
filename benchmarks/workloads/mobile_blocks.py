"""A convolutional stem and four depthwise inverted residual blocks with batch norm and ReLU6."""

from common import conv_bn, jax_conv_bn, jax_depthwise_bn, load_paddle, load_torch, normal

GROUP = "dense"
SIZES = {"small": dict(image=64), "large": dict(image=224)}
NUDGE = ("image",)
STEM, EXPANSION = 16, 4
BLOCKS = [(16, 24, 2), (24, 24, 1), (24, 32, 2), (32, 32, 1)]


def weights(rng, c):
    w = conv_bn(rng, "stem", 3, STEM, 3)
    for i, (n_in, n_out, _) in enumerate(BLOCKS):
        wide = EXPANSION * n_in
        w.update(conv_bn(rng, f"blocks.{i}.expand", n_in, wide, 1))
        w.update(conv_bn(rng, f"blocks.{i}.depthwise", wide, wide, 3, groups=wide))
        w.update(conv_bn(rng, f"blocks.{i}.project", wide, n_out, 1))
    return w


def inputs(rng, c):
    return (normal(rng, 1, 3, c.image, c.image),)


def paddle_model(w, c):
    import paddle.nn.functional as F
    from paddle import nn

    def unit(n_in, n_out, kernel, stride=1, groups=1):
        conv = nn.Conv2D(n_in, n_out, kernel, stride, kernel // 2, groups=groups, bias_attr=False)
        return nn.Sequential(conv, nn.BatchNorm2D(n_out))

    class Block(nn.Layer):
        def __init__(self, n_in, n_out, stride):
            super().__init__()
            wide = EXPANSION * n_in
            self.residual = stride == 1 and n_in == n_out
            self.expand = unit(n_in, wide, 1)
            self.depthwise = unit(wide, wide, 3, stride, groups=wide)
            self.project = unit(wide, n_out, 1)

        def forward(self, x):
            y = self.project(F.relu6(self.depthwise(F.relu6(self.expand(x)))))
            return x + y if self.residual else y

    class Mobile(nn.Layer):
        def __init__(self):
            super().__init__()
            self.stem = unit(3, STEM, 3, 2)
            self.blocks = nn.Sequential(*[Block(*shape) for shape in BLOCKS])

        def forward(self, x):
            return self.blocks(F.relu6(self.stem(x)))

    return load_paddle(Mobile(), w)


def torch_model(w, c):
    import torch.nn.functional as F
    from torch import nn

    def unit(n_in, n_out, kernel, stride=1, groups=1):
        conv = nn.Conv2d(n_in, n_out, kernel, stride, kernel // 2, groups=groups, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(n_out))

    class Block(nn.Module):
        def __init__(self, n_in, n_out, stride):
            super().__init__()
            wide = EXPANSION * n_in
            self.residual = stride == 1 and n_in == n_out
            self.expand = unit(n_in, wide, 1)
            self.depthwise = unit(wide, wide, 3, stride, groups=wide)
            self.project = unit(wide, n_out, 1)

        def forward(self, x):
            y = F.relu6(self.expand(x), inplace=True)
            y = self.project(F.relu6(self.depthwise(y), inplace=True))
            return x + y if self.residual else y

    class Mobile(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = unit(3, STEM, 3, 2)
            self.blocks = nn.Sequential(*[Block(*shape) for shape in BLOCKS])

        def forward(self, x):
            return self.blocks(F.relu6(self.stem(x), inplace=True))

    return load_torch(Mobile(), w)


def jax_model(w, c):
    from jax.nn import relu6

    def forward(x):
        x = relu6(jax_conv_bn(w, "stem", x.transpose(0, 2, 3, 1), 2))
        for i, (n_in, n_out, stride) in enumerate(BLOCKS):
            y = relu6(jax_conv_bn(w, f"blocks.{i}.expand", x))
            y = relu6(jax_depthwise_bn(w, f"blocks.{i}.depthwise", y, stride))
            y = jax_conv_bn(w, f"blocks.{i}.project", y)
            x = x + y if stride == 1 and n_in == n_out else y
        return x.transpose(0, 3, 1, 2)

    return forward
