"""Layers under `to_static` do what they do in eager mode."""

import copy

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn
from graphlift.nn import functional as F


def converted(target, *shapes):
    spec = [gl.static.InputSpec(shape) for shape in shapes] or None
    return jit.to_static(target, spec, backend="numpy", full_graph=True)


def assert_close(a, b):
    np.testing.assert_allclose(a.numpy(), b.numpy(), 1e-5, 1e-5)


@pytest.fixture(autouse=True)
def seeded():
    gl.seed(0)


def test_training_updates_state_and_eval_freezes_it():
    plain = nn.Sequential(nn.utils.spectral_norm(nn.Conv1D(2, 3, 1)), nn.BatchNorm1D(3), nn.Dropout())
    net = converted(copy.deepcopy(plain), [None, 2, None])
    for step, mode in enumerate([True, True, False, True]):
        x, results = gl.randn([2 + step, 2, 3]), []
        for layer in (plain, net):
            gl.seed(step)
            results.append(layer.train(mode)(x))
        assert_close(*results)
    for name, tensor in plain.state_dict().items():
        assert_close(net.state_dict()[name], tensor)


def test_hooks_that_come_and_go_are_followed():
    inner = nn.Identity()
    net, x = converted(nn.Sequential(inner)), gl.ones([1])
    assert net(x).item() == 1
    hook = inner.register_forward_post_hook(lambda layer, inputs, out: out * 3)
    assert net(x).item() == 3
    hook.remove()
    assert net(x).item() == 1


def test_layers_without_parameters_can_be_built_in_a_call():
    def f(x):
        return nn.Sequential(
            nn.Upsample(scale_factor=2),
            nn.ZeroPad2D(1),
            nn.MaxPool2D(2),
            nn.Softmax(2),
            nn.Softshrink(lambd=0.1),
        )(x)

    x = gl.randn([1, 1, 2, 3])
    assert_close(converted(f, [None, 1, None, None])(x), f(x))


def test_weight_norm_passes_gradients():
    plain = nn.utils.weight_norm(nn.Linear(3, 2))
    net, x = converted(copy.deepcopy(plain)), gl.randn([4, 3])
    for layer in (plain, net):
        layer(x).square().sum().backward()
    assert_close(net.weight_g.grad, plain.weight_g.grad)
    assert_close(net.weight_v.grad, plain.weight_v.grad)


def test_sizes_stay_short_through_many_windowed_blocks():
    def blocks(x):
        height, width = x.shape[1:]
        for _ in range(24):
            padded = F.pad(x.unsqueeze(1), [0, -width % 2, 0, -height % 2]).squeeze(1)
            if height % 2 or width % 2:
                padded = padded[:, :height, :width]
            x = x + padded.reshape([-1, height, width]) * 0.1
        return x

    f = converted(blocks, [None, None, None])
    for shape in ([2, 3, 4], [1, 2, 2]):
        x = gl.rand(shape)
        assert_close(f(x), blocks(x))
    assert len(str(f.concrete_program)) < 300_000


class Ramp(nn.Layer):
    """Keeps a table from its first long enough input."""

    def __init__(self, fill):
        super().__init__()
        self.fill, self.table = fill, None

    def forward(self, x):
        if x.sum() < 0:
            return x
        if self.table is None or self.table.shape[0] != x.shape[0]:
            self.table = self.fill(x)
        return x + self.table


def test_a_table_made_from_sizes_exports(tmp_path):
    jit.save(
        Ramp(lambda x: gl.arange(x.shape[0], dtype="float32")),
        tmp_path / "net",
        [gl.static.InputSpec([None])],
    )
    net = jit.load(tmp_path / "net", backend="numpy")
    assert [net(x).tolist() for x in (gl.ones([3]), -gl.ones([1]), gl.ones([2]))] == [[1, 2, 3], [-1], [1, 2]]


@pytest.mark.parametrize(
    "fill", [lambda x: x * 2, lambda x: gl.ones(x.shape) if x[0] > 1 else gl.zeros(x.shape)]
)
def test_a_table_made_from_values_is_state(fill, tmp_path):
    with pytest.raises(jit.ConversionError, match="carried-state"):
        jit.save(Ramp(fill), tmp_path / "net", [gl.static.InputSpec([None])])
