"""Gradients through converted control flow are those of eager mode, `None` and NaN included."""

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn
from graphlift.static import InputSpec


def branch(x, w, n):
    return x * w if n > 1 else x.exp()


def used_only_in_one_branch(x, w, n):
    root = (x - 10 * (n == 0)).sqrt() * w
    return root if n > 0 else x * 2


def counted_loop(x, w, n):
    for _ in range(n):
        x = (x * w).tanh() + x.sum()
    return x


def value_used_only_by_the_test(x, w, n):
    error = (x * 0).sqrt()
    while n + error.sum() > 0:
        x, n = x * w, n - 1
        error = (x * 0).sqrt()
    return x


def last_trip_leaves_a_dead_end(x, w, n):
    carried = x
    for trip in range(n):
        x = x + carried * w
        carried = (x * x * (n - 1 - trip)).sqrt()
    return x


def growing(x, w, n):
    for _ in range(n):
        x = gl.concat([x.sin(), (x * x).sum(keepdim=True) * w[:1]])
    return x


def nested(x, w, n):
    for i in range(n):
        for j in range(i):
            x = (x * w).sin() if j % 2 else x + x[j] * w
        if x[0] > 0.6:
            x = x.cos()
    return x


def swapped(x, w, n):
    a, b, c = x, w, gl.zeros([3], "float64")
    for _ in range(n):
        a, b, c = c, a, b * b
    return a


def slice_writes(x, w, n):
    table = gl.zeros([5, 3], "float64")
    table[0] = x
    for i in range(n):
        table[i + 1] = table[i].sin() * w
        table[i, 1:] *= x[:2]
    return table


def written_through_a_view(x, w, n):
    y = x * w
    square = y * y
    y.reshape([3, 1])[n % 3] = x.sum()
    return y * square


def cut_into_pieces(x, w, n):
    first, second, unused = gl.concat([x, w, x * w]).split(3)
    rows = gl.stack([first, second])
    return rows[1] * rows[0] + rows[1] if n > 0 else rows[0]


def stacked(x, w, n):
    terms = [x]
    for _ in range(n):
        terms.append(terms[-1] * w + terms[0])
    return gl.stack(terms, 1)


def ragged(x, w, n):
    parts = [x]
    for i in range(n):
        parts.append((x * w)[: i % 3 + 1] * parts[-1][-1])
    return gl.concat(parts)


def history_read_on_each_trip(x, w, n):
    history = [x]
    for _ in range(n):
        history.append((gl.stack(history).mean(0) * w).tanh())
    return history[-1]


def edited_list(x, w, n):
    items = [x, w]
    for _ in range(n):
        items.append(items[0] * items[-1])
        items[0] = items[1].sin()
    total = x * 0
    for _ in range(n):
        total = total * 2 + items.pop(1)
    return total + items[-1]


def list_returned(x, w, n):
    items = [x * 2]
    for _ in range(n):
        items.append(items[-1] * w)
    return items


def masked(x, w, n):
    for _ in range(n):
        x = x * (x * w)[x > x.min()].sum().sin()
    return x


def cut_off(x, w, n):
    for _ in range(n):
        with gl.no_grad():
            scale = x * w
        x = x * scale + (w * w).detach()
    return x * 2


def several_results(x, w, n):
    return x * x, (x * w if n > 1 else -x), x.argmax(), w.detach() * 2


FUNCTIONS = [
    *(
        branch,
        used_only_in_one_branch,
        counted_loop,
        value_used_only_by_the_test,
        last_trip_leaves_a_dead_end,
    ),
    *(growing, nested, swapped, slice_writes, written_through_a_view, masked, cut_off, several_results),
    *(cut_into_pieces, stacked, ragged, history_read_on_each_trip, edited_list, list_returned),
]
TRIPS = (4, 0, 1)


def leaves():
    return [
        gl.to_tensor(values, "float64", stop_gradient=False)
        for values in ([0.5, 0.25, 0.8], [0.9, -0.7, 0.4])
    ]


def loss_of(results):
    total = gl.zeros([], "float64")
    for result in results if isinstance(results, list | tuple) else [results]:
        total = total + result.astype("float64").sin().sum()
    return total


def gradients(function, trips):
    x, w = leaves()
    loss_of(function(x, w, gl.to_tensor(trips))).backward()
    return x.grad, w.grad


def assert_same(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        assert (a is None) == (b is None)
        if a is not None:
            assert np.isfinite(b.numpy()).all()
            np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_converted(function, backend):
    converted = jit.to_static(function, backend=backend, full_graph=True)
    for trips in TRIPS:
        assert_same(gradients(converted, trips), gradients(function, trips))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_backward_inside_the_program(function):
    def step(x, w, n):
        loss_of(function(x, w, n)).backward()

    converted = jit.to_static(step, backend="numpy", full_graph=True)
    for trips in TRIPS:
        x, w = leaves()
        converted(x, w, gl.to_tensor(trips))
        assert_same((x.grad, w.grad), gradients(function, trips))


def curvature(function, x, w, n):
    (slope,) = gl.grad(loss_of(function(x, w, n)) + (x * w).sum(), x, create_graph=True)
    return gl.grad((slope * slope).sum(), [x, w])


@pytest.mark.parametrize("function", FUNCTIONS)
def test_second_order(function):
    outside = jit.to_static(function, backend="numpy", full_graph=True)
    inside = jit.to_static(lambda *args: curvature(function, *args), backend="numpy", full_graph=True)
    for trips in map(gl.to_tensor, (3, 0)):
        wanted = curvature(function, *leaves(), trips)
        assert_same(curvature(outside, *leaves(), trips), wanted)
        assert_same(inside(*leaves(), trips), wanted)


def test_an_unused_result_gives_no_gradient():
    converted = jit.to_static(lambda x, w: (x * x, (w * 0).sqrt() * x), full_graph=True)
    x, w = leaves()
    converted(x, w)[0].sum().backward()
    assert_same((x.grad, w.grad), (2 * x, None))


def test_a_loss_that_was_differentiated_inside_is_freed():
    def step(x, retain_graph):
        loss = (x * x).sum()
        loss.backward(retain_graph=retain_graph)
        return loss * 2

    x, converted = leaves()[0], jit.to_static(step, full_graph=True)
    converted(x, True).backward()
    assert_same([x.grad], [6 * x])
    with pytest.raises(RuntimeError, match="retain_graph"):
        gl.grad(converted(x, False), x, allow_unused=True)


def test_weights_that_change_before_backward():
    converted = jit.to_static(counted_loop, full_graph=True)
    wanted = gradients(counted_loop, 2)
    for _ in range(2):  # before and after the program has learnt to keep its residuals
        x, w = leaves()
        loss = loss_of(converted(x, w, gl.to_tensor(2)))
        with gl.no_grad():
            w[0] = 100.0
        loss.backward()
        assert_same((x.grad, w.grad), wanted)


def test_a_result_that_feeds_another():
    def features_and_score(x, w):
        features = x * w
        return features, (features * features).sum()

    x, w = leaves()
    features, score = jit.to_static(features_and_score, full_graph=True)(x, w)
    assert_same(gl.grad(score, features, retain_graph=True), [2 * features])
    features.register_hook(lambda grad: grad * 10)
    score.backward()
    assert_same([x.grad], [20 * features * w])


def test_prints_and_random_draws_happen_once(capsys):
    def noisy(x):
        print("forward")
        return nn.functional.dropout(x, 0.5)

    gl.seed(0)
    x = gl.ones([64])
    x.stop_gradient = False
    y = jit.to_static(noisy, full_graph=True)(x)
    y.sum().backward()
    assert capsys.readouterr().out == "forward\n"
    assert x.grad.tolist() == y.tolist() and set(y.tolist()) == {0, 2}


def test_through_a_graph_break():
    def broken(x, w, n):
        x = counted_loop(x, w, n)
        jit.graph_break()
        return branch(x, w, n)

    assert_same(gradients(jit.to_static(broken), 2), gradients(broken, 2))


def test_a_loaded_program_trains(tmp_path):
    class Repeated(nn.Layer):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(3, 3)

        def forward(self, x, n):
            for _ in range(n):
                x = self.linear(x).tanh()
            return x

    gl.seed(0)
    model = Repeated()
    jit.save(model, tmp_path / "net", [InputSpec([None, 3], "float32"), InputSpec([], "int64")])
    loaded = jit.load(tmp_path / "net")
    for layer in (model, loaded):
        layer(gl.ones([2, 3]), gl.to_tensor(3)).sum().backward()
    for a, b in zip(loaded.parameters(), model.parameters(), strict=True):
        np.testing.assert_allclose(a.grad.numpy(), b.grad.numpy(), rtol=1e-5, atol=1e-6)


def test_a_gradient_taken_inside_a_loop():
    def descend(x, n):
        for _ in range(n):
            point = x.detach()
            point.stop_gradient = False
            x = x - 0.1 * gl.grad((point**4).sum(), point)[0]
        return x

    x, n = gl.to_tensor([1.0, -0.5], "float64"), gl.to_tensor(5)
    assert_same([jit.to_static(descend, full_graph=True)(x, n)], [descend(x, n)])


def test_a_gradient_that_leaves_its_branch_is_refused():
    def step(x, w, n):
        loss = (x * w).sum()
        if n > 0:
            return gl.grad(loss, x)[0]
        return x

    with pytest.raises(jit.ConversionError, match="flows to values outside it"):
        jit.to_static(step, full_graph=True)(*leaves(), gl.to_tensor(1))
    assert_same([jit.to_static(step)(*leaves(), gl.to_tensor(1))], leaves()[1:])
