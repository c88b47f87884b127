"""Functions whose method changes with the size or the value, beyond what the table's small cases reach."""

import itertools
import math
import statistics

import numpy as np
import pytest

import graphlift as gl


def test_erfinv_is_accurate_in_the_tails():
    gaps = 2.0 ** -np.arange(1, 54)
    expected = [-statistics.NormalDist().inv_cdf(gap / 2) / math.sqrt(2) for gap in gaps]
    np.testing.assert_allclose(gl.erfinv(gl.to_tensor(1 - gaps)).numpy(), expected, rtol=2e-15)


def test_lgamma_is_accurate_on_both_sides_of_its_series():
    x = np.concatenate([np.linspace(-30.05, 30.05, 400), 10.0 ** np.arange(-300, 300, 20)])
    found = gl.lgamma(gl.to_tensor(x)).numpy()
    np.testing.assert_allclose(found, [math.lgamma(each) for each in x], rtol=1e-14, atol=2e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function, base, most", [(gl.log2, 2.0, 126), (gl.log10, 10.0, 37)])
def test_logarithms_are_whole_at_the_powers_of_their_base(dtype, function, base, most):
    exponents = range(-most, most + 1)
    x = gl.to_tensor([base**n for n in exponents], dtype)
    for each in (function, gl.jit.to_static(lambda x: function(x), full_graph=True)):
        assert each(x).tolist() == list(exponents)


def test_triangle_indices_of_every_small_shape():
    for rows, columns, offset in itertools.product((0, 1, 2, 5, 40), (0, 1, 3, 5, 33), range(-6, 7)):
        for name in ("tril_indices", "triu_indices"):
            found = getattr(gl, name)(rows, columns, offset).numpy()
            np.testing.assert_array_equal(found, getattr(np, name)(rows, offset, columns))


@pytest.mark.parametrize("width", [0, 1, 7, 8, 100])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_with_ties_and_nan(width, side):
    edges, values = np.arange(width) // 2 * 1.0, np.array([*np.arange(-1, 52, 0.5), np.nan, np.inf, -np.inf])
    found = gl.searchsorted(gl.to_tensor(edges), gl.to_tensor(values), side=side)
    np.testing.assert_array_equal(found.numpy(), np.searchsorted(edges, values, side))


@pytest.mark.parametrize("dtype, columns", [("float32", 70), ("float64", 3)])
@pytest.mark.parametrize("upper, transpose", list(itertools.product([False, True], repeat=2)))
def test_large_triangular_systems(dtype, columns, upper, transpose):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(2, 75, 75)) + 20 * np.eye(75)).astype(dtype), rng.normal(size=(75, columns))
    triangle = (np.triu(a) if upper else np.tril(a)).swapaxes(1, 2 if transpose else 1)
    found = gl.linalg.triangular_solve(gl.to_tensor(a), gl.to_tensor(b, dtype), upper, transpose).numpy()
    expected = np.linalg.solve(triangle, b.astype(dtype)[None])
    np.testing.assert_allclose(found, expected, rtol=0, atol=np.finfo(dtype).eps, strict=True)


def test_a_converted_pool_takes_a_window_wider_than_an_input_whose_size_varies():
    def pools(x):
        return gl.nn.functional.max_pool1d(x, 3, 2) + gl.nn.functional.avg_pool1d(x, 3, 2)

    spec = [gl.static.InputSpec([1, 1, None])]
    for converted in (
        gl.jit.to_static(pools, full_graph=True),
        gl.jit.to_static(pools, spec, full_graph=True),
    ):
        for length in (7, 6, 5, 4, 2, 3):
            x = gl.arange(length, dtype="float32").reshape([1, 1, -1])
            assert converted(x).tolist() == pools(x).tolist()


@pytest.mark.parametrize(
    "name, options",
    [("LSTM", {"proj_size": 2}), ("GRU", {"time_major": True}), ("SimpleRNN", {"activation": "relu"})],
)
def test_recurrent_layers_give_the_same_with_and_without_a_tape(name, options):
    layer, x = getattr(gl.nn, name)(3, 4, 2, "bidirect", **options), gl.randn([2, 5, 3])
    taped = gl.utils.flatten(layer(x))
    with gl.no_grad():
        bare = gl.utils.flatten(layer(x))
    assert not taped[0].stop_gradient
    for found, expected in zip(bare, taped, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-6, strict=True)


def test_create_parameter_is_reached_through_the_tensor_class():
    parameter = gl.Tensor.create_parameter([2, 3], "float64", is_bias=True)
    assert parameter.trainable and parameter.dtype == gl.float64 and parameter.tolist() == [[0] * 3] * 2


def test_erfinv_is_rounded_well_in_float32():
    x = gl.to_tensor(np.concatenate([np.linspace(-0.99, 0.99, 500), 1 - 2.0 ** -np.arange(1, 25)]), "float32")
    np.testing.assert_allclose(gl.erfinv(x).numpy(), gl.erfinv(x.astype("float64")).numpy(), rtol=6.1e-8)


def test_isin_among_many_members():
    members, x = np.array([*range(1, 300, 3), np.nan, np.inf]), np.array([*range(-2, 305), np.nan, np.inf])
    np.testing.assert_array_equal(
        gl.isin(gl.to_tensor(x), gl.to_tensor(members)).numpy(), np.isin(x, members)
    )


@pytest.mark.parametrize(
    "window, stride, dilation, groups",
    [
        ((3,), (1,), (2,), 1),
        ((4, 6), (2, 3), (1, 1), 2),
        ((4, 3), (2, 1), (1, 2), 1),
        ((2, 4, 2), (1, 2, 1), (1,) * 3, 2),
    ],
)
def test_a_transposed_convolution_of_a_large_input_is_the_adjoint_of_the_plain_one(
    window, stride, dilation, groups
):
    functional, rank = gl.nn.functional, len(window)
    options = {"stride": stride, "dilation": dilation, "groups": groups, "padding": 1}
    x, weight = gl.randn([2, 4, *[17] * rank], "float64"), gl.randn([4, 3, *window], "float64")
    spread = getattr(functional, f"conv{rank}d_transpose")(x, weight, **options)
    probe = gl.randn_like(spread)
    gathered = getattr(functional, f"conv{rank}d")(probe, weight, **options)
    assert (spread * probe).sum().item() == pytest.approx((x * gathered).sum().item(), abs=1e-8)


@pytest.mark.parametrize("mode, twin", [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")])
def test_edge_pads_crop_where_a_width_is_negative(mode, twin):
    x = np.arange(20.0).reshape(1, 1, 4, 5)
    expected = np.pad(x, [(0, 0), (0, 0), (3, 0), (0, 2)], twin)[..., :-2, 1:]
    found = gl.nn.functional.pad(gl.to_tensor(x), [-1, 2, 3, -2], mode)
    np.testing.assert_array_equal(found.numpy(), expected)
