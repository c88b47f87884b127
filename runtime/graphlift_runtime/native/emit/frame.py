"""The function that runs a Program, while it is being written: its dims, failures and calls to Python."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from graphlift_runtime.errors import Location, RunError
from graphlift_runtime.ir import Dim, Symbol, dims
from graphlift_runtime.native.llvm import BOOL, I64, Builder, Index, Value
from graphlift_runtime.native.support.record import Record

# Python's side of a failure or a callback. It may change the words that native code passes it.
Handler: TypeAlias = Callable[[np.ndarray], None]
# The status of a run is 0, this if a Python exception is set, or else the handler that will raise one.
RAISED = -1


@dataclass(frozen=True)
class Failure:
    describe: Callable[..., str]
    details: int
    location: Location | None
    is_undone: bool

    def __call__(self, words: np.ndarray) -> None:
        message = self.describe(*words[: self.details].tolist())
        raise RunError(message, self.location) if self.is_undone else MemoryError(message)


class Frame:
    def __init__(self, b: Builder, workspace: Value, words: Value) -> None:
        self.b, self.main, self.workspace = b, b.current, workspace
        self.location: Location | None = None
        self.symbols: dict[Symbol, Index] = {}
        # Symbols that belong to the kernel being written, and not to the main function.
        self.tile: dict[Symbol, Index] = {}
        self.handlers: list[Handler] = []
        # Once an input is overwritten for good, no check is left, and only memory can run out.
        self.has_overwritten = False
        # The first word names a handler, and the others are its arguments.
        self.words, self.word_count = Record(b, words), 1

    def dim(self, dim: Dim) -> Index:
        """The value of a dim. It is computed in the main function, which fails if it overflows."""
        if isinstance(dim, int) and -(2**63) <= dim < 2**63:
            return dim
        if not isinstance(dim, int) and not dim.symbols.isdisjoint(self.tile):
            return self._tile_dim(dim)
        if (symbol := dims.as_symbol(dim)) is not None:
            return self.symbols[symbol]
        with self.b.inside(self.main):
            if (value := self.main.scope.find(dim)) is None:
                value = self.main.scope.known[dim] = self._checked(dim)
        return value

    def _tile_dim(self, dim: dims.Poly) -> Index:
        """Dims are linear in the symbols of a tile."""
        symbol = min(dim.symbols.intersection(self.tile))
        rest = dims.substitute(dim, {symbol: 0})
        return self.dim(rest) + self.dim(dims.substitute(dim, {symbol: 1}) - rest) * self.tile[symbol]

    def _checked(self, dim: Dim) -> Value:
        b, overflows = self.b, []

        def constant(number: int) -> Value:
            if not -(2**63) <= number < 2**63:
                overflows.append(b.constant(True, BOOL))
            return b.constant(number)

        def checked(name: str, x: Value, y: Value) -> Value:
            result, overflow = b.checked(name, x, y)
            overflows.append(overflow)
            return result

        def divide(x: Value, y: Value) -> tuple[Value, Value]:
            if y.constant is None:
                overflows.append(x.eq(-(2**63)) & y.eq(-1))
            quotient, remainder = b.divide_floor(x, b.select(y.eq(0), 1, y))
            return b.select(y.eq(0), 0, quotient), b.select(y.eq(0), x, remainder)

        functions: dict[str, Callable[[Value, Value], Value]] = {
            "add": functools.partial(checked, "add"),
            "mul": functools.partial(checked, "mul"),
            "floordiv": lambda x, y: divide(x, y)[0],
            "mod": lambda x, y: divide(x, y)[1],
            "min": b.minimum,
            "max": b.maximum,
            "broadcast": lambda x, y: b.select(x.eq(1), y, x),
        }
        value = dims.fold(dim, constant, lambda symbol: b.value(self.symbols[symbol]), functions)
        if overflows:
            self.fail_if(
                functools.reduce(Value.__or__, overflows), "an integer does not fit in 64 bits".format
            )
        return value

    def fail_if(
        self, condition: Value, describe: Callable[..., str], details: Callable[[], Sequence[Index]] = tuple
    ) -> None:
        with self.b.when(condition, rare=True):
            values = details()
            failure = Failure(describe, len(values), self.location, not self.has_overwritten)
            self.b.ret(self.b.constant(self._prepare(failure, values)))

    def stop_if(self, has_raised: Value) -> None:
        with self.b.when(has_raised, rare=True):
            self.b.ret(self.b.constant(RAISED))

    def call_python(self, handler: Handler, arguments: Sequence[Index], results: int = 0) -> list[Value]:
        """Call `handler` on the arguments. Gives the first `results` words, as it leaves them."""
        self.words[0] = self._prepare(handler, arguments)
        self.word_count = max(self.word_count, 1 + results)
        self.stop_if(self.b.call("graphlift_call", I64, self.workspace, self.words.words).ne(0))
        return [self.words[position] for position in range(1, 1 + results)]

    def _prepare(self, handler: Handler, arguments: Sequence[Index]) -> int:
        for position, argument in enumerate(arguments, 1):
            self.words[position] = argument
        self.word_count = max(self.word_count, 1 + len(arguments))
        self.handlers.append(handler)
        return len(self.handlers)
