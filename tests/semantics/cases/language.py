"""Python language features around and inside tensor control flow."""

import contextlib
import functools

import graphlift as paddle
from tests.semantics.scenario import attempt, scenario, t


@scenario(level="export")
def nonlocal_updated_from_a_tensor_loop(convert):
    def f(x, n):
        total = paddle.zeros_like(x)

        def add(value):
            nonlocal total
            total = total * 2 + value

        for i in range(n):
            add(x + i)
        return total

    g = convert(f)
    return [g(t([1.0]), t(n)) for n in (3, 0, 1)]


@scenario(level="export")
def lambda_reads_the_latest_binding(convert):
    def f(x):
        scale = x + 1
        apply = lambda v: v * scale
        if x.sum() > 0:
            scale = scale * 10
            x = apply(x)
        return apply(x)

    g = convert(f)
    return [g(t([1.0])), g(t([-3.0]))]


@scenario(level="export")
def comprehension_has_its_own_scope(convert):
    def f(x):
        v = x * 100
        parts = [v if v > 0 else -2 * v for v in x]
        named = {k: part + k for k, part in enumerate(parts)}
        return paddle.stack(list(named.values())) + v

    g = convert(f)
    return [g(t([1.0, -2.0])), g(t([-3.0, 4.0]))]


@scenario(level="export")
def comprehension_filtered_by_a_tensor(convert):
    def f(x):
        return paddle.stack([v * v for v in x if v >= x.mean()])

    g = convert(f)
    return [g(t([1.0, 2.0, 9.0])), g(t([5.0, 6.0, 1.0]))]


@scenario(level="export")
def generator_with_a_python_trip_count(convert):
    def halves(x, count):
        for _ in range(count):
            x = x / 2 if x.sum() > 1 else x + 3
            yield x

    def f(x):
        return paddle.concat(list(halves(x, 3)))

    g = convert(f)
    return [g(t([8.0])), g(t([1.5]))]


@scenario(level="default")
def generator_with_a_tensor_trip_count(convert):
    def countdown(n):
        while n > 0:
            yield n
            n = n - 2

    def f(n):
        return n + sum(k * k for k in countdown(n))

    g = convert(f)
    return [g(t(n)) for n in (5, 0, 2)]


@scenario(level="export")
def walrus_in_conditions(convert):
    def f(x):
        while (size := x.abs().sum()) > 4:
            x = x / 2
        if (gap := 4 - size) > 1:
            x = x + gap
        return x, size, gap

    g = convert(f)
    return [g(t([v])) for v in (28.0, 1.0, -9.0)]


@scenario(level="graph")
def match_on_python_structure_with_tensor_guard(convert):
    def f(x, step):
        match step:
            case ("scale", k) if x.sum() > 0:
                return x * k
            case ("scale", _):
                return x * 0
            case {"shift": amount}:
                return x + amount
        return x

    g = convert(f)
    return [
        g(t([2.0]), ("scale", 3)),
        g(t([-2.0]), ("scale", 3)),
        g(t([2.0]), {"shift": 5}),
        g(t([2.0]), None),
    ]


@scenario(level="export")
def match_on_a_tensor_value(convert):
    def f(x, opcode):
        match int(opcode):
            case 0:
                y = x + 1
            case 1 | 2:
                y = x * 5
            case _:
                y = -x
        return y

    g = convert(f)
    return [g(t([2.0]), t(opcode)) for opcode in (0, 2, 9, 1)]


@scenario(level="default")
def f_string_of_tensor_values(convert):
    def f(x):
        return f"{len(x)} values, mean {float(x.mean()):.2f}, best {int(x.argmax())}"

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([9.0, 0.5]))]


@scenario(level="export")
def finally_runs_on_continue_and_break(convert):
    def f(x, n):
        visits = paddle.zeros([], "int64")
        for i in range(n):
            try:
                if i % 2 == 0:
                    continue
                if i > 2:
                    break
                x = x * 3
            finally:
                visits = visits + 1
        return x, visits

    g = convert(f)
    return [g(t([1.0]), t(n)) for n in (8, 2, 0)]


@scenario(level="export")
def python_exception_handled_inside(convert):
    settings = {"gain": 3.0}

    def f(x):
        try:
            offset = settings["offset"]
        except KeyError:
            offset = x.mean() if x.mean() > 0 else x.min()
        else:
            offset = offset * 2
        return (x - offset) * settings["gain"]

    g = convert(f)
    return [g(t([1.0, 3.0])), g(t([-1.0, -3.0]))]


@scenario(level="default")
def tensor_dependent_raise_handled_inside(convert):
    def f(x):
        try:
            x = x + 1
            if x.min() < 0:
                raise ValueError("negative")
            x = x.sqrt()
        except ValueError:
            x = x * 10
        return x

    g = convert(f)
    return [g(t([v])) for v in (3.0, -4.0, 8.0)]


@scenario(level="default")
def failing_tensor_op_handled_inside(convert):
    def f(x, i):
        try:
            return x[i]
        except IndexError:
            return x.sum()

    g = convert(f)
    return [g(t([1.0, 2.0]), t(i)) for i in (1, 5, 0)]


@scenario(level="graph")
def assert_on_a_tensor(convert):
    def f(x):
        assert x.min() > 0, "needs positive input"
        return x.log()

    g = convert(f)
    return [attempt(g, t([v])) for v in (2.0, -2.0, 1.0)]


@scenario(level="graph")
def raise_under_tensor_conditions(convert):
    class RangeError(Exception):
        pass

    def f(x):
        if x.max() > 10:
            raise RangeError("too large")
        elif x.min() < 0:
            raise ValueError("negative")
        return x * 2

    g = convert(f)
    return [attempt(g, t([v])) for v in (2.0, 20.0, -2.0, 3.0)]


@scenario(level="export")
def return_from_inside_with(convert):
    @contextlib.contextmanager
    def doubled(value):
        yield value * 2

    def f(x):
        with doubled(x) as y, paddle.no_grad():
            if y.sum() > 5:
                return y
            y = y + 100
        return y - x

    g = convert(f)
    return [g(t([4.0])), g(t([1.0]))]


@scenario(level="export")
def super_call_inside_a_branch(convert):
    class Shift(paddle.nn.Layer):
        def forward(self, x):
            return x + 1 if x.sum() > 5 else x - 1

    class Gate(Shift):
        def forward(self, x):
            if x.sum() > 0:
                return super().forward(x) * 2
            return x

    g = convert(Gate())
    return [g(t([v])) for v in (9.0, 2.0, -2.0)]


@scenario(level="export")
def decorator_is_applied_exactly_once(convert):
    def plus_ten(function):
        @functools.wraps(function)
        def wrapper(x):
            return function(x) + 10

        return wrapper

    @plus_ten
    def f(x):
        if x.sum() > 0:
            return x * 2
        return x * 3

    g = convert(f)
    return [g(t([1.0])), g(t([-1.0]))]


@scenario(level="graph")
def star_args_and_keywords(convert):
    def f(first, /, *rest, gain=1.0, **extra):
        for other in (*rest, *extra.values()):
            if other.sum() > first.sum():
                first = other
        return first * gain

    g = convert(f)
    a, b, c = t([1.0]), t([5.0]), t([3.0])
    return [g(a), g(a, b, c), g(a, c, gain=2.0), g(a, first=b), g(b, gain=-1.0, late=c)]


@scenario(level="export")
def control_flow_behind_partial_map_and_property(convert):
    class Reading:
        def __init__(self, value):
            self.value = value

        @property
        def magnitude(self):
            return self.value if self.value > 0 else -self.value

    def cap(limit, reading):
        if reading.magnitude > limit:
            return limit
        return reading.magnitude

    def f(a, b, limit):
        return sum(map(functools.partial(cap, limit), [Reading(a), Reading(b)]))

    g = convert(f)
    return [g(t(1.0), t(-9.0), t(4.0)), g(t(-2.0), t(3.0), t(4.0))]


@scenario(level="export")
def recursion_with_a_python_depth(convert):
    def fold(x, depth):
        if depth == 0:
            return x
        return fold(x - 3, depth - 1) if x > 0 else fold(x * -2, depth - 1)

    def f(x):
        return fold(x, 3)

    g = convert(f)
    return [g(t(v)) for v in (10.0, 1.0, -4.0)]


@scenario(level="default")
def recursion_with_a_tensor_depth(convert):
    def f(n):
        if n <= 1:
            return paddle.ones_like(n)
        return n * f(n - 1)

    g = convert(f)
    return [g(t(n)) for n in (4, 1, 6)]
