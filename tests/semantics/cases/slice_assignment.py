"""Indexed assignment. Every case writes into its own copy of the input."""

import numpy as np

import graphlift as paddle
from graphlift.static import InputSpec
from tests.semantics.scenario import attempt, scenario, t


def ramp(*shape):
    return t(np.arange(np.prod(shape)).reshape(shape), "float32")


@scenario(level="export")
def positive_and_negative_steps(convert):
    def f(x, values):
        y = x.clone()
        y[1::3] = -1.0
        y[::-2] = values
        y[5:1:-3] = values[:2] * 10
        return y

    g = convert(f)
    return [g(ramp(7), t([11.0, 12.0, 13.0, 14.0])), g(-ramp(7), ramp(4))]


@scenario(level="export")
def tensor_index_including_negative(convert):
    def f(x, i, j):
        y = x.clone()
        y[i] = 50.0
        y[j, i] = -9.0
        return y

    g = convert(f)
    return [g(ramp(3, 3), t(i), t(j)) for i, j in ((0, 2), (-1, 0), (1, -2))]


@scenario(level="export")
def tensor_bounds_clamped_or_empty(convert):
    def f(x, start, stop):
        y = x.clone()
        y[start:stop] = -1.0
        return y

    g = convert(f)
    return [g(ramp(5), t(a), t(b)) for a, b in ((1, 3), (3, 99), (2, 2), (-3, -1))]


@scenario(level="export")
def mask_with_a_scalar(convert):
    def f(x):
        y = x.clone()
        y[y < 0] = 0.0
        y[(y > 2) & (x < 5)] = 2.0
        return y

    g = convert(f)
    return [g(t([[-1.0, 3.0], [6.0, 1.0]])), g(t([[1.0, 1.0], [0.5, 2.0]]))]


@scenario(level="export")
def mask_with_selected_values(convert):
    def f(x):
        y = x.clone()
        odd = x % 2 == 1
        y[odd] = x[odd] * 3 + 1
        return y

    g = convert(f)
    return [g(t(v)) for v in ([1, 2, 3, 4], [5, 7, 9, 11], [2, 4, 6, 7])]


@scenario(level="export")
def row_mask_broadcasts_a_row(convert):
    def f(x, keep):
        y = x.clone()
        y[~keep] = x[0] - 10
        return y

    g = convert(f)
    return [g(ramp(3, 2), t(keep)) for keep in ([True, False, False], [False, True, True])]


@scenario(level="export")
def ellipsis_and_new_axis(convert):
    def f(x, v):
        y = x.clone()
        y[..., 0] = v
        y[None, 1, ..., 1:] = v[:, None] * 2
        return y

    g = convert(f)
    return [g(ramp(2, 2, 3), t([-1.0, -2.0])), g(ramp(2, 2, 3) * 2, t([0.5, 0.25]))]


@scenario(level="export")
def augmented_assignment(convert):
    def f(x, i):
        y = x.clone()
        y[i] += 10
        y[:, i] *= 2
        y[1:, :2] -= y[0, :2]
        y[-1, -1] /= 4
        return y

    g = convert(f)
    return [g(ramp(3, 3), t(i)) for i in (0, 2)]


@scenario(level="export")
def paired_index_tensors(convert):
    def f(rows, columns, values):
        y = paddle.zeros([3, 3])
        y[rows, columns] = values
        y[rows, 0] += 0.5
        return y

    g = convert(f)
    return [g(t([0, 2]), t([1, 2]), t([5.0, 6.0])), g(t([1, -1]), t([0, -2]), t([7.0, 8.0]))]


@scenario(level="export")
def value_is_cast_to_the_target_dtype(convert):
    def f(x):
        y = paddle.zeros([4], "int64")
        y[:2] = x
        y[3] = 7.9
        return y

    g = convert(f)
    return [g(t([1.75, -2.75])), g(t([0.5, 9.0]))]


@scenario(level="export")
def overlapping_source_and_target(convert):
    def f(x):
        y = x.clone()
        y[1:] = y[:-1]
        y[:] = y[::-1]
        return y

    g = convert(f)
    return [g(ramp(5)), g(ramp(5) ** 2)]


@scenario(level="export")
def table_filled_by_nested_loops(convert):
    def f(n):
        table = paddle.zeros([5, 5], "int64")
        table[:, 0] = 1
        for i in range(1, n):
            for j in range(1, i + 1):
                table[i, j] = table[i - 1, j - 1] + table[i - 1, j]
        return table

    g = convert(f)
    return [g(t(n)) for n in (5, 0, 3)]


@scenario(level="export")
def each_branch_writes_a_different_region(convert):
    def f(x):
        y = x.clone()
        if x.sum() > 0:
            y[0] = 0.0
        else:
            y[:, -1] = x.min()
        return y

    g = convert(f)
    return [g(ramp(2, 3)), g(-ramp(2, 3))]


@scenario(level="export")
def padding_to_a_dynamic_length(convert):
    def f(x):
        padded = paddle.full([6], -1.0)
        padded[: x.shape[0]] = x
        return padded

    g = convert(f, input_spec=[InputSpec([None], "float32")])
    return [g(ramp(2)), g(ramp(6)), g(ramp(3))]


@scenario(level="graph")
def write_out_of_range_raises(convert):
    def f(x, i):
        y = x.clone()
        y[i] = -1.0
        return y

    g = convert(f)
    return [attempt(g, ramp(3), t(i)) for i in (2, 3, -3)]
