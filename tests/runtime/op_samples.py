"""Uses of every op, over the symbolic sizes `N` and `M`."""

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import OPS, ListType, Relation, Requirement, Symbol, TensorType, dims
from graphlift_runtime.ops import Span

SYMBOLS = (Symbol("n"), Symbol("m"))
N, M = (symbol.dim for symbol in SYMBOLS)
F32, I64 = np.dtype("float32"), np.dtype("int64")


def tensor(dtype, *shape):
    return TensorType(np.dtype(dtype), shape)


def floats(*shape):
    return tensor(F32, *shape)


def carrying(*data):
    """An int64 vector with this data."""
    return TensorType(I64, (len(data),), data)


def scalar(value):
    return TensorType(I64, (), (value,))


def square(size):
    """Drawn positive definite."""
    return tensor("float64", 2, size, size)


SIZES, ITEMS = carrying(N, 3, M - 2), ListType(F32, (N, None))
PADS = ((1, 0), (M % 2, 1))
SAMPLES = [
    (ops.Constant(np.array([3.0, 3.5], F32)),),
    (ops.Check("it must hold"), TensorType(np.dtype("bool"), ())),
    (ops.Require(Requirement(Relation(N - M, ">="), "n is at least m")),),
    (ops.Report(0, ("", "")), floats(N)),
    (ops.Reshape((M, 2 * N)), floats(N, 2, M)),
    (ops.Reshape((N // 2, 2)), floats(N)),
    (ops.Reshape(()), carrying(N)),
    (ops.Conform((M,)), floats(N)),
    (ops.Conform((3,)), SIZES),
    (ops.Transpose((2, 0, 1)), floats(N, 2, M)),
    (ops.Expand((2, N, M)), floats(N, 1)),
    (ops.Expand((M,)), floats(N)),
    (ops.Expand((3,)), scalar(N)),
    (ops.Concat(1), floats(N, M), floats(N, 2), floats(M, N)),
    (ops.Concat(0), SIZES, carrying(N * M)),
    (ops.Pad(PADS), floats(N, 2), floats()),
    (ops.Windows((2, 3), (2, 1), (1, 2)), floats(2, N, M)),
    (ops.Fold((N + 2,), (2,), (1,)), floats(M, N // 2 + 1, 2)),
    (ops.Where(), tensor("bool", N, 1), floats(M), floats()),
    (ops.Cast(np.dtype("int32")), SIZES),
    (ops.Cast(np.dtype("int8")), carrying(N * 100, 300)),
    (ops.Cast(F32), SIZES),
    (ops.WithGradientOf(), SIZES),
    (ops.WithGradientOf(), floats(N), floats(N)),
    (ops.Slice((Span(N - 1, (N + 1) // 2, -2), M - 2)), floats(N, M)),
    (ops.Slice((Span(1, M), Span(0, 2))), floats(N, 2)),
    (ops.Slice((Span(1, 2),)), SIZES),
    (ops.SetValue((Span(0, N // 2, 2), -1)), floats(N, M), floats(1)),
    (ops.SetValue((1,)), SIZES, scalar(M)),
    (ops.Gather(1), floats(N, 3, 2), carrying(0, -1), carrying(1)),
    (ops.Gather(0), SIZES, carrying(2, 0)),
    *[(ops.Scatter(1, how), floats(N, 3), floats(2), carrying(2, 2)) for how in ("set", "add", "max")],
    (ops.Nonzero(), tensor("bool", N)),
    (ops.Iota(N - 1),),
    (ops.Iota(3),),
    (ops.DimValue(dims.maximum(N, M) // 2),),
    (ops.Bind(), tensor(I64)),
    (ops.Bind(2), scalar(N)),
    (ops.Seed(),),
    (ops.Uniform((N, M)), tensor(I64)),
    (ops.Uniform((70_000,)), scalar(-(2**62))),
    *[
        (op((0, 2), keep), floats(N, 2, M))
        for op in (ops.Sum, ops.Prod, ops.Max, ops.Min, ops.Peak)
        for keep in (False, True)
    ],
    *[(op((0,)), SIZES) for op in (ops.Sum, ops.Prod)],
    *[(op((1,)), tensor("bool", N, M)) for op in (ops.AnyTrue, ops.AllTrue)],
    *[(op(0, keep), floats(N, M)) for op in (ops.ArgMax, ops.ArgMin) for keep in (False, True)],
    *[(ops.Cumulate(0, how), floats(N, M)) for how in ("add", "min")],
    (ops.Argsort(1, N, True), floats(2, M)),
    *[
        (op, tensor(dtype, N, M))
        for op in (ops.Softmax(0), ops.Normalize((1,), 1e-5))
        for dtype in ("f2", "f4")
    ],
    (ops.Matmul(), floats(N, 1, 2, M), floats(M, M, 3)),
    (ops.Matmul(), floats(2, N, M), floats(N, 2)),
    (ops.Conv((2, 1), PADS, (1, 2), 2), floats(N, 4, M, 5), floats(6, 2, 3, 2)),
    (ops.Conv((1,), ((0, 0),), (1,)), floats(2, N, M), floats(N, N, 2)),
    *[(ops.Pool(how, (2, 3), (2, 1), PADS, (2, 1)), floats(2, N, M)) for how in ("max", "add")],
    (ops.Solve(), square(N), tensor("float64", N, M)),
    *[(op, square(N)) for op in (ops.Slogdet(), ops.Cholesky(), ops.Eigh(), ops.Eigh(False))],
    (ops.Svd(vectors=False), floats(2, N, M)),
    *[(op(whole), floats(2, N, M)) for op in (ops.Qr, ops.Svd) for whole in (False, True)],
    *[(ops.Fourier(1, inverse), tensor("complex64", N, M)) for inverse in (False, True)],
    (ops.ListOf(F32, (N,)), floats(N), floats(M)),
    (ops.ListLength(), ITEMS),
    (ops.ListAppend(), ITEMS, floats(M, 2)),
    (ops.ListGet(), ITEMS, scalar(-1)),
    (ops.ListSet(), ITEMS, scalar(0), floats(N, M)),
    (ops.ListDelete(), ITEMS, scalar(1)),
    (ops.ListConcat(1), ITEMS),
    (ops.ListConcat(1, True), ListType(F32, (N, M))),
]

KINDS = {"b": "bool", "u": "uint8", "i": "int32", "f": "float32", "c": "complex64"}
for op in (op for op in OPS.values() if issubclass(op, ops.Elementwise)):
    SAMPLES += [
        (op(), *[tensor(KINDS[kind], *shape) for shape in [(N, M), (N,)][: op.arity]]) for kind in op.kinds
    ]
    if hasattr(op, "infer_data"):
        SAMPLES.append((op(), *[SIZES, carrying(M + 1, -2, 3)][: op.arity]))
