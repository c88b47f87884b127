"""A cached program is used again exactly when nothing that it read has changed."""

import concurrent.futures
import copy
import gc
import pickle
import types
import weakref

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn
from graphlift.static import InputSpec


@pytest.fixture
def cache():
    with jit.cache_scope() as cache:
        yield cache


def convert(function, **options):
    return jit.to_static(function, backend="numpy", full_graph=True, **options)


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        gl.seed(0)
        self.conv = nn.Conv1D(1, 2, 2)
        self.act = nn.ELU()

    def forward(self, x):
        return self.act(self.conv(x))


def set_stride_in_place(net):
    net.conv._stride[0] = 2


CHANGES = {
    "weight written": lambda net: net.conv.weight.set_value(net.conv.weight * 2),
    "weight written through a view": lambda net: net.conv.weight.detach()[0].scale_(3.0),
    "weight replaced": lambda net: setattr(net.conv, "bias", net.create_parameter([2])),
    "sublayer replaced": lambda net: setattr(net, "act", nn.Tanh()),
    "registry written": lambda net: net._sub_layers.update(act=nn.Sigmoid()),
    "method set on an instance": lambda net: setattr(net.act, "forward", lambda x: x - 1),
    "hook added": lambda net: net.act.register_forward_post_hook(lambda _, inputs, out: out + 1),
    "list edited in place": set_stride_in_place,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_layer_is_seen(change, cache):
    net, x = Net(), gl.randn([1, 1, 6])
    converted = convert(net.forward)
    with gl.no_grad():
        before = converted(x).numpy()
        CHANGES[change](net)
        np.testing.assert_allclose(converted(x).numpy(), net(x).numpy(), rtol=1e-5, atol=1e-6)
        assert not np.array_equal(before, net(x).numpy())


def test_a_method_patched_on_its_class_is_seen(cache, monkeypatch):
    converted, x = convert(Net()), gl.randn([1, 1, 6])
    converted(x)
    monkeypatch.setattr(nn.ELU, "forward", lambda self, x: x * 0 + 7)
    assert (converted(x) == 7).all()


def test_weights_that_change_before_every_call_stay_right_without_a_retrace(cache):
    net, x = nn.Linear(2, 2), gl.ones([1, 2])
    converted = convert(net.forward)
    with gl.no_grad():
        for step in range(10):
            net.weight.set_value(gl.full([2, 2], float(step)))
            assert converted(x).tolist() == [[2.0 * step] * 2]
    assert cache.translations == 1


def test_unrelated_state_causes_no_retrace(cache):
    settings = types.SimpleNamespace(gain=2.0, calls=0)
    converted = convert(lambda x: x * settings.gain)
    for _ in range(3):
        settings.calls += 1
        nn.Linear(1, 1)
        assert converted(gl.ones([1])).item() == 2
    assert cache.translations == 1


def test_floats_and_ints_that_vary_become_inputs(cache):
    converted = convert(lambda x, rate, step: x * rate / (step + 1) if rate > 0 else x)
    for step in range(1, 30):
        assert converted(gl.ones([]), 0.5 * step, step).item() == pytest.approx(0.5 * step / (step + 1))
    assert cache.translations == 2


def test_zero_and_negative_zero_are_told_apart(cache):
    converted = convert(lambda x, zero: 1 / (x * zero))
    assert [converted(gl.ones([]), zero).item() for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_a_list_that_is_only_appended_to_may_grow_for_ever(cache):
    class Logged(nn.Layer):
        def __init__(self):
            super().__init__()
            self.outputs, self.peaks = [], []

        def forward(self, x):
            y = x * 2
            self.outputs.append(y)
            for value in y:
                if value > 10:
                    self.peaks.append(float(value))
            return y

    net = convert(Logged())
    results = [net(gl.full([1], float(n))) for n in range(20)]
    assert all(kept is result for kept, result in zip(net.outputs, results, strict=True))
    assert net.peaks == [2.0 * n for n in range(6, 20)]
    assert cache.translations == 1


def test_a_list_that_is_appended_to_and_read_is_guarded(cache):
    seen = []

    def f(x):
        seen.append(1)
        return x * len(seen)

    converted = convert(f)
    assert [converted(gl.ones([])).item() for _ in range(3)] == [1, 2, 3]


def test_the_seventeenth_program_is_not_made(cache):
    def f(x, name):
        return x * len(name)

    converted = jit.to_static(f, backend="numpy")
    with pytest.warns(UserWarning, match="keeps failing: name is") as caught:
        assert [converted(gl.ones([]), "a" * n).item() for n in range(20)] == list(range(20))
    assert (cache.translations, len(caught)) == (16, 1)


def test_a_call_outside_the_spec_traces_again(cache):
    converted = convert(lambda x, y: x.sum() + y.sum(), input_spec=[InputSpec(["n"]), InputSpec(["n"])])
    sizes = [(2, 2), (5, 5), (0, 0), (2, 3)]
    assert [converted(gl.ones([n]), gl.ones([m])).item() for n, m in sizes] == [4, 10, 0, 5]
    assert cache.translations == 2


@pytest.mark.parametrize("through", ["layer", "closure", "argument"])
def test_the_cache_keeps_no_model_alive(through, cache):
    def run():
        net, x = Net(), gl.randn([1, 1, 6])
        if through == "argument":
            convert(lambda model, x: model(x))(net, x)
        else:
            convert(net if through == "layer" else lambda x: net(x))(x)
        return weakref.ref(net), weakref.ref(net.conv.weight)

    alive = run()
    gc.collect()
    gc.collect()
    assert [reference() for reference in alive] == [None, None]


def test_threads_share_one_function(cache):
    def halve(x):
        steps = 0
        while x.sum() > 1:
            x, steps = x / 2, steps + 1
        return steps

    converted = jit.to_static(halve, full_graph=True)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda n: converted(gl.full([1], 2.0**n)), list(range(20)) * 10))
    assert found == list(range(20)) * 10
    assert cache.translations == 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_of_a_converted_layer_uses_its_own_weights(clone, cache):
    net, x = convert(Net()), gl.randn([1, 1, 6])
    net(x)
    twin = clone(net)
    twin.conv.bias.set_value(gl.full([2], 50.0))
    assert isinstance(twin.forward, jit.StaticFunction)
    assert twin(x).min() > 40 > net(x).max()


def test_writes_to_overlapping_arguments_reach_both(cache):
    def f(a, b):
        a[0] = 5.0
        return b.sum()

    converted, base = jit.to_static(f, backend="numpy"), gl.zeros([3])
    assert converted(gl.zeros([2]), gl.zeros([2])).item() == 0
    assert converted(base[1:], base[:2]).item() == 5


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_failed_run_leaves_no_half_done_write(backend, cache):
    def f(buffer, i):
        buffer[0] += 1
        return buffer[i]

    converted, buffer = jit.to_static(f, backend=backend, full_graph=True), gl.zeros([3])
    converted(buffer, gl.to_tensor(1))
    with pytest.raises(IndexError):
        converted(buffer, gl.to_tensor(7))
    assert buffer.tolist() == [2, 0, 0]


def test_a_returned_view_still_writes_through(cache):
    x = gl.zeros([2, 2])
    convert(lambda x: x[1].reshape([1, 2]))(x)[0, 1] = 4.0
    assert x.tolist() == [[0, 0], [0, 4]]


def test_an_argument_that_a_branch_passes_on_is_returned_itself(cache):
    converted, x = convert(lambda x: x if x.sum() > 0 else -x), gl.ones([2])
    assert converted(x) is x
    assert converted(-x).tolist() == [1, 1]


def test_sizes_do_not_vary_just_because_one_function_serves_two_models():
    def step_of(model):
        return convert(lambda x: model(x))

    small, large = step_of(nn.Linear(3, 2)), step_of(nn.Linear(5, 2))
    small(gl.ones([4, 3]))
    large(gl.ones([8, 5]))
    assert large.concrete_program.inputs[0].shape == (8, 5)
    large(gl.ones([9, 5]))
    assert not isinstance(large.concrete_program.inputs[0].shape[0], int)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_copies_of_a_weight_keep_their_values_when_a_step_overwrites_it(backend):
    layer = nn.Linear(30, 30)
    predict = jit.to_static(lambda x: layer(x), backend=backend)

    @jit.to_static(backend=backend, full_graph=True)
    @gl.no_grad()
    def halve():
        layer.weight.scale_(0.5)

    x, first = gl.ones([1, 30]), layer.weight.numpy()
    for count in range(1, 4):
        with gl.no_grad():
            before, copy, row = predict(x), layer.weight.clone(), layer.weight[0]
            halve()
            np.testing.assert_allclose(predict(x).numpy(), before.numpy() / 2, rtol=1e-6)
        np.testing.assert_array_equal(copy.numpy(), first / 2 ** (count - 1))
        np.testing.assert_array_equal(row.numpy(), first[0] / 2**count)


def test_a_branch_in_a_function_without_source_is_refused_for_that_reason():
    with pytest.raises(jit.ConversionError, match=r"(?s)no-source.*depends on a tensor"):
        convert(eval("lambda x: x if x.sum() > 0 else -x"))(gl.ones([2]))


def test_other_programs_see_the_weights_that_an_interrupted_step_left():
    layer, x = nn.Linear(30, 30), gl.ones([1, 30])
    predict = jit.to_static(lambda x: layer(x))
    halve = jit.to_static(lambda: layer.weight.scale_(0.5), full_graph=True)

    def interrupted(*arrays):
        run(*arrays)
        raise KeyboardInterrupt

    with gl.no_grad():
        halve(), halve(), predict(x)
        runner = halve.programs.entries[0].runner
        run, runner.run = runner.run, interrupted
        with pytest.raises(KeyboardInterrupt):
            halve()
        np.testing.assert_allclose(predict(x).numpy(), layer(x).numpy(), rtol=1e-5, atol=1e-6)
