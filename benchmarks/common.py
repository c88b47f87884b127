"""Weight generators and loaders for the workloads. Names and layouts follow Paddle's state dict."""

import numpy as np


def normal(rng, *shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype("float32")


def uniform(rng, low, high, *shape):
    return rng.uniform(low, high, shape).astype("float32")


def linear(rng, name, n_in, n_out, gain=1.0):
    return {
        f"{name}.weight": normal(rng, n_in, n_out, scale=gain / n_in**0.5),
        f"{name}.bias": normal(rng, n_out, scale=0.1),
    }


def affine(rng, name, n):
    return {
        f"{name}.weight": uniform(rng, 0.8, 1.2, n),
        f"{name}.bias": normal(rng, n, scale=0.1),
    }


def conv_bn(rng, name, n_in, n_out, kernel, groups=1):
    """Weights of `Sequential(conv, batch_norm, ...)`."""
    shape = (n_out, n_in // groups, kernel, kernel)
    return {
        f"{name}.0.weight": normal(rng, *shape, scale=(1.5 / np.prod(shape[1:])) ** 0.5),
        **affine(rng, f"{name}.1", n_out),
        f"{name}.1._mean": normal(rng, n_out, scale=0.1),
        f"{name}.1._variance": uniform(rng, 0.8, 1.2, n_out),
    }


def load_paddle(layer, w):
    layer.set_state_dict(dict(w))
    layer.eval()
    return layer


def load_torch(module, w):
    import torch

    transposed = {f"{n}.weight" for n, m in module.named_modules() if isinstance(m, torch.nn.Linear)}
    state = {}
    for name, value in w.items():
        key = name.replace("._mean", ".running_mean").replace("._variance", ".running_var")
        state[key] = torch.tensor(value.T if name in transposed else value)
    module.load_state_dict(state)
    return module.eval().requires_grad_(False)


def jax_weights(w):
    import jax.numpy as jnp

    return {name: jnp.asarray(value) for name, value in w.items()}


def jax_linear(w, name, x):
    return x @ w[f"{name}.weight"] + w[f"{name}.bias"]


def jax_argmax(x):
    """Argmax over axis 0 as two plain reductions, which XLA vectorises better than its own argmax."""
    import jax.numpy as jnp
    from jax import lax

    return jnp.where(x == x.max(0), lax.broadcasted_iota("int32", x.shape, 0), x.shape[0]).min(0)


def jax_gelu(x):
    """Exact GELU through erf, which XLA evaluates faster than the erfc in jax.nn.gelu."""
    from jax import lax

    return 0.5 * x * (1 + lax.erf(x * 0.5**0.5))


def jax_layer_norm(w, name, x):
    from jax import lax

    centred = x - x.mean(-1, keepdims=True)
    scale = lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    return centred * scale * w[f"{name}.weight"] + w[f"{name}.bias"]


def fold_conv_bn(w, name):
    """An HWIO kernel and a bias with the batch norm folded in."""
    scale = w[f"{name}.1.weight"] / np.sqrt(w[f"{name}.1._variance"] + 1e-5)
    kernel = w[f"{name}.0.weight"].transpose(2, 3, 1, 0) * scale
    return kernel, w[f"{name}.1.bias"] - w[f"{name}.1._mean"] * scale


def jax_conv_bn(w, name, x, stride=1):
    from jax import lax

    kernel, bias = fold_conv_bn(w, name)
    if kernel.shape[0] == 1:
        return x[:, ::stride, ::stride] @ kernel[0, 0] + bias
    padding = [(kernel.shape[0] // 2,) * 2] * 2
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout) + bias


def jax_depthwise_bn(w, name, x, stride):
    """Nine shifted products, which are faster than XLA's grouped convolution on a CPU."""
    import jax.numpy as jnp
    from jax import lax

    kernel, total = fold_conv_bn(w, name)
    batch, height, width, channels = x.shape
    x = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    for i in range(3):
        for j in range(3):
            window = lax.slice(
                x, (0, i, j, 0), (batch, i + height, j + width, channels), (1, stride, stride, 1)
            )
            total = window * kernel[i, j, 0] + total
    return total
