import numpy as np
import pytest

from graphlift_runtime import ops
from tests.native.dense.harness import Model, every_target, swapped


def attend(model, queries, keys, values, adjust=lambda scores: scores):
    scores = model.emit(ops.Matmul(), queries, swapped(model, keys))
    scores = adjust(model.emit(ops.Mul(), scores, model.builder.constant(0.25, model.dtype)))
    weights = model.emit(ops.Softmax(scores.ndim - 1), scores)
    return model.emit(ops.Matmul(), weights, values), weights


def biased(model, *shape):
    return lambda scores: model.emit(ops.Add(), model.input(*shape), scores)


@every_target
def test_heads_with_a_bias(target):
    model = Model()
    operands = model.input(2, 3, 29, 20), model.input(2, 3, 131, 20), model.input(2, 1, 131, 70)
    mixed, _ = attend(model, *operands, biased(model, 2, 1, 1, 131))
    model.finish(mixed).check(target=target)
    assert "attention" in model.ops(target)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_masks_that_hide_whole_rows(dtype):
    model = Model(dtype)
    visible = model.builder.constant(np.tri(19, k=-1, dtype=bool))
    hidden = model.builder.constant(-np.inf, dtype)
    x = model.input(2, 19, 5)
    mixed, _ = attend(model, x, x, x, lambda scores: model.emit(ops.Where(), visible, scores, hidden))
    model.finish(mixed).check()
    assert "attention" in model.ops()


def test_infinities_and_nan():
    model = Model()
    operands = model.input(12, 8), model.input(20, 8), model.input(20, 8)
    model.finish(attend(model, *operands, biased(model, 12, 20))[0])
    queries, keys, values, bias = model.inputs()
    bias[1, 19], bias[2, 0], bias[3, 5], values[5, 2] = np.nan, np.inf, -np.inf, np.inf
    model.check([queries, keys, values, bias])


def test_symbolic_sizes():
    model = Model()
    operands = model.input("n", 2, "q", 16), model.input("n", 2, "k", 16), model.input("n", 2, "k", 16)
    model.finish(attend(model, *operands, biased(model, "q", "k"))[0])
    model.check(*(dict(zip("nqk", size)) for size in [(1, 1, 1), (2, 3, 0), (2, 0, 3), (3, 50, 129)]))
    assert "attention" in model.ops()


def test_weights_that_are_also_returned():
    model = Model()
    x = model.input(2, 30, 16)
    model.finish(*attend(model, x, x, x)).check()
    assert "attention" not in model.ops()
