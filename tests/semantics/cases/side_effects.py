"""Effects that must happen on every call, and only on the path taken."""

import contextlib
import io
import itertools
import random

import numpy as np

import graphlift as paddle
from tests.semantics.scenario import attempt, scenario, t

CALLS = 0


@scenario(level="graph")
def attribute_assigned_in_a_tensor_branch(convert):
    class Peak(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.best = t(0.0)

        def forward(self, x):
            if x.max() > self.best:
                self.best = x.max()
            return x - self.best

    net = Peak()
    g = convert(net)
    return [(g(t([v])), net.best.clone()) for v in (2.0, 1.0, 5.0, 3.0)]


@scenario(level="graph")
def attribute_carried_through_a_tensor_loop(convert):
    class Tank:
        def __init__(self):
            self.level = t([0.0])

        def fill(self, amount, n):
            for _ in range(n):
                self.level = self.level * 0.5 + amount
            return self.level * 2

    tank = Tank()
    g = convert(tank.fill)
    return [(g(t([4.0]), t(n)), tank.level.clone()) for n in (2, 0, 1)]


@scenario(level="graph")
def buffer_written_in_place(convert):
    class Histogram(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("counts", paddle.zeros([3]))

        def forward(self, x):
            self.counts[x.argmax()] += 1
            return self.counts / self.counts.sum()

    net = Histogram()
    g = convert(net)
    return [g(t(v)) for v in ([1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [2.0, 0.0, 1.0])] + [net.counts]


@scenario(level="default")
def python_counter_on_a_layer(convert):
    class Warmup(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.step = 0

        def forward(self, x):
            self.step += 1
            return x * min(self.step, 3)

    net = Warmup()
    g = convert(net)
    return [g(t([1.0])) for _ in range(4)] + [net.step]


@scenario(level="default")
def global_counter_in_a_tensor_branch(convert):
    def f(x):
        global CALLS
        if x.sum() > 0:
            CALLS += 1
        return x * 2

    g = convert(f)
    return [(g(t([v])), CALLS) for v in (1.0, -1.0, 1.0, 1.0)]


@scenario(level="default")
def append_to_a_list_argument(convert):
    def f(x, log):
        log.append(x.sum())
        return x + len(log)

    g = convert(f)
    first, second = [], []
    return [g(t([1.0]), first), g(t([2.0]), second), g(t([3.0]), first), first, second]


@scenario(level="default")
def dict_argument_updated_and_popped(convert):
    def f(batch):
        batch["y"] = batch.pop("x") * 2
        return batch["y"] + 1

    g = convert(f)
    batches = [{"x": t([1.0])}, {"x": t([5.0])}]
    return [g(batch) for batch in batches] + batches


@scenario(level="default")
def same_list_passed_twice(convert):
    def f(x, sink, source):
        sink.append(1)
        return x * len(source)

    g = convert(f)
    shared = []
    return [g(t([2.0]), [], []), g(t([2.0]), shared, shared), g(t([2.0]), [], []), shared]


@scenario(level="default")
def log_records_only_the_path_taken(convert):
    log = []

    def f(x):
        while x < 3:
            log.append("step")
            x = x + 1
        if x > 5:
            log.append("far")
        else:
            log.append("near")
        return x

    g = convert(f)
    return [g(t(1.0)), g(t(9.0)), g(t(2.0)), log]


@scenario(level="default")
def mutable_default_accumulates(convert):
    def f(x, seen=[]):
        seen.append(x)
        return paddle.concat(seen)

    g = convert(f)
    return [g(t([v])) for v in (1.0, 2.0, 3.0)]


@scenario(level="default")
def python_rng_is_drawn_on_every_call(convert):
    def f(x):
        return x + random.random()

    g = convert(f)
    random.seed(11)
    return [g(t([0.0])) for _ in range(3)] + [random.random()]


@scenario(level="default")
def numpy_rng_is_drawn_on_every_call(convert):
    def f(x):
        return x + paddle.to_tensor(np.random.rand(2).astype("float32"))

    g = convert(f)
    np.random.seed(11)
    return [g(t([0.0, 0.0])) for _ in range(3)] + [np.random.rand()]


@scenario(level="default")
def iterator_is_advanced_on_every_call(convert):
    tickets = itertools.count(10)

    def f(x):
        return x * next(tickets)

    g = convert(f)
    return [g(t([1.0])) for _ in range(3)] + [next(tickets)]


@scenario(level="graph")
def print_in_tensor_branches(convert):
    def f(x):
        print("start")
        if x.sum() > 0:
            print("positive", int(x.sum()))
        else:
            print("other", end="!\n")
        return x

    g = convert(f)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        results = [g(t([v])) for v in (2.0, -1.0, 3.0)]
    return [results, out.getvalue()]


@scenario(level="default")
def stream_is_read_and_written_on_every_call(convert):
    source, sink = io.StringIO("2\n3\n5\n"), io.StringIO()

    def f(x):
        gain = int(source.readline())
        sink.write(f"{gain};")
        return x * gain

    g = convert(f)
    return [g(t([1.0])) for _ in range(3)] + [sink.getvalue()]


@scenario(level="default")
def effects_before_a_raise_are_kept(convert):
    log = []

    def f(x):
        log.append("before")
        x[0] = 0.0
        if x.sum() < 0:
            raise ValueError("negative")
        log.append("after")
        return x.sum()

    g = convert(f)
    good, bad = t([1.0, 2.0]), t([1.0, -2.0])
    return [attempt(g, good), attempt(g, bad), good, bad, log]
