"""Names and views that share storage, and in-place updates the caller can see."""

import graphlift as paddle
from tests.semantics.scenario import scenario, t


@scenario(level="export")
def second_name_sees_the_write(convert):
    def f(x):
        a = x + 1
        b = a
        before = a * 1
        a[0] = -5.0
        return b, before

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([3.0, 4.0]))]


@scenario(level="export")
def augmented_assignment_rebinds(convert):
    def f(x):
        y = x
        y += 1
        if y.sum() > 0:
            y *= 2
        return x, y

    g = convert(f)
    x = t([1.0, 2.0])
    return [g(x), g(x), g(t([-9.0, 0.0])), x]


@scenario(level="export")
def write_through_a_row_view(convert):
    def f(x):
        y = x.clone()
        row = y[1]
        row[0] = 99.0
        y[0][1] = -99.0
        return y

    g = convert(f)
    return [g(t([[1.0, 2.0], [3.0, 4.0]])), g(t([[5.0, 6.0], [7.0, 8.0]]))]


@scenario(level="export")
def view_sees_a_later_write_to_its_base(convert):
    def f(x):
        y = x.clone()
        tail = y[1:]
        y[2] = 0.0
        return tail * 2

    g = convert(f)
    return [g(t([1.0, 2.0, 3.0])), g(t([4.0, 5.0, 6.0]))]


@scenario(level="export")
def reshape_and_transpose_are_views(convert):
    def f(x):
        y = x.clone()
        grid = y.reshape([2, 2])
        flipped = grid.transpose([1, 0])
        flipped[0, 1] = -1.0
        return y

    g = convert(f)
    return [g(t([1.0, 2.0, 3.0, 4.0])), g(t([5.0, 6.0, 7.0, 8.0]))]


@scenario(level="export")
def index_tensor_reads_are_copies(convert):
    def f(x, picks):
        y = x.clone()
        chosen = y[picks]
        chosen[0] = -1.0
        y[1] = 50.0
        return y, chosen

    g = convert(f)
    return [g(t([1.0, 2.0, 3.0]), t([0, 1])), g(t([1.0, 2.0, 3.0]), t([2, 0]))]


@scenario(level="graph")
def caller_sees_a_write_to_its_argument(convert):
    def f(x):
        x[0] = x[0] + x[1]
        return x.sum()

    g = convert(f)
    x = t([1.0, 2.0])
    return [g(x), x.clone(), g(x), x.clone(), g(x), x]


@scenario(level="graph")
def in_place_method_inside_a_branch(convert):
    def f(x, step):
        if x.sum() < 4:
            x.add_(step)
        return step * 2

    g = convert(f)
    x = t([0.0, 1.0])
    return [(g(x, t([1.0, 1.0])), x.clone()) for _ in range(4)]


@scenario(level="graph")
def argument_filled_inside_a_loop(convert):
    def f(out, n):
        for i in range(n):
            out[i] += i + 1

    g = convert(f)
    out = t([0.0, 0.0, 0.0])
    return [(g(out, t(n)), out.clone()) for n in (2, 0, 3)]


@scenario(level="graph")
def same_tensor_passed_twice(convert):
    def f(a, b):
        a[0] = 100.0
        return b + 1

    g = convert(f)
    shared = t([1.0, 2.0])
    return [g(t([1.0, 2.0]), t([1.0, 2.0])), g(shared, shared), g(t([3.0, 4.0]), t([3.0, 4.0]))]


@scenario(level="graph")
def argument_is_a_view_of_the_callers_tensor(convert):
    def f(row):
        row[1:] = row[0]
        return row.sum()

    g = convert(f)
    grid = t([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    return [g(grid[1]), grid.clone(), g(grid[0]), grid]


@scenario(level="graph")
def returned_argument_is_the_same_tensor(convert):
    def f(x):
        return x, x + 0

    g = convert(f)
    seen = []
    for x in (t([1.0, 2.0]), t([3.0, 4.0])):
        same, fresh = g(x)
        x[0] = -1.0
        seen.append([same, fresh, same is x])
    return seen


@scenario(level="export")
def results_of_separate_calls_are_independent(convert):
    def f(x):
        return paddle.ones([2]), x * 2

    g = convert(f)
    first = g(t([1.0, 2.0]))
    for result in first:
        result.detach()[0] = 7.0
    return [first, g(t([3.0, 4.0])), g(t([5.0, 6.0]))]


@scenario(level="default")
def branch_chooses_which_tensor_is_written(convert):
    def f(x):
        left, right = paddle.zeros([2]), paddle.ones([2])
        target = left if x.sum() > 0 else right
        target[0] = x.sum()
        return left, right

    g = convert(f)
    return [g(t([5.0])), g(t([-5.0]))]


@scenario(level="export")
def list_holds_an_alias_not_a_snapshot(convert):
    def f(x):
        y = x.clone()
        frames = []
        for i in range(2):
            y[i] = -1.0
            frames.append(y)
            frames.append(y.clone())
        return paddle.stack(frames)

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([3.0, 4.0]))]


@scenario(level="export")
def callee_writes_into_its_argument(convert):
    def clear_peak(values):
        values[values.argmax()] = 0.0

    def f(x):
        y = x.clone()
        while y.sum() > 5:
            clear_peak(y)
        return y

    g = convert(f)
    return [g(t(v)) for v in ([4.0, 9.0, 3.0], [1.0, 1.0, 2.0])]
