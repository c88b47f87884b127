"""Branches and boolean operators whose condition is a tensor."""

import graphlift as paddle
from graphlift.static import InputSpec
from tests.semantics.scenario import attempt, scenario, t


@scenario(level="export")
def elif_ladder(convert):
    def f(x):
        total = x.sum()
        if total > 10:
            y = x / total
        elif total > 0:
            y = x * x
        elif total == 0:
            y = x + 100
        else:
            y = -x
        return y

    g = convert(f)
    return [g(t(v)) for v in ([9.0, 3.0], [1.0, 2.0], [2.0, -2.0], [-1.0, -4.0])]


@scenario(level="export")
def nested_if_without_else(convert):
    def f(x, y):
        if x.mean() > 0:
            y = y + 1
            if y.max() > 3:
                x = x * y
        return x, y

    g = convert(f)
    return [g(t([a, 0.5]), t([b, 0.0])) for a, b in ((1.0, 5.0), (1.0, 0.0), (-3.0, 5.0))]


@scenario(level="export")
def nested_ternary(convert):
    def f(x):
        return x + 1 if x[0] > 0 else (x * 3 if x[1] > 0 else x - 7)

    g = convert(f)
    return [g(t(v)) for v in ([1.0, -1.0], [-1.0, 2.0], [-1.0, -2.0])]


@scenario(level="export")
def guard_clause_returns(convert):
    def f(x):
        if x.min() < 0:
            return paddle.zeros_like(x)
        x = x.sqrt()
        if x.max() > 2:
            return x / x.max()
        return x

    g = convert(f)
    return [g(t(v)) for v in ([-1.0, 4.0], [1.0, 16.0], [1.0, 4.0])]


@scenario(level="export")
def and_skips_out_of_range_read(convert):
    def f(x, i):
        if i < 3 and x[i] > 0:
            return x * 2
        return x - 1

    g = convert(f)
    return [g(t([1.0, -2.0, 3.0]), t(i)) for i in (0, 1, 50, 2)]


@scenario(level="export")
def or_skips_division_by_zero(convert):
    def f(a, b):
        if b == 0 or a // b > 2:
            return a + b
        return a - b

    g = convert(f)
    return [g(t(9), t(b)) for b in (2, 0, 4)]


@scenario(level="export")
def and_or_yield_their_operands(convert):
    def f(a, b):
        return a and b, a or b

    g = convert(f)
    return [g(t(a), t(b)) for a, b in ((2.0, 5.0), (0.0, 5.0), (3.0, 0.0), (0.0, 0.0))]


@scenario(level="export")
def not_of_numbers_and_comparisons(convert):
    def f(x, n):
        if not n:
            x = x + 10
        if not (x.sum() > 5 and not n > 1):
            x = -x
        return x

    g = convert(f)
    return [g(t([v]), t(n)) for v, n in ((1.0, 0), (1.0, 1), (8.0, 1), (8.0, 2))]


@scenario(level="export")
def chained_comparison_stops_early(convert):
    def f(limits, i):
        if 0 <= i < 3 < limits[i]:
            return limits[i]
        return limits.sum()

    g = convert(f)
    return [g(t([7, 1, 9]), t(i)) for i in (0, 1, 40, -40, 2)]


@scenario(level="graph")
def none_check_before_tensor_condition(convert):
    def f(x, mask=None):
        if mask is not None and mask.sum() > 0:
            x = x * mask
        return x + 1

    g = convert(f)
    x = t([2.0, 3.0])
    return [g(x), g(x, t([1.0, 0.0])), g(x, t([0.0, 0.0])), g(x, None)]


@scenario(level="export")
def temporary_local_to_one_branch(convert):
    def f(x):
        if x.sum() > 0:
            centred = x - x.mean()
            x = centred * centred
        else:
            floor = x.min()
            x = x - floor
        return x

    g = convert(f)
    return [g(t([1.0, 4.0])), g(t([-1.0, -4.0]))]


@scenario(level="export")
def defined_and_used_under_the_same_condition(convert):
    def f(x):
        large = x.max() > 5
        if large:
            peak = x.max()
        x = x + 1
        if large:
            x = x / peak
        return x

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([8.0, 2.0])), g(t([0.0, 0.0]))]


@scenario(level="default")
def reading_a_name_the_taken_branch_left_unbound(convert):
    def f(x):
        if x.sum() > 0:
            y = x * 2
        return y

    g = convert(f)
    return [attempt(g, t([v])) for v in (1.0, -1.0, 3.0)]


@scenario(level="export")
def branches_give_different_lengths(convert):
    def f(x):
        if x[0] > 0:
            y = paddle.concat([x, x])
        else:
            y = x[1:]
        return y * y.shape[0]

    g = convert(f)
    return [g(t([1.0, 2.0, 3.0])), g(t([-1.0, 2.0, 3.0]))]


@scenario(level="default")
def branches_give_different_ranks_and_dtypes(convert):
    def f(x):
        if x.sum() > 0:
            return x.argmax()
        return x.reshape([2, 1])

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([-1.0, -2.0])), g(t([3.0, 2.0]))]


@scenario(level="default")
def branch_falls_off_the_end(convert):
    def f(x):
        if x.sum() > 0:
            return x + 1

    g = convert(f)
    return [g(t([1.0])), g(t([-1.0])), g(t([2.0]))]


@scenario(level="export")
def python_numbers_chosen_by_a_tensor(convert):
    def f(x):
        if x.mean() > 1:
            gain, shift = 0.25, 3
        else:
            gain, shift = 1.5, -2
        return x * gain + shift

    g = convert(f)
    return [g(t([4.0, 8.0])), g(t([0.0, 1.0]))]


@scenario(level="default")
def strings_chosen_by_a_tensor(convert):
    def f(x):
        label = "low"
        if x.mean() > 1:
            label = "high"
        return label.upper(), x * len(label)

    g = convert(f)
    return [g(t([4.0])), g(t([0.5]))]


@scenario(level="export")
def untaken_branch_would_fail_to_reshape(convert):
    def f(x, paired):
        if paired:
            return x.reshape([-1, 2]).sum(axis=1)
        return x * 10

    g = convert(f, input_spec=[InputSpec([None], "float32"), InputSpec([], "bool")])
    return [g(t([1.0, 2.0, 3.0, 4.0]), t(True)), g(t([1.0, 2.0, 3.0]), t(False))]


@scenario(level="export")
def nan_fails_a_comparison_and_its_opposite(convert):
    def f(x):
        code = paddle.zeros([], "int64")
        if x == x:
            code = code + 1
        if not x > 0:
            code = code + 10
        if x <= 0:
            code = code + 100
        return code

    g = convert(f)
    return [g(t(v)) for v in (0.5, 0.0, float("nan"), -0.5)]
