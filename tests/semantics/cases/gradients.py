"""Gradients through converted control flow."""

import graphlift as paddle
from tests.semantics.scenario import scenario, t


def leaf(value):
    x = t(value)
    x.stop_gradient = False
    return x


def value_and_grad(function, value, *args):
    x = leaf(value)
    y = function(x, *args)
    y.sum().backward()
    return y, x.grad


class Cell(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(2, 2)
        self.linear.weight.set_value(t([[0.5, -0.25], [0.75, 0.5]]))
        self.linear.bias.set_value(t([0.125, -0.125]))

    def forward(self, x, n):
        for _ in range(n):
            x = paddle.tanh(self.linear(x))
        return x


@scenario(level="graph")
def through_the_branch_taken(convert):
    def f(x):
        if x.sum() > 0:
            return x * x
        return x * -3

    g = convert(f)
    return [value_and_grad(g, v) for v in ([1.0, 2.0], [-1.0, -2.0])]


@scenario(level="graph")
def untaken_branch_adds_no_nan(convert):
    def f(x):
        return x.sqrt() if x.min() > 0 else x * 2

    g = convert(f)
    return [value_and_grad(g, v) for v in ([4.0, 1.0], [0.0, -1.0])]


@scenario(level="graph")
def through_a_while_loop(convert):
    def f(x):
        y = x * 1
        while y.sum() < 20:
            y = y * x
        return y

    g = convert(f)
    return [value_and_grad(g, v) for v in ([2.0, 1.5], [30.0, 1.0], [5.0, 0.5])]


@scenario(level="graph")
def through_break_and_continue(convert):
    def f(x):
        total = x.sum() * 0
        for value in x:
            if value < 0:
                continue
            if value > 5:
                break
            total = total + value * value
        return total

    g = convert(f)
    return [value_and_grad(g, v) for v in ([1.0, -2.0, 3.0, 4.0], [2.0, 9.0, 3.0, 1.0])]


@scenario(level="graph")
def through_a_stacked_list(convert):
    def f(x, n):
        terms = [x]
        for _ in range(n):
            terms.append(terms[-1] * x)
        return paddle.stack(terms)

    g = convert(f)
    return [value_and_grad(g, [2.0, -0.5], t(n)) for n in (3, 0, 1)]


@scenario(level="graph")
def overwritten_elements_get_no_gradient(convert):
    def f(x, i):
        y = x * 2
        y[i] = x[0] * x[0]
        return y

    g = convert(f)
    return [value_and_grad(g, [3.0, 4.0, 5.0], t(i)) for i in (1, 0, -1)]


@scenario(level="graph")
def detach_and_no_grad_in_branches(convert):
    def f(x):
        if x.sum() > 0:
            scale = x.detach()
        else:
            with paddle.no_grad():
                scale = x * 10
        return x * scale

    g = convert(f)
    return [value_and_grad(g, v) for v in ([1.0, 2.0], [-1.0, -2.0])]


@scenario(level="graph")
def two_calls_before_one_backward(convert):
    def f(x, n):
        for _ in range(n):
            x = x * x
        return x

    g = convert(f)
    a, b = leaf([1.5]), leaf([2.0])
    (g(a, t(2)) * g(b, t(1))).sum().backward()
    return [a.grad, b.grad]


@scenario(level="graph")
def gradient_needs_change_between_calls(convert):
    def f(x):
        return x * x if x.sum() > 0 else -x

    g = convert(f)
    plain = g(t([3.0]))
    with paddle.no_grad():
        paused = g(leaf([3.0]))
    return [plain.stop_gradient, paused.stop_gradient, value_and_grad(g, [3.0])]


@scenario(level="graph")
def sgd_steps_on_a_looping_layer(convert):
    net = Cell()
    g = convert(net)
    optimizer = paddle.optimizer.SGD(learning_rate=0.1, parameters=net.parameters())
    losses = []
    for n in (2, 1, 3):
        loss = (g(t([[1.0, -1.0]]), t(n)) - 0.5).square().sum()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss)
    return [losses, net.linear.weight, net.linear.bias]
