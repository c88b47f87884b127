"""Factorisations and the Fourier transform."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir import FLOAT32, FLOAT64, Dim, Effect, Inference, Op, Shape, TensorType, at_most, dims
from .rules import FLOAT, attributes, check_axes, common_dtype, expect


class Lapack(Op, abstract=True):
    """Works on each matrix in the last two axes. It fails where LAPACK does, as on a singular matrix."""

    def sizes(self, check: Inference, x: TensorType, square: bool = False) -> tuple[Shape, Dim, Dim]:
        if common_dtype(self, FLOAT, x) not in (FLOAT32, FLOAT64):
            raise TypeError(f"{self.name} does not take {x.dtype}")
        expect(self, x.rank >= 2, f"it takes matrices, not {x}")
        if square:
            check.same(x.shape[-2], x.shape[-1], f"{self.name} takes square matrices, not {{}}", x.shape)
        return x.shape[:-2], x.shape[-2], x.shape[-2 if square else -1]

    def effect(self, *operands: Any) -> Effect:
        return Effect.RAISES


def _types(x: TensorType, *tails: Shape) -> tuple[TensorType, ...]:
    return tuple(TensorType(x.dtype, (*x.shape[:-2], *tail)) for tail in tails)


@attributes
class Solve(Lapack):
    """The `x` for which `a @ x` is `b`; the leading axes broadcast."""

    def infer(self, check: Inference, a: TensorType, b: TensorType) -> TensorType:
        size, (_, rows, columns) = self.sizes(check, a, square=True)[1], self.sizes(check, b)
        check.same(size, rows, "cannot solve shape {} for shape {}", a.shape, b.shape)
        batch = check.broadcast(a.shape, b.shape, keep=2)
        return TensorType(common_dtype(self, FLOAT, a, b), (*batch, rows, columns))

    kernel = staticmethod(np.linalg.solve)


@attributes
class Slogdet(Lapack):
    """The sign of the determinant, and the logarithm of its magnitude."""

    def infer(self, check: Inference, x: TensorType) -> tuple[TensorType, ...]:
        self.sizes(check, x, square=True)
        return _types(x, (), ())

    def kernel(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(map(np.asarray, np.linalg.slogdet(x)))


@attributes
class Cholesky(Lapack):
    """The lower factor, from the lower triangle."""

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        self.sizes(check, x, square=True)
        return TensorType(x.dtype, x.shape)

    kernel = staticmethod(np.linalg.cholesky)


@attributes
class Eigh(Lapack):
    """Rising eigenvalues, and eigenvectors as columns if they are wanted, from the lower triangle."""

    vectors: bool = True

    def infer(self, check: Inference, x: TensorType) -> tuple[TensorType, ...]:
        size = self.sizes(check, x, square=True)[1]
        return _types(x, (size,), (size, size if self.vectors else 0))

    def kernel(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.linalg.eigh(x)) if self.vectors else (np.linalg.eigvalsh(x), x[..., :0].copy())


@attributes
class Qr(Lapack):
    complete: bool = False

    def infer(self, check: Inference, x: TensorType) -> tuple[TensorType, ...]:
        _, rows, columns = self.sizes(check, x)
        inner = rows if self.complete else dims.minimum(rows, columns)
        return _types(x, (rows, inner), (inner, columns))

    def kernel(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.linalg.qr(x, "complete" if self.complete else "reduced"))


@attributes
class Svd(Lapack):
    """`u`, the falling singular values, and `v` transposed. Without `vectors`, `u` and `v` are empty."""

    full: bool = False
    vectors: bool = True

    def infer(self, check: Inference, x: TensorType) -> tuple[TensorType, ...]:
        _, rows, columns = self.sizes(check, x)
        rank = dims.minimum(rows, columns)
        left, right = (0, 0) if not self.vectors else (rows, columns) if self.full else (rank, rank)
        return _types(x, (rows, left), (rank,), (right, columns))

    def kernel(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.vectors:
            return tuple(np.linalg.svd(x, self.full))
        return x[..., :0].copy(), np.linalg.svd(x, compute_uv=False), x[..., :0, :].copy()


@attributes
class Fourier(Op):
    """The transform along `axis`. Neither direction is scaled, so each is the other's adjoint."""

    axis: int
    inverse: bool = False

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        check_axes(self, [self.axis], x.rank)
        check.require(
            at_most(1, x.shape[self.axis]), f"cannot transform the empty axis {self.axis} of {{}}", x.shape
        )
        return TensorType(common_dtype(self, "c", x), x.shape)

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return np.fft.ifft(x, None, self.axis, "forward") if self.inverse else np.fft.fft(x, None, self.axis)
