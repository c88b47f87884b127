"""Factorisations of matrices, and the inverses and solutions that follow from them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, FLOAT64, INT64, dims

from .api import public, public_as
from .core import Tensor, apply, cast, fixed, promote
from .diagonals import diagonal, eye, tril, triu
from .joining import concat, stack
from .linalg import matmul, matrix_norm
from .math import exp, inexact, maximum, select, sqrt

LEAST_BLOCK, MOST_BLOCKS = 32, 16


class Factors(NamedTuple):
    Q: Tensor
    R: Tensor


def _identity(x: Tensor) -> Tensor:
    return eye(x.dims[-1], None, x.np_dtype)


@public
def solve(x: Tensor, y: Tensor, left: bool = True) -> Tensor:
    x, y = promote(x, y, inexact=True)
    if not left:
        return solve(x.mT, y.mT).mT
    if y.ndim == 1 or (y.ndim == x.ndim - 1 and y.dims == x.dims[:-1]):  # vectors
        return apply(ops.Solve(), x, y.unsqueeze(-1)).squeeze(-1)
    return apply(ops.Solve(), x, y)


@public_as("inv")
def inverse(x: Tensor) -> Tensor:
    x = inexact(x)
    return apply(ops.Solve(), x, _identity(x))


@public
def triangular_solve(
    x: Tensor, y: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensor:
    x, y = promote(triu(x) if upper else tril(x), y, inexact=True)
    x = select(_identity(x) == 1, 1, x) if unitriangular else x
    # A product with the inverse is faster for many columns, where float64 has digits to spare for it.
    inverts = y.np_dtype == FLOAT32 and y.ndim > 1 and dims.is_nonnegative(y.dims[-1] - 2 * LEAST_BLOCK)

    def substituted(a: Tensor, b: Tensor, block: int) -> Tensor:
        """One half of the rows after the other, so that only blocks on the diagonal are factorised."""
        size = a.dims[-1]
        if not isinstance(size, int) or size <= block or a.dims[-2] != size or b.dims[-2:-1] != (size,):
            return inverse(a) @ b if inverts and size == b.dims[-2] else apply(ops.Solve(), a, b)
        block, order = max(block, size // MOST_BLOCKS), 1 if bool(upper) == bool(transpose) else -1
        first, second = (slice(size // 2), slice(size // 2, size))[::order]
        known = substituted(a[..., first, first], b[..., first, :], block)
        rest = b[..., second, :] - a[..., second, first] @ known
        return concat([known, substituted(a[..., second, second], rest, block)][::order], -2)

    a, b = (cast(each, FLOAT64) for each in (x.mT if transpose else x, y))
    return cast(substituted(a, b, LEAST_BLOCK), y.np_dtype)


@public
def cholesky(x: Tensor, upper: bool = False) -> Tensor:
    return apply(ops.Cholesky(), x.mT).mT if upper else apply(ops.Cholesky(), x)


@public
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False) -> Tensor:
    """Solves for `x`, given the Cholesky factor `y` of the matrix."""
    return triangular_solve(y, triangular_solve(y, x, upper, upper), upper, not upper)


@public
def slogdet(x: Tensor) -> Tensor:
    return stack(apply(ops.Slogdet(), inexact(x)))


@public
def det(x: Tensor) -> Tensor:
    sign, logarithm = apply(ops.Slogdet(), cast(x, FLOAT64))
    return cast(sign * exp(logarithm), inexact(x).np_dtype)


@public
def matrix_power(x: Tensor, n: int) -> Tensor:
    n = fixed(n)
    if n <= 0:
        return matrix_power(inverse(x), -n) if n else _identity(x).expand_as(x)
    if n == 1:
        return x.clone()
    half = matrix_power(x, n // 2)
    return half @ half @ x if n % 2 else half @ half


@public
def qr(x: Tensor, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    factors = Factors(*apply(ops.Qr(mode == "complete"), inexact(x)))
    return factors.R if mode == "r" else factors


@public
def svd(x: Tensor, full_matrices: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    return apply(ops.Svd(bool(full_matrices)), inexact(x))


@public
def svdvals(x: Tensor) -> Tensor:
    return apply(ops.Svd(vectors=False), inexact(x))[1]


def _with_lower_triangle(x: Tensor, triangle: str) -> Tensor:
    if triangle not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    return inexact(x if triangle == "L" else x.mT)


@public
def eigh(x: Tensor, UPLO: str = "L") -> tuple[Tensor, Tensor]:
    return apply(ops.Eigh(), _with_lower_triangle(x, UPLO))


@public
def eigvalsh(x: Tensor, UPLO: str = "L") -> Tensor:
    return apply(ops.Eigh(vectors=False), _with_lower_triangle(x, UPLO))[0]


def _symmetric(x: Tensor) -> Tensor:
    return tril(x) + tril(x, -1).mT


@public
def pinv(x: Tensor, rcond: Any = 1e-15, hermitian: bool = False) -> Tensor:
    u, values, vh = svd(_symmetric(x) if hermitian else x)
    is_kept = values > rcond * values[..., :1]
    return matmul(vh.mT * select(is_kept, 1 / select(is_kept, values, 1), 0).unsqueeze(-2), u.mT)


@public
def matrix_rank(
    x: Tensor, tol: Any = None, hermitian: bool = False, atol: Any = None, rtol: Any = None
) -> Tensor:
    values = svdvals(_symmetric(x) if hermitian else x)
    atol = atol if tol is None else tol
    if rtol is None:
        longest = maximum(*x.shape[-2:])
        rtol = longest * float(np.finfo(values.np_dtype).eps) if atol is None else 0
    limit = maximum(values[..., 0] * rtol, 0 if atol is None else atol)
    return (values > limit.unsqueeze(-1)).sum(-1, INT64)


@public
def cond(x: Tensor, p: Any = None) -> Tensor:
    if p not in (None, 2, -2):
        return matrix_norm(x, p) * matrix_norm(inverse(x), p)
    values = svdvals(x)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


@public
def cov(
    x: Tensor, rowvar: bool = True, ddof: bool = True, fweights: Any = None, aweights: Any = None
) -> Tensor:
    rows = x.unsqueeze(0) if x.ndim == 1 else x if rowvar else x.T
    counts, trust = (rows[0] * 0 + 1 if w is None else cast(w, x.np_dtype) for w in (fweights, aweights))
    weights = counts * trust
    total = weights.sum()
    centred = rows - (rows * weights).sum(1, None, True) / total
    result = matmul(centred * weights, centred.T) / (total - int(ddof) * (weights * trust).sum() / total)
    return result.squeeze()


@public
def corrcoef(x: Tensor, rowvar: bool = True) -> Tensor:
    covariance = cov(x, rowvar)
    if not covariance.ndim:
        return covariance / covariance
    spread = sqrt(diagonal(covariance))
    return (covariance / spread / spread.unsqueeze(1)).clip(-1, 1)
