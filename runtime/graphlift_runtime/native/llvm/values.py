"""Machine values, with Python's operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from graphlift_runtime.native.llvm.types import Type

if TYPE_CHECKING:
    from graphlift_runtime.native.llvm.builder import Builder
    from graphlift_runtime.native.llvm.module import Scope


class Value:
    """An SSA value or a constant.

    Operators take Python numbers and broadcast scalars over vectors. Integers wrap around.
    `//` and `%` are for indices, so neither side may be negative. `pointer + n` steps over
    `n` elements. `==` is identity; `eq` and `ne` compare at run time.
    """

    __slots__ = ("builder", "type", "name", "scope", "constant")

    def __init__(
        self,
        builder: Any,
        type: Type,
        name: str,
        scope: Scope | None = None,
        constant: float | tuple[float, ...] | None = None,
    ) -> None:
        self.builder: Builder = builder
        self.type, self.name, self.scope, self.constant = type, name, scope, constant

    def __repr__(self) -> str:
        return f"{self.type.text} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a machine value has no truth until it runs: use `when` or `select`")

    def __add__(self, other: Operand) -> Value:
        return self.builder.arithmetic("+", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.builder.arithmetic("-", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.builder.arithmetic("-", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.builder.arithmetic("*", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.builder.arithmetic("/", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.builder.arithmetic("/", other, self)

    def __floordiv__(self, other: Operand) -> Value:
        return self.builder.arithmetic("//", self, other)

    def __rfloordiv__(self, other: Operand) -> Value:
        return self.builder.arithmetic("//", other, self)

    def __mod__(self, other: Operand) -> Value:
        return self.builder.arithmetic("%", self, other)

    def __rmod__(self, other: Operand) -> Value:
        return self.builder.arithmetic("%", other, self)

    def __and__(self, other: Operand) -> Value:
        return self.builder.arithmetic("&", self, other)

    def __or__(self, other: Operand) -> Value:
        return self.builder.arithmetic("|", self, other)

    def __xor__(self, other: Operand) -> Value:
        return self.builder.arithmetic("^", self, other)

    def __lshift__(self, other: Operand) -> Value:
        return self.builder.arithmetic("<<", self, other)

    def __rshift__(self, other: Operand) -> Value:
        return self.builder.arithmetic(">>", self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __neg__(self) -> Value:
        return self.builder.pure(self.type, "fneg {}", self) if self.type.kind == "f" else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        if self.type.kind == "f":
            return self.builder.intrinsic("fabs", self)
        return self.builder.maximum(self, -self) if self.type.kind == "i" else self

    def __lt__(self, other: Operand) -> Value:
        return self.builder.compare("lt", self, other)

    def __le__(self, other: Operand) -> Value:
        return self.builder.compare("le", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.builder.compare("gt", self, other)

    def __ge__(self, other: Operand) -> Value:
        return self.builder.compare("ge", self, other)

    def eq(self, other: Operand) -> Value:
        return self.builder.compare("eq", self, other)

    def ne(self, other: Operand) -> Value:
        return self.builder.compare("ne", self, other)

    def is_nan(self) -> Value:
        return self.ne(self)


# A size or position: a Python int where it is known, so that plain arithmetic folds it.
Index: TypeAlias = int | Value
Operand: TypeAlias = float | Value
