"""Each op's gradient against finite differences, to first and second order, eagerly and compiled."""

import numpy as np
import pytest

import graphlift as gl
from graphlift.autograd.programs import DifferentiableProgram
from graphlift.autograd.rules import RULES, SPARSE_RULES
from graphlift.tensor.core import Recorder, apply, as_tensor, setting, wrap
from graphlift_runtime import ops
from graphlift_runtime.ir import OPS, TensorType, verify
from graphlift_runtime.ops import Span

RNG = np.random.default_rng(0)


def real(*shape):
    """Away from zero and the whole numbers, where several ops have corners."""
    return RNG.uniform(0.15, 0.85, shape) * RNG.choice([-1, 1], shape)


def positive(*shape):
    return RNG.uniform(0.5, 2, shape)


def complex_(*shape):
    return real(*shape) + 1j * real(*shape)


def ints(*values):
    return np.array(values, "int64")


UNARY = "Neg Abs Sign Floor Ceil Round Trunc Exp Expm1 Log1p Sin Cos Tan Asin Acos Tanh Erf Sigmoid"
BINARY = "Add Sub Mul Div Maximum Minimum Atan2 Mod FloorDiv"
COMBINERS = ("add", "mul", "max", "min")
CASES = [
    *[(getattr(ops, name)(), real(2, 3)) for name in UNARY.split()],
    *[(getattr(ops, name)(), real(2, 1, 3), real(4, 1)) for name in BINARY.split()],
    *[(op(), complex_(3)) for op in (ops.Abs, ops.Exp, ops.Log, ops.Sqrt, ops.Sin, ops.Real, ops.Imag)],
    *[(op(), complex_(2, 2), complex_(2, 2)) for op in (ops.Mul, ops.Div, ops.Pow, ops.Matmul)],
    (ops.Sqrt(), positive(3)),
    (ops.Log(), positive(3)),
    (ops.Pow(), positive(2, 3), real(3)),
    (ops.Complex(), real(2, 3), real(3)),
    (ops.Cast(np.dtype("complex128")), real(3)),
    (ops.Cast(np.dtype("float64")), complex_(3)),
    (ops.Where(), real(2, 3) > 0, real(3), real(2, 1)),
    (ops.Reshape((3, 2)), real(2, 3)),
    (ops.Conform((2, 3)), real(2, 3)),
    (ops.Transpose((1, 2, 0)), real(2, 3, 4)),
    (ops.Expand((2, 3, 4)), real(3, 1)),
    (ops.Concat(1), real(2, 1), real(2, 3), real(2, 0), real(2, 2)),
    (ops.Pad(((1, 0), (2, 1))), real(2, 3), real()),
    (ops.Windows((2, 3), (2, 1), (1, 2)), real(2, 5, 6)),
    (ops.Fold((5,), (2,), (1,)), real(2, 2, 3)),
    (ops.Slice((-1, Span(4, 2, -2))), real(3, 5)),
    (ops.Slice((Span(1, 2), Span(0, 3))), real(3, 5)),
    (ops.SetValue((Span(0, 2), Span(1, 2, 2))), real(3, 5), real(2)),
    (ops.Gather(1), real(2, 4, 3), ints(3, 0, -1)),
    (ops.Gather(0), real(3, 4, 2), ints(0, 2)[:, None], ints(1, 1, 3)),
    *[(ops.Scatter(1, how), real(2, 4, 2), real(2, 4, 1), ints(3, 0, -1, 0)) for how in ("set", *COMBINERS)],
    *[(op((0, 2), keep), real(2, 3, 4)) for op in (ops.Sum, ops.Prod, ops.Max) for keep in (False, True)],
    (ops.Min((1,)), real(2, 3)),
    (ops.Peak((1,)), real(2, 3)),
    (ops.Prod((1,)), np.array([[2.0, 0, 3], [0, 0, 1.5]])),
    *[(ops.Cumulate(1, how), real(2, 5)) for how in COMBINERS],
    (ops.Softmax(0), real(3, 2)),
    (ops.Normalize((0, 2), 1e-3), real(2, 3, 4)),
    (ops.Matmul(), real(2, 3, 4), real(4, 2)),
    (ops.Matmul(), real(3, 1, 2, 4), real(2, 4, 3)),
    (ops.Matmul(), real(2, 4), real(3, 4, 2)),
    (ops.Conv((1, 1), ((1, 1), (0, 2)), (1, 2), 2), real(2, 4, 4, 5), real(6, 2, 3, 2)),
    (ops.Conv((2, 3), ((1, 0), (1, 1)), (2, 1), 2), real(2, 4, 6, 7), real(2, 2, 2, 3)),
    (ops.Conv((2, 2), ((1, 1), (1, 1)), (1, 1)), real(2, 3, 6, 5), real(4, 3, 3, 3)),
    (ops.Conv((2, 2), ((0, 0), (0, 0)), (1, 1)), real(2, 3, 4, 5), real(2, 3, 1, 1)),
    (ops.Conv((1, 1), ((1, 1), (1, 1)), (1, 1), 3), real(2, 3, 4, 4), real(3, 1, 3, 3)),
    (ops.Conv((1,), ((3, 3),), (1,)), real(1, 2, 4), real(3, 2, 2)),
    *[(ops.Pool(how, (3, 2), (2, 1), ((1, 1), (0, 1)), (1, 1)), real(2, 5, 4)) for how in ("max", "add")],
    *[(ops.Pool(how, (2, 2), (2, 2), ((0, 0), (0, 0)), (1, 1)), real(2, 5, 4)) for how in ("max", "add")],
    (ops.Solve(), real(2, 3, 3) + 2 * np.eye(3), real(3, 2)),
    (ops.Slogdet(), real(2, 3, 3) + 2 * np.eye(3)),
    (ops.Cholesky(), real(2, 3, 3) + 3 * np.eye(3)),
    *[(op, real(2, 3, 3)) for op in (ops.Eigh(), ops.Eigh(vectors=False))],
    (ops.Svd(vectors=False), real(2, 4, 3)),
    *[(op(), real(2, *shape)) for op in (ops.Qr, ops.Svd) for shape in ((4, 3), (2, 4))],
    (ops.Fourier(1), complex_(2, 3)),
]
# These give no float, or make one from no float.
NO_GRADIENT = """
    all_true and any_true arg_max arg_min argsort bind check constant dim_value equal iota less less_equal
    list_length nonzero not not_equal or report require seed shift_left shift_right uniform xor
"""
# `test_programs.py` checks these.
STRUCTURAL = "cond while list_of list_append list_get list_set list_delete list_concat"


def test_each_differentiable_op_has_a_rule_and_a_case():
    wanted = set(OPS) - set(NO_GRADIENT.split()) - set(STRUCTURAL.split())
    assert {op.name for op in (*RULES, *SPARSE_RULES)} == wanted
    assert {case[0].name for case in CASES} == wanted - {"with_gradient_of"}


def applied(op, x, *others):
    return apply(op, x + x.mT if isinstance(op, ops.Cholesky | ops.Eigh) else x, *others)


def like(rng, array):
    return rng.normal(size=array.shape) + (
        1j * rng.normal(size=array.shape) if array.dtype.kind == "c" else 0
    )


def leaves(arrays):
    return [gl.to_tensor(array, stop_gradient=array.dtype.kind not in "fc") for array in arrays]


def projected(results):
    """One real number that depends on every element of the results, and not linearly."""
    rng, total = np.random.default_rng(1), 0
    for result in results if isinstance(results, tuple | list) else [results]:
        term = result * as_tensor(like(rng, result.numpy()))
        total = total + (apply(ops.Real(), term) if term.np_dtype.kind == "c" else term).sin().sum()
    return total


def gradients(function, tensors, **options):
    return gl.grad(function(*tensors), [x for x in tensors if not x.stop_gradient], **options)


def assert_matches_differences(function, arrays, step=1e-6):
    rng = np.random.default_rng(2)
    inexact = [at for at, array in enumerate(arrays) if array.dtype.kind in "fc"]
    for at, grad in zip(inexact, gradients(function, leaves(arrays)), strict=True):
        assert (grad.np_dtype, grad.dims) == (arrays[at].dtype, arrays[at].shape)
        direction = like(rng, arrays[at])
        ahead, behind = (
            float(function(*leaves([*arrays[:at], arrays[at] + shift * direction, *arrays[at + 1 :]])))
            for shift in (step, -step)
        )
        slope = np.vdot(grad.numpy(), direction).real
        assert slope == pytest.approx((ahead - behind) / (2 * step), rel=1e-6, abs=1e-7)


def each_case(test):
    return pytest.mark.parametrize("case", CASES, ids=[case[0].name for case in CASES])(test)


@each_case
def test_first_order(case):
    op, *arrays = case
    assert_matches_differences(lambda *xs: projected(applied(op, *xs)), arrays)


@each_case
def test_second_order(case):
    op, *arrays = case

    def slope(*xs):
        grads = gradients(lambda *xs: projected(applied(op, *xs)), xs, create_graph=True)
        return projected(grads) + projected([x for x in xs if not x.stop_gradient])

    assert_matches_differences(slope, arrays)


def compiled(function, arrays, backend):
    """`function` as a Program in which the first size of each operand is a symbol, unless it is 1."""
    recorder = Recorder()
    builder, inputs = recorder.builder, []
    for array in arrays:
        first = [size if size == 1 else builder.symbol().dim for size in array.shape[:1]]
        inputs.append(wrap(builder.input(TensorType(array.dtype, (*first, *array.shape[1:])))))
    with setting(recorder=recorder):
        results = function(*inputs)
    outputs = [x._data for x in (results if isinstance(results, tuple) else [results])]
    needing = [array.dtype.kind in "fc" for array in arrays]
    program = DifferentiableProgram(builder.finish(outputs), backend, needing, [True] * len(outputs))
    verify(program.split.forward)
    verify(program.split.backward)
    return program


@each_case
def test_compiled_with_unknown_sizes(case):
    op, *arrays = case
    # The native backend has kernels of its own for the gradients of these.
    backend = "native" if isinstance(op, ops.Matmul | ops.Conv | ops.Pool) else "numpy"
    program = compiled(lambda *xs: applied(op, *xs), arrays, backend)
    found = gradients(lambda *xs: projected(program(*xs)), leaves(arrays))
    for grad, wanted in zip(found, gradients(lambda *xs: projected(applied(op, *xs)), leaves(arrays))):
        np.testing.assert_allclose(grad.numpy(), wanted.numpy(), rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("sizes", [(1, 3), (3, 3), (3, 1), (1, 1), (0, 0), (1, 0)])
def test_a_size_that_is_one_only_at_run_time(sizes):
    program = compiled(lambda a, b: a * b, [real(2), real(2)], "native")
    a, b = leaves([real(size) for size in sizes])
    found, wanted = gl.grad(program(a, b), [a, b]), gl.grad(a * b, [a, b])
    for grad, expected in zip(found, wanted):
        np.testing.assert_allclose(grad.numpy(), expected.numpy(), strict=True)


@pytest.mark.parametrize(
    "function, values, wanted",
    [
        (lambda x: x.max(), [1, 2, 2], [0, 0.5, 0.5]),
        (lambda x: x.maximum(gl.ones([3])), [0, 1, 2], [0, 0.5, 1]),
        (lambda x: gl.nn.functional.relu(x), [-1, 0, 1], [0, 0, 1]),
        (lambda x: x.clip(1, 2), [0, 1, 2, 3], [0, 1, 1, 0]),
        (lambda x: x.abs(), [-1, 0, 1], [-1, 0, 1]),
        (lambda x: x**0, [0, 2], [0, 0]),
        (lambda x: x.cumprod(0), [2, 0, 3, 0], [1, 8, 0, 0]),
        (lambda x: gl.nn.functional.max_pool1d(x[None, None], 2), [1, 1, 0, 2], [1, 0, 0, 1]),
    ],
)
def test_corners_and_ties(function, values, wanted):
    x = gl.to_tensor(values, "float32", stop_gradient=False)
    assert gl.grad(function(x), x)[0].tolist() == wanted
