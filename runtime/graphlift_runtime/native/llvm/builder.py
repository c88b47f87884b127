"""Structured control flow and functions, on top of the instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from graphlift_runtime.native.llvm.memory import Memory
from graphlift_runtime.native.llvm.module import Function, Scope
from graphlift_runtime.native.llvm.types import BYTES, I8, I64, Type, pointer_to
from graphlift_runtime.native.llvm.values import Index, Operand, Value


@dataclass(frozen=True)
class Variable:
    """A value that loops and branches can change. It lives in a register."""

    pointer: Value
    type: Type

    @property
    def value(self) -> Value:
        return self.pointer.builder.effect(self.type, f"load {self.type.text}, {{}}", self.pointer)

    def set(self, operand: Operand) -> None:
        builder = self.pointer.builder
        value = builder.splat(builder.value(operand, self.type), self.type.lanes)
        assert value.type.text == self.type.text, f"{value} in a variable of {self.type}"
        builder.statement("store {}, {}", value, self.pointer)


@dataclass
class Closure:
    """A function whose first argument is `environment`. Both are set when its body ends."""

    parameters: list[Value]
    function: Value
    environment: Value


class Builder(Memory):
    """Writes one module. `module.text()` is the result."""

    # How many threads the code being written may use, where that is decided for each call.
    threads: Value | None = None

    def variable(self, initial: Operand, type: Type = I64) -> Variable:
        """A variable of `initial`'s type, or of `type` if that is a Python number."""
        variable = self.unset_variable(initial.type if isinstance(initial, Value) else type)
        variable.set(initial)
        return variable

    def unset_variable(self, type: Type) -> Variable:
        function = self.current
        pointer = Value(self, pointer_to(type), function.fresh(), function.body)
        function.allocas.append(f"{pointer.name} = alloca {type.text}")
        return Variable(pointer, type)

    @contextmanager
    def when(self, condition: Value, rare: bool = False) -> Iterator[None]:
        """Run the body if `condition` holds."""
        taken, after = self.current.fresh(), self.current.fresh()
        with self._nested() as body:
            yield
        self.statement(f"br {{}}, label {taken}, label {after}{', !prof !0' * rare}", condition)
        self.current.scope.lines += [f"{taken[1:]}:", *body.lines, f"br label {after}", f"{after[1:]}:"]

    def either(self, condition: Value, if_true: Callable[[], None], if_false: Callable[[], None]) -> None:
        labels, after = [self.current.fresh(), self.current.fresh()], self.current.fresh()
        self.statement(f"br {{}}, label {labels[0]}, label {labels[1]}", condition)
        for label, side in zip(labels, (if_true, if_false)):
            with self._nested() as body:
                side()
            self.current.scope.lines += [f"{label[1:]}:", *body.lines, f"br label {after}"]
        self.statement(f"{after[1:]}:")

    @contextmanager
    def repeat(self) -> Iterator[Callable[[Value], None]]:
        """Run the body again and again. Gives a function that leaves if a condition holds."""
        start, after = self.current.fresh(), self.current.fresh()

        def leave_if(condition: Value) -> None:
            stay = self.current.fresh()
            self.statement(f"br {{}}, label {after}, label {stay}\n{stay[1:]}:", condition)

        with self._nested(is_loop=True) as body:
            yield leave_if
        jump = f"br label {start}"
        self.current.scope.lines += [jump, f"{start[1:]}:", *body.lines, jump, f"{after[1:]}:"]

    @contextmanager
    def loop(self, start: Index, stop: Index, step: Index = 1, nonempty: bool = False) -> Iterator[Index]:
        """Run the body for each index of `range(start, stop, step)`. `step` is positive.

        `nonempty` promises at least one trip, which lets fixed loads move out of the loop.
        """
        if isinstance(start, int) and isinstance(stop, int):
            nonempty = start < stop
            if nonempty and isinstance(step, int) and start + step >= stop:
                yield start
                return
        counter = self.variable(start)
        head, after = self.current.fresh(), self.current.fresh()
        with self._nested(is_loop=True, always_runs=nonempty) as body:
            index = counter.value
            yield index
            counter.set(index + step)
            self.statement(f"br {{}}, label {head}, label {after}", index + step < stop)
        if nonempty:
            self.statement(f"br label {head}")
        else:
            self.statement(f"br {{}}, label {head}, label {after}", self.compare("lt", start, stop))
        self.current.scope.lines += [f"{head[1:]}:", *body.lines, f"{after[1:]}:"]

    def vector_loop(self, count: Index, lanes: int, body: Callable[[Index, Value | None], None]) -> None:
        """Call `body(index, mask)` to cover `range(count)`: whole vectors, then a masked tail."""
        whole = count - count % lanes
        if not isinstance(whole, int) or whole:
            with self.loop(0, whole, lanes) as index:
                body(index, None)
        if isinstance(count, Value):
            with self.when(count > whole):
                body(whole, self.first_lanes(count - whole, lanes))
        elif count % lanes:
            body(whole, self.first_lanes(count % lanes, lanes))

    def ret(self, result: Value | None = None) -> None:
        """Leave the current function."""
        self.statement("ret void" if result is None else f"ret {self.typed(result)}")
        self.statement(f"{self.current.fresh()[1:]}:")

    @contextmanager
    def function(self, name: str, result: Type | None, parameters: Sequence[Type]) -> Iterator[list[Value]]:
        """Define an exported function. One with a result must end in `ret`."""
        with self.inside(Function()) as function:
            values = self._parameters(parameters)
            yield values
            self.statement("unreachable" if result else "ret void")
        assert not function.captures, f"{name} uses values of another function"
        self.module.export(name, result.text if result else "void", map(repr, values), function)

    @contextmanager
    def outlined(self) -> Iterator[None]:
        """Put the body in a function of its own, and call it. Values from outside become arguments."""
        with self.inside(Function()) as function:
            yield
            self.statement("ret void")
        parameters = [f"{value.type.text} {name}" for value, name in function.captures.items()]
        name = self.module.share(function.text(parameters))
        self.statement(f"call void @{name}({', '.join(map(self.typed, function.captures))})")

    @contextmanager
    def closure(self, parameters: Sequence[Type]) -> Iterator[Closure]:
        """Like `outlined`, for a function that other code calls. Values from outside go in memory."""
        null = self.constant(0, BYTES)
        with self.inside(Function()) as function:
            values = self._parameters([BYTES, *parameters])
            closure = Closure(values[1:], null, null)
            yield closure
            self.statement("ret void")
        offsets, size, prologue = [], 0, []
        for value, name in function.captures.items():
            prologue.append(f"{name}.at = getelementptr i8, {values[0]}, i64 {size}")
            prologue.append(f"{name} = load {value.type.text}, ptr {name}.at, align 8")
            offsets.append(size)
            size += -(-value.type.size // 8) * 8
        closure.function = self.address_of(self.module.share(function.text(map(repr, values), prologue)))
        closure.environment = self.stack(I8, size)
        for value, offset in zip(function.captures, offsets):
            self.statement("store {}, {}, align 8", value, closure.environment + offset)

    def _parameters(self, types: Sequence[Type]) -> list[Value]:
        return [Value(self, type, self.current.fresh(), self.current.body) for type in types]

    @contextmanager
    def inside(self, function: Function) -> Iterator[Function]:
        """Emit into `function`. In an enclosing one, the code lands ahead of the call to this one."""
        outer, self.current = self.current, function
        yield function
        self.current = outer

    @contextmanager
    def _nested(self, is_loop: bool = False, always_runs: bool = False) -> Iterator[Scope]:
        function, outer = self.current, self.current.scope
        function.scope = Scope(function, outer, is_loop, always_runs)
        yield function.scope
        function.scope = outer
