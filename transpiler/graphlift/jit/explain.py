"""`jit.explain`: the graphs, breaks, guards and retraces of a function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Program

from ..errors import ConversionError
from ..nn.layer.layers import Layer
from .cache import Cache, State
from .static_function import StaticFunction, to_static


@dataclass
class Graph:
    location: Location | None
    program: Program
    guards: list[str]


@dataclass
class Explanation:
    """`retraces` pairs a function's place with the guard whose failure made it trace again."""

    graphs: list[Graph]
    breaks: list[ConversionError]
    retraces: list[tuple[Location | None, str]]

    def __str__(self) -> str:
        lines = [f"{len(self.graphs)} graphs, {len(self.breaks)} breaks, {len(self.retraces)} retraces"]
        for graph in self.graphs:
            lines.append(f"\ngraph at {graph.location}: {sum(1 for _ in graph.program.body.walk())} ops")
            lines += [f"  guard: {guard}" for guard in graph.guards]
        lines += [f"\nbreak {error}" for error in self.breaks]
        lines += [
            f"\nretrace at {location}: no longer true that {guard}" for location, guard in self.retraces
        ]
        return "\n".join(lines)

    __repr__ = __str__


def explain(function: Any) -> Callable[..., Explanation]:
    """A function that calls `function`, converted, and explains all the calls made through it so far.

    The retraces that an already converted function has been through are listed too.
    """
    entry: Any = function.forward if isinstance(function, Layer) else function
    is_converted = isinstance(entry, StaticFunction)
    earlier = [(entry.programs.location, guard) for guard in entry.programs.retraces] if is_converted else []
    converted, cache = to_static(entry, backend=entry.mode.backend if is_converted else "numpy"), Cache()

    def call(*args: Any, **kwargs: Any) -> Explanation:
        outer, State.cache = State.cache, cache
        try:
            converted(*args, **kwargs)
        finally:
            State.cache = outer
        found = list(cache.programs.values())
        graphs = [Graph(p.location, e.program, e.guards) for p in found for e in reversed(p.entries)]
        breaks = {p.obstacle.location: p.obstacle for p in found if p.obstacle}
        retraces = earlier + [(p.location, guard) for p in found for guard in p.retraces]
        return Explanation([g for g in graphs if g.program.body.nodes], list(breaks.values()), retraces)

    return call
