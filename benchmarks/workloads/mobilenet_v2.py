"""MobileNetV2 on 224x224 images, at batch 1 and 8."""

from common import conv_bn, jax_conv_bn, jax_depthwise_bn, jax_linear, linear, load_paddle, load_torch, normal

GROUP = "models"
SIZES = {"small": dict(batch=1, image=224), "large": dict(batch=8, image=224)}
NUDGE = ()
STEM, FEATURES, CLASSES = 32, 1280, 1000
# Expansion, channels, blocks, and the stride of the first block.
STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]
LAST = STAGES[-1][1]


def blocks():
    n_in = STEM
    for expansion, n_out, count, stride in STAGES:
        for i in range(count):
            yield n_in, expansion * n_in, n_out, 1 if i else stride
            n_in = n_out


def weights(rng, c):
    w = {**conv_bn(rng, "stem", 3, STEM, 3), **conv_bn(rng, "top", LAST, FEATURES, 1)}
    for i, (n_in, wide, n_out, _) in enumerate(blocks()):
        if wide != n_in:
            w.update(conv_bn(rng, f"blocks.{i}.expand", n_in, wide, 1))
        w.update(conv_bn(rng, f"blocks.{i}.depthwise", wide, wide, 3, groups=wide))
        w.update(conv_bn(rng, f"blocks.{i}.project", wide, n_out, 1))
    return {**w, **linear(rng, "head", FEATURES, CLASSES)}


def inputs(rng, c):
    return (normal(rng, c.batch, 3, c.image, c.image),)


def paddle_model(w, c):
    import paddle.nn.functional as F
    from paddle import nn

    def unit(n_in, n_out, kernel, stride=1, groups=1, clipped=True):
        conv = nn.Conv2D(n_in, n_out, kernel, stride, kernel // 2, groups=groups, bias_attr=False)
        return nn.Sequential(conv, nn.BatchNorm2D(n_out), nn.ReLU6() if clipped else nn.Identity())

    class Block(nn.Layer):
        def __init__(self, n_in, wide, n_out, stride):
            super().__init__()
            self.residual = stride == 1 and n_in == n_out
            self.expand = unit(n_in, wide, 1) if wide != n_in else nn.Identity()
            self.depthwise = unit(wide, wide, 3, stride, groups=wide)
            self.project = unit(wide, n_out, 1, clipped=False)

        def forward(self, x):
            y = self.project(self.depthwise(self.expand(x)))
            return x + y if self.residual else y

    class MobileNet(nn.Layer):
        def __init__(self):
            super().__init__()
            self.stem, self.top = unit(3, STEM, 3, 2), unit(LAST, FEATURES, 1)
            self.blocks = nn.Sequential(*[Block(*shape) for shape in blocks()])
            self.head = nn.Linear(FEATURES, CLASSES)

        def forward(self, x):
            return self.head(F.adaptive_avg_pool2d(self.top(self.blocks(self.stem(x))), 1).flatten(1))

    return load_paddle(MobileNet(), w)


def torch_model(w, c):
    import torch.nn.functional as F
    from torch import nn

    def unit(n_in, n_out, kernel, stride=1, groups=1, clipped=True):
        conv = nn.Conv2d(n_in, n_out, kernel, stride, kernel // 2, groups=groups, bias=False)
        return nn.Sequential(
            conv, nn.BatchNorm2d(n_out), nn.ReLU6(inplace=True) if clipped else nn.Identity()
        )

    class Block(nn.Module):
        def __init__(self, n_in, wide, n_out, stride):
            super().__init__()
            self.residual = stride == 1 and n_in == n_out
            self.expand = unit(n_in, wide, 1) if wide != n_in else nn.Identity()
            self.depthwise = unit(wide, wide, 3, stride, groups=wide)
            self.project = unit(wide, n_out, 1, clipped=False)

        def forward(self, x):
            y = self.project(self.depthwise(self.expand(x)))
            return x + y if self.residual else y

    class MobileNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.top = unit(3, STEM, 3, 2), unit(LAST, FEATURES, 1)
            self.blocks = nn.Sequential(*[Block(*shape) for shape in blocks()])
            self.head = nn.Linear(FEATURES, CLASSES)

        def forward(self, x):
            return self.head(F.adaptive_avg_pool2d(self.top(self.blocks(self.stem(x))), 1).flatten(1))

    return load_torch(MobileNet(), w)


def jax_model(w, c):
    from jax.nn import relu6

    def forward(x):
        x = relu6(jax_conv_bn(w, "stem", x.transpose(0, 2, 3, 1), 2))
        for i, (n_in, wide, n_out, stride) in enumerate(blocks()):
            y = relu6(jax_conv_bn(w, f"blocks.{i}.expand", x)) if wide != n_in else x
            y = relu6(jax_depthwise_bn(w, f"blocks.{i}.depthwise", y, stride))
            y = jax_conv_bn(w, f"blocks.{i}.project", y)
            x = x + y if stride == 1 and n_in == n_out else y
        return jax_linear(w, "head", relu6(jax_conv_bn(w, "top", x)).mean((1, 2)))

    return forward
