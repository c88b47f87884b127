"""Tensors turned into Python values, and builtins applied to tensors."""

import math

import numpy as np

import graphlift as paddle
from graphlift.static import InputSpec
from tests.semantics.scenario import attempt, scenario, t


@scenario(level="export")
def item_in_arithmetic_and_conditions(convert):
    def f(x):
        peak = x.max().item()
        if peak > 2:
            return x / peak
        return x + peak

    g = convert(f)
    return [g(t([1.0, 4.0])), g(t([1.0, 0.5])), g(t([8.0, 2.0]))]


@scenario(level="export")
def int_truncates_towards_zero(convert):
    def f(x):
        whole = int(x.sum())
        return x * whole, whole // 2, whole % 3

    g = convert(f)
    return [g(t([v])) for v in (2.75, -5.75, 0.5)]


@scenario(level="export")
def float_and_bool_casts(convert):
    def f(x, n):
        return x * (float(n) / 4) + bool(n) + int(x.sum() > 0)

    g = convert(f)
    return [g(t([2.0]), t(3)), g(t([-2.0]), t(0)), g(t([-2.0]), t(1))]


@scenario(level="export")
def float_of_a_tensor_has_double_precision(convert):
    def f(x):
        widened = float(x) + 1e-9
        if widened > float(x):
            return x * 2
        return x * 3

    g = convert(f)
    return [g(t(1.0)), g(t(1e12))]


@scenario(level="export")
def min_max_and_abs(convert):
    def f(a, b, c):
        return min(a, b), max(a, b, c), abs(a - c), max([a, b], key=abs)

    g = convert(f)
    return [g(t(a), t(b), t(c)) for a, b, c in ((1.0, -2.0, 3.0), (5.0, 4.0, -1.0))]


@scenario(level="export")
def clamp_with_python_bounds(convert):
    def f(x, i):
        return x[max(0, min(i, len(x) - 1))]

    g = convert(f)
    return [g(t([10.0, 20.0, 30.0]), t(i)) for i in (1, 7, -4)]


@scenario(level="export")
def builtin_sum_and_len_over_rows(convert):
    def f(x):
        return sum(x) / len(x)

    g = convert(f, input_spec=[InputSpec([None, 2], "float32")])
    return [g(t([[1.0, 2.0], [3.0, 6.0]])), g(t([[1.0, 1.0], [2.0, 2.0], [6.0, 0.0]]))]


@scenario(level="export")
def any_and_all_over_generators(convert):
    def f(x):
        if all(v > 0 for v in x):
            return x
        if any(v > 5 for v in x):
            return x * 0
        return -x

    g = convert(f)
    return [g(t(v)) for v in ([1.0, 2.0], [-1.0, 7.0], [-1.0, 2.0])]


@scenario(level="export")
def integer_division_and_promotion(convert):
    def f(a, b):
        return a // b, a % b, a / b, a * 0.5, (a > 0).sum()

    g = convert(f)
    return [g(t([7, -7]), t([2, 2])), g(t([7, -7]), t([-2, -2]))]


@scenario(level="export")
def numpy_value_as_a_condition(convert):
    def f(x):
        if x.numpy()[0] > 0:
            return x * 2
        return x - 2

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([-1.0, 2.0]))]


@scenario(level="default")
def round_trip_through_numpy(convert):
    def f(x):
        values = (x * 2).numpy()
        return paddle.to_tensor(np.unique(values)) + 1, np.median(values), values

    g = convert(f)
    return [g(t([3.0, 1.0, 3.0])), g(t([5.0, 4.0, 6.0]))]


@scenario(level="default")
def numpy_result_is_a_copy(convert):
    def f(x):
        values = x.numpy()
        values[0] = 100.0
        return x + 1, float(values.sum())

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([3.0, 4.0]))]


@scenario(level="default")
def tolist_feeds_python_containers(convert):
    def f(x):
        counts = {}
        for label in x.tolist():
            counts[label] = counts.get(label, 0) + 1
        return counts

    g = convert(f)
    return [g(t([2, 1, 2])), g(t([5, 5, 5]))]


@scenario(level="default")
def math_module_on_a_tensor_value(convert):
    def f(x):
        size = math.sqrt(float(x.sum()))
        return x / size, math.ceil(size)

    g = convert(f)
    return [attempt(g, t([v, 1.0])) for v in (3.0, 9.0, -5.0)]


@scenario(level="default")
def python_float_division_by_zero(convert):
    def f(x):
        return x * (1.0 / x.sum().item())

    g = convert(f)
    return [attempt(g, t([v, 1.0])) for v in (3.0, -1.0, 1.0)]


@scenario(level="default")
def python_integers_do_not_overflow(convert):
    def f(n):
        product = 1
        for i in range(1, n):
            product *= i
        return product

    g = convert(f)
    return [g(t(5)), g(t(26))]
