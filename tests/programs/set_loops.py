"""Loops and branches whose state takes many forms."""

import dataclasses
import math

import graphlift as paddle
import graphlift.nn.functional as F
from graphlift import nn
from tests.programs.harness import program
from tests.programs.set_models import layer


@program("f:n,4")
def anderson_history():
    def forward(self, x):
        history = [x, paddle.tanh(self.fc(x))]
        while (history[-1] - history[-2]).abs().max() > 0.05 and len(history) < 12:
            history.append(paddle.tanh(self.fc(paddle.stack(history[-3:]).mean(0))))
        return history[-1], len(history)

    return layer(forward, fc=nn.Linear(4, 4))


@program("f:t,4")
def stacked_cells_with_a_state_list():
    def forward(self, xs):
        states = [paddle.zeros([1, 4]) for _ in self.cells]
        for x in xs:
            x = x[None]
            for i, cell in enumerate(self.cells):
                x, states[i] = cell(x, states[i])
        return paddle.concat(states)

    return layer(forward, cells=nn.LayerList([nn.GRUCell(4, 4), nn.GRUCell(4, 4)]))


@program("f:t,2")
def cache_of_lists_per_layer():
    def f(xs):
        cache = [[] for _ in range(2)]
        for x in xs:
            for keys in cache:
                keys.append(x)
                x = paddle.stack(keys).mean(0)
        return [paddle.stack(keys) for keys in cache]

    return f


@program("f:t,2")
def preallocated_cache_in_a_dataclass():
    @dataclasses.dataclass
    class Cache:
        keys: object
        used: int = 0

        def push(self, key):
            self.keys[self.used] = key
            self.used += 1
            return self.keys[: self.used]

    def f(xs):
        cache = Cache(paddle.zeros([8, 2]))
        return paddle.stack([cache.push(x).sum(0) for x in xs])

    return f


@program("f:t,2")
def several_lists_in_a_dict():
    def f(xs):
        outputs = {"value": [], "norm": []}
        for x in xs:
            for key, item in zip(outputs, (x, x.norm())):
                outputs[key].append(item)
        return {key: paddle.stack(items) for key, items in outputs.items()}

    return f


@program("f:n,2")
def finished_rows_leave_the_batch():
    def f(x):
        out, rows, step = paddle.zeros([len(x)], "int64"), paddle.arange(len(x)), 0
        while rows.shape[0]:
            x, step = x * 0.5, step + 1
            done = x.abs().max(1) < 0.2
            out[rows[done]] = step
            x, rows = x[~done], rows[~done]
        return out

    return f


@program("f:1,1,h,w")
def pooled_until_small():
    def f(x):
        levels = 0
        while min(x.shape[2:]) > 2:
            x, levels = F.avg_pool2d(x, 2), levels + 1
        return x, levels

    return f


@program("f:n")
def momentum_descent_with_restarts():
    def f(x):
        velocity, previous, restarts = 0, math.inf, 0
        for _ in range(30):
            value = (x**2).sum().item()
            if value > previous:
                velocity, restarts = 0, restarts + 1
            velocity = 0.8 * velocity - 0.3 * x
            x, previous = x + velocity, value
        return x, restarts

    return f


@program("f:n")
def do_while_with_a_flag():
    def f(x):
        x, changed = x.clone(), True
        while changed:
            changed = False
            for i in range(len(x) - 1):
                if x[i] > x[i + 1]:
                    x[i], x[i + 1] = x[i + 1].clone(), x[i].clone()
                    changed = True
        return x

    return f


@program("f:n,m")
def continue_the_outer_loop_by_else():
    def f(x):
        good = 0
        for row in x:
            for value in row:
                if value < -1:
                    break
            else:
                good += 1
                continue
            good -= 2
        return good

    return f


@program("f:n,m")
def helper_returns_from_its_loop():
    def first_above(row, limit):
        for i, value in enumerate(row):
            if value > limit:
                return i, value
        return len(row), row.mean()

    def f(x):
        found = [first_above(row, 0.5) for row in x]
        return sum(i for i, _ in found), paddle.stack([value for _, value in found])

    return f


@program("f:n")
def best_kept_as_none_or_a_pair():
    def f(x):
        best = None
        for i in range(len(x)):
            if x[i] > 0 and (best is None or x[i] < best[1]):
                best = (i, x[i])
        return (-1, x.sum()) if best is None else best

    return f


@program("f:n")
def smoothing_with_bias_correction():
    def f(x):
        mean, out = 0.0, []
        for step, value in enumerate(x, 1):
            mean = 0.9 * mean + 0.1 * value
            out.append(mean / (1 - 0.9**step))
        return paddle.stack(out)

    return f


@program("f:n")
def neighbours_by_zip():
    return lambda x: paddle.stack([b - a for a, b in zip(x, x[1:])])


@program("f:n,2")
def nested_comprehension():
    return lambda x: paddle.stack([paddle.stack([(a - b).abs().sum() for b in x]) for a in x])


@program("f:n")
def list_reversed_and_sliced():
    def f(x):
        items = list(x)
        items.reverse()
        return paddle.stack(items[::2] + items[1::2])

    return f


@program("f:n")
def reverse_accumulation():
    def f(rewards):
        returns, running = [], 0
        for reward in rewards.flip(0):
            running = reward + 0.9 * running
            returns.insert(0, running)
        return paddle.stack(returns)

    return f


@program("f:t,2", "i:")
def truncated_chunks():
    def f(x, extra):
        size, start, sums = extra + 1, 0, []
        while start < len(x):
            sums.append(x[start : start + size].sum(0))
            start += size
        return paddle.stack(sums)

    return f


@program("f:n,3")
def cascade_of_thresholds():
    def forward(self, x):
        for stage, threshold in enumerate((-1.0, 0.0, 0.5)):
            x = x[self.heads[stage](x).squeeze(1) > threshold]
            if x.shape[0] == 0:
                return x, stage
        return x, 3

    return layer(forward, heads=nn.LayerList([nn.Linear(3, 1) for _ in range(3)]))


@program("f:n,3")
def one_expert_for_each_row():
    def forward(self, x):
        return paddle.stack([self.experts[row.argmax()](row) for row in x])

    return layer(forward, experts=nn.LayerList([nn.Linear(3, 2) for _ in range(3)]))


@program("f:n,3")
def weight_picked_by_a_branch():
    def forward(self, x):
        chosen = self.a if x.mean() > 0 else self.b
        return x @ chosen.weight + chosen.bias

    return layer(forward, a=nn.Linear(3, 2), b=nn.Linear(3, 2))


@program("f:n")
def arguments_picked_by_a_branch():
    def f(x):
        options = dict(min=-1.0, max=0.5) if x.mean() > 0 else dict(min=0.0, max=2.0)
        return x.clip(**options)

    return f


@program("f:n,n")
def axis_picked_by_a_branch():
    def f(x):
        if x[0, 0] > 0:
            how = "sum"
        else:
            how = "max"
        return getattr(x, how)(axis=0)

    return f


@program("f:n")
def guard_inside_try_finally():
    def f(x):
        calls = []
        try:
            if x.sum() < 0:
                return x * 0
            x = x + 1
        finally:
            calls.append(1)
        return x * len(calls)

    return f


@program("f:n")
def counter_in_a_closure():
    def f(x):
        def make():
            count = 0

            def tick(value):
                nonlocal count
                count += int(value > 0)
                return count

            return tick

        tick = make()
        return paddle.to_tensor([tick(value) for value in x])

    return f


@program("f:n")
def flags_combined():
    def f(x):
        rising = falling = True
        for i in range(1, len(x)):
            rising, falling = rising and x[i] >= x[i - 1], falling and bool(x[i] <= x[i - 1])
        return x * (1 if rising or falling else -1)

    return f


@program("f:n")
def triangular_inner_range():
    def f(x):
        inversions = sum(1 for i in range(len(x)) if i if x[i] < x[i - 1])
        return x * inversions

    return f


@program("i:n")
def counts_in_a_fixed_dict():
    def f(x):
        counts = dict.fromkeys(("even", "odd"), 0)
        for value in x:
            counts["odd" if value % 2 else "even"] += 1
        return counts["even"] - counts["odd"]

    return f


@program("f:n")
def temperature_annealed_until_sharp():
    def f(x):
        temperature = 1.0
        while F.softmax(x / temperature).max() < 0.9 and temperature > 1e-2:
            temperature = max(temperature * 0.5, 1e-2)
        return math.log(temperature)

    return f


@program("f:n,2")
def in_place_on_loop_rows():
    def f(x):
        x = x * 1
        for row in x:
            if row[0] < 0:
                row.scale_(-1.0)
            row[1] += 1
        return x

    return f


@program("f:n", "i:")
def repeated_by_a_tensor_count():
    return lambda x, count: paddle.concat([x] * (int(count) + 1))


@program("f:n")
def sum_of_a_filtered_generator():
    return lambda x: sum((v**2 for v in x if v > 0), paddle.zeros([])) / max(sum(1 for v in x if v > 0), 1)


@program("f:n,4")
def long_unrolled_looking_solver():
    def forward(self, x):
        dt, trajectory = 1 / 50, [x]
        for step in range(50):
            x = x + dt * paddle.sin(self.fc(x) + step * dt)
            if step % 10 == 9:
                trajectory.append(x)
        return paddle.stack(trajectory)

    return layer(forward, fc=nn.Linear(4, 4))
