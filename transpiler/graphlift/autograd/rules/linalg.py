"""Gradients of factorisations and of the Fourier transform.

`cholesky` and `eigh` take symmetric matrices, so as in Paddle their gradients are symmetric.
"""

from __future__ import annotations

from graphlift_runtime import ops

from ...tensor.core import Tensor, apply, cast
from .table import along, choose, positions, reshaped, rule, same, transposed

Tensors = tuple[Tensor, ...]


def _solved(a: Tensor, b: Tensor) -> Tensor:
    return apply(ops.Solve(), a, b)


def _below_diagonal(square: Tensor) -> Tensor:
    """How far each element lies below the diagonal."""
    shape = square.dims[-2:]
    return positions(shape, 0) - positions(shape, 1)


def _as_row(vector: Tensor) -> Tensor:
    return reshaped(vector, (*vector.dims[:-1], 1, vector.dims[-1]))


def _skew(x: Tensor) -> Tensor:
    return x - transposed(x)


def _quotient(a: Tensor, b: Tensor) -> Tensor:
    """With 0 / 0 as 0: a factor that has no gradient adds nothing, even where values repeat or vanish."""
    return a / choose(same(a, 0) & same(b, 0), 1, b)


def _with_diagonal(square: Tensor, row: Tensor) -> Tensor:
    return choose(same(_below_diagonal(square), 0), row, square)


@rule(ops.Solve)
def _solve(op: ops.Solve, position: int, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    of_b = _solved(transposed(a), grad)
    return of_b if position else -of_b @ transposed(out)


@rule(ops.Slogdet)
def _slogdet(op: ops.Slogdet, position: int, grads: Tensors, outs: Tensors, x: Tensor) -> Tensor:
    identity = cast(same(_below_diagonal(x), 0), x.np_dtype)
    return reshaped(grads[1], (*x.dims[:-2], 1, 1)) * _solved(transposed(x), identity)


@rule(ops.Cholesky)
def _cholesky(op: ops.Cholesky, position: int, grad: Tensor, lower: Tensor, x: Tensor) -> Tensor:
    upper = transposed(lower)
    return _solved(upper, transposed(_solved(upper, _mirrored(upper @ grad)))) / 2


def _mirrored(x: Tensor) -> Tensor:
    """The symmetric matrix with the lower triangle of `x`."""
    return choose(_below_diagonal(x) >= 0, x, transposed(x))


@rule(ops.Eigh)
def _eigh(op: ops.Eigh, position: int, grads: Tensors, outs: Tensors, x: Tensor) -> Tensor:
    if not op.vectors:
        vectors = apply(ops.Eigh(), x)[1]
        return (vectors * _as_row(grads[0])) @ transposed(vectors)
    values, vectors = _as_row(outs[0]), outs[1]
    turn = _quotient(_skew(transposed(vectors) @ grads[1]) / 2, _skew(values))
    return vectors @ _with_diagonal(turn, _as_row(grads[0])) @ transposed(vectors)


@rule(ops.Svd)
def _svd(op: ops.Svd, position: int, grads: Tensors, outs: Tensors, x: Tensor) -> Tensor:
    if not op.vectors:
        u, _, vh = apply(ops.Svd(), x)
        return (u * _as_row(grads[1])) @ vh
    if op.full and x.dims[-2] != x.dims[-1]:
        raise NotImplementedError("svd has no gradient with full_matrices=True, unless the matrix is square")
    (u, values, vh), (of_u, of_values, of_vh) = outs, grads
    row = _as_row(values)
    column, left, right = transposed(row), transposed(u) @ of_u, of_vh @ transposed(vh)
    turn = _quotient(_skew(left) * row - column * _skew(right), _skew(row * row))
    inside = u @ _with_diagonal(turn, _as_row(of_values)) + _quotient(of_u - u @ left, row)
    return inside @ vh + u @ _quotient(of_vh - right @ vh, column)


@rule(ops.Qr)
def _qr(op: ops.Qr, position: int, grads: Tensors, outs: Tensors, x: Tensor) -> Tensor:
    if op.complete and x.dims[-2] != x.dims[-1]:
        raise NotImplementedError("qr has no gradient with mode='complete', unless the matrix is square")
    (q, r), (of_q, of_r) = outs, grads
    axis, rank = x.ndim - 1, q.dims[-1]

    def cut(matrix: Tensor) -> list[Tensor]:
        """The columns that decide `q`, and the rest, which only a wide matrix has."""
        spans = ops.Span(0, rank), ops.Span(rank, x.dims[-1] - rank)
        return [apply(ops.Slice(along(matrix.dims, axis, span)), matrix) for span in spans]

    (triangle, _), (of_triangle, of_rest) = cut(r), cut(of_r)
    of_q = of_q + cut(x)[1] @ transposed(of_rest)
    total = of_q + q @ _mirrored(triangle @ transposed(of_triangle) - transposed(of_q) @ q)
    return apply(ops.Concat(axis), transposed(_solved(triangle, transposed(total))), q @ of_rest)


@rule(ops.Fourier)
def _fourier(op: ops.Fourier, position: int, grad: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return apply(ops.Fourier(op.axis, not op.inverse), grad)
