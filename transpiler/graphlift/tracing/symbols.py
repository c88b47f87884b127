"""Ints and sizes from outside: which become symbols, and what Python can work out from them beforehand."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import INT64, Block, Dim, Relation, Symbol, TensorType, Value, dims, symbols_in

from ..tensor.core.number import KIND_DTYPES, Number, kind_of
from .guards import Guards, Source

DIM_CODE: dict[str, Callable[[str, str], str]] = {
    "add": "({} + {})".format,
    "mul": "({} * {})".format,
    "floordiv": "({} // {})".format,
    "mod": "({} % {})".format,
    "min": "min({}, {})".format,
    "max": "max({}, {})".format,
    "broadcast": "(lambda a, b: b if a == 1 else a)({}, {})".format,
}


@dataclass
class History:
    """The values that each number and size of one function had when it was traced."""

    seen: dict[Hashable, set[float]] = field(default_factory=dict)

    def varies(self, key: Hashable, value: float) -> bool:
        self.seen.setdefault(key, set()).add(value)
        return len(self.seen[key]) > 1


class Symbols:
    """A number is *backed* if the guards can compute it. A branch on one becomes a guard, not a `cond`."""

    def __init__(
        self, builder: Builder, guards: Guards, history: History | None, specialized: tuple[int, ...]
    ):
        self._builder, self._guards, self._history, self._specialized = builder, guards, history, specialized
        self._known: dict[Symbol | Value, tuple[Source, Any]] = {}
        self._declared: set[Symbol] = set()
        self._shared: dict[Hashable, Dim] = {}
        self.has_varying = False
        self.inputs: dict[Value, Source] = {}
        # Sizes that only an InputSpec left open; they belong to the outermost block like backed ones.
        self.outermost: set[Symbol] = set()

    def _is_dynamic(self, key: Hashable, value: int) -> bool:
        varies = self._history is not None and self._history.varies(key, value)
        return varies and 0 <= value < 2**62 and value not in self._specialized

    def _symbol(self, source: Source, value: int, low: int | None, name: str | None = None) -> Symbol:
        symbol = self._builder.symbol(low, name)
        self._known[symbol] = (source, value)
        self.outermost.add(symbol)
        return symbol

    def _dynamic_symbol(self, source: Source, value: int) -> Symbol:
        low = next(n for n in range(len(self._specialized) + 1) if n not in self._specialized)
        source, self.has_varying = self._guards.variable(source._replace(stable=False)), True
        self._guards.check(
            source, f"type({{}}) is int and {low} <= {{}} < 2**62", f"{{}} is an int, at least {low}"
        )
        if others := [n for n in self._specialized if n > low]:
            self._guards.check(source, f"{{}} not in {others}", f"{{}} is none of {others}")
        return self._symbol(source, value, low)

    def number(self, source: Source, value: Any, key: Hashable) -> Number | None:
        """A Number for an int or float that has been seen to vary."""
        if type(value) is int:
            return (
                self._bound_input(self._dynamic_symbol(source, value))
                if self._is_dynamic(key, value)
                else None
            )
        if self._history is None or not self._history.varies((key, float), value):
            return None
        source, self.has_varying = self._guards.variable(source._replace(stable=False)), True
        self._guards.check(source, "type({}) is float", "{} is a float")
        return self._scalar_input(float, source, value)

    def _scalar_input(self, kind: type, source: Source, value: Any) -> Number:
        term = self._builder.input(TensorType(KIND_DTYPES[kind], ()))
        self.inputs[term], self._known[term] = source, (source, value)
        return Number(term)

    def _bound_input(self, symbol: Symbol) -> Number:
        value = self._builder.input(TensorType(INT64, ()))
        self.inputs[value] = self._known[symbol][0]
        with self._builder.inside(Block()) as block:
            self._builder.emit(ops.Bind(symbol.least), value).type = TensorType(INT64, (), (symbol.dim,))
        block.nodes[0].defines = (symbol,)
        self._builder.program.body.nodes.insert(0, block.nodes[0])
        return Number(symbol.dim)

    def size(self, array: Source, axis: int, value: int, declared: Any) -> Dim:
        """The dim for one axis of an outside tensor. `declared` is its entry in an InputSpec, if any."""
        source = array.child(f"{{}}.shape[{axis}]", f"{{}}.shape[{axis}]")
        is_open = declared is None or isinstance(declared, str)
        if not is_open and (isinstance(declared, int) or not self._is_dynamic(source.label, value)):
            return value
        # Inputs that agree on an axis nearly always do so by design, and a shared symbol fuses better.
        key = (declared, value) if is_open else (axis, value)
        if key in self._shared and (isinstance(declared, str) or (not is_open and value > 1)):
            first = self.backing(self._shared[key], declared=True)
            assert first
            self._guards.check(source, f"{{}} == {first[0].code}", f"{{}} equals {first[0].label}")
            return self._shared[key]
        symbol = self._symbol(source, value, 0, declared) if is_open else self._dynamic_symbol(source, value)
        self._declared.update([symbol] if is_open else [])
        self._shared[key] = symbol.dim
        return symbol.dim

    def backing(self, term: Any, declared: bool = False) -> tuple[Source, Any] | None:
        """An expression for a term and its present value. `declared` admits the sizes of an InputSpec."""
        if isinstance(term, Value):
            return self._known.get(term)
        symbols = symbols_in(term)
        if not all(s in self._known and (declared or s not in self._declared) for s in symbols):
            return None
        dim = term.dim if isinstance(term, Relation) else term
        values = {symbol: self._known[symbol][1] for symbol in symbols}
        code, label = (dims.fold(dim, str, lambda s, n=n: self._known[s][0][n], DIM_CODE) for n in (0, 1))  # type: ignore[misc]
        if isinstance(term, Relation):
            return Source(f"({code} {term.test} 0)", f"{label} {term.test} 0"), term.holds(values)
        return Source(code, label), dims.substitute(dim, values)

    def pin(self, x: Number, declared: bool = False) -> Any:
        """The present value of a backed Number, which later calls must repeat; else `None`."""
        if not (found := self.backing(x.term, declared)):
            return None
        source, value = found
        test = (
            f"same_constant({{}}, {self._guards.constant(value)})"
            if x.kind is float
            else f"{{}} == {int(value)}"
        )
        self._guards.check(source, test, f"{{}} is {value}")
        return value

    def derive(self, function: Callable[..., Any], *operands: Any) -> Number | None:
        """`function` of backed Numbers, computed by Python before each run, and so exactly."""
        found: list[Any] = [
            self.backing(x.term) if isinstance(x, Number) else (Source(self._guards.constant(x), repr(x)), x)
            for x in operands
        ]
        if None in found:
            return None
        codes, labels = (", ".join(source[n] for source, _ in found) for n in (0, 1))
        call = Source(f"{self._guards.constant(function)}({codes})", f"{function.__name__}({labels})"[:200])
        try:
            with np.errstate(all="ignore"):
                value = function(*[value for _, value in found])
        except Exception:
            for x in operands:  # a handler may catch this, and then the trace holds for these values only
                self.pin(x) if isinstance(x, Number) else None
            raise
        if (kind := kind_of(value)) is None:
            return None
        source = self._guards.variable(call)
        self._guards.check(
            source, f"type({{}}) is {self._guards.constant(type(value))}", "the type of {} holds"
        )
        if kind is int:
            if value >= 0:
                self._guards.check(source, "{} >= 0", "{} is not negative")
            return self._bound_input(self._symbol(source, int(value), 0 if value >= 0 else None))
        return self._scalar_input(kind, source, value)
