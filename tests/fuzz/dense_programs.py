"""Random Programs of matmuls, convolutions, pools and attention, with elementwise work between them.

Their values are small whole numbers, so that a sum is right in any order until a softmax or Winograd's
method rounds it.
"""

import math

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import TensorType, dims
from tests.fuzz.native_programs import Generator

WIDTHS = [1, 2, 3, 5, 8, 13, 16, 24, 31, 48, 64, 67, 100, 129, 260, 610]
CHANNELS = [1, 3, 4, 8, 12, 16, 19, 32, 70]
MOST_ELEMENTS = 60_000


class DenseGenerator(Generator):
    def __init__(self, seed):
        super().__init__(seed)
        self.dtype, self.typical = np.dtype(self.pick(["float32"] * 5 + ["float64"])), {}

    def program(self):
        result = self.pick([self.products, self.products, self.convolutions, self.attention])()
        result = self.epilogue(result) if self.chance(0.5) else result
        self.loose.add(result)
        program = self.builder.finish([result])
        alike = [position for position, x in enumerate(program.inputs) if x.type == result.type]
        if alike and self.chance(0.7):
            program.updates[0] = self.pick(alike)
        return program

    def data(self, dtype, shape):
        array = self.rng.integers(-2, 3, shape).astype(dtype)
        if array.size and self.chance(0.04):
            array.flat[self.rng.integers(array.size)] = self.pick([np.nan, np.inf, -np.inf])
        return array

    def size(self, options, may_vary=True):
        if not (may_vary and self.chance(0.2)):
            return self.pick(options)
        symbol = self.builder.symbol()
        self.typical[symbol] = self.pick(options)
        return symbol.dim

    def tensor(self, *shape):
        is_fixed = all(isinstance(size, int) for size in shape) and self.chance(0.5)
        return (self.builder.weight if is_fixed else self.builder.input)(TensorType(self.dtype, shape))

    def matrix(self, *shape):
        if self.chance(0.6):
            return self.tensor(*shape)
        order = (*range(len(shape) - 2), len(shape) - 1, len(shape) - 2)
        return self.emit(ops.Transpose(order), self.tensor(*(shape[axis] for axis in order)))

    def epilogue(self, x):
        given = [
            size if isinstance(size, int) or dims.as_symbol(size) in self.typical else 1 for size in x.shape
        ]
        shape = given if self.chance(0.4) else [self.pick([size, 1]) for size in given]
        return self.emit(self.pick([ops.Add, ops.Sub, ops.Maximum])(), x, self.tensor(*shape))

    def batch(self, *sizes):
        room = MOST_ELEMENTS // math.prod(map(self.likely, sizes))
        return [self.size([1, 2, 3]) for _ in range(self.pick([0, 0, 1, 2]) if room > 3 else 0)]

    def products(self):
        rows, depth = self.size(WIDTHS), self.size(WIDTHS)
        x = self.matrix(*self.batch(rows, depth), rows, depth)
        for _ in range(self.pick([1, 1, 2])):
            batch = x.shape[: -2 if self.chance(0.5) else 0]
            x = self.emit(ops.Matmul(), x, self.matrix(*batch, x.shape[-1], self.size(WIDTHS)))
            x = self.epilogue(x) if self.chance(0.5) else x
        return x

    def convolutions(self):
        rank = self.pick([1, 2, 2, 2, 3])
        space = [self.size([5, 6, 9, 14, 21, 35][: 9 - 2 * rank]) for _ in range(rank)]
        x = self.tensor(self.size([1, 1, 2, 3]), self.pick(CHANNELS), *space)
        for _ in range(self.pick([1, 2, 3])):
            side, channels = self.pick([1, 1, 2, 3, 3, 3, 5]), x.shape[1]
            strides, dilations = (tuple(self.pick([1] * 7 + [2]) for _ in space) for _ in range(2))
            reaches = [(side - 1) * dilation for dilation in dilations]
            geometry = strides, tuple((reach // 2, reach - reach // 2) for reach in reaches), dilations
            if self.chance(0.15):
                x = self.emit(ops.Pool("add", (side,) * rank, *geometry), x)
                continue
            groups = self.pick([1, 1, 1, channels, math.gcd(channels, 4)])
            outputs = groups * self.pick(CHANNELS if groups == 1 else [1, 1, 2, channels // groups])
            filters = self.tensor(outputs, channels // groups, *[side] * rank)
            x = self.emit(ops.Conv(*geometry, groups), x, filters)
            x = self.epilogue(x) if self.chance(0.5) else x
        return x

    def attention(self):
        queries, keys, depth = (self.size(WIDTHS[:-3]) for _ in range(3))
        batch = self.batch(queries, keys)
        scores = self.emit(
            ops.Matmul(), self.matrix(*batch, queries, depth), self.matrix(*batch, depth, keys)
        )
        scores = self.emit(ops.Mul(), scores, self.builder.constant(0.125, self.dtype))
        weights = self.emit(
            ops.Softmax(scores.ndim - 1), self.epilogue(scores) if self.chance(0.5) else scores
        )
        return self.emit(ops.Matmul(), weights, self.matrix(*batch, keys, self.size(WIDTHS[:-3])))
