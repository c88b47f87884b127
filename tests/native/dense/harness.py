"""Builds small Programs and compares their native results with the interpreter's."""

from dataclasses import replace

import numpy as np
import pytest

from graphlift_runtime import backends, native, ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import TensorType
from graphlift_runtime.native.llvm.target import runnable_targets
from graphlift_runtime.native.pipeline import plan_program
from graphlift_runtime.optimize import optimize

# Small caches bring out the blocking at sizes that are quick to test.
TARGETS = [replace(target, l1_bytes=4 << 10, l2_bytes=64 << 10, threads=2) for target in runnable_targets()]
HOST = TARGETS[0]
every_target = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.cpu)


class Model:
    """A Program under construction. A dim given as a string is symbolic."""

    def __init__(self, dtype="float32"):
        self.builder, self.dtype = Builder(), np.dtype(dtype)
        self.emit, self.rng = self.builder.emit, np.random.default_rng(0)
        self.weights, self._shapes, self._symbols = [], [], {}

    def random(self, shape):
        return (self.rng.standard_normal(shape) * (1 if self.dtype.kind == "f" else 100)).astype(self.dtype)

    def input(self, *shape):
        self._shapes.append(shape)
        for name in shape:
            if isinstance(name, str) and name not in self._symbols:
                self._symbols[name] = self.builder.symbol(name=name).dim
        return self.builder.input(TensorType(self.dtype, tuple(self._symbols.get(d, d) for d in shape)))

    def weight(self, *shape):
        self.weights.append(self.random(shape))
        return self.builder.weight(TensorType(self.dtype, shape))

    def inputs(self, **sizes):
        return [self.random([sizes.get(dim, dim) for dim in shape]) for shape in self._shapes]

    def finish(self, *outputs):
        self.program = optimize(self.builder.finish(outputs))
        return self

    def ops(self, target=HOST):
        """The names of the ops that run on each call."""
        return [node.op.name for node in plan_program(self.program, target)[1].body.walk()]

    def check(self, *calls, target=HOST):
        """Each call is a list of inputs, or the sizes of random ones."""
        executable = native.compile_program(self.program, target)
        assert not executable.fallbacks
        run = executable.bind(self.weights)
        reference = backends.compile_program(self.program, "numpy").bind(self.weights)
        for call in calls or [{}]:
            inputs = self.inputs(**call) if isinstance(call, dict) else call
            with np.errstate(all="ignore"):
                expected = reference(*inputs)
            for actual, wanted in zip(run(*inputs), expected, strict=True):
                assert_close(actual, wanted)


def swapped(model, x):
    return model.emit(ops.Transpose((*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)), x)


def assert_close(actual, wanted):
    assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
    tolerance = {"float32": 2e-5, "float64": 1e-12}.get(wanted.dtype.name, 0)
    finite = wanted[np.isfinite(wanted)].astype("float64")
    scale = np.sqrt(np.mean(finite**2)) if finite.size else 0
    np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance * scale)
