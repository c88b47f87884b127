"""Complex numbers, Fourier transforms and integer division in native code, against NumPy."""

import itertools

import numpy as np
import pytest

from graphlift_runtime import native, ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import TensorType
from graphlift_runtime.native.llvm.target import runnable_targets

every_width = pytest.mark.parametrize("target", runnable_targets(), ids=lambda target: target.cpu)


def run(function, *arrays, target=None, fallbacks=0):
    """The first axis has a symbolic size."""
    b = Builder()
    rows = b.symbol().dim
    inputs = [b.input(TensorType(x.dtype, (rows, *x.shape[1:]))) for x in arrays]
    executable = native.compile_program(b.finish(function(b.emit, *inputs)), target)
    assert len(executable.fallbacks) == fallbacks
    return executable.bind([])(*arrays)


def complex_array(dtype, *shape):
    return (np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]).astype(dtype)


@pytest.mark.parametrize(
    "dtype, shape",
    [
        *[("complex64", (3, n)) for n in (1, 2, 13, 18, 400, 1024)],
        *[("complex64", shape) for shape in ((0, 32), (2, 32, 3), (2, 22, 17), (70, 256), (1, 32768))],
        *[("complex128", shape) for shape in ((5, 63), (2, 64, 9))],
    ],
)
def test_fourier_transforms_are_native_and_accurate(dtype, shape):
    x, inverse = complex_array(dtype, *shape), shape[0] % 2 == 0
    (found,) = run(lambda emit, x: [emit(ops.Fourier(1, inverse), x)], x)
    expected = ops.Fourier(1, inverse).kernel(x.astype("complex128"))
    assert found.dtype == dtype
    assert np.linalg.norm(found - expected) <= 3 * np.finfo(dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("axis", [0, 1], ids=["unknown length", "large prime factor"])
def test_other_lengths_are_left_to_numpy(axis):
    x = complex_array("complex128", 4, 34)
    (found,) = run(lambda emit, x: [emit(ops.Fourier(axis), x)], x, fallbacks=1)
    np.testing.assert_allclose(found, np.fft.fft(x, axis=axis))


@every_width
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arithmetic_is_native(target, dtype):
    unary = [ops.Real(), ops.Imag(), ops.Neg(), ops.Abs()]
    unary += [ops.Cast(np.dtype(name)) for name in ("complex64", "complex128", "float32", "int32")]
    binary = [ops.Add(), ops.Sub(), ops.Mul()]

    def results(emit, x, y, real):
        made = [emit(ops.Complex(), real, real), emit(ops.Cast(x.dtype), real)]
        return [*(emit(op, x) for op in unary), *(emit(op, x, y) for op in binary), *made]

    x = complex_array(dtype, 37) * 5
    arrays = x, x[::-1].copy(), x.imag.copy()
    expected = results(lambda op, *operands: op.kernel(*operands), *arrays)
    for found, wanted in zip(run(results, *arrays, target=target), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=2 * np.finfo(dtype).eps, strict=True)


@every_width
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_division_is_exact_at_every_magnitude(target, dtype):
    info = np.iinfo(dtype)
    sizes = [
        n + d for n in (2, 7, 2**15, 2**26, 2**30, 2**52, 2**53, 2**62) for d in (-1, 0, 1) if n < info.max
    ]
    values = [*sizes, *(-n for n in sizes), info.min, info.max]
    a, b = np.array(list(itertools.product([0, *values], values)), dtype).T.copy()
    found = run(lambda emit, a, b: [emit(ops.FloorDiv(), a, b), emit(ops.Mod(), a, b)], a, b, target=target)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(found, np.divmod(a, b))


@every_width
def test_powers_that_float64_can_hold_are_exact(target):
    cases = [(a, n) for a in range(2, 200) for n in range(54) if a**n < 2**53]
    cases += [(2, n) for n in range(-1074, 1024)] + [(a * a, 1.5) for a in range(1000)]
    bases, exponents = np.array(cases).T.copy()
    (found,) = run(lambda emit, *operands: [emit(ops.Pow(), *operands)], bases, exponents, target=target)
    assert found.tolist() == [a**n for a, n in cases]


def test_the_complex_exponential_at_the_edges():
    parts = [0, 1, -1, 89, 200, np.inf, -np.inf, np.nan]
    x = np.array([complex(a, b) for a in parts for b in parts], "complex64")
    (found,) = run(lambda emit, x: [emit(ops.Exp(), x)], x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found.view("float32"), np.exp(x).view("float32"), rtol=5e-7)


@every_width
@pytest.mark.parametrize("order", [1, -1])
def test_a_dear_side_of_where_is_right_whether_all_some_or_no_lanes_take_it(target, order):
    def results(emit, mask, x):
        return [emit(ops.Where(), mask, *[emit(ops.Sin(), emit(ops.Exp(), x)), x][::order])]

    mask, x = (
        np.array([True] * 40 + [False] * 40 + [True, False] * 11),
        np.linspace(-1, 1, 102, dtype="float32"),
    )
    expected = results(lambda op, *operands: op.kernel(*operands), mask, x)
    np.testing.assert_allclose(run(results, mask, x, target=target), expected, rtol=1e-6)
