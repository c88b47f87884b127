"""Dimensions unknown at conversion, empty inputs and data-dependent shapes."""

import numpy as np

import graphlift as paddle
from graphlift.static import InputSpec
from tests.semantics.scenario import scenario, t

VECTOR = InputSpec([None], "float32")
MATRIX = InputSpec([None, None], "float32")


def ramp(*shape):
    return t(np.arange(np.prod(shape)).reshape(shape), "float32")


@scenario(level="export")
def arithmetic_on_unknown_dimensions(convert):
    def f(x):
        rows, columns = x.shape
        return x.sum() / (rows * columns), x + (rows - columns) // 2, x * columns**-0.5

    g = convert(f, input_spec=[MATRIX])
    return [g(ramp(2, 3)), g(ramp(4, 1)), g(ramp(1, 4))]


@scenario(level="export")
def reshape_built_from_shape_slices(convert):
    def f(x):
        heads = x.reshape(x.shape[:-1] + [2, x.shape[-1] // 2])
        return heads.transpose([1, 0, 2]).reshape([2, -1])

    g = convert(f, input_spec=[MATRIX])
    return [g(ramp(2, 4)), g(ramp(3, 2))]


@scenario(level="export")
def branch_on_an_unknown_dimension(convert):
    def f(x):
        if x.shape[0] > 3:
            return x[:3]
        if len(x) == 1:
            return x * 100
        return -x

    g = convert(f, input_spec=[VECTOR])
    return [g(ramp(n) + 1) for n in (2, 5, 1)]


@scenario(level="export")
def whole_shapes_compared(convert):
    def f(x, y):
        if x.shape == y.shape:
            return x + y
        return x + y.sum()

    g = convert(f, input_spec=[VECTOR, VECTOR])
    return [g(ramp(3), ramp(3)), g(ramp(3), ramp(4)), g(ramp(2), ramp(2))]


@scenario(level="export")
def pairwise_sums_until_one_is_left(convert):
    def f(x):
        rounds = 0
        while x.shape[0] > 1:
            if x.shape[0] % 2:
                x = paddle.concat([x, paddle.zeros([1])])
            x = x[::2] + x[1::2]
            rounds += 1
        return x, rounds

    g = convert(f, input_spec=[VECTOR])
    return [g(ramp(n)) for n in (5, 1, 8)]


@scenario(level="export")
def tensors_created_from_unknown_dimensions(convert):
    def f(x):
        n = x.shape[0]
        causal = paddle.tril(paddle.ones([n, n]))
        return paddle.matmul(causal, x) / (paddle.arange(n, dtype="float32") + 1)

    g = convert(f, input_spec=[VECTOR])
    return [g(ramp(n)) for n in (3, 1, 5)]


@scenario(level="export")
def chunks_of_an_unknown_length(convert):
    def f(x):
        means = []
        for start in range(0, len(x), 3):
            means.append(x[start : start + 3].mean())
        return paddle.stack(means)

    g = convert(f, input_spec=[VECTOR])
    return [g(ramp(n)) for n in (7, 2, 6)]


@scenario(level="export")
def unknown_dimension_may_broadcast(convert):
    def f(x, y):
        z = x + y
        return z, z.shape[0]

    g = convert(f, input_spec=[VECTOR, VECTOR])
    return [g(ramp(3), ramp(3)), g(ramp(1), ramp(4)), g(ramp(2), ramp(1))]


@scenario(level="export")
def batch_of_zero_rows(convert):
    def f(x):
        total = paddle.zeros([2])
        for row in x:
            total = total + row
        return total, x * 2, x.sum(axis=0)

    g = convert(f, input_spec=[InputSpec([None, 2], "float32")])
    return [g(ramp(2, 2)), g(ramp(0, 2)), g(ramp(1, 2))]


@scenario(level="export")
def masked_select_may_be_empty(convert):
    def f(x):
        chosen = paddle.masked_select(x, x > 0)
        if chosen.shape[0] == 0:
            return chosen, x.min()
        return chosen, chosen.max()

    g = convert(f)
    return [g(t(v)) for v in ([1.0, -2.0, 3.0], [-1.0, -2.0, -3.0], [4.0, 5.0, 6.0])]


@scenario(level="export")
def loop_over_nonzero(convert):
    def f(x):
        code = paddle.zeros([], "int64")
        for position in paddle.nonzero(x):
            code = code * 100 + position[0] * 10 + position[1] + 1
        return code

    g = convert(f)
    return [g(t(v)) for v in ([[0, 3], [4, 0]], [[0, 0], [0, 0]], [[1, 1], [0, 1]])]


@scenario(level="export")
def arange_and_full_with_tensor_bounds(convert):
    def f(start, stop):
        steps = paddle.arange(start, stop)
        return steps, paddle.full([stop], 0.5) * len(steps)

    g = convert(f)
    return [g(t(a), t(b)) for a, b in ((1, 4), (2, 2), (-2, 1))]


@scenario(level="graph")
def shapes_change_without_a_spec(convert):
    def f(x):
        return x.reshape([-1]) * x.shape[0], list(x.shape)

    g = convert(f)
    return [g(ramp(*shape)) for shape in ((2, 2), (3, 2), (4, 2), (1, 2), (0, 2), (2, 2), (3,))]
