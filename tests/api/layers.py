"""Lets a case call a Layer that has the same weights in both packages."""

import contextlib
import operator
import zlib

import numpy as np


def seeded(layer):
    """`layer` in eval mode, with weights that depend on their names alone."""
    state = {}
    for name, tensor in layer.state_dict().items():
        low = 0.5 if name.endswith("_variance") else -0.7
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(low, low + 1.4, tensor.shape)
        state[name] = values.astype("float32")
    layer.set_state_dict(state)
    layer.eval()
    return layer


def built(make, call=lambda layer, *inputs: layer(*inputs), package="nn"):
    """A call for the table: `call(layer, *inputs)`, for the Layer that `make` builds from the package."""

    layers = {}

    def run(p, *inputs):
        name = p.__name__
        if name not in layers:
            # The weights are older than any Program that is being recorded.
            with contextlib.nullcontext() if name == "paddle" else p.tensor.core.setting(recorder=None):
                layers[name] = seeded(make(operator.attrgetter(package)(p)))
        return call(layers[name], *inputs)

    return run


def functional(call):
    """A call for the table: `call(p.nn.functional, *inputs)`."""
    return lambda p, *inputs: call(p.nn.functional, *inputs)
