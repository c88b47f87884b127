"""Straight-line instructions. A pure one is computed once, outside the loops that do not change it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from graphlift_runtime.native.llvm.module import Function, Module
from graphlift_runtime.native.llvm.target import Target
from graphlift_runtime.native.llvm.types import BOOL, I32, I64, Type
from graphlift_runtime.native.llvm.values import Index, Operand, Value

_FLOAT_OPCODES = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_INTEGER_OPCODES = {
    **{"+": "add", "-": "sub", "*": "mul", "//": "udiv", "%": "urem"},
    **{"&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "lshr"},
}
_RIGHT_IDENTITY = {"+": 0, "-": 0, "*": 1, "//": 1, "|": 0, "^": 0, "<<": 0, ">>": 0}


class Instructions:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.module = Module(target)
        self.current = Function()

    def typed(self, value: Value) -> str:
        return f"{value.type.text} {self.current.refer(value)}"

    def effect(self, type: Type, template: str, *operands: Value) -> Value:
        """Emit an instruction where it stands. Each `{}` is an operand with its type."""
        function = self.current
        result = Value(self, type, function.fresh(), function.scope)
        function.scope.lines.append(f"{result.name} = {template.format(*map(self.typed, operands))}")
        return result

    def statement(self, template: str, *operands: Value) -> None:
        self.current.scope.lines.append(template.format(*map(self.typed, operands)))

    def pure(self, type: Type, template: str, *operands: Value, may_trap: bool = False) -> Value:
        """Like `effect`, for an instruction that depends on its operands alone."""
        return self._hoisted(type, template.format(*map(self.typed, operands)), operands, may_trap)

    def _hoisted(self, type: Type, text: str, operands: Sequence[Value], may_trap: bool = False) -> Value:
        function = self.current
        scope = function.scope
        if (known := scope.find((text, type))) is not None:
            return known
        depth = 0
        for operand in operands:
            if operand.scope is not None and operand.scope.function is function:
                depth = max(depth, operand.scope.depth)
        while scope.parent and scope.depth > depth and scope.is_loop and (scope.always_runs or not may_trap):
            scope = scope.parent
        result = scope.known[text, type] = Value(self, type, function.fresh(), scope)
        scope.lines.append(f"{result.name} = {text}")
        return result

    def binary(
        self, opcode: str, a: Value, b: Value, type: Type | None = None, may_trap: bool = False
    ) -> Value:
        text = f"{opcode} {self.typed(a)}, {self.current.refer(b)}"
        return self._hoisted(type or a.type, text, (a, b), may_trap)

    def constant(self, number: float, type: Type = I64) -> Value:
        text = type.literal(number)
        if type.lanes > 1:
            text = f"splat ({type.element.text} {text})"
        return Value(self, type, text, None, number)

    def constants(self, numbers: Sequence[float], element: Type) -> Value:
        """A vector with one number for each lane."""
        if len(numbers) == 1:
            return self.constant(numbers[0], element)
        text = ", ".join(f"{element.text} {element.literal(number)}" for number in numbers)
        return Value(self, element.vector(len(numbers)), f"<{text}>", None, tuple(numbers))

    def value(self, operand: Operand, type: Type = I64) -> Value:
        """`operand` itself, or a constant of `type` if it is a Python number."""
        return operand if isinstance(operand, Value) else self.constant(operand, type)

    def unify(self, *operands: Operand) -> list[Value]:
        """The operands in one type: numbers become constants, and scalars are broadcast."""
        type = None
        for operand in operands:
            if isinstance(operand, Value) and (type is None or operand.type.lanes > type.lanes):
                type = operand.type
        type = type or I64
        values = [self.splat(self.value(operand, type), type.lanes) for operand in operands]
        if any(value.type.text != type.text for value in values):
            raise TypeError(f"operands of different types: {values}")
        return values

    def arithmetic(self, symbol: str, left: Operand, right: Operand) -> Value:
        if isinstance(left, Value) and left.type.kind == "p":
            return self._step(left, self.value(right) if symbol == "+" else self.value(-right))
        if isinstance(right, Value) and right.type.kind == "p":
            return self._step(right, self.value(left))
        a, b = self.unify(left, right)
        if a.type.kind == "f":
            return self.binary(_FLOAT_OPCODES[symbol], a, b)
        if symbol in _RIGHT_IDENTITY and b.constant == _RIGHT_IDENTITY[symbol]:
            return a
        if symbol == "*" and b.constant == 0:
            return b
        if symbol == "+" and a.constant == 0:
            return b
        opcode = "ashr" if symbol == ">>" and a.type.kind == "i" else _INTEGER_OPCODES[symbol]
        return self.binary(opcode, a, b, may_trap=symbol in ("//", "%") and not b.constant)

    def _step(self, pointer: Value, count: Value) -> Value:
        assert pointer.type.pointee
        if count.constant == 0 and count.type.lanes == 1:
            return pointer
        type = pointer.type.vector(count.type.lanes)
        return self.pure(
            type, f"getelementptr {pointer.type.pointee.stored.text}, {{}}, {{}}", pointer, count
        )

    def compare(self, relation: str, left: Operand, right: Operand) -> Value:
        """`relation` is lt, le, gt, ge, eq or ne. As in Python, only ne holds of a NaN."""
        a, b = self.unify(left, right)
        if a.type is I64 and isinstance(a.constant, int) and isinstance(b.constant, int):
            return self.constant(getattr(operator, relation)(a.constant, b.constant), BOOL)
        if a.type.kind == "f":
            opcode = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
        elif relation in ("eq", "ne"):
            opcode = f"icmp {relation}"
        else:
            opcode = f"icmp {'s' if a.type.kind == 'i' else 'u'}{relation}"
        return self.binary(opcode, a, b, BOOL.vector(a.type.lanes))

    def select(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        a, b = self.unify(if_true, if_false)
        if condition.type.lanes > 1:
            a, b = self.splat(a, condition.type.lanes), self.splat(b, condition.type.lanes)
        elif condition.constant is not None:
            return a if condition.constant else b
        return self.pure(a.type, "select {}, {}, {}", condition, a, b)

    def maximum(self, left: Operand, right: Operand) -> Value:
        """The greater operand, or NaN if either is NaN."""
        return self._extreme("max", "gt", left, right)

    def minimum(self, left: Operand, right: Operand) -> Value:
        return self._extreme("min", "lt", left, right)

    def _extreme(self, name: str, relation: str, left: Operand, right: Operand) -> Value:
        a, b = self.unify(left, right)
        if a.type.kind != "f":
            return self.intrinsic(("s" if a.type.kind == "i" else "u") + name, a, b)
        if isinstance(b.constant, int | float) and b.constant == b.constant:
            if b.constant:  # one instruction, where there is no tie between zeros to settle
                return self.select(self.compare(relation, b, a), b, a)
            return self.select(self.binary(f"fcmp u{relation}", a, b, BOOL.vector(a.type.lanes)), a, b)
        return self.select(a.is_nan(), a, self.select(self.compare(relation, a, b), a, b))

    def least(self, a: Index, b: Index) -> Index:
        """The smaller index, which stays a Python int where both are."""
        return min(a, b) if isinstance(a, int) and isinstance(b, int) else self.minimum(a, b)

    def greatest(self, a: Index, b: Index) -> Index:
        return max(a, b) if isinstance(a, int) and isinstance(b, int) else self.maximum(a, b)

    def fma(self, a: Operand, b: Operand, c: Operand) -> Value:
        """`a * b + c`, as one instruction where the machine has it."""
        x, y, z = self.unify(a, b, c)
        return self.intrinsic("fmuladd", x, y, z) if x.type.kind == "f" else x * y + z

    def divide_floor(self, left: Operand, right: Operand) -> tuple[Value, Value]:
        """Python's `divmod` on integers, wrapping around. `right` must not be zero."""
        a, b = self.unify(left, right)
        if a.type.kind != "i":
            return a // b, a % b
        if isinstance(b.constant, int) and b.constant > 0 and b.constant.bit_count() == 1:
            return a >> b.constant.bit_length() - 1, a & b.constant - 1
        # The machine traps on the least integer over -1.
        negates = b.eq(-1)
        divided = self.binary("sdiv", a, self.select(negates, self.constant(1, b.type), b), may_trap=True)
        quotient = self.select(negates, -a, divided)
        remainder = a - quotient * b
        rounded_up = remainder.ne(0) & ((remainder ^ b) < 0)
        return self.select(rounded_up, quotient - 1, quotient), self.select(
            rounded_up, remainder + b, remainder
        )

    def checked(self, name: str, left: Operand, right: Operand) -> tuple[Value, Value]:
        """The signed `add`, `sub` or `mul` of two integers, and whether it overflowed."""
        a, b = self.unify(left, right)
        pair = f"{{ {a.type.text}, i1 }}"
        text = self._call_text(f"llvm.s{name}.with.overflow.{a.type.mangled}", pair, (a, b))
        both = self._hoisted(a.type, text, (a, b))
        return (
            self._hoisted(a.type, f"extractvalue {pair} {both.name}, 0", (both,)),
            self._hoisted(BOOL, f"extractvalue {pair} {both.name}, 1", (both,)),
        )

    def cast(self, value: Value, element: Type) -> Value:
        """Convert each lane as C does. A float outside an integer's range gives an unspecified integer."""
        source, type = value.type, element.vector(value.type.lanes)
        if source is type:
            return value
        if source.text == type.text and isinstance(value.constant, int) and value.constant >= 0:
            return self.constant(value.constant, type)
        if type.kind == "b":
            return value.ne(0)
        if source.kind == "f" and type.kind != "f":
            opcode = "fptosi" if type.kind == "i" else "fptoui"
            return self.pure(type, "freeze {}", self.pure(type, f"{opcode} {{}} to {type.text}", value))
        if source.kind == "f":
            opcode = "fpext" if type.bits > source.bits else "fptrunc"
        elif type.kind == "f":
            opcode = "sitofp" if source.kind == "i" else "uitofp"
        elif type.bits > source.bits:
            opcode = "sext" if source.kind == "i" else "zext"
        else:
            opcode = "trunc" if type.bits < source.bits else "bitcast"
        return self.pure(type, f"{opcode} {{}} to {type.text}", value)

    def bitcast(self, value: Value, type: Type) -> Value:
        """The same bits as another type. Pointers convert to each other and to integers."""
        if value.type is type:
            return value
        opcodes = {(True, False): "ptrtoint", (False, True): "inttoptr"}
        opcode = opcodes.get((value.type.kind == "p", type.kind == "p"), "bitcast")
        return self.pure(type, f"{opcode} {{}} to {type.text}", value)

    def splat(self, value: Value, lanes: int) -> Value:
        """A scalar in every lane. A vector is returned as it is."""
        if value.type.lanes == lanes or value.type.lanes > 1:
            return value
        type = value.type.vector(lanes)
        if isinstance(value.constant, int | float):
            return self.constant(value.constant, type)
        first = self.pure(type, f"insertelement {type.text} poison, {{}}, i32 0", value)
        return self.pure(type, f"shufflevector {{0}}, {{0}}, <{lanes} x i32> zeroinitializer", first)

    def iota(self, lanes: int, element: Type = I64) -> Value:
        return self.constants(range(lanes), element)

    def extract(self, vector: Value, lane: Index) -> Value:
        if vector.type.lanes == 1:
            return vector
        return self.pure(vector.type.element, "extractelement {}, {}", vector, self.value(lane))

    def pack(self, scalars: Sequence[Value]) -> Value:
        """A vector of the given scalars."""
        vector = self.splat(scalars[0], len(scalars))
        for lane, scalar in enumerate(scalars[1:], 1):
            vector = self.pure(vector.type, f"insertelement {{}}, {{}}, i32 {lane}", vector, scalar)
        return vector

    def shuffle(self, a: Value, lanes: Sequence[int], b: Value | None = None) -> Value:
        """The given lanes of `a` followed by `b`."""
        if b is None and len(lanes) == 1:
            return self.extract(a, lanes[0])
        if a.type.lanes == 1:
            return self.pack([b if lane and b is not None else a for lane in lanes])
        order = self.constants(lanes, I32)
        return self.pure(
            a.type.vector(len(lanes)), "shufflevector {}, {}, {}", a, a if b is None else b, order
        )

    def reduce(self, vector: Value, combine: Callable[[Value, Value], Value] = operator.add) -> Value:
        """Combine the lanes, a power of two of them, into a scalar by halving."""
        if vector.type.kind == "b" and vector.type.lanes > 1 and combine is operator.or_:
            return self.bitcast(vector, BOOL.as_kind("u", vector.type.lanes)).ne(0)
        while (lanes := vector.type.lanes) > 1:
            low, high = range(lanes // 2), range(lanes // 2, lanes)
            vector = combine(self.shuffle(vector, low), self.shuffle(vector, high))
        return vector

    def bits(self, mask: Value) -> Value:
        """The lanes of a mask as the low bits of an int64."""
        return self.cast(self.bitcast(mask, BOOL.as_kind("u", mask.type.lanes)), I64)

    def intrinsic(self, name: str, *operands: Value) -> Value:
        """A pure LLVM intrinsic that is overloaded on its result, which has the first operand's type."""
        type = operands[0].type
        return self.call_pure(f"llvm.{name}.{type.mangled}", type, *operands)

    def call_pure(self, name: str, result: Type, *arguments: Value, may_trap: bool = False) -> Value:
        return self._hoisted(result, self._call_text(name, result.text, arguments), arguments, may_trap)

    def call(self, name: str, result: Type, *arguments: Index) -> Value:
        """Call a function of this module, the support library, Python or the C library."""
        function = self.current
        value = Value(self, result, function.fresh(), function.scope)
        text = self._call_text(name, result.text, [self.value(argument) for argument in arguments])
        function.scope.lines.append(f"{value.name} = {text}")
        return value

    def call_void(self, name: str, *arguments: Index) -> None:
        text = self._call_text(name, "void", [self.value(argument) for argument in arguments])
        self.current.scope.lines.append(text)

    def call_variadic(self, name: str, result: Type, fixed: Sequence[Value], rest: Sequence[Value]) -> Value:
        signature = f"({', '.join(argument.type.text for argument in fixed)}, ...)"
        self.module.declarations[name] = f"declare {result.text} @{name}{signature}"
        slots = ", ".join(["{}"] * (len(fixed) + len(rest)))
        return self.effect(result, f"call {result.text} {signature} @{name}({slots})", *fixed, *rest)

    def _call_text(self, name: str, result: str, arguments: Sequence[Value]) -> str:
        if name not in self.module.declarations:
            parameters = ", ".join(argument.type.text for argument in arguments)
            self.module.declarations[name] = f"declare {result} @{name}({parameters})"
        return f"call {result} @{name}({', '.join(map(self.typed, arguments))})"
