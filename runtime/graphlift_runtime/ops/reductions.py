"""Ops along axes: reductions, scans, sorting, and the normalisations built from them."""

from __future__ import annotations

import functools
from typing import Any, ClassVar

import numpy as np

from ..ir import FLOAT16, FLOAT32, INT64, Dim, Emit, Inference, Op, Shape, TensorType, at_most, dims
from .constant import scalar
from .elementwise import Add, Cast, Div, Exp, Mul, Sqrt, Sub
from .indexing import COMBINERS
from .rules import FLOAT, NUMBER, REAL, attributes, check_axes, common_dtype, expect, replace_at
from .sources import DimValue


def _reduced(shape: Shape, axes: tuple[int, ...], keepdim: bool) -> Shape:
    return tuple(1 if axis in axes else dim for axis, dim in enumerate(shape) if keepdim or axis not in axes)


def _require_elements(op: Op, check: Inference, shape: Shape, axes: tuple[int, ...]) -> None:
    for axis in axes:
        check.require(at_most(1, shape[axis]), f"{op.name} along the empty axis {axis} of {{}}", shape)


@attributes
class Reduce(Op, abstract=True):
    """Combines the elements along `axes`, keeping the dtype."""

    axes: tuple[int, ...]
    keepdim: bool = False
    combiner: ClassVar[Any]
    kinds: ClassVar[str]

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        check_axes(self, self.axes, x.rank)
        if self.combiner.identity is None:
            _require_elements(self, check, x.shape, self.axes)
        return TensorType(common_dtype(self, self.kinds, x), _reduced(x.shape, self.axes, self.keepdim))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        if x.dtype == FLOAT16:
            return self.kernel(x.astype(FLOAT32)).astype(FLOAT16)
        return self.combiner.reduce(x, self.axes, x.dtype, keepdims=self.keepdim)


class Accumulate(Reduce, abstract=True):
    def infer_data(self, x: np.ndarray) -> np.ndarray | None:
        return None if None in x.ravel().tolist() else self.kernel(x)


class Sum(Accumulate):
    combiner, kinds = np.add, NUMBER


class Prod(Accumulate):
    combiner, kinds = np.multiply, NUMBER


class Max(Reduce):
    combiner, kinds = np.maximum, REAL


class Min(Reduce):
    combiner, kinds = np.minimum, REAL


class AnyTrue(Reduce):
    combiner, kinds = np.logical_or, "b"


class AllTrue(Reduce):
    combiner, kinds = np.logical_and, "b"


@attributes
class ArgReduce(Op, abstract=True):
    """The first position of the extreme element along `axis`; NaN is the most extreme."""

    axis: int
    keepdim: bool = False

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        common_dtype(self, REAL, x)
        check_axes(self, [self.axis], x.rank)
        _require_elements(self, check, x.shape, (self.axis,))
        return TensorType(INT64, _reduced(x.shape, (self.axis,), self.keepdim))


class ArgMax(ArgReduce):
    def kernel(self, x: np.ndarray) -> np.ndarray:
        return x.argmax(self.axis, keepdims=self.keepdim)


class ArgMin(ArgReduce):
    def kernel(self, x: np.ndarray) -> np.ndarray:
        return x.argmin(self.axis, keepdims=self.keepdim)


@attributes
class Cumulate(Op):
    """The running "add", "mul", "max" or "min" along `axis`."""

    axis: int
    combine: str = "add"

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        check_axes(self, [self.axis], x.rank)
        expect(self, self.combine in COMBINERS, f"cannot combine by {self.combine!r}")
        return TensorType(common_dtype(self, NUMBER if self.combine in ("add", "mul") else REAL, x), x.shape)

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return COMBINERS[self.combine].accumulate(x, self.axis, x.dtype)


@attributes
class Argsort(Op):
    """The first `count` positions in sorted order. Ties keep their order, and NaN is greatest."""

    axis: int
    count: Dim
    descending: bool = False

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        common_dtype(self, REAL, x)
        check_axes(self, [self.axis], x.rank)
        for relation in (at_most(0, self.count), at_most(self.count, x.shape[self.axis])):
            check.require(relation, f"cannot take {{}} along axis {self.axis} of {{}}", self.count, x.shape)
        return TensorType(INT64, replace_at(x.shape, self.axis, self.count))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        size = x.shape[self.axis]
        expect(self, self.count in range(size + 1), f"cannot take {self.count} of {size}")
        if self.descending:
            order = size - 1 - np.flip(np.flip(x, self.axis).argsort(self.axis, kind="stable"), self.axis)
        else:
            order = x.argsort(self.axis, kind="stable")
        return order[(slice(None),) * self.axis + (slice(self.count),)]


def _in_float32(method: Any) -> Any:
    """Compute a float16 kernel or decomposition in float32, whose sums do not overflow."""

    @functools.wraps(method)
    def widened(self: Op, *arguments: Any) -> Any:
        *emit, x = arguments
        if x.dtype != FLOAT16:
            return method(self, *arguments)
        run = emit[0] if emit else lambda op, operand: op.kernel(operand)
        return run(Cast(FLOAT16), method(self, *emit, run(Cast(FLOAT32), x)))

    return widened


@attributes
class Softmax(Op):
    """Rescales `x` along `axis` to positive weights that sum to one."""

    axis: int

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        check_axes(self, [self.axis], x.rank)
        return TensorType(common_dtype(self, FLOAT, x), x.shape)

    @_in_float32
    def kernel(self, x: np.ndarray) -> np.ndarray:
        # Shifting by the maximum keeps exp finite; `initial` admits an empty axis.
        weights = x - np.maximum.reduce(x, self.axis, keepdims=True, initial=-np.inf)
        np.exp(weights, out=weights)
        weights /= np.add.reduce(weights, self.axis, keepdims=True)
        return weights

    @_in_float32
    def decompose(self, emit: Emit, x: Any) -> Any:
        weights = emit(Exp(), emit(Sub(), x, emit(Peak((self.axis,), True), x)))
        return emit(Div(), weights, emit(Sum((self.axis,), True), weights))


class Peak(Max):
    """`max` of floats that gives minus infinity along an empty axis, where `max` fails."""

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        check_axes(self, self.axes, x.rank)
        return TensorType(common_dtype(self, FLOAT, x), _reduced(x.shape, self.axes, self.keepdim))

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return np.max(x, self.axes, keepdims=self.keepdim, initial=-np.inf)  # type: ignore[call-overload]


@attributes
class Normalize(Op):
    """Shifts and scales `x` to mean 0 and variance 1 along `axes`: layer norm without its weights."""

    axes: tuple[int, ...]
    epsilon: float

    def infer(self, check: Inference, x: TensorType) -> TensorType:
        check_axes(self, self.axes, x.rank)
        return TensorType(common_dtype(self, FLOAT, x), x.shape)

    @_in_float32
    def kernel(self, x: np.ndarray) -> np.ndarray:
        count: Any = dims.product([x.shape[axis] for axis in self.axes])
        centred = x - np.add.reduce(x, self.axes, keepdims=True) / count
        centred /= np.sqrt(np.add.reduce(centred * centred, self.axes, keepdims=True) / count + self.epsilon)
        return centred

    @_in_float32
    def decompose(self, emit: Emit, x: Any) -> Any:
        count = emit(Cast(x.dtype), emit(DimValue(dims.product(x.shape[axis] for axis in self.axes))))
        centred = emit(Sub(), x, emit(Div(), emit(Sum(self.axes, True), x), count))
        variance = emit(Div(), emit(Sum(self.axes, True), emit(Mul(), centred, centred)), count)
        deviation = emit(Sqrt(), emit(Add(), variance, scalar(emit, self.epsilon, x.dtype)))
        return emit(Mul(), centred, emit(Div(), scalar(emit, 1, x.dtype), deviation))
