"""Factorisations of matrices that fit in a core's cache, in float64 as NumPy does them.

What becomes of a matrix that is nearly singular or not finite depends on LAPACK's exact steps, so a run
that meets one asks NumPy after all.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, FLOAT64, Node, Shape, dims
from graphlift_runtime.native.kernel import Call
from graphlift_runtime.native.kernels.elimination import emit_cholesky, emit_lu
from graphlift_runtime.native.kernels.householder import GROUP, emit_qr
from graphlift_runtime.native.llvm import F64, Value
from graphlift_runtime.native.loops.expr import Apply, Position
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.loops.steps import Body, Branch, Callback, Invoke
from graphlift_runtime.native.lower.blocks import Lowering
from graphlift_runtime.native.lower.context import rule
from graphlift_runtime.native.lower.elementwise import apply, cast
from graphlift_runtime.native.lower.tensor import Tensor

_MOST_SIDE = 384
# Of a pivot: its least share of the largest, and its least size.
_LEAST_RATIO, _LEAST_PIVOT = 1e-6, 1e-100


@rule(ops.Cholesky)
def _cholesky(cx: Lowering, node: Node, x: Tensor) -> Any:
    if not _fits(x):
        return NotImplemented
    size = x.shape[-1]
    (factor,) = _invoke(cx, node, emit_cholesky, _square(cx, _flipped(_stack(cx, x, x.shape[:-2]))))
    lower = _flipped(_upper(_corner(factor, size, size)))
    return _or_numpy(cx, node, [x], [lower], _diagonal(factor, size))


@rule(ops.Slogdet)
def _slogdet(cx: Lowering, node: Node, x: Tensor) -> Any:
    if not _fits(x):
        return NotImplemented
    square = _square(cx, _stack(cx, x, x.shape[:-2]))
    factors, exchanges = _invoke(cx, node, partial(emit_lu, solves=False), square, square.shape[:1])
    pivots = _diagonal(factors, x.shape[-1])
    signs = cx.reshape(cx.reduce(_each(cx, ops.Sign, pivots), [1], "mul"), exchanges.shape)
    logarithm = cx.reduce(_each(cx, ops.Log, _each(cx, ops.Abs, pivots)), [1], "add")
    return _or_numpy(cx, node, [x], [_each(cx, ops.Mul, signs, exchanges), logarithm], pivots)


@rule(ops.Solve)
def _solve(cx: Lowering, node: Node, a: Tensor, b: Tensor) -> Any:
    *batch, size, columns = node.outputs[0].shape
    if not (_fits(a) and _fits(b)):
        return NotImplemented
    both = _square(cx, *(_stack(cx, x, tuple(batch)) for x in (a, b)))
    solved, _ = _invoke(cx, node, partial(emit_lu, solves=True), both, both.shape[:1])
    result = solved.window((0, 0, both.shape[1]), (both.shape[0], size, columns))
    return _or_numpy(cx, node, [a, b], [result], _diagonal(solved, size))


@rule(ops.Qr)
def _qr(cx: Lowering, node: Node, x: Tensor) -> Any:
    if not _fits(x):
        return NotImplemented
    (rows, columns), inner = node.inputs[0].shape[-2:], node.outputs[0].shape[-1]
    rank, turned = min(rows, columns), _flipped(_stack(cx, x, x.shape[:-2]))
    count, length = turned.shape[0], _rounded(rows, _lanes(cx)) + _lanes(cx)
    given = _filled(cx, (count, _rounded(columns, GROUP), length), 0.0)
    cx.write(_corner(given, columns, rows), turned)
    others = (count, _rounded(inner, GROUP), length), (count, rank, length)
    r, q, _ = _invoke(cx, node, partial(emit_qr, rank=rank), given, *others)
    results = [_flipped(_corner(q, inner, rows)), _upper(_flipped(_corner(r, columns, inner)))]
    return _or_numpy(cx, node, [x], results, _diagonal(r, rank))


def _fits(x: Tensor) -> bool:
    return all(isinstance(side, int) and 0 < side <= _MOST_SIDE for side in x.shape[-2:])


def _lanes(cx: Lowering) -> int:
    return cx.target.vector_bytes // FLOAT64.itemsize


def _rounded(size: Any, multiple: int) -> int:
    return size + -size % multiple


def _each(cx: Lowering, op: type[Any], *operands: Tensor) -> Tensor:
    return apply(cx, op, operands, FLOAT64, operands[0].shape)


# Stacks of matrices, as tensors of rank 3


def _stack(cx: Lowering, x: Tensor, batch: Shape) -> Tensor:
    return cast(
        cx.reshape(cx.broadcast(x, (*batch, *x.shape[-2:])), (dims.product(batch), *x.shape[-2:])), FLOAT64
    )


def _flipped(x: Tensor) -> Tensor:
    return x.transposed((0, 2, 1))


def _corner(x: Tensor, rows: Any, columns: Any) -> Tensor:
    return x.window((), (x.shape[0], rows, columns))


def _diagonal(x: Tensor, size: Any) -> Tensor:
    return x.viewed((x.shape[0], size), lambda at: Layout(at.offset, (at.strides[0], sum(at.strides[1:]))))


_BEYOND_DIAGONAL = Position(Layout(0, (0, -1, 1)))


def _upper(x: Tensor) -> Tensor:
    return Tensor(
        x.shape, Apply(lambda at, y: at.builder.select(at < 0, 0.0, y), FLOAT64, _BEYOND_DIAGONAL, x.expr)
    )


def _filled(cx: Lowering, shape: Shape, diagonal: float) -> Tensor:
    def element(at: Value) -> Value:
        return at.builder.cast(at.eq(0), F64) * diagonal

    return cx.copy(Tensor(shape, Apply(element, FLOAT64, _BEYOND_DIAGONAL)))


def _square(cx: Lowering, a: Tensor, *beside: Tensor) -> Tensor:
    """`a` in the corner of an identity of whole vectors, with other columns after it and a spare vector."""
    lanes = _lanes(cx)
    side, extra = _rounded(a.shape[1], lanes), sum(_rounded(x.shape[2], lanes) for x in beside)
    padded = _filled(cx, (a.shape[0], side, side + extra + lanes), 1.0)
    for x, left in zip((a, *beside), (0, side)):
        cx.write(padded.window((0, 0, left), x.shape), x)
    return padded


def _invoke(
    cx: Lowering, node: Node, emit: Callable[[Call], None], x: Tensor, *others: Shape
) -> list[Tensor]:
    results = [Tensor.unwritten(FLOAT64, shape) for shape in (x.shape, *others)]
    outputs = [cx.stored(result) for result in results]
    cx.steps.append(Invoke(emit, node, [(x.load, x.shape)], outputs, location=node.location))
    return results


def _or_numpy(
    cx: Lowering, node: Node, operands: Sequence[Tensor], results: Sequence[Tensor], pivots: Tensor
) -> Any:
    """`results`, if they are finite and no pivot is close to zero."""
    sizes = _each(cx, ops.Abs, pivots)
    least, most = (cx.reduce(sizes, [1], way) for way in ("min", "max"))
    finished = [cx.copy(cx.reshape(cast(x, y.dtype), y.shape)) for x, y in zip(results, node.outputs)]
    doubts = [Tensor(least.shape, Apply(_is_doubtful, BOOL, least.expr, most.expr))]
    doubts += [Tensor(x.shape, Apply(lambda y: (y - y).is_nan(), BOOL, x.expr)) for x in finished]
    found = [cx.scalar(cx.reduce(x, range(x.rank), "max")) for x in doubts]
    is_doubtful = Apply(lambda *flags: reduce(operator.or_, flags), BOOL, *found)

    outer, cx.steps = cx.steps, []
    asked, _ = cx.ports(node.outputs, ())
    cx.steps.append(
        Callback(node, list(map(cx.stored, operands)), asked, is_rare=True, location=node.location)
    )
    bodies = [Body(cx.steps, asked.tensors), Body([], list(map(cx.stored, finished)))]
    cx.steps = outer
    outputs, chosen = cx.ports(node.outputs, ())
    cx.steps.append(Branch(is_doubtful, bodies, outputs, location=node.location))
    return tuple(chosen)


def _is_doubtful(least: Value, most: Value) -> Value:
    return ~(least > most * _LEAST_RATIO + _LEAST_PIVOT)
