"""Loops whose trip count or exit depends on a tensor."""

import graphlift as paddle
from graphlift.static import InputSpec
from tests.semantics.scenario import attempt, scenario, t

VECTOR = InputSpec([None], "float32")


@scenario(level="export")
def collatz_steps(convert):
    def f(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    g = convert(f)
    return [g(t([n])) for n in (6, 1, 27)]


@scenario(level="export")
def euclid_with_simultaneous_assignment(convert):
    def f(a, b):
        while b != 0:
            a, b = b, a % b
        return a

    g = convert(f)
    return [g(t(a), t(b)) for a, b in ((84, 36), (5, 0), (13, 21))]


@scenario(level="export")
def while_true_until_converged(convert):
    def f(x):
        root = x
        while True:
            better = (root + x / root) / 2
            if (better - root).abs().max() < 0.01:
                break
            root = better
        return better

    g = convert(f)
    return [g(t(v)) for v in ([4.0, 9.0], [1.0, 1.0], [400.0, 2.0])]


@scenario(level="export")
def range_with_tensor_start_stop_and_step(convert):
    def f(start, stop, step):
        digits = paddle.zeros([], "int64")
        for i in range(start, stop, step):
            digits = digits * 10 + i
        return digits

    g = convert(f)
    return [g(t(a), t(b), t(c)) for a, b, c in ((1, 8, 3), (9, 2, -2), (4, 4, 1), (1, 5, -1))]


@scenario(level="export")
def range_bound_is_read_once(convert):
    def f(x, n):
        for i in range(n):
            n = n - 1
            x = x + i
            i = i + 5
        return x, n

    g = convert(f)
    return [g(t([0.0]), t(n)) for n in (4, 0, 1)]


@scenario(level="export")
def rows_of_a_tensor(convert):
    def f(x):
        state = paddle.zeros([2])
        for row in x:
            state = state * 0.5 + row
        return state

    g = convert(f, input_spec=[InputSpec([None, 2], "float32")])
    return [g(t([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])), g(t([[7.0, 8.0]]))]


@scenario(level="export")
def enumerate_with_start(convert):
    def f(x):
        total = paddle.zeros([])
        for rank, value in enumerate(x, start=2):
            total = total + value * rank
        return total

    g = convert(f, input_spec=[VECTOR])
    return [g(t([1.0, 2.0, 3.0])), g(t([5.0]))]


@scenario(level="export")
def zip_stops_at_the_shorter_tensor(convert):
    def f(x, y):
        total = paddle.zeros([])
        for a, b in zip(x, y):
            total = total + a * b
        return total

    g = convert(f, input_spec=[VECTOR, VECTOR])
    return [g(t([1.0, 2.0, 3.0]), t([10.0, 100.0])), g(t([2.0]), t([3.0, 4.0, 5.0]))]


@scenario(level="export")
def reversed_tensor_range(convert):
    def f(rewards, n):
        value = paddle.zeros([])
        for i in reversed(range(n)):
            value = rewards[i] + 0.5 * value
        return value

    g = convert(f)
    return [g(t([1.0, 2.0, 4.0, 16.0]), t(n)) for n in (4, 2, 0)]


@scenario(level="export")
def python_range_with_tensor_break(convert):
    def f(x):
        for i in range(6):
            x = x * 2
            if x.sum() > 20:
                break
        return x, i

    g = convert(f)
    return [g(t([v])) for v in (3.0, 50.0, 0.01)]


@scenario(level="export")
def python_list_with_tensor_continue(convert):
    def f(x):
        for cost in [5.0, 3.0, 1.5, 0.25]:
            if x < cost:
                continue
            x = x - cost
        return x

    g = convert(f)
    return [g(t(v)) for v in (7.0, 0.1, 12.0)]


@scenario(level="export")
def break_leaves_only_the_inner_loop(convert):
    def f(n):
        total = paddle.zeros([], "int64")
        for i in range(n):
            for j in range(n):
                if j > i:
                    break
                if (i + j) % 3 == 0:
                    continue
                total = total + i * 10 + j
            total = total + 1000
        return total

    g = convert(f)
    return [g(t(n)) for n in (4, 0, 1)]


@scenario(level="export")
def for_else_runs_without_break(convert):
    def f(n):
        for d in range(2, n):
            if n % d == 0:
                result = n - d
                break
        else:
            result = -n
        return result

    g = convert(f)
    return [g(t(n)) for n in (15, 7, 2)]


@scenario(level="export")
def while_else_runs_without_break(convert):
    def f(x):
        while x < 10:
            x = x + 3
            if x == 7:
                break
        else:
            x = x * 100
        return x

    g = convert(f)
    return [g(t(v)) for v in (1, 2, 11)]


@scenario(level="export")
def return_from_nested_loops(convert):
    def f(grid, wanted):
        for r in range(grid.shape[0]):
            for c in range(grid.shape[1]):
                if grid[r, c] == wanted:
                    return r, c
        return -1, -1

    g = convert(f, input_spec=[InputSpec([None, None], "int64"), InputSpec([], "int64")])
    grid = t([[4, 8, 6], [7, 5, 8]])
    return [g(grid, t(8)), g(grid, t(5)), g(grid, t(0)), g(t([[1], [2], [3]]), t(3))]


@scenario(level="export")
def loop_variable_after_the_loop(convert):
    def f(n):
        i = -7
        for i in range(n):
            pass
        return n * 100 + i

    g = convert(f)
    return [g(t(n)) for n in (3, 0, 1)]


@scenario(level="default")
def zero_trips_leave_a_name_unbound(convert):
    def f(x, n):
        for i in range(n):
            last = x * i
        return last

    g = convert(f)
    return [attempt(g, t([2.0]), t(n)) for n in (3, 0, 2)]


@scenario(level="export")
def carried_tensor_grows(convert):
    def f(sequence, limit):
        while sequence[-1] < limit:
            sequence = paddle.concat([sequence, sequence[-1:] + sequence[-2:-1]])
        return sequence

    g = convert(f)
    return [g(t([1, 2]), t(limit)) for limit in (20, 0, 3)]


@scenario(level="export")
def python_zero_becomes_a_float_tensor(convert):
    def f(x, n):
        total = 0
        for i in range(n):
            total = total + x[i]
        return x * total

    g = convert(f)
    return [g(t([0.5, 1.25, 2.5]), t(n)) for n in (3, 0, 1)]


@scenario(level="export")
def python_float_decays_in_a_tensor_loop(convert):
    def f(x):
        rate = 1
        while x.sum() > 1:
            x = x - rate
            rate = rate * 0.5 + 0.25
        return x

    g = convert(f)
    return [g(t([v])) for v in (4.0, 0.0, 1.5)]


@scenario(level="export")
def none_until_the_first_iteration(convert):
    def f(x):
        best = None
        for value in x:
            if best is None or value > best:
                best = value
        return best

    g = convert(f, input_spec=[VECTOR])
    return [g(t([-3.0, -1.0, -2.0])), g(t([4.0])), g(t([5.0, 1.0]))]


@scenario(level="export")
def loop_condition_guards_its_own_index(convert):
    def f(x):
        i = 0
        while i < x.shape[0] and x[i] > 0:
            i += 1
        return x[:i].sum(), i

    g = convert(f)
    return [g(t(v)) for v in ([1.0, -2.0, 3.0], [1.0, 2.0, 3.0], [-1.0, 2.0, 3.0])]
