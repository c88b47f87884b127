"""A Python number whose value is known only when the program runs: a size, a counter, an `item()`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, FLOAT64, INT64, Dim, Op, Poly, Relation, Value, at_most, dims, equal

from .context import context

# An int is a polynomial, and so exact. A bool is a relation between ints, or a Value. A float is a Value.
Term: TypeAlias = Poly | Relation | Value
KIND_DTYPES: dict[type, np.dtype] = {bool: BOOL, int: INT64, float: FLOAT64}
# An int whose text is longer than this is computed and given a symbol, so repeated products stay small.
MAX_POLYNOMIAL_TEXT = 400


class Number:
    """It is no subclass of `int`, so C code cannot read it unseen: it has to ask, through `__index__`."""

    __slots__ = ("term", "__weakref__")
    __array_ufunc__ = None

    def __init__(self, term: Term) -> None:
        self.term = term

    @property
    def kind(self) -> type:
        if isinstance(self.term, Poly):
            return int
        return bool if isinstance(self.term, Relation) or self.term.dtype == BOOL else float

    if TYPE_CHECKING:  # defined at the end of this file

        def __sub__(self, other: Any) -> Any: ...

        __add__ = __mul__ = __lt__ = __le__ = __gt__ = __ge__ = __sub__

    def __bool__(self) -> bool:
        return bool(context.recorder.pin(truth(self)))

    def __index__(self) -> int:
        if self.kind is float:
            raise TypeError("'float' object cannot be interpreted as an integer")
        return int(self)

    def __int__(self) -> int:
        return int(context.recorder.pin(self))

    def __float__(self) -> float:
        return float(context.recorder.pin(self))

    def __hash__(self) -> int:
        return hash(context.recorder.pin(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(context.recorder.pin(self), dtype)

    def __format__(self, spec: str) -> str:
        return format(context.recorder.pin(self), spec)

    def __repr__(self) -> str:
        if context.recorder:
            return context.recorder.number_text(self)
        return str(self.term)

    def __neg__(self) -> Any:
        return _unary(operator.neg, lambda dim: -dim, ops.Neg(), self)

    def __abs__(self) -> Any:
        return _unary(abs, lambda dim: dims.maximum(dim, -dim), ops.Abs(), self)

    def __pos__(self) -> Any:
        return self if self.kind is float else number(as_dim(self))

    def __invert__(self) -> Any:
        return number(-as_dim(self) - 1)

    def __floor__(self) -> Any:
        return _rounded(math.floor, ops.Floor(), self)

    def __ceil__(self) -> Any:
        return _rounded(math.ceil, ops.Ceil(), self)

    def __trunc__(self) -> Any:
        return _rounded(math.trunc, ops.Trunc(), self)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None:
            return _rounded(round, ops.Round(), self)
        return round(context.recorder.pin(self), digits)

    def __divmod__(self, other: Any) -> Any:
        return arithmetic("floordiv", self, other), arithmetic("mod", self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return arithmetic("floordiv", other, self), arithmetic("mod", other, self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self.kind, name):
            raise AttributeError(f"'{self.kind.__name__}' object has no attribute '{name}'")
        return getattr(context.recorder.pin(self), name)


def number(term: Term | int) -> Any:
    """The Number for `term`, or a plain int or bool if that is what it comes to."""
    if isinstance(term, Relation):
        verdict = context.recorder.verdict(term)
        return Number(term) if verdict is None else verdict
    if isinstance(term, Value) and term.dtype.kind in "iu":
        return number(_emit(ops.Bind(), _cast(term, INT64)).type.data[0])
    if isinstance(term, Value) and term.dtype.kind == "f":
        return Number(_cast(term, FLOAT64))
    return term if isinstance(term, int) else Number(term)


def kind_of(x: Any) -> type | None:
    """`bool`, `int` or `float`, for a Number and for the plain numbers that it mixes with."""
    if isinstance(x, Number):
        return x.kind
    if isinstance(x, bool | np.bool_):
        return bool
    return int if isinstance(x, int | np.integer) else float if isinstance(x, float) else None


def as_dim(x: Any) -> Dim:
    if not isinstance(x, Number):
        return int(x)
    if isinstance(x.term, Poly):
        return x.term
    if x.kind is float:
        raise TypeError("'float' object cannot be interpreted as an integer")
    if (derived := context.recorder.derive(int, x)) is not None:
        return as_dim(derived)
    return _emit(ops.Bind(0), as_value(x, INT64)).type.data[0]


def as_value(x: Any, dtype: np.dtype) -> Value:
    """A scalar Value of `dtype` for a Number or a plain number."""
    if not isinstance(x, Number):
        if isinstance(x, int) and not -(2**63) <= x < 2**63 and dtype != FLOAT64:
            context.recorder.refuse("unsupported", f"the integer {x} does not fit in 64 bits.")
        return _emit(ops.Constant(np.array(x, FLOAT64 if dtype == FLOAT64 else None).astype(dtype)))
    term = x.term
    if isinstance(term, Relation):
        compare = {"==": ops.Equal(), "!=": ops.NotEqual(), ">=": ops.LessEqual()}[term.test]
        term = _emit(compare, as_value(0, INT64), _emit(ops.DimValue(term.dim)))
    return _cast(_emit(ops.DimValue(term)) if isinstance(term, Poly) else term, dtype)


def truth(x: Number) -> Any:
    return x if x.kind is bool else arithmetic("ne", x, 0)


def negation(x: Any) -> Any:
    if not isinstance(x, Number):
        return not x
    if isinstance(x.term, Relation):
        return number(x.term.negated())
    if x.kind is not bool:
        return arithmetic("eq", x, 0)
    derived = context.recorder.derive(operator.not_, x)
    return Number(_emit(ops.Not(), as_value(x, BOOL))) if derived is None else derived


def to_float(x: Number) -> Any:
    derived = context.recorder.derive(float, x)
    return Number(as_value(x, FLOAT64)) if derived is None else derived


def real_function(function: Callable[..., Any], op: Op, *operands: Any) -> Any:
    """A function of floats that raises where a finite input would give NaN or an infinity."""
    if (derived := context.recorder.derive(function, *operands)) is not None:
        return derived
    values = [as_value(x, FLOAT64) for x in operands]
    result = _emit(op, *values)
    context.recorder.check(
        Number(_is_finite(result)), "math domain or range error", ArithmeticError, ValueError
    )
    return Number(result)


def _emit(op: Op, *operands: Value) -> Any:
    return context.recorder.emit(op, *operands)


def _cast(value: Value, dtype: np.dtype) -> Value:
    return value if value.dtype == dtype else _emit(ops.Cast(dtype), value)


def _is_finite(value: Value, limit: float = math.inf) -> Value:
    return _emit(ops.Less(), _emit(ops.Abs(), value), as_value(limit, FLOAT64))


def _unary(function: Callable[[Any], Any], on_dims: Callable[[Dim], Dim], op: Op, x: Number) -> Any:
    if x.kind is not float:
        return number(on_dims(as_dim(x)))
    derived = context.recorder.derive(function, x)
    return Number(_emit(op, as_value(x, FLOAT64))) if derived is None else derived


def _rounded(function: Callable[[Any], Any], op: Op, x: Number) -> Any:
    if x.kind is not float:
        return +x
    if (derived := context.recorder.derive(function, x)) is not None:
        return derived
    value = as_value(x, FLOAT64)
    if (quotient := _as_quotient(value)) and function in (math.floor, math.ceil, math.trunc):
        top, bottom = quotient
        if function is math.ceil:
            return number(-(-top // bottom))
        if function is math.floor or dims.is_nonnegative(top):
            return number(top // bottom)
    message = "the float is not finite, or too large for a 64-bit integer"
    context.recorder.check(Number(_is_finite(value, 2.0**63)), message, OverflowError, ValueError)
    return number(_cast(_emit(op, value), INT64))


def _as_quotient(value: Value) -> tuple[Dim, int] | None:
    """`(a, b)` if `value` is exactly `a / b`, for a size `a`, so that `int(h / 2)` stays a polynomial."""
    node = value.node
    if node and isinstance(node.op, ops.Cast) and (data := node.inputs[0].type.data) and data[0] is not None:
        return (data[0], 1) if all(symbol.low >= 0 for symbol in dims.symbols_of(data[0])) else None
    if not node or not isinstance(node.op, ops.Div | ops.Mul):
        return None
    left, right = node.inputs if isinstance(node.op, ops.Div) else sorted(node.inputs, key=_is_constant)
    if not _is_constant(right) or not (inner := _as_quotient(left)) or inner[1] != 1:
        return None
    factor = right.node.op.value.item()  # type: ignore[union-attr]
    if not 0 < factor < 2**20 or (ratio := factor.as_integer_ratio())[1] > 2**20:
        return None
    return (
        (inner[0] * ratio[1], ratio[0]) if isinstance(node.op, ops.Div) else (inner[0] * ratio[0], ratio[1])
    )


def _is_constant(value: Value) -> bool:
    return value.node is not None and isinstance(value.node.op, ops.Constant)


# Binary operators

RELATIONS: dict[str, Callable[[Dim, Dim], Relation]] = {
    "eq": equal,
    "ne": lambda a, b: equal(a, b).negated(),
    "lt": lambda a, b: at_most(a + 1, b),
    "le": at_most,
    "gt": lambda a, b: at_most(b + 1, a),
    "ge": lambda a, b: at_most(b, a),
}
FLOAT_OPS: dict[str, Op] = {
    "add": ops.Add(),
    "sub": ops.Sub(),
    "mul": ops.Mul(),
    "truediv": ops.Div(),
    "floordiv": ops.FloorDiv(),
    "mod": ops.Mod(),
    "eq": ops.Equal(),
    "ne": ops.NotEqual(),
    "lt": ops.Less(),
    "le": ops.LessEqual(),
}
BIT_OPS: dict[str, Op] = {"and": ops.And(), "or": ops.Or(), "xor": ops.Xor()}
MAX_EXPANDED_POWER = 8


def arithmetic(name: str, a: Any, b: Any) -> Any:
    """What Python's operator `name` gives on these numbers, at least one of them a Number."""
    recorder = context.recorder
    function = getattr(operator, f"__{name}__")
    kinds = {kind_of(a), kind_of(b)}
    if None in kinds:
        if not isinstance(a, np.ndarray | np.generic | complex) and not isinstance(
            b, np.ndarray | np.generic | complex
        ):
            return NotImplemented
        return function(*[recorder.pin(x) for x in (a, b)])
    if name in ("truediv", "floordiv", "mod"):
        recorder.check(b != 0, "division by zero", ZeroDivisionError)
    if float not in kinds and name != "truediv" and name not in BIT_OPS:
        if (exact := _on_dims(name, function, as_dim(a), as_dim(b))) is not None:
            return exact
    if (derived := recorder.derive(function, a, b)) is not None:
        return derived
    if name in BIT_OPS and float not in kinds:
        dtype = BOOL if kinds == {bool} else INT64
        return number(_emit(BIT_OPS[name], as_value(a, dtype), as_value(b, dtype)))
    if name in ("gt", "ge"):
        name, a, b = name.replace("g", "l"), b, a
    if name in FLOAT_OPS:
        return Number(_emit(FLOAT_OPS[name], as_value(a, FLOAT64), as_value(b, FLOAT64)))
    if name == "pow" and (float in kinds or (isinstance(b, int) and b < 0)):
        return real_function(function, ops.Pow(), a, b)
    if float in kinds:
        raise TypeError(f"unsupported operand type for {name}: 'float'")
    return _power_or_shift(name, a, b)


def _on_dims(name: str, function: Callable[..., Any], a: Dim, b: Dim) -> Any:
    if name in RELATIONS:
        if name == "eq" and context.recorder.shows_unknown_as(a, b):
            return True
        return number(RELATIONS[name](a, b))
    if name in ("pow", "lshift", "rshift"):
        if not isinstance(b, int) or not 0 <= b <= (MAX_EXPANDED_POWER if name == "pow" else 62):
            return None
        result = dims.product([a] * b) if name == "pow" else a * 2**b if name == "lshift" else a // 2**b
    else:
        result = function(a, b)
    if isinstance(result, Poly) and len(repr(result)) > MAX_POLYNOMIAL_TEXT:
        return context.recorder.abbreviate(result)
    return number(result)


def _power_or_shift(name: str, a: Any, b: Any) -> Any:
    recorder = context.recorder
    recorder.check(b >= 0, "the exponent or shift count is negative", ValueError)
    if name == "rshift":
        return number(_emit(ops.ShiftRight(), as_value(a, INT64), as_value(b, INT64)))
    if name == "lshift":
        return a * (2**b if isinstance(b, int) else _power_or_shift("pow", 2, b))
    estimate = _emit(ops.Pow(), as_value(a, FLOAT64), as_value(b, FLOAT64))
    recorder.check(Number(_is_finite(estimate, 2.0**62.5)), "the integer does not fit in 64 bits")
    return number(_emit(ops.Pow(), as_value(a, INT64), as_value(b, INT64)))


def _define_operator(name: str) -> None:
    setattr(Number, f"__{name}__", lambda self, other: arithmetic(name, self, other))
    if name not in RELATIONS:
        setattr(Number, f"__r{name}__", lambda self, other: arithmetic(name, other, self))


for _name in {*RELATIONS, *FLOAT_OPS, *BIT_OPS, "pow", "lshift", "rshift"}:
    _define_operator(_name)
