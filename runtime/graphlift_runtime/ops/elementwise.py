"""Ops on each element. Operands share a dtype, and broadcast."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from ..ir import BOOL, DTYPES, FLOAT32, FLOAT64, Dim, Effect, Emit, Inference, Op, TensorType, dims
from .constant import scalar
from .rules import ANY, BITS, FLOAT, INEXACT, INTEGER, NUMBER, REAL, attributes, common_dtype, expect


@attributes
class Elementwise(Op, abstract=True):
    """A subclass names its NumPy function, the kinds of dtype that it takes, and its rule on dims."""

    arity: ClassVar[int]
    kinds: ClassVar[str]

    def __init_subclass__(
        cls, kernel: Any = None, kinds: str = "", on_dims: Any = None, arity: int = 0, abstract: bool = False
    ) -> None:
        super().__init_subclass__(abstract)
        cls.kinds, cls.arity = kinds, arity or getattr(kernel, "nin", 1)
        if kernel:
            cls.kernel = staticmethod(kernel)
        if on_dims:
            rule = np.frompyfunc(lambda *a: None if None in a else on_dims(*a), cls.arity, 1)
            cls.infer_data = staticmethod(rule)

    def result_dtype(self, dtype: np.dtype) -> np.dtype:
        return dtype

    def infer(self, check: Inference, *operands: TensorType) -> TensorType:
        expect(self, len(operands) == self.arity, f"it takes {self.arity} operands")
        dtype = self.result_dtype(common_dtype(self, self.kinds, *operands))
        return TensorType(dtype, check.broadcast(*[x.shape for x in operands]))


class Comparison(Elementwise, abstract=True):
    def result_dtype(self, dtype: np.dtype) -> np.dtype:
        return BOOL


class ToReal(Elementwise, abstract=True):
    def result_dtype(self, dtype: np.dtype) -> np.dtype:
        return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


class Division(Elementwise, abstract=True):
    """Rounds as Python does. An integer divisor of zero fails."""

    function: ClassVar[np.ufunc]

    def kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if b.dtype.kind != "f" and not b.all():
            raise ZeroDivisionError("integer division by zero")
        return self.function(a, b)

    def effect(self, a: TensorType, b: TensorType) -> Effect:  # type: ignore[override]
        is_safe = b.dtype.kind == "f" or (b.data and all(isinstance(d, int) and d for d in b.data))
        return Effect.NONE if is_safe else Effect.RAISES


# A minimax fit of atanh(erf(x)) / x in x * x on [0, 4]; the relative error of erf is below 1e-7.
ERF_LIMIT = 4.0
ERF_COEFFICIENTS = (
    1.41898637e-07,
    -5.66910515e-06,
    8.76402731e-05,
    -0.000619790438,
    -0.000191826201,
    0.102769055,
    1.12837927,
)


def _erf(x: np.ndarray) -> np.ndarray:
    if x.dtype == FLOAT64:
        return np.vectorize(math.erf, [FLOAT64])(x)
    near = np.minimum(np.maximum(x, -ERF_LIMIT, dtype=FLOAT32), ERF_LIMIT)
    square = near * near
    total = square * ERF_COEFFICIENTS[0]
    for coefficient in ERF_COEFFICIENTS[1:-1]:
        total += coefficient
        total *= square
    total += ERF_COEFFICIENTS[-1]
    total *= near
    return np.tanh(total).astype(x.dtype, copy=False)


def _power(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype.kind == "i" and (b < 0).any():  # 1 / a ** -b, rounded towards zero
        return np.where((b < 0) & (np.abs(a) != 1), 0, np.power(a, np.where(b < 0, b & 1, b))).astype(a.dtype)
    return np.power(a, b)


def _complex(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    parts = np.stack(np.broadcast_arrays(real, imaginary), axis=-1).astype(np.promote_types(real.dtype, "f4"))
    return parts.view(np.promote_types(real.dtype, "c8"))[..., 0]


def _dim_magnitude(a: Dim) -> Dim:
    return dims.maximum(a, -a)


# fmt: off
class Neg(Elementwise, kernel=np.negative, kinds=NUMBER, on_dims=lambda a: -a): ...
class Abs(ToReal, kernel=np.abs, kinds=NUMBER, on_dims=_dim_magnitude): ...
class Sign(Elementwise, kernel=np.sign, kinds="iuf"): ...
class Floor(Elementwise, kernel=np.floor, kinds=FLOAT): ...
class Ceil(Elementwise, kernel=np.ceil, kinds=FLOAT): ...
class Round(Elementwise, kernel=np.rint, kinds=FLOAT): ...  # halves go to the even neighbour
class Trunc(Elementwise, kernel=np.trunc, kinds=FLOAT): ...
class Sqrt(Elementwise, kernel=np.sqrt, kinds=INEXACT): ...
class Exp(Elementwise, kernel=np.exp, kinds=INEXACT): ...
class Expm1(Elementwise, kernel=np.expm1, kinds=FLOAT): ...
class Log(Elementwise, kernel=np.log, kinds=INEXACT): ...
class Log1p(Elementwise, kernel=np.log1p, kinds=FLOAT): ...
class Sin(Elementwise, kernel=np.sin, kinds=INEXACT): ...
class Cos(Elementwise, kernel=np.cos, kinds=INEXACT): ...
class Tan(Elementwise, kernel=np.tan, kinds=FLOAT): ...
class Asin(Elementwise, kernel=np.arcsin, kinds=FLOAT): ...
class Acos(Elementwise, kernel=np.arccos, kinds=FLOAT): ...
class Tanh(Elementwise, kernel=np.tanh, kinds=FLOAT): ...
class Erf(Elementwise, kernel=_erf, kinds=FLOAT): ...
class Not(Elementwise, kernel=np.invert, kinds=BITS): ...
class Real(ToReal, kernel=np.real, kinds="c"): ...
class Imag(ToReal, kernel=np.imag, kinds="c"): ...

class Add(Elementwise, kernel=np.add, kinds=NUMBER, on_dims=lambda a, b: a + b): ...
class Sub(Elementwise, kernel=np.subtract, kinds=NUMBER, on_dims=lambda a, b: a - b): ...
class Mul(Elementwise, kernel=np.multiply, kinds=NUMBER, on_dims=lambda a, b: a * b): ...
class Div(Elementwise, kernel=np.divide, kinds=INEXACT): ...
class Pow(Elementwise, kernel=_power, kinds=NUMBER, arity=2): ...
class Maximum(Elementwise, kernel=np.maximum, kinds=REAL, on_dims=dims.maximum): ...  # NaN wins
class Minimum(Elementwise, kernel=np.minimum, kinds=REAL, on_dims=dims.minimum): ...
class Atan2(Elementwise, kernel=np.arctan2, kinds=FLOAT): ...
class And(Elementwise, kernel=np.bitwise_and, kinds=BITS): ...
class Or(Elementwise, kernel=np.bitwise_or, kinds=BITS): ...
class Xor(Elementwise, kernel=np.bitwise_xor, kinds=BITS): ...
class ShiftLeft(Elementwise, kernel=np.left_shift, kinds=INTEGER): ...
class ShiftRight(Elementwise, kernel=np.right_shift, kinds=INTEGER): ...

class Equal(Comparison, kernel=np.equal, kinds=ANY): ...
class NotEqual(Comparison, kernel=np.not_equal, kinds=ANY): ...
class Less(Comparison, kernel=np.less, kinds=REAL): ...
class LessEqual(Comparison, kernel=np.less_equal, kinds=REAL): ...
# fmt: on


class FloorDiv(Division, kinds="iuf", on_dims=dims.floordiv, arity=2):
    function = np.floor_divide


class Mod(Division, kinds="iuf", on_dims=dims.mod, arity=2):
    function = np.mod


class Complex(Elementwise, kernel=_complex, kinds=FLOAT, arity=2):
    def result_dtype(self, dtype: np.dtype) -> np.dtype:
        return np.promote_types(dtype, "c8")


class Sigmoid(Elementwise, kinds=FLOAT):
    def kernel(self, x: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-x))

    def decompose(self, emit: Emit, x: Any) -> Any:
        one = scalar(emit, 1, x.dtype)
        return emit(Div(), one, emit(Add(), one, emit(Exp(), emit(Neg(), x))))


@attributes
class Where(Op):
    def infer(self, check: Inference, mask: TensorType, a: TensorType, b: TensorType) -> TensorType:
        common_dtype(self, "b", mask)
        return TensorType(common_dtype(self, ANY, a, b), check.broadcast(mask.shape, a.shape, b.shape))

    kernel = staticmethod(np.where)


@attributes
class Cast(Op):
    dtype: np.dtype

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        common_dtype(self, ANY, x)
        expect(self, self.dtype in DTYPES, f"the dtype {self.dtype} is not supported")
        return TensorType(self.dtype, x.shape)

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return (x.real if x.dtype.kind == "c" and self.dtype.kind in "iuf" else x).astype(self.dtype)

    def infer_data(self, x: np.ndarray) -> np.ndarray:
        return x


@attributes
class WithGradientOf(Op):
    """The first operand. The gradient goes to the second, or nowhere if there is none."""

    def infer(self, check: Inference, x: TensorType, *carrier: TensorType) -> TensorType:
        common_dtype(self, ANY, x, *carrier)
        return x

    def kernel(self, x: np.ndarray, *carrier: np.ndarray) -> np.ndarray:
        return x
