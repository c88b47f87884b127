import numpy as np
import pytest

from graphlift_runtime import native, ops
from graphlift_runtime.errors import RunError
from graphlift_runtime.ir import INT64, TensorType
from tests.native.dense.harness import Model, every_target, swapped


def dense_layer(model, x, columns):
    product = model.emit(ops.Matmul(), x, model.weight(x.shape[-1], columns))
    shifted = model.emit(ops.Add(), product, model.weight(columns))
    return model.emit(ops.Maximum(), shifted, model.builder.constant(0, model.dtype))


@every_target
def test_weights_of_every_shape(target):
    model = Model()
    shapes = [(1, 16, 16), (1, 259, 203), (1, 33, 3), (8, 127, 131), (67, 301, 100), (810, 5, 24), (9, 40, 1)]
    model.finish(*(dense_layer(model, model.input(m, k), n) for m, k, n in shapes)).check(target=target)


def test_large_weights_are_packed_by_several_threads():
    model = Model()
    x, shared = model.input(5, 1100), model.weight(1000, 1100)
    products = [
        model.emit(ops.Matmul(), x, right) for right in (swapped(model, shared), model.weight(1100, 999))
    ]
    model.finish(*products, model.emit(ops.Matmul(), products[0], shared)).check()


def test_weights_are_packed_ahead_of_the_call():
    model = Model()
    names = model.finish(dense_layer(model, model.input(2, 9, 40), 50)).ops()
    assert "packed_matmul" in names and "pack" not in names


@every_target
@pytest.mark.parametrize("m, k, n", [(2, 37, 21), (45, 70, 83)])
def test_transposed_operands(target, m, k, n):
    model = Model()
    lefts = model.input(m, k), swapped(model, model.input(k, m))
    rights = model.input(k, n), swapped(model, model.input(n, k))
    model.finish(*(model.emit(ops.Matmul(), a, b) for a in lefts for b in rights)).check(target=target)


@pytest.mark.parametrize("dtype", ["float64", "int32", "int64"])
def test_other_dtypes(dtype):
    model = Model(dtype)
    x, y = model.input(35, 50), model.input(3, 50)
    products = [model.emit(ops.Matmul(), a, swapped(model, x)) for a in (x, y)]
    model.finish(dense_layer(model, x, 43), *products).check()


def test_batches_broadcast():
    model = Model()
    pairs = [((3, 1, 30, 40), (4, 40, 170)), ((5, 7), (2, 3, 7, 9)), ((2, 6, 19), (2, 19, 1))]
    products = [model.emit(ops.Matmul(), model.input(*a), model.input(*b)) for a, b in pairs]
    model.finish(*products, model.emit(ops.Matmul(), model.weight(30, 9), model.input(2, 9, 20))).check()


def test_strided_and_reversed_operands():
    model = Model()
    x = model.input(90, 120)
    left = model.emit(ops.Slice((ops.Span(89, 30, -3), ops.Span(1, 40, 2))), x)
    right = model.emit(ops.Slice((ops.Span(0, 40, 2), ops.Span(119, 110, -1))), x)
    model.finish(model.emit(ops.Matmul(), left, right)).check()


@every_target
def test_symbolic_sizes(target):
    model = Model()
    x = model.input("m", "k")
    rights = model.input("k", "n"), swapped(model, model.input("n", "k"))
    row = model.input(2, 1, "k")
    products = [model.emit(ops.Matmul(), a, b) for a in (x, row) for b in rights]
    model.finish(*products, dense_layer(model, model.input("m", 150), 70))
    sizes = [(1, 1, 1), (0, 3, 4), (3, 0, 4), (3, 4, 0), (2, 17, 64), (4, 200, 65), (333, 131, 150)]
    model.check(*(dict(zip("mkn", size)) for size in sizes), target=target)


def test_sizes_that_disagree_are_refused():
    model = Model()
    model.finish(model.emit(ops.Matmul(), model.input(30, "k"), model.weight(8, 5)))
    run = native.compile_program(model.program).bind(model.weights)
    with pytest.raises(RunError, match="cannot multiply"):
        run(np.ones((30, 7), "float32"))


def test_an_embedding_times_a_weight_is_looked_up():
    model = Model()
    tokens = model.builder.input(TensorType(INT64, (2, 3)))
    model.finish(dense_layer(model, model.emit(ops.Gather(0), model.weight(11, 20), tokens), 30))
    model.check([np.array([[0, 10, -1], [3, 3, -11]])])
    assert not any("matmul" in name for name in model.ops())
    with pytest.raises(RunError, match="11"):
        native.compile_program(model.program).bind(model.weights)(np.full((2, 3), 11))


def test_empty_depth_gives_zeros():
    model = Model()
    model.finish(dense_layer(model, model.input(30, 0), 20)).check()


def test_infinities_and_nan_stay_in_their_rows_and_columns():
    model = Model()
    model.finish(model.emit(ops.Matmul(), model.input(31, 21), model.weight(21, 37)))
    (x,) = model.inputs()
    x[3, 4], x[30, 20], x[7, 0], model.weights[0][0, 36] = np.inf, np.nan, 0, -np.inf
    model.check([x])


@every_target
@pytest.mark.parametrize("m, k, n", [(50, 333, 270), (301, 70, 260), (640, 90, 300)])
def test_large_operands_that_change_with_each_call(target, m, k, n):
    """Threads pack their own panels, unless there are many rows; a transposed left operand is copied."""
    model = Model()
    left, rights = swapped(model, model.input(k, m)), (model.input(k, n), swapped(model, model.input(n, k)))
    added = model.input(m, n)
    model.finish(*(model.emit(ops.Add(), model.emit(ops.Matmul(), left, x), added) for x in rights))
    model.check(target=target)
    assert ("packing_matmul" in model.ops(target)) == (m < 640) and "swap_axes" in model.ops(target)
