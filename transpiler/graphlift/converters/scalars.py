"""Builtins, `math` and NumPy's scalar functions on run-time numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT64, dims

from ..tensor.core import Number, context
from ..tensor.core.number import as_dim, as_value, kind_of, number, real_function, to_float
from ..tracing.tracer import Tracer

CHECKED = {
    math.sqrt: ops.Sqrt(),
    math.exp: ops.Exp(),
    math.log: ops.Log(),
    math.log1p: ops.Log1p(),
    math.expm1: ops.Expm1(),
    math.sin: ops.Sin(),
    math.cos: ops.Cos(),
    math.tan: ops.Tan(),
    math.asin: ops.Asin(),
    math.acos: ops.Acos(),
    math.tanh: ops.Tanh(),
    math.erf: ops.Erf(),
    math.pow: ops.Pow(),
    math.atan2: ops.Atan2(),
    np.sqrt: ops.Sqrt(),
    np.exp: ops.Exp(),
    np.log: ops.Log(),
}


def _as_float(x: Any) -> Any:
    return to_float(x) if isinstance(x, Number) else float(x)


def _rounding(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """NumPy's rounding keeps a float a float."""
    return lambda x: _as_float(function(x)) if x.kind is float else x


def _logarithm(x: Any, base: Any) -> Any:
    return real_function(math.log, ops.Log(), x) / (
        real_function(math.log, ops.Log(), base) if isinstance(base, Number) else math.log(base)
    )


def _exact_logarithm(base: int) -> Callable[[Any], Any]:
    def logarithm(x: Number) -> Any:
        # The quotient may miss a whole number by one ulp, which `ceil` or `int` would turn into a wrong size.
        rough = _logarithm(x, base)
        whole = _as_float(round(rough))
        emit = context.recorder.emit
        is_whole = emit(ops.Equal(), as_value(float(base) ** whole, FLOAT64), as_value(x, FLOAT64))
        return Number(emit(ops.Where(), is_whole, as_value(whole, FLOAT64), as_value(rough, FLOAT64)))

    return logarithm


FORMULAS: dict[Any, Callable[..., Any]] = {
    int: math.trunc,
    float: _as_float,
    abs: abs,
    round: round,
    divmod: divmod,
    pow: pow,
    operator.index: lambda x: number(as_dim(x)),
    math.floor: math.floor,
    math.ceil: math.ceil,
    math.trunc: math.trunc,
    math.fabs: lambda x: abs(_as_float(x)),
    math.isnan: lambda x: x != x,
    math.isinf: lambda x: abs(x) == math.inf,
    math.isfinite: lambda x: abs(x) < math.inf,
    math.log2: _exact_logarithm(2),
    math.log10: _exact_logarithm(10),
    np.abs: abs,
    np.floor: _rounding(math.floor),
    np.ceil: _rounding(math.ceil),
    np.round: _rounding(round),
    np.rint: lambda x: _as_float(round(x)),
    np.int64: math.trunc,
    np.float64: _as_float,
}
# On ints these give polynomials, which say more than a value that the guards compute.
EXACT_ON_INTS = (int, abs, round, divmod, pow, operator.index, math.floor, math.ceil, math.trunc)


def call(tracer: Tracer, function: Any, arguments: tuple[Any, ...]) -> Any:
    """`function` of numbers, at least one of them a Number; `NotImplemented` if it needs their values."""
    is_whole = all(kind_of(x) is not float for x in arguments)
    if (
        not (is_whole and function in EXACT_ON_INTS)
        and (derived := tracer.derive(function, *arguments)) is not None
    ):
        return derived
    if function is math.log and len(arguments) == 2:
        return _logarithm(*arguments)
    if function in CHECKED:
        return real_function(function, CHECKED[function], *arguments)
    if function in (np.maximum, np.minimum) and is_whole:
        return extreme(function is np.maximum, arguments)
    return FORMULAS[function](*arguments) if function in FORMULAS else NotImplemented


def extreme(is_max: bool, items: Any) -> Any:
    return number((dims.maximum if is_max else dims.minimum)(*map(as_dim, items)))
