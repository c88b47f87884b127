"""Eager gradients: what is stored, hooks, PyLayer, modes and errors."""

import threading

import pytest

import graphlift as gl
from graphlift import jit
from graphlift.autograd import PyLayer


def leaf(*values):
    return gl.to_tensor(values, "float32", stop_gradient=False)


def test_gradients_add_up_until_cleared():
    x = leaf(1, 2)
    x.clear_grad()
    assert x.grad is None
    for _ in range(2):
        (x * x).backward()
    assert x.gradient().tolist() == [4, 8]
    x.clear_grad()
    assert x.grad.tolist() == [0, 0]
    (x * 3).backward(gl.to_tensor([1.0, 10.0]))
    assert x.grad.tolist() == [3, 30]
    x.clear_gradient(False)
    assert x.grad is None


def test_leaves_do_not_share_a_gradient():
    a, b, seed = leaf(1, 2), leaf(3, 4), gl.ones([2])
    (a + b).backward(seed)
    a.grad[0] = 5.0
    assert (a.grad.tolist(), b.grad.tolist(), seed.tolist()) == ([5, 1], [1, 1], [1, 1])


def test_a_later_write_leaves_the_gradient_right():
    x = leaf(1, 2)
    y = x.exp()
    wanted = y.tolist()
    loss = y.sum()
    y[0] = 0.0
    y.detach().zero_()
    loss.backward()
    assert x.grad.tolist() == wanted


def test_a_freed_graph_is_an_error_that_stores_nothing():
    x = leaf(1, 2)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        (y + x).backward()
    assert x.grad.tolist() == [4, 8]


def test_a_long_chain():
    x = y = leaf(1)
    for _ in range(5000):
        y = y + x
    y.backward()
    assert x.grad.item() == 5001


def test_grad_of_inner_unused_and_blocked_tensors():
    x, unused = leaf(3), leaf(1)
    y = x * x
    z = y * x
    assert [g.item() for g in gl.grad(z, [y, x], retain_graph=True)] == [3, 27]
    assert gl.grad(z, x, no_grad_vars=[y], retain_graph=True)[0].item() == 9
    assert gl.grad(z, unused, allow_unused=True) == [None]
    with pytest.raises(ValueError, match="input 0 has no gradient: the outputs do not depend on it"):
        gl.grad(z, unused)
    with pytest.raises(ValueError, match=r"shape \[2\] for a tensor of shape \[1\]"):
        gl.grad(z, x, gl.ones([2]))
    assert x.grad is None and x.is_leaf and not y.is_leaf


def test_hooks_and_retained_gradients():
    x, seen = leaf(1, 2), []
    handle = x.register_hook(lambda grad: grad + 100)
    y = x * 2
    y.retain_grads()
    y.register_hook(lambda grad: seen.append(grad.tolist()))
    y.register_hook(lambda grad: -grad)
    (y + y).backward(retain_graph=True)
    assert (seen, y.grad.tolist(), x.grad.tolist()) == ([[2, 2]], [-2, -2], [96, 96])
    assert handle.remove() and not handle.remove()
    y.backward()
    assert x.grad.tolist() == [94, 94]


def test_a_hook_added_after_a_step_was_converted():
    x, step = leaf(1), jit.to_static(lambda x: (x * 2).backward())
    step(x), step(x)
    x.register_hook(lambda grad: grad * 10)
    step(x)
    assert x.grad.item() == 24


class ScaledExp(PyLayer):
    @staticmethod
    def forward(ctx, x, scale):
        y = x.exp()
        ctx.save_for_backward(y)
        ctx.scale = scale
        return y, x * 0

    @staticmethod
    def backward(ctx, grad, unused):
        (y,) = ctx.saved_tensor()
        return grad * y * ctx.scale + unused


@pytest.mark.parametrize("convert", [lambda function: function, jit.to_static])
def test_py_layer_to_second_order(convert):
    function, x = convert(lambda x: ScaledExp.apply(x * 2, 5)[0]), leaf(0)
    (slope,) = gl.grad(function(x), x, create_graph=True)
    assert (slope.item(), gl.grad(slope, x)[0].item()) == (10, 100)
    assert function(gl.zeros([1])).stop_gradient


def test_py_layer_with_too_few_gradients():
    class Forgetful(PyLayer):
        forward = staticmethod(lambda ctx, a, b: a * b)
        backward = staticmethod(lambda ctx, grad: grad)

    with pytest.raises(ValueError, match="Forgetful.backward gave 1 gradients for 2 input tensors"):
        Forgetful.apply(leaf(1), leaf(2)).backward()


def test_modes_nest_and_stay_in_their_thread():
    seen = []

    @gl.no_grad()
    def modes():
        yield gl.is_grad_enabled()
        with gl.enable_grad():
            seen.append(gl.is_grad_enabled())

    assert [(mode, gl.is_grad_enabled()) for mode in modes()] == [(False, True)]
    with gl.set_grad_enabled(False):
        assert (leaf(1) * 2).stop_gradient
        thread = threading.Thread(target=lambda: seen.append(gl.is_grad_enabled()))
        thread.start()
        thread.join()
    assert seen == [True, True] and gl.is_grad_enabled()
