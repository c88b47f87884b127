"""Lets a case call a Layer that has the same weights in both packages."""

import functools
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


def built(make, call=lambda layer, *inputs: layer(*inputs)):
    """A call for the table: `call(layer, *inputs)`, for the Layer that `make(p.nn)` gives."""

    @functools.cache
    def layer_of(p):
        if p.__name__ == "paddle":
            return seeded(make(p.nn))
        with p.tensor.core.setting(recorder=None):  # the weights are older than the Program
            return seeded(make(p.nn))

    return lambda p, *inputs: call(layer_of(p), *inputs)


def functional(call):
    """A call for the table: `call(p.nn.functional, *inputs)`."""
    return lambda p, *inputs: call(p.nn.functional, *inputs)
