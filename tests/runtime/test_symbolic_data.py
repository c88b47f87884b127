"""Sizes stay exact through small tensors, and whole sub-graphs agree however they are run."""

import numpy as np
import pytest

import graphlift as gl
from graphlift.nn import functional as F
from graphlift_runtime.backends import compile_program
from graphlift_runtime.optimize import decompose
from tests.api.modes import assert_same, record_program


def type_of(call):
    program, _ = record_program(call, ("float32", ["n", "m", 4]))
    return program.outputs[0].type


@pytest.mark.parametrize(
    ("shape", "value", "dtype", "data"),
    [
        ([], 3, "int64", (3,)),
        ([2], 3.0, "float32", (3, 3)),
        ([128], 7, "int32", (7,) * 128),
        ([1], 3.5, "int64", (3,)),
        ([2], 3.5, "float32", None),
        ([129], 7, "int64", None),
        ([1, 1], 7, "int64", None),
    ],
)
def test_data_of_full(shape, value, dtype, data):
    result = type_of(lambda x: gl.full(shape, value, dtype))
    assert (result.shape, result.data) == (tuple(shape), data)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda x: x.reshape(gl.concat([gl.shape(x)[:1], gl.full([1], -1, "int64")])), "f32[n, 4 * m]"),
        (
            lambda x: x.reshape(gl.stack([gl.shape(x)[0] * gl.shape(x)[1], gl.numel(x[0, 0])])),
            "f32[m * n, 4]",
        ),
        (
            lambda x: gl.ones(gl.shape(x).astype("int32").gather(gl.to_tensor([1, 0])) + 1),
            "f32[m + 1, n + 1]",
        ),
        (lambda x: gl.zeros([1]).expand(gl.full([2], x.shape[1], "int64")), "f32[m, m]"),
        (lambda x: x.tile(gl.shape(x) // gl.to_tensor([1, 2, 2])), "f32[n * n, m * (m // 2), 8]"),
        (lambda x: gl.arange(gl.shape(x)[0]), "i64[n]"),
        (lambda x: gl.arange(0, x.shape[1], 2), "i64[(m + 1) // 2]"),
        (lambda x: x[:, ::2].flatten(1), "f32[n, 4 * ((m + 1) // 2)]"),
        (lambda x: x.masked_select(x > 0).reshape([-1, 1]), "f32[d0, 1]"),
        (lambda x: x.nonzero(), "i64[d0, 3]"),
    ],
)
def test_sizes_stay_exact(call, text):
    assert str(type_of(call)) == text


def dropout_conv_squeeze(x, filters):
    return F.conv2d(F.dropout(x, 0.4), filters).squeeze([2, 3])


def reshape_around_transpose(x):
    windows = x.reshape([gl.shape(x)[0], 2, 3, 2, 2, 4]).transpose([0, 1, 3, 2, 4, 5])
    return windows.reshape([gl.full([1], -1, "int32"), 6, 4])


def overlaps(a, b):
    a, b = a.unsqueeze(1), b.unsqueeze(0)
    shared = (gl.minimum(a[..., 2:], b[..., 2:]) - gl.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).clip(0).prod(-1) + 1)


def picked_rows(table, ids, scores):
    first = gl.concat([gl.full([1, gl.shape(ids)[1], 1], 0, "int64")])
    rows = gl.gather_nd(table, gl.concat([first, ids], 2))
    keep = scores > 0
    return gl.masked_select(rows, keep.unsqueeze(2).expand_as(rows)).reshape([-1, 4]), scores + keep


SUBGRAPHS = [
    (dropout_conv_squeeze, ("float32", ["n", 8, 1, 1]), ("float32", [5, 8, 1, 1])),
    (reshape_around_transpose, ("float32", ["n", 24, 4])),
    (overlaps, ("float32", ["n", 4]), ("float32", ["m", 4])),
    (picked_rows, ("float32", [1, 3, 4]), ("int64", [1, "n", 1]), ("float32", [1, "n"])),
]


@pytest.mark.parametrize("subgraph", SUBGRAPHS, ids=lambda subgraph: subgraph[0].__name__)
@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("prepare", [lambda program: program, decompose], ids=["whole", "decomposed"])
def test_subgraph_agrees_with_eager_mode(subgraph, backend, prepare):
    call, *types = subgraph
    gl.seed(5)
    program, weights = record_program(call, *types)
    run, rng = compile_program(prepare(program), backend).bind(weights), np.random.default_rng(0)
    for sizes in ({"n": 7, "m": 3}, {"n": 1, "m": 1}, {"n": 0, "m": 2}):
        arrays = [
            rng.uniform(-3, 3, [sizes.get(n, n) for n in shape]).astype(dtype) for dtype, shape in types
        ]
        gl.seed(5)
        expected = gl.utils.flatten(call(*map(gl.to_tensor, arrays)))
        assert_same(run(*arrays), [tensor.numpy() for tensor in expected], 1e-5)
