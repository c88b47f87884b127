"""Each op in ONNX Runtime against the interpreter, on the values where the two could part."""

import itertools

import numpy as np
import pytest

from graphlift.interop.onnx import complex_numbers, factorisations
from graphlift.interop.onnx.prepare import NO_MAPPING
from graphlift.interop.onnx.table import MAPPINGS
from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import BOOL, DTYPES, INT64, OPS, Block, TensorType
from tests.fuzz import onnx_export
from tests.interop.onnx_tools import IS_OLD, model_of, through_onnx

REAL_DTYPES = [dtype for dtype in DTYPES if dtype.kind != "c"]
FLOATS = ["float16", "float32", "float64"]
ELEMENTWISE = [kind for kind in OPS.values() if issubclass(kind, ops.Elementwise) and kind is not ops.Complex]
old_crashes = pytest.mark.skipif(IS_OLD, reason="this ONNX Runtime fails or crashes on some empty tensors")


def agree(build, *arrays, fails=False):
    """`build(emit, *inputs)` gives the outputs. Each input's first size is symbolic."""
    builder = Builder()
    symbols = {len(x): builder.symbol().dim for x in arrays if x.ndim}
    shapes = [(symbols[len(x)], *x.shape[1:]) if x.ndim else () for x in arrays]
    inputs = [builder.input(TensorType(x.dtype, shape)) for x, shape in zip(arrays, shapes)]
    program = builder.finish(build(builder.emit, *inputs))
    run = through_onnx(model_of(program))
    assert onnx_export.compare(Interpreter(program).bind([]), run, arrays) != fails


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        finite = [0.0, 1e-4, 0.1, 0.5, 0.999, 1.0, 1.5, 2.5, 3.0, 5.9, 7.0, 30.0, np.inf]
        return np.array([*finite, *(-x for x in finite), np.nan], dtype)
    info = np.iinfo(dtype)
    large = [info.min, info.max, info.max // 3, 2**31 + 5, 2**32 + 1, -(2**31) - 9]
    small = [1, 2, 3, 7, 8, 33, 64, -1, -2, -7]
    return np.array([x for x in (*small, *large) if x and info.min <= x <= info.max], dtype)


def normal(*shape, dtype="float32"):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def test_every_op_is_mapped_decomposed_or_refused():
    known = {*MAPPINGS, *NO_MAPPING, *factorisations.FACTORISATIONS, *complex_numbers.FUNCTIONS, ops.Fourier}
    unknown = [name for name, kind in OPS.items() if kind not in known and not hasattr(kind, "decompose")]
    assert not unknown
    assert not MAPPINGS.keys() & NO_MAPPING.keys()


@pytest.mark.parametrize("dtype", REAL_DTYPES, ids=str)
def test_elementwise_ops_on_every_pair_of_edge_values(dtype):
    a, b = np.array(list(itertools.product(edges(dtype), repeat=2)), dtype).T.copy()
    kinds = [kind for kind in ELEMENTWISE if dtype.kind in kind.kinds and not (IS_OLD and kind is ops.Erf)]
    agree(lambda emit, a, b: [emit(kind(), *[a, b][: kind.arity]) for kind in kinds], a, b)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementwise_ops_on_complex_numbers(dtype):
    parts = np.array(list(itertools.product([0, 0.5, -2, 3], repeat=4)), dtype).T.copy()

    def build(emit, *parts):
        x, y = emit(ops.Complex(), *parts[:2]), emit(ops.Complex(), *parts[2:])
        results = [
            emit(kind(), *[x, y][: kind.arity])
            for kind in ELEMENTWISE
            if "c" in kind.kinds and kind is not ops.Pow
        ]
        results += [emit(ops.Cast(np.dtype(name)), x) for name in ("bool", "int32", "complex128")]
        return [
            part
            for z in results
            for part in ([emit(ops.Real(), z), emit(ops.Imag(), z)] if z.dtype.kind == "c" else [z])
        ]

    agree(build, *parts)


@pytest.mark.parametrize("op", [ops.Solve(), ops.Cholesky()], ids=repr)
def test_a_matrix_that_lapack_refuses_fails(op):
    x = np.float32([[1, 2], [2, 4]])
    agree(lambda emit, x: [emit(op, *[x] * (1 + isinstance(op, ops.Solve)))], x, fails=True)


@pytest.mark.parametrize(
    "shape", [(2, 9, 9), (2, 1, 1), pytest.param((0, 3, 3), marks=old_crashes), (1, 30, 30)]
)
def test_factorisations(shape):
    def build(emit, x, thin):
        results = [*emit(ops.Slogdet(), x), emit(ops.Solve(), x, thin), emit(ops.Eigh(), x)[0]]
        wide, low_rank = emit(ops.Transpose((0, 2, 1)), thin), emit(ops.Concat(2), thin, thin)
        results += [emit(ops.Svd(), each)[1] for each in (x, wide, low_rank)]
        return results + [*emit(ops.Qr(), x), *emit(ops.Qr(True), thin), *emit(ops.Qr(), wide)]

    agree(build, normal(*shape, dtype="float64"), normal(*shape[:2], 2, dtype="float64"))


@pytest.mark.parametrize("kind", [ops.Expm1, ops.Log1p, ops.Sigmoid])
def test_small_results_keep_their_digits(kind):
    x = np.array([-40, -20] if kind is ops.Sigmoid else [1e-12, -1e-7], "float32")
    builder = Builder()
    program = builder.finish([builder.emit(kind(), builder.input(TensorType(x.dtype, (2,))))])
    np.testing.assert_allclose(through_onnx(model_of(program))(x)[0], kind().kernel(x), rtol=1e-6)


def test_a_float64_cosine_at_its_root_and_far_out():
    x = np.array([np.pi / 2, -1.5707963, 0, 3.2, 1e15])
    builder = Builder()
    program = builder.finish([builder.emit(ops.Cos(), builder.input(TensorType(x.dtype, x.shape)))])
    np.testing.assert_allclose(through_onnx(model_of(program))(x)[0], np.cos(x), rtol=1e-14)


@pytest.mark.parametrize("dtype", REAL_DTYPES, ids=str)
def test_ops_along_an_axis_on_edge_values(dtype):
    x = np.random.default_rng(1).choice(edges(dtype), (40, 19))
    chosen = [
        op
        for axis in (0, 1)
        for op in (
            *(ops.Max((axis,)), ops.Min((axis,), True), ops.ArgMax(axis), ops.ArgMin(axis, True)),
            *(ops.Argsort(axis, 19), ops.Argsort(axis, 3, True), ops.Argsort(axis, 0)),
            *(ops.Cumulate(axis, "max"), ops.Cumulate(axis, "min")),
            *([ops.Sum((axis,)), ops.Prod((axis,)), ops.Cumulate(axis, "mul")] if dtype.kind in "iu" else []),
        )
    ]
    agree(lambda emit, x: [emit(op, x) for op in chosen], x)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_empty_tensors(dtype):
    def build(emit, x):
        flipped = emit(ops.Transpose((1, 0)), x)
        results = [emit(ops.Matmul(), flipped, x), emit(ops.Matmul(), x, flipped)]
        chosen = [ops.Sum((0,)), ops.Prod((0,)), ops.Max((1,)), ops.ArgMax(1), ops.Argsort(0, x.shape[0])]
        chosen += [ops.Slice((ops.Span(x.shape[0] - 1, x.shape[0], -1), -1)), ops.Cumulate(0)]
        if dtype == "float32":
            chosen += [ops.Peak((0,)), ops.Softmax(0), ops.Softmax(1), ops.Normalize((1,), 1e-5)]
        return results + [emit(op, x) for op in chosen]

    agree(build, np.zeros((0, 3), dtype))


@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "int64"])
@pytest.mark.parametrize(
    "shapes",
    [[(3, 4), (4, 5)], [(2, 1, 3, 4), (5, 4, 2)], pytest.param([(0, 1, 3, 4), (5, 4, 2)], marks=old_crashes)],
)
def test_matmul(dtype, shapes):
    a, b = (np.round(normal(*shape) * 9).astype(dtype) for shape in shapes)
    agree(lambda emit, a, b: [emit(ops.Matmul(), a, b)], a, b)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("batch", [pytest.param(0, marks=old_crashes), 2])
def test_conv_and_pool(dtype, rank, batch):
    def build(emit, x, filters):
        two, one = (2,) * rank, (1,) * rank
        choices = [
            (one, ((1, 0),) * rank, one),
            (two, ((2, 3),) * rank, two),
            (one, ((x.shape[0], 0),) * rank, one),
        ]
        pools = [ops.Pool(combine, two, *choice) for combine in ("max", "add") for choice in choices]
        convolved = [emit(ops.Conv(*choice, groups=2), x, filters) for choice in choices]
        return convolved + [emit(pool, x) for pool in pools]

    x, filters = normal(batch, 4, *[5] * rank), normal(6, 2, *[2] * rank)
    agree(build, np.round(x * 4).astype(dtype), np.round(filters * 4).astype(dtype))


def test_nan_and_infinity_pass_through_the_fused_kernels():
    x = normal(2, 16, 8, 8)
    x[0, 0, 2, 2], x[0, 1, 3, 3] = np.nan, np.nan
    x[1, 2, :4], x[1, 3, 1, 1] = -np.inf, np.inf

    def build(emit, x):
        zero, six = (emit(ops.Constant(np.float32(bound)[...])) for bound in (0, 6))
        filters = emit(ops.Constant(np.ones((16, 1, 1, 1), "float32")))
        active = emit(ops.Maximum(), emit(ops.Conv((1, 1), ((0, 0),) * 2, (1, 1), 16), x, filters), zero)
        pool = ops.Pool("max", (2, 2), (2, 2), ((0, 0), (0, 0)), (1, 1))
        padded = emit(ops.Pad(((0, 0), (0, 0), (1, 1), (1, 1))), emit(ops.Neg(), active), zero)
        return [
            *(
                emit(ops.Minimum(), active, six),
                emit(ops.Maximum(), x, zero),
                emit(pool, x),
                emit(pool, active),
                emit(pool, padded),
            ),
            *(emit(ops.Softmax(3), x), emit(ops.Normalize((3,), 1e-5), x)),
        ]

    agree(build, x)


@pytest.mark.skipif(IS_OLD, reason="this ONNX Runtime computes the variance from the mean of the squares")
def test_layer_norm_far_from_zero():
    agree(lambda emit, x: [emit(ops.Normalize((1,), 1e-5), x)], np.tile(np.float32([999, 1001]), (3, 32)))


@pytest.mark.parametrize("combine", ["set", "add", "mul", "max", "min"])
def test_scatter_with_repeated_and_negative_indices(combine):
    values, rows = np.float32([[1], [np.nan], [3], [4], [5]]), np.array([0, 1, -3, 0, -1])
    agree(lambda emit, *operands: [emit(ops.Scatter(0, combine), *operands)], normal(3, 2), values, rows)


@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_range_fails(index):
    x, picks = normal(3, 3), np.array([0, index])
    agree(lambda emit, x, i: [emit(ops.Gather(0), x, i)], x, picks, fails=True)
    agree(lambda emit, x, i, j: [emit(ops.Gather(0), x, j, i)], x, picks, np.array([1, 1]), fails=True)
    agree(lambda emit, x, i: [emit(ops.Scatter(0), x, emit(ops.Sum((0,)), x), i)], x, picks, fails=True)


def test_integer_division_by_zero_fails():
    agree(lambda emit, a, b: [emit(ops.FloorDiv(), a, b)], np.array([4, 5]), np.array([2, 0]), fails=True)


@pytest.mark.parametrize(("number", "fails"), [(2**31, False), (2**32, True), (-(2**40), True)])
def test_a_python_integer_that_outgrows_64_bits_fails(number, fails):
    def build(emit, x):
        (symbol,) = emit(ops.Bind(), x).type.data
        return [emit(ops.DimValue(symbol * symbol + 1))]

    agree(build, np.array(number, INT64), fails=fails)


@pytest.mark.parametrize("holds", [True, False])
def test_a_check_that_nothing_depends_on(holds):
    agree(lambda emit, flag: [*emit(ops.Check("no"), flag), flag], np.array(holds, BOOL), fails=not holds)


@old_crashes
def test_random_programs():
    assert sum(map(onnx_export.check, range(60))) > 60


def test_a_branch_reads_a_value_that_was_cast_there_and_back():
    builder = Builder()
    flag, x = builder.input(TensorType(BOOL, ())), builder.input(TensorType(np.dtype("int8"), (2,)))
    back = builder.emit(ops.Cast(x.dtype), builder.emit(ops.Cast(INT64), x))
    program = builder.finish(builder.cond(flag, Block(results=[back]), Block(results=[x])))
    assert through_onnx(model_of(program))(np.array(True), np.int8([3, -4]))[0].tolist() == [3, -4]


def test_scatter_of_a_value_that_has_fewer_axes_than_its_indices():
    arrays = np.zeros(3, INT64), np.arange(4), np.zeros((5, 4), INT64)
    assert ops.Scatter(0, "add").kernel(*arrays).tolist() == [30, 0, 0]
    agree(lambda emit, *operands: [emit(ops.Scatter(0, "add"), *operands)], *arrays)
