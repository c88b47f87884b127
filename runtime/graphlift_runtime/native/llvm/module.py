"""The text of a module under construction: functions and their nested scopes."""

from __future__ import annotations

from collections.abc import Iterable

from graphlift_runtime.native.llvm.target import Target
from graphlift_runtime.native.llvm.values import Value

# LLVM's optimising back end is not linear in the length of one function. An exported one as long as this
# is a sequence of calls, whose own speed does not matter.
_MOST_OPTIMISED_LINES = 6000


class Scope:
    """A function body, a loop body or one side of a branch.

    A scope's lines join its parent's only when it closes. Until then, a line appended to the
    parent lands in front of it, which is all that hoisting takes.
    """

    __slots__ = ("function", "parent", "depth", "is_loop", "always_runs", "lines", "known")

    def __init__(
        self, function: Function, parent: Scope | None, is_loop: bool = False, always_runs: bool = False
    ) -> None:
        self.function, self.parent, self.is_loop, self.always_runs = function, parent, is_loop, always_runs
        self.depth: int = parent.depth + 1 if parent else 0
        self.lines: list[str] = []
        self.known: dict[object, Value] = {}

    def find(self, key: object) -> Value | None:
        """A value computed here or in an enclosing scope of the same function."""
        scope: Scope | None = self
        while scope:
            if (value := scope.known.get(key)) is not None:
                return value
            scope = scope.parent
        return None


class Function:
    def __init__(self) -> None:
        self.body = self.scope = Scope(self, None)
        self.allocas: list[str] = []
        self.captures: dict[Value, str] = {}
        self._names = 0

    def fresh(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def refer(self, value: Value) -> str:
        """The name of `value` in here. A value of an enclosing function is captured."""
        if value.scope is None or value.scope.function is self:
            return value.name
        return self.captures.setdefault(value, f"%c{len(self.captures)}")

    def text(self, parameters: Iterable[str], prologue: Iterable[str] = (), attributes: str = "") -> str:
        """All of the definition that follows the name."""
        lines = "\n".join([*self.allocas, *prologue, *self.body.lines])
        return f"({', '.join(parameters)}) #0{attributes} {{\n{lines}\n}}"


class Module:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.declarations: dict[str, str] = {}
        self._exported: dict[str, str] = {}
        self._private: dict[str, str] = {}

    def export(self, name: str, result: str, parameters: Iterable[str], function: Function) -> None:
        is_long = len(function.body.lines) > _MOST_OPTIMISED_LINES
        text = function.text(parameters, attributes=" noinline optnone" * is_long)
        self._exported[name] = f"define {result} @{name}{text}"

    def share(self, text: str) -> str:
        """The name of a private function without a result. Equal texts are compiled once."""
        return self._private.setdefault(text, f"kernel{len(self._private)}")

    def text(self) -> str:
        bits = 8 * self.target.vector_bytes
        widths = f'"min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
        return "\n".join(
            [
                f'target triple = "{self.target.triple}"',
                *(line for name, line in self.declarations.items() if name not in self._exported),
                *(f"define internal void @{name}{text}" for text, name in self._private.items()),
                *self._exported.values(),
                f'attributes #0 = {{ nounwind "no-builtins" {widths} }}',
                '!0 = !{!"branch_weights", i32 1, i32 2000}',
            ]
        )
