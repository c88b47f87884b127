"""The functions that touch state or call back behave under `to_static` as they do eagerly."""

import pytest

import graphlift as gl
from tests.api.modes import assert_same


def draws(x):
    return gl.rand_like(x), gl.randint(0, 9, x.shape), gl.distribution.Normal(x, 1.0).sample([2])


def reseeds(x):
    gl.seed(9)
    return x + gl.randn(x.shape)


def writes_in_place(x):
    whole = x.clone().scale_(2).clip_(0, 5)
    row = whole[0]
    row.unsqueeze_(0).add_(1)
    return whole, row, (x + 1).reshape_([-1]), x.clone().zero_()


def squeezes(x):
    return x.squeeze(0), x.squeeze()


def calls_back(x):
    def by_sign(y):
        return y if y.sum() > 4 else -y

    with gl.amp.auto_cast():
        return gl.utils.map_structure(
            by_sign, {"a": x, "b": [gl.distributed.fleet.utils.recompute(by_sign, x)]}
        )


@pytest.mark.parametrize("function", [draws, reseeds, writes_in_place, squeezes, calls_back])
@pytest.mark.parametrize("spec", [None, [gl.static.InputSpec([None, 3])]], ids=["guards", "spec"])
def test_same_results_on_every_call(function, spec):
    def results(call):
        gl.seed(8)
        inputs = [gl.arange(rows * 3.0).reshape([rows, 3]) for rows in (2, 3, 1, 4, 1)]
        return [y.numpy() for x in inputs for y in gl.utils.flatten(call(x))]

    converted = gl.jit.to_static(function, spec, backend="numpy", full_graph=function is not reseeds)
    assert_same(results(converted), results(function), 1e-6)
