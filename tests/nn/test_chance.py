"""Initializers, dropout and sampling draw from the right distributions."""

import math

import numpy as np
import pytest

import graphlift as gl
from graphlift import nn
from graphlift.nn import functional as F
from graphlift.nn import init, initializer

SHAPE, FAN_IN, FAN_OUT = [200, 50, 2, 2], 200, 800
XAVIER, KAIMING, UNIFORM = math.sqrt(2 / (FAN_IN + FAN_OUT)), math.sqrt(2 / FAN_IN), math.sqrt(3)


@pytest.fixture(autouse=True)
def seeded():
    gl.seed(0)


def initial(rule, shape=SHAPE):
    tensor = gl.zeros(shape)
    rule(tensor)
    return tensor.numpy()


@pytest.mark.parametrize(
    "rule, mean, deviation, reach",
    [
        (initializer.Normal(1.0, 2.0), 1, 2, None),
        (init.normal_, 0, 1, None),
        (initializer.Uniform(1.0, 3.0), 2, 1 / UNIFORM, UNIFORM),
        (init.uniform_, 0.5, 0.5 / UNIFORM, UNIFORM),
        (initializer.TruncatedNormal(std=0.02), 0, 0.02, None),
        (init.trunc_normal_, 0, 0.8796, 2 / 0.8796),
        (initializer.XavierNormal(gain=2.0), 0, 2 * XAVIER, None),
        (init.xavier_normal_, 0, XAVIER, None),
        (init.xavier_uniform_, 0, XAVIER, UNIFORM),
        (initializer.KaimingNormal(mode="fan_out"), 0, math.sqrt(2 / FAN_OUT), None),
        (initializer.KaimingUniform(8, nonlinearity="linear"), 0, 8**-0.5, UNIFORM),
        (init.kaiming_normal_, 0, KAIMING, None),
        (init.kaiming_uniform_, 0, KAIMING, UNIFORM),
    ],
)
def test_distribution(rule, mean, deviation, reach):
    scores = (initial(rule) - mean) / deviation
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.02)
    assert np.abs(scores).max() == pytest.approx(reach, abs=0.01) if reach else np.abs(scores).max() > 3


def test_the_seed_repeats_weights_and_successive_ones_differ():
    first, second = nn.Linear(3, 3).weight.tolist(), nn.Linear(3, 3).weight.tolist()
    gl.seed(0)
    assert nn.Linear(3, 3).weight.tolist() == first != second


@pytest.mark.parametrize("shape", [[3, 2, 4], [8, 3]])
def test_orthogonal(shape):
    matrix = initial(lambda tensor: init.orthogonal_(tensor, 2), shape).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], [2, 2, 2], 1e-5)


def test_fixed_patterns():
    assert initial(init.eye_, [2, 3]).tolist() == [[1, 0, 0], [0, 1, 0]]
    assert (initial(init.ones_, []), initial(init.zeros_, [])) == (1, 0)
    assert initial(initializer.Assign([[1, 2]]), [1, 2]).tolist() == [[1, 2]]
    ramp = [0.25, 0.75, 0.75, 0.25]
    np.testing.assert_allclose(initial(initializer.Bilinear(), [1, 1, 4, 4])[0, 0], np.outer(ramp, ramp))
    x = gl.rand([1, 4, 5])
    assert F.conv1d(x, init.dirac_(gl.ones([4, 2, 3]), 2), padding=1, groups=2).tolist() == x.tolist()


def test_a_global_initializer_yields_to_an_attribute():
    initializer.set_global_initializer(initializer.Constant(3.0), initializer.Constant(4.0))
    try:
        layer = nn.LayerNorm(1, bias_attr=initializer.Constant(5.0))
    finally:
        initializer.set_global_initializer(None)
    assert (layer.weight.item(), layer.bias.item(), nn.LayerNorm(1).weight.item()) == (3, 5, 1)


@pytest.mark.parametrize(
    "layer, shape, shared_axes",
    [
        (nn.Dropout(0.25), [100, 100], ()),
        (nn.Dropout(0.25, axis=1), [2, 9000], (0,)),
        (nn.Dropout2D(0.25, "NHWC"), [90, 2, 2, 100], (1, 2)),
        (nn.Dropout3D(0.25), [90, 100, 2, 1, 2], (2, 3, 4)),
        (lambda x: F.dropout1d(x, 0.25), [90, 100, 2], (2,)),
    ],
)
def test_dropout_drops_whole_slices_and_keeps_the_mean(layer, shape, shared_axes):
    out = layer(gl.ones(shape)).numpy()
    np.testing.assert_allclose(np.unique(out), [0, 4 / 3])
    assert out.mean() == pytest.approx(1, abs=0.02) and not np.ptp(out, shared_axes).any()


@pytest.mark.parametrize("layer", [nn.AlphaDropout(0.3), nn.FeatureAlphaDropout(0.3)])
def test_alpha_dropout_keeps_the_moments(layer):
    out = layer(gl.randn([200, 100, 2])).numpy()
    assert (out.mean(), out.std()) == pytest.approx((0, 1), abs=0.03)
    assert np.isclose(out, np.median(out[out < -0.9])).mean() == pytest.approx(0.3, abs=0.02)


def test_random_slopes_fill_their_range():
    slopes = -F.rrelu(-gl.ones([5000]), 0.2, 0.4).numpy()
    assert (slopes.min(), slopes.mean(), slopes.max()) == pytest.approx((0.2, 0.3, 0.4), abs=0.005)


def test_hard_gumbel_samples_follow_the_softmax():
    samples = F.gumbel_softmax(
        gl.to_tensor([[0.1], [0.6], [0.3]]).log().tile([1, 9000]), hard=True, axis=0
    ).numpy()
    assert set(samples.flat) == {0, 1}
    np.testing.assert_allclose(samples.mean(1), [0.1, 0.6, 0.3], atol=0.02)


def test_an_initializer_takes_the_block_of_a_parameter():
    bias = nn.Linear(1, 2).bias
    initializer.Constant(3.0)(bias, bias.block)
    assert bias.tolist() == [3, 3] and not bias.stop_gradient


def test_gains():
    gains = [initializer.calculate_gain(*given) for given in (["tanh"], ["conv2d"], ["leaky_relu", 1])]
    assert gains == pytest.approx([5 / 3, 1, 1])
