import numpy as np
import pytest

from graphlift_runtime import ops
from tests.native.dense.harness import Model, every_target, swapped


def conv(model, x, outputs, window, stride=1, pad=0, dilation=1, groups=1, filters=None):
    rank = x.ndim - 2
    window = window if isinstance(window, tuple) else (window,) * rank
    pads = pad if isinstance(pad, tuple) else ((pad, pad),) * rank
    filters = (filters or model.weight)(outputs, x.shape[1] // groups, *window)
    return model.emit(ops.Conv((stride,) * rank, pads, (dilation,) * rank, groups), x, filters)


def pool(model, x, combine, size, stride, pad):
    rank = x.ndim - 2
    return model.emit(
        ops.Pool(combine, (size,) * rank, (stride,) * rank, ((pad, pad),) * rank, (1,) * rank), x
    )


def normalized(model, x):
    scaled = model.emit(ops.Mul(), x, model.weight(x.shape[1], 1, 1))
    shifted = model.emit(ops.Add(), scaled, model.weight(x.shape[1], 1, 1))
    return model.emit(ops.Maximum(), shifted, model.builder.constant(0, model.dtype))


def network(model, x):
    x = pool(model, normalized(model, conv(model, x, 16, 5, stride=2, pad=2)), "max", 3, 2, 1)
    wide = normalized(model, conv(model, normalized(model, conv(model, x, 40, 1)), 40, 3, pad=1, groups=40))
    x = model.emit(ops.Add(), x, conv(model, wide, 16, 1))
    x = model.emit(ops.Concat(1), x, conv(model, x, 20, 3, pad=1))
    return model.emit(ops.Sum((2, 3)), conv(model, x, 24, 3, stride=2, pad=1))


@every_target
def test_direct(target):
    model = Model()
    x = model.input(2, 24, 11, 13)
    model.finish(
        conv(model, model.input(2, 3, 17, 19), 20, 7, stride=2, pad=3),
        conv(model, model.input(3, 1, 9, 8), 5, (2, 3), pad=((0, 1), (2, 0)), dilation=2),
        conv(model, model.input(3, 2, 9, 1), 5, (3, 1), pad=1),
        conv(model, x, 70, 3, stride=2, pad=1),
        conv(model, x, 9, (2, 3), pad=((0, 2), (4, 1)), dilation=2),
        conv(model, x, 33, 1),
        conv(model, x, 16, 1, stride=2),
    ).check(target=target)


@every_target
def test_winograd(target):
    model = Model()
    model.finish(
        conv(model, model.input(2, 16, 16, 16), 16, 3, pad=1),
        conv(model, model.input(1, 37, 23, 18), 83, 3, pad=((0, 1), (3, 2))),
        conv(model, model.input(1, 64, 7, 7), 130, 3, pad=1),
        conv(model, model.input(1, 24, 20, 20), 13, 3),
    ).check(target=target)
    assert model.ops(target).count("winograd_conv") == 4


@every_target
def test_groups(target):
    model = Model()
    x = model.input(2, 24, 7, 9)
    kinds = [(42, 2), (12, 6), (72, 24), (24, 12), (24, 6), (24, 3), (24, 8)]
    model.finish(*(conv(model, x, n, 3, pad=1, groups=g) for n, g in kinds)).check(target=target)


@every_target
def test_depthwise(target):
    model = Model()
    x = model.input(2, 21, 9, 23)
    model.finish(
        conv(model, x, 21, 3, pad=1, groups=21),
        conv(model, x, 21, 5, stride=2, pad=((1, 2), (7, 0)), groups=21),
        conv(model, model.input(1, 16, 2, 2), 16, 3, pad=2, dilation=2, groups=16),
    ).check(target=target)


@pytest.mark.parametrize("space", [(19,), (4, 5, 6)])
def test_one_and_three_dimensions(space):
    model = Model()
    x = conv(model, model.input(2, 10, *space), 12, 3, pad=1)
    model.finish(conv(model, x, 12, 3, pad=1, groups=12), pool(model, x, "add", 2, 2, 1)).check()


def test_filters_that_are_inputs():
    model = Model()
    x = model.input(3, 16, 8, 8)
    model.finish(*(conv(model, x, 16, 3, pad=1, groups=g, filters=model.input) for g in (1, 16))).check()


@every_target
def test_changes_of_layout(target):
    model = Model()
    inputs = model.input(2, 37, 5, 9), model.input(1, 70, 3, 3), model.input("n", 16, "h", "w")
    model.finish(*(model.emit(ops.Add(), x, conv(model, x, x.shape[1], 1)) for x in inputs))
    model.check(dict(n=2, h=7, w=5), dict(n=1, h=1, w=1), target=target)
    assert model.ops(target).count("swap_axes") == 6


@pytest.mark.parametrize("batch", [5, "n"])
def test_windows_are_multiplied_where_they_lie(batch):
    model = Model()
    windows = model.emit(ops.Windows((3, 2), (2, 1), (1, 2)), model.input(batch, 10, 13, 12))
    grad = model.input(batch, 21, 6, 10)
    places = grad.shape[0] * 60
    columns = model.emit(ops.Reshape((1, 60, places)), model.emit(ops.Transpose((1, 4, 5, 0, 2, 3)), windows))
    rows = model.emit(ops.Reshape((1, 21, places)), model.emit(ops.Transpose((1, 0, 2, 3)), grad))
    products = [model.emit(ops.Matmul(), a, swapped(model, b)) for a, b in [(rows, columns), (columns, rows)]]
    model.finish(*products).check(*(dict(n=n) for n in (0, 1, 7)))
    assert "folded_matmul" in model.ops() and "packed_matmul" not in model.ops()


@pytest.mark.parametrize("height", [5, "h"])
def test_transposed_convolution(height):
    model = Model()
    x = conv(model, model.input(2, 9, height, 4), 12, 1)
    rows = x.shape[2]
    blocks = model.emit(
        ops.Matmul(), model.weight(1, 60, 12), model.emit(ops.Reshape((2, 1, 12, rows * 4)), x)
    )
    windows = model.emit(
        ops.Transpose((0, 1, 4, 5, 2, 3)), model.emit(ops.Reshape((2, 10, 3, 2, rows, 4)), blocks)
    )
    image = model.emit(ops.Fold((2 * rows + 1, 9), (2, 2), (1, 2)), windows)
    model.finish(conv(model, image, 8, 1)).check(dict(h=1), dict(h=6))
    assert model.ops().count("swap_axes") == 2


def test_ops_between_convolutions():
    model = Model()
    x = conv(model, model.input(2, 9, 6, 8), 12, 1)
    windows = model.emit(ops.Windows((2, 3), (2, 1), (1, 1)), x)
    peaks = model.emit(ops.Reshape((2, 12, 3, 6, 1, 1)), model.emit(ops.Max((4, 5)), windows))
    spread = model.emit(ops.Expand(x.shape), model.input(12, 1, 8))
    reductions = [ops.Sum(axes) for axes in [(0,), (1,), (2,), (0, 2), (0, 1), (1, 3), (2, 3), (0, 2, 3)]]
    others = ops.Normalize((0, 2, 3), 1e-5), ops.Softmax(1), ops.Reshape((2, 12, 48)), ops.Reshape((24, 48))
    model.finish(
        *(model.emit(op, x) for op in (*reductions, *others)),
        model.emit(ops.Fold((6, 8), (2, 1), (1, 1)), model.emit(ops.Sub(), windows, peaks)),
        model.emit(ops.Mul(), spread, x),
        windows,
    ).check()


@pytest.mark.parametrize("batch", [5, "n"])
def test_large_images_go_one_at_a_time(batch):
    model = Model()
    x, gate = model.input(batch, 3, 40, 41), model.input(batch, 48, 1, 1)
    wide = model.emit(ops.Mul(), normalized(model, conv(model, x, 48, 3, pad=1)), gate)
    narrow = pool(model, conv(model, wide, 8, 1), "max", 2, 2, 0)
    model.finish(narrow, model.emit(ops.Sum((0, 1)), conv(model, narrow, 9, 3)))
    model.check(*(dict(n=n) for n in (0, 1, 3)))
    assert "while" in model.ops()


def test_no_loop_where_the_large_activations_are_kept():
    model = Model()
    wide = conv(model, model.input(5, 3, 40, 41), 48, 3)
    assert "while" not in model.finish(wide, conv(model, wide, 8, 1)).ops()


def bottleneck(model, x, wide, outputs, window, **geometry):
    y = normalized(model, conv(model, x, wide, 1))
    y = conv(model, y, wide, window, groups=wide, **geometry)
    is_negative = model.emit(ops.Less(), y, model.builder.constant(0, model.dtype))
    y = model.emit(ops.Where(), is_negative, model.emit(ops.Mul(), y, model.weight(1)), y)
    return conv(model, y, outputs, 1)


@every_target
def test_bottlenecks(target):
    model = Model()
    x = model.input(2, 10, 19, 17)
    model.finish(
        model.emit(ops.Add(), x, bottleneck(model, x, 37, 10, 3, pad=1)),
        bottleneck(model, x, 48, 20, (5, 2), stride=2, pad=((7, 6), (0, 3)), dilation=2),
        bottleneck(model, model.input(1, 3, 70, 16), 16, 5, 1, stride=3),
    )
    x, tall = model.inputs()
    x[0, 3, 9, 0], x[1, 0, 18, 16] = np.inf, np.nan
    model.check([x, tall], target=target)
    assert model.ops(target).count("bottleneck") == 3


def test_symbolic_bottleneck():
    model = Model()
    model.finish(bottleneck(model, model.input("n", 8, "h", "w"), 24, 8, 3, stride=2, pad=1))
    model.check(*(dict(zip("nhw", size)) for size in [(1, 1, 1), (0, 4, 4), (2, 3, 30), (1, 140, 9)]))
    assert "bottleneck" in model.ops()


def test_symbolic_filters():
    model = Model()
    product = model.emit(ops.Conv((1,), ((1, 1),), (1,)), model.input(2, "c", 9), model.input("n", "c", 3))
    model.finish(product).check(dict(c=5, n=7), dict(c=0, n=2))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_network(dtype):
    model = Model(dtype)
    model.finish(network(model, model.input(2, 3, 45, 50))).check()


def test_activations_stay_channels_last():
    model = Model()
    assert model.finish(network(model, model.input(2, 3, 45, 50))).ops().count("swap_axes") == 0


def test_symbolic_sizes():
    model = Model()
    model.finish(network(model, model.input("n", 3, "h", "w")))
    model.check(*(dict(zip("nhw", size)) for size in [(1, 1, 1), (0, 9, 9), (3, 30, 7), (1, 61, 75)]))


@pytest.mark.parametrize("groups", [1, 16])
def test_infinities_and_nan(groups):
    model = Model()
    x = conv(model, model.input(1, 16, 14, 15), 16, 3, pad=1, groups=groups)
    model.finish(x, pool(model, x, "max", 3, 2, 1))
    (image,) = model.inputs()
    image[0, 3, 0, 0], image[0, 5, 7, 8], image[0, 9, 13, 2] = np.inf, -np.inf, np.nan
    model.check([image])
    model.weights[0][2, 0, 0, 0] = np.inf
    model.check()
