"""Random tensors have the right distribution, and a seed gives the same ones in every backend."""

import math
import multiprocessing

import numpy as np
import pytest

import graphlift as gl
from graphlift_runtime.backends import compile_program
from tests.api.modes import assert_same, record_program

COUNT = 20_000
FLAT = (0.5, 12**-0.5)
# name -> (values like x, dtype, mean, standard deviation)
DRAWS = {
    "rand": (lambda x: gl.rand(x.shape), "float32", *FLAT),
    "rand float64": (lambda x: gl.rand_like(x, dtype="float64"), "float64", *FLAT),
    "uniform": (lambda x: gl.uniform(x.shape, min=-1, max=3), "float32", 1, 4 * FLAT[1]),
    "uniform with a seed": (lambda x: gl.uniform(x.shape, seed=7), "float32", *FLAT),
    "uniform_": (lambda x: x.clone().uniform_(1, 2), "float32", 1.5, FLAT[1]),
    "randn": (lambda x: gl.randn(x.shape), "float32", 0, 1),
    "randn_like": (lambda x: gl.randn_like(x, "float64"), "float64", 0, 1),
    "standard_normal": (lambda x: gl.standard_normal(x.shape), "float32", 0, 1),
    "normal": (lambda x: gl.normal(2, 3, x.shape), "float32", 2, 3),
    "normal of tensors": (lambda x: gl.normal(x, x * 2), "float32", 0.25, 0.5),
    "normal_": (lambda x: gl.normal_(x.clone(), std=2), "float32", 0, 2),
    "gaussian": (lambda x: gl.tensor.gaussian(x.shape, 1, 2), "float32", 1, 2),
    "log_normal": (lambda x: gl.log_normal(1, 0.5, x.shape).log(), "float32", 1, 0.5),
    "log_normal_": (lambda x: x.clone().log_normal_(0, 1).log(), "float32", 0, 1),
    "exponential_": (lambda x: x.clone().exponential_(2), "float32", 0.5, 0.5),
    "cauchy_": (lambda x: x.clone().cauchy_().atan() / math.pi + 0.5, "float32", *FLAT),
    "randint": (lambda x: gl.randint(-1, 2, x.shape), "int64", 0, (2 / 3) ** 0.5),
    "randint of 60 bits": (lambda x: gl.randint(2**60, shape=x.shape), "int64", 2**59, 2**60 * FLAT[1]),
    "randint_like": (lambda x: gl.randint_like(x, 2), "float32", 0.5, 0.5),
    "bernoulli": (lambda x: gl.bernoulli(x), "float32", 0.25, 0.1875**0.5),
    "bernoulli_": (lambda x: x.clone().bernoulli_(0.5), "float32", 0.5, 0.5),
    "multinomial": (
        lambda x: gl.multinomial(gl.to_tensor([3.0, 0, 1]), x.shape[0], True),
        "int64",
        0.5,
        0.75**0.5,
    ),
    "multinomial once": (lambda x: gl.multinomial(gl.stack([x, x * 3], 1))[:, 0], "int64", 0.75, 0.1875**0.5),
    "Normal": (lambda x: gl.distribution.Normal(x, 2.0).sample(), "float32", 0.25, 2),
    "Uniform": (lambda x: gl.distribution.Uniform(0, 1).sample(x.shape), "float32", *FLAT),
    "Categorical": (
        lambda x: gl.distribution.Categorical([0, math.log(3)]).sample(x.shape),
        "int64",
        0.75,
        0.1875**0.5,
    ),
}


@pytest.mark.parametrize("name", DRAWS)
def test_distribution(name):
    draw, dtype, mean, deviation = DRAWS[name]
    gl.seed(1)
    values = draw(gl.full([COUNT], 0.25)).numpy()
    assert (values.shape, values.dtype) == ((COUNT,), dtype)
    scaled = (values - mean) / deviation
    assert (
        abs(scaled.mean()) < 0.03
        and abs(scaled.std() - 1) < 0.03
        and abs(np.mean(scaled[1:] * scaled[:-1])) < 0.03
    )


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_every_backend_draws_what_eager_mode_does(backend):
    def call(x):
        return [draw(x) for draw, *_ in DRAWS.values()] + [gl.randperm(x.shape[0])]

    gl.seed(2)
    program, weights = record_program(call, ("float32", ["n"]))
    x = gl.full([37], 0.25)
    assert_same(
        compile_program(program, backend).bind(weights)(x.numpy()), [y.numpy() for y in call(x)], 1e-5
    )


def test_seeds_and_states():
    def stream(seed):
        gl.manual_seed(seed)
        return [gl.rand([]).item() for _ in range(50)]

    assert stream(3) == stream(3) and len({*stream(3), *stream(4), *stream(-3)}) == 150
    state, first = gl.get_rng_state(), gl.randn([3]).tolist()
    gl.set_rng_state(state)
    assert gl.randn([3]).tolist() == first != gl.randn([3]).tolist()


def test_samples_without_replacement():
    gl.seed(4)
    order = gl.randperm(50).tolist()
    assert sorted(order) == list(range(50)) != order
    weights = gl.to_tensor([1.0, 0.0, 2.0, 3.0])
    assert sorted(gl.multinomial(weights, 3).tolist()) == [0, 2, 3]
    with pytest.raises(ValueError, match="too few weights"):
        gl.multinomial(weights, 4)


def test_half_floats_stay_below_one():
    gl.seed(5)
    assert gl.rand([COUNT], "float16").max().item() < 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_has_its_own_stream():
    gl.seed(6)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(gl.get_rng_state) != gl.get_rng_state()
