"""Graph breaks, refusals and what they tell the user."""

import random
import traceback

import pytest

import graphlift as gl
from graphlift import jit, nn
from graphlift.jit.export import obstacles
from graphlift.static import InputSpec


def ops_of(explanation):
    return [
        {node.op.name for node in graph.program.body.walk()} - {"constant"} for graph in explanation.graphs
    ]


def test_both_sides_of_a_break_are_compiled():
    def f(x):
        y = gl.exp(x)
        jit.graph_break()
        return gl.tanh(y)

    found = jit.explain(f)(gl.ones([2]))
    assert ops_of(found) == [{"exp"}, {"tanh"}]
    assert [(error.code, error.location.line) for error in found.breaks] == [
        ("graph-break", f.__code__.co_firstlineno + 2)
    ]


def test_a_break_in_a_sublayer_inside_a_loop_leaves_the_rest_compiled():
    class Noisy(nn.Layer):
        def forward(self, x):
            x = gl.sin(x)
            return x + random.random()

    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.noisy = Noisy()

        def forward(self, x):
            for _ in range(3):
                x = self.noisy(x)
                x = gl.cos(x)
            return x

    net, x = Net(), gl.ones([2])
    random.seed(1)
    expected = net(x).tolist()
    assert {"sin"} in (found := ops_of(jit.explain(net)(x))) and {"cos"} in found
    random.seed(1)
    assert jit.to_static(net, backend="numpy")(x).tolist() == pytest.approx(expected)


def test_gradients_cross_a_break():
    def f(x):
        y = x * x
        jit.graph_break()
        return (y * x).sum()

    x = gl.to_tensor([2.0], stop_gradient=False)
    jit.to_static(f, backend="numpy")(x).backward()
    assert x.grad.tolist() == [12]


def test_not_to_static_runs_as_python_on_every_call():
    seen = []

    @jit.not_to_static
    def note(x):
        seen.append(x.numpy().sum())

    def f(x):
        note(x + 1)
        return x

    converted = jit.to_static(f, backend="numpy")
    converted(gl.ones([1])), converted(gl.zeros([1]))
    assert seen == [2, 1]


def test_a_bare_except_cannot_swallow_a_refusal():
    def f(x):
        try:
            x = x + random.random()
        except:  # noqa: E722
            x = x * 0
        return x

    with pytest.raises(jit.ConversionError, match="unknown-call"):
        jit.to_static(f, full_graph=True)(gl.ones([1]))


def test_the_whole_text_of_an_error():
    def gate(x):
        return x * random.random()

    with pytest.raises(jit.ConversionError) as caught:
        jit.to_static(gate, full_graph=True)(gl.ones([1]))
    assert str(caught.value) == (
        "[unknown-call]: this call may give a different result each time\n\n"
        f"  {__file__}:{gate.__code__.co_firstlineno + 1}, in gate\n"
        "      return x * random.random()\n"
        "  cause: `random.Random.random` is not known to be pure, so its result cannot be frozen into the\n"
        "         graph.\n"
        "  fix:   make the call outside the converted function and pass its result in, or use the tensor\n"
        "         function that does the same."
    )


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_traceback_names_the_users_line_and_nothing_generated(full_graph):
    def f(x):
        for _ in range(2):
            if x.sum() > 0:
                raise KeyError("here")

    with pytest.raises(KeyError) as caught:
        jit.to_static(f, backend="numpy", full_graph=full_graph)(gl.ones([1]))
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert (frames[-1].name, frames[-1].line) == ("f", 'raise KeyError("here")')
    assert not any("converters" in frame.filename or frame.filename.startswith("<") for frame in frames)
    assert caught.value.__context__ is None


def test_a_certain_shape_error_names_both_shapes_and_the_line(tmp_path):
    def f(x):
        return x @ gl.ones([4, 2])

    with pytest.raises(ValueError, match=r"\[batch, 3\] and \[4, 2\]") as caught:
        jit.save(f, tmp_path / "f", [InputSpec(["batch", 3])])
    assert "return x @ gl.ones([4, 2])" in [
        frame.line for frame in traceback.extract_tb(caught.value.__traceback__)
    ]


def test_strict_raises_where_nothing_would_be_converted():
    def f(x):
        return x + len(locals())

    assert jit.to_static(f)(gl.ones([1])).item() == 2
    with jit.options(strict=True), jit.cache_scope(), pytest.raises(jit.ConversionError):
        jit.to_static(f)(gl.ones([1]))


def test_explain_gives_the_reason_for_a_retrace():
    explained = jit.explain(lambda x, mode: x * len(mode))
    explained(gl.ones([1]), "a")
    assert "no longer true that mode is 'a'" in str(explained(gl.ones([1]), "bc"))


def test_every_obstacle_is_found_in_one_run():
    def f(x):
        x = x * random.random()
        x = x + 1
        return x + len(set(x.tolist()))

    found = obstacles(f, [InputSpec([2])])
    first = f.__code__.co_firstlineno
    assert [(error.code, error.location.line - first) for error in found] == [
        ("unknown-call", 1),
        ("needs-value", 3),
    ]


def test_enable_to_static_and_rollback():
    net = jit.to_static(nn.ReLU())
    with jit.cache_scope() as cache:
        jit.enable_to_static(False)
        try:
            net(gl.ones([1]))
        finally:
            jit.enable_to_static(True)
        net.forward.rollback()
        net(gl.ones([1]))
    assert cache.translations == 0
    assert "forward" not in vars(net)


def test_code_and_program_can_be_read():
    @jit.to_static(input_spec=[InputSpec(["batch", 2])])
    def f(x):
        while x.sum() < 5:
            x[0] = x[0] + 1
        return x

    assert "_gl.while_(" in f.code and "_gl.set_value(" in f.code
    assert "%x: f32[batch, 2]" in str(f.concrete_program) and " while " in str(f.concrete_program)


def test_not_to_static_is_converted_where_no_break_is_allowed():
    @jit.not_to_static
    def magnitude(x):
        return x if x > 0 else -x

    converted = jit.to_static(lambda x: magnitude(x) + 1, backend="numpy", full_graph=True)
    assert [converted(gl.to_tensor(x)).item() for x in (2.0, -3.0)] == [3, 4]


def test_a_grad_mode_that_outlives_the_call_is_set_on_each_call():
    def f(x):
        gl.set_grad_enabled(False)
        return x

    converted = jit.to_static(f, backend="numpy")
    for _ in range(2):
        with gl.enable_grad():
            converted(gl.ones([1]))
            assert not gl.is_grad_enabled()


def test_a_missing_attribute_of_a_tensor_takes_the_default():
    converted = jit.to_static(lambda x: x * getattr(x, "gain", 3), backend="numpy", full_graph=True)
    assert converted(gl.ones([])).item() == 3
