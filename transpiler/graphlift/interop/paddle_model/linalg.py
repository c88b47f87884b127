"""Factorisations and the ops behind `fft` and `signal`."""

from __future__ import annotations

from typing import Any

from ... import fft, signal
from ... import tensor as T
from ...tensor.core import Tensor
from .table import RULES, rule, same_as_functions

same_as_functions(
    T, "cholesky cholesky_solve det slogdet eigh matrix_power solve svd svdvals triangular_solve"
)
same_as_functions(signal, "frame overlap_add")
RULES["inverse"] = T.inv


@rule
def eigvalsh(x: Tensor, *, uplo: str, is_test: bool) -> Tensor:
    return T.eigvalsh(x, uplo)


@rule
def qr(x: Tensor, *, mode: str) -> Any:
    return (None, T.qr(x, mode)) if mode == "r" else T.qr(x, mode)


@rule
def matrix_rank(x: Tensor, *, tol: float, use_default_tol: bool, hermitian: bool) -> Tensor:
    return T.matrix_rank(x, None if use_default_tol else tol, hermitian=hermitian)


@rule
def matrix_rank_tol(x: Tensor, tol: Tensor, *, use_default_tol: bool, hermitian: bool) -> Tensor:
    return T.matrix_rank(x, tol, hermitian=hermitian)


@rule
def fft_c2c(x: Tensor, *, axes: list[int], normalization: str, forward: bool) -> Tensor:
    return (fft.fftn if forward else fft.ifftn)(x, None, axes, normalization)


@rule
def fft_r2c(x: Tensor, *, axes: list[int], normalization: str, forward: bool, onesided: bool) -> Tensor:
    if not onesided:
        return fft_c2c(x, axes=axes, normalization=normalization, forward=forward)
    return (fft.rfftn if forward else fft.ihfftn)(x, None, axes, normalization)


@rule
def fft_c2r(
    x: Tensor, *, axes: list[int], normalization: str, forward: bool, last_dim_size: int = 0
) -> Tensor:
    sizes = [*(x.dims[axis] for axis in axes[:-1]), last_dim_size] if last_dim_size else None
    return (fft.hfftn if forward else fft.irfftn)(x, sizes, axes, normalization)
