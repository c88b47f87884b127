"""Elementwise ops, reductions, sorting and products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, Dim, dims

from ... import tensor as T
from ...tensor.axes import reshaped
from ...tensor.core import Tensor, apply, as_tensor, constant, fixed
from ..loops import repeat
from .creation import literal
from .document import Operation
from .table import RULES, rule, rule_for, same_as_functions

same_as_functions(
    T,
    """abs acos acosh angle asin asinh atan atanh ceil conj cos cosh digamma erf erfinv exp expm1 floor
    gammaln imag isfinite isinf isnan lgamma log log10 log1p log2 real reciprocal round rsqrt sigmoid
    sign sin sinh sqrt square stanh tan tanh trunc as_complex as_real complex cast increment add add_n
    subtract multiply floor_divide remainder pow maximum minimum fmax fmin atan2 copysign heaviside lerp
    equal not_equal greater_equal greater_than less_equal less_than equal_all isclose allclose
    logical_and logical_not logical_or logical_xor bitwise_and bitwise_not bitwise_or bitwise_xor
    bitwise_left_shift bitwise_right_shift where masked_fill all any amax amin max min mean sum nansum
    cummax cummin kthvalue mode topk searchsorted reduce_as matmul bmm mv dot addmm baddbmm
    cross kron multi_dot trace dist renorm""",
)
RULES |= {"elementwise_pow": T.pow, "mean_all": T.mean, "rint": T.round}


@rule
def scale(x: Tensor, factor: Tensor, *, bias: float, bias_after_scale: bool) -> Tensor:
    """How Paddle writes `x * 2` and `x + 1` alike, so one half of it mostly does nothing."""
    if x.np_dtype == BOOL:
        return scale(x.astype("int64"), factor, bias=bias, bias_after_scale=bias_after_scale).astype(BOOL)
    times, plus = (T.to_tensor(number).reshape([]).astype(x.dtype) for number in (factor, _exact(bias)))
    if not bias:
        return x * times
    return x * times + plus if bias_after_scale else (x + plus) * times


def _exact(number: Any) -> Tensor:
    return T.to_tensor(number, "float64" if isinstance(number, float) else None)


@rule
def clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """The bounds are floats even for integers, and one that was left out is the largest float."""
    if x.np_dtype.kind == "f":
        return T.clip(x, low, high)
    bounds = [bound.item() for bound in (low, high)]
    return T.clip(
        x,
        *[
            constant(literal(b, x.dtype)) if isinstance(b, int | float) else as_tensor(b, x.np_dtype)
            for b in bounds
        ],
    )


@rule
def divide(x: Tensor, y: Tensor, *, op: Operation) -> Tensor:
    return T.divide(x, y, rounding_mode="trunc" if op.declared.dtype.kind in "iu" else None)


@rule
def trunc_divide(x: Tensor, y: Tensor) -> Tensor:
    return T.divide(x, y, rounding_mode="trunc")


@rule
def logit(x: Tensor, *, eps: float) -> Tensor:
    return T.logit(x, eps or None)


@rule
def prod(x: Tensor, axis: Any, *, keepdim: bool, reduce_all: bool) -> Tensor:
    return T.prod(x, None if reduce_all else axis, keepdim, x.dtype)


@rule
def logsumexp(x: Tensor, *, axis: list[int], keepdim: bool, reduce_all: bool) -> Tensor:
    return T.logsumexp(x, None if reduce_all else axis, keepdim)


@rule
def var(x: Tensor, *, axis: list[int], keepdim: bool, unbiased: bool, correction: float) -> Tensor:
    return T.var(x, axis or None, keepdim=keepdim, correction=correction if unbiased else 0)


@rule
def std(x: Tensor, **attributes: Any) -> Tensor:
    return T.sqrt(var(x, **attributes))


@rule
def p_norm(x: Tensor, *, porder: float, axis: int, epsilon: float, keepdim: bool, asvector: bool) -> Tensor:
    """`epsilon` is for the gradient."""
    if not asvector:
        return T.norm(x, porder, axis, keepdim)
    return T.norm(x.flatten(), porder, 0).reshape([1] * x.ndim if keepdim else [])


@rule
def frobenius_norm(x: Tensor, axis: Any, *, keep_dim: bool, reduce_all: bool) -> Tensor:
    return T.sqrt(T.sum(T.square(T.abs(x)), None if reduce_all else axis, keepdim=keep_dim))


@rule
def squared_l2_norm(x: Tensor) -> Tensor:
    return T.square(x).sum().reshape([1])


def _position_of(find: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def position(x: Tensor, axis: Tensor, *, keepdims: bool, flatten: bool, dtype: str) -> Tensor:
        return find(x, None if flatten else axis, keepdims, dtype)

    return position


def _with_position(find: Callable[..., Tensor], extreme: Callable[..., Tensor]) -> Callable[..., Any]:
    def both(x: Tensor, *, dim: int, keepdim: bool, flatten: bool) -> tuple[Tensor, Tensor]:
        axis = None if flatten else dim
        return extreme(x, axis, keepdim), find(x, axis, keepdim)

    return both


RULES |= {"argmax": _position_of(T.argmax), "max_with_index": _with_position(T.argmax, T.max)}
RULES |= {"argmin": _position_of(T.argmin), "min_with_index": _with_position(T.argmin, T.min)}


def _scanned(
    scan: Callable[..., Tensor], start: float, x: Tensor, axis: Any, exclusive: bool, reverse: bool
) -> Tensor:
    if reverse:
        return T.flip(_scanned(scan, start, T.flip(x, axis), axis, exclusive, False), axis)
    if exclusive:
        first = T.full_like(T.slice(x, [axis], [0], [1]), start)
        x = T.concat([first, T.slice(x, [axis], [0], [-1])], axis)
    return scan(x, axis, dtype=x.dtype)


@rule
def cumsum(x: Tensor, axis: Tensor, *, flatten: bool, exclusive: bool, reverse: bool) -> Tensor:
    return _scanned(
        T.cumsum, 0, x.flatten() if flatten else x, 0 if flatten else fixed(axis.item()), exclusive, reverse
    )


@rule
def cumprod(x: Tensor, *, dim: int, exclusive: bool, reverse: bool) -> Tensor:
    return _scanned(T.cumprod, 1, x, dim, exclusive, reverse)


@rule
def argsort(x: Tensor, *, axis: int, descending: bool, stable: bool = False) -> tuple[Tensor, Tensor]:
    return T.sort(x, axis, descending, stable), T.argsort(x, axis, descending, stable)


def _median_by(function: Callable[..., Any]) -> Callable[..., Any]:
    def median(x: Tensor, *, axis: list[int], keepdim: bool, mode: str) -> Any:
        return function(x, axis[0] if len(axis) == 1 else axis or None, keepdim, mode)

    return median


RULES |= {"median": _median_by(T.median), "nanmedian": _median_by(T.nanmedian)}


@rule
def unique(
    x: Tensor,
    *,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: list[int],
    dtype: str,
    is_sorted: bool = True,
) -> Any:
    if not axis:
        return tuple(T.unique(x, True, True, True, None, dtype))
    _, first, inverse, counts = T.unique(_ranks(x.moveaxis(axis[0], 0)), True, True, True, None, dtype)
    return x.index_select(first, axis[0]), first, inverse, counts


def _ranks(x: Tensor) -> Tensor:
    """Integers that are ordered as the rows of `x` are. Their length may be symbolic."""
    count, length = x.dims[0], dims.product(x.dims[1:])
    rows = reshaped(x, (count, length))

    def refine(column: Dim, ranks: Tensor) -> list[Tensor]:
        keys = ranks * as_tensor(count) + T.unique(rows[:, column], return_inverse=True)[1]
        return [T.unique(keys, return_inverse=True)[1]]

    return repeat(length, [T.zeros([count], "int64")], refine)[0]


@rule
def unique_consecutive(
    x: Tensor, *, return_inverse: bool, return_counts: bool, axis: list[int], dtype: str
) -> Any:
    return tuple(T.unique_consecutive(x, True, True, axis[0] if axis else None, dtype))


@rule
def bincount(x: Tensor, weights: Tensor | None, minlength: Tensor) -> Tensor:
    return T.bincount(x, weights, minlength.item())


@rule
def histogram(
    x: Tensor, weight: Tensor | None, *, bins: int, min: float, max: float, density: bool
) -> Tensor:
    return T.histogram(x, bins, min, max, weight, density)


@rule
def einsum(operands: list[Tensor], *, equation: str) -> Tensor:
    return T.einsum(equation, *operands)


@rule_for("assert")
def assertion(holds: Tensor, shown: Any, *, summarize: int) -> tuple[()]:
    return apply(ops.Check("an assertion of the model failed"), T.all(holds.astype(BOOL)))
