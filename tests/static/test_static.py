"""Programs built in static mode, and `cond` and `while_loop` in every mode."""

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn, static
from graphlift_runtime import ModelError


def run_static(function, *arrays):
    with static.program_guard(program := static.Program()):
        feeds = [static.data(f"x{i}", [None] * array.ndim, array.dtype) for i, array in enumerate(arrays)]
        fetches = function(*feeds)
    return static.Executor().run(program, {f"x{i}": array for i, array in enumerate(arrays)}, fetches)


def run_eager(function, *arrays):
    return [result.numpy() for result in function(*map(gl.to_tensor, arrays))]


def run_converted(function, *arrays):
    return run_eager(jit.to_static(function, full_graph=True), *arrays)


every_mode = pytest.mark.parametrize("run", [run_static, run_eager, run_converted])


@every_mode
@pytest.mark.parametrize("sign, expected", [(1, [[2, 4], 3]), (-1, [[-1], -1])])
def test_cond(run, sign, expected):
    def branch(x):
        return static.nn.cond(x.sum() > 0, lambda: (x * 2, x.sum()), lambda: (x[:1], x.max()))

    assert [result.tolist() for result in run(branch, np.float32([1, 2]) * sign)] == expected


@every_mode
@pytest.mark.parametrize("limit, expected", [(0, [0, [1]]), (3, [3, [1, 1, 2, 4]])])
def test_while_loop_with_a_growing_tensor(run, limit, expected):
    def grow(x, limit):
        def body(count, x):
            return count + 1, gl.concat([x, x.sum(keepdim=True)])

        return static.nn.while_loop(lambda count, x: count < limit, body, [gl.zeros([], "int64"), x])

    assert [result.tolist() for result in run(grow, np.float32([1]), np.array(limit))] == expected


def test_enable_static_records_into_the_default_program():
    gl.enable_static()
    try:
        assert not gl.in_dynamic_mode()
        x = static.data("x", [-1, 2], "int64")
        assert x.shape == [-1, 2]
        executor = static.Executor(gl.CPUPlace())
        assert executor.run(static.default_startup_program()) == []
        (result,) = executor.run(feed={"x": [[1, 2], [3, 4]]}, fetch_list=[x[::-1].sum(1)])
    finally:
        gl.disable_static()
    assert gl.in_dynamic_mode() and result.tolist() == [7, 3]


def test_layers_are_read_and_updated_on_each_run():
    with static.program_guard(program := static.Program()):
        linear, norm = nn.Linear(2, 1), nn.BatchNorm1D(1, momentum=0.5)
        y = linear(static.data("x", [None, 2]))
        norm(y)
    executor, feed = static.Executor(), {"x": np.ones((4, 2))}
    for weight, mean in [(1, 1), (3, 3.5)]:
        linear.weight.set_value(np.full((2, 1), weight, np.float32))
        assert executor.run(program, feed, [y])[0].tolist() == [[2 * weight]] * 4
        assert norm._mean.tolist() == [mean]


def test_random_draws_follow_the_seed():
    with static.program_guard(program := static.Program()):
        drawn = gl.rand([3])
    gl.seed(1)
    expected = [gl.rand([3]).tolist() for _ in range(2)]
    gl.seed(1)
    assert [static.Executor().run(program, fetch_list=drawn)[0].tolist() for _ in range(2)] == expected


def test_only_the_inputs_that_are_needed_must_be_fed():
    with static.program_guard(program := static.Program()):
        x, label = static.data("x", [None]), static.data("label", [None])
        doubled, padded = x * 2, gl.zeros([label.shape[0]])
    assert static.Executor().run(program, {"x": [1]}, [doubled])[0].tolist() == [2]
    with pytest.raises(ModelError, match="no value for `label`"):
        static.Executor().run(program, {"x": [1]}, [padded])


def test_misuse_is_named():
    with pytest.raises(RuntimeError, match="needs static mode"):
        static.data("x", [1])
    with static.program_guard(static.Program()):
        x = static.data("x", [1])
        with pytest.raises(ValueError, match="already has an input"):
            static.data("x", [1])
        with pytest.raises(jit.ConversionError, match="needs-value"):
            bool(x > 0)
        with pytest.raises(ValueError, match="nested differently"):
            static.nn.cond(x > 0, lambda: x, lambda: (x, x))
        with pytest.raises(NotImplementedError, match="return the new value"):
            static.nn.cond(x > 0, lambda: x.add_(x), lambda: x)
    with pytest.raises(ValueError, match="another Program"):
        static.Executor().run(static.Program(), {"x": [1]}, [x])
