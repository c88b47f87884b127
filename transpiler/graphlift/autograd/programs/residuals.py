"""Gets values from a forward block to the backward block that reads them.

A backward block is first drafted as if the values and symbols of its forward block were in scope.
Then each is recomputed, if that is cheap, or else saved, and the draft is copied with them in place.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import INT64, Block, Effect, ListType, Node, Symbol, Type, Value, symbols_in
from graphlift_runtime.optimize import Rewriter

from .cotangents import conformed, is_list
from .lists import INDEX

# Their operands take no more room than their results, so those are saved instead.
VIEWS = (
    *(ops.Constant, ops.DimValue, ops.Iota, ops.WithGradientOf),
    *(ops.Reshape, ops.Conform, ops.Transpose, ops.Expand, ops.Windows, ops.Pad),
)
# Quicker to compute again than to store and load, if their operands are there anyway.
CHEAP = (
    *VIEWS,
    *(ops.Slice, ops.Add, ops.Sub, ops.Mul, ops.Neg, ops.Abs, ops.Maximum, ops.Minimum),
    *(ops.Comparison, ops.Not, ops.And, ops.Or, ops.Where, ops.Cast),
)


class Frame(NamedTuple):
    """A branch or loop of the forward pass, and one of its blocks."""

    node: Node
    block: Block


def values_of(block: Block) -> list[Value]:
    return [*block.params, *(value for node in block.nodes for value in node.outputs)]


@dataclass
class Residuals:
    """What a draft needs of its forward block: values and symbols to save, and nodes to run again."""

    values: list[Value]
    symbols: list[Symbol]
    recomputed: list[Node]

    def restore(
        self, builder: Builder, symbols: Sequence[Value], values: Sequence[Value], own: dict[Value, Value]
    ) -> Rewriter:
        """A Rewriter that copies the draft, given what was saved and the draft's `own` parameters."""
        copier = Rewriter(builder)
        copier.values = _OuterValuesStay()
        for symbol, saved in zip(self.symbols, symbols):
            copier.dims[symbol] = builder.emit(ops.Bind(symbol.least), saved).type.data[0]
        for value, saved in (*zip(self.values, values), *own.items()):
            copier.values[value] = conformed(builder, saved, copier.substitute(value.shape))
        location = builder.location
        copier.block(Block(nodes=self.recomputed))
        builder.location = location
        return copier


class _OuterValuesStay(dict[Value, Value]):
    def __missing__(self, value: Value) -> Value:
        return value


def residuals_of(draft: Block, forward: Block, frames: Sequence[Frame] = ()) -> Residuals:
    """`frames` lead down to `forward`, if that is not the body of the Program."""
    needed = set(draft.free_values())
    for node in reversed(forward.nodes):
        if isinstance(node.op, VIEWS) and node.outputs[0] in needed:
            needed.update(node.inputs)
    derivable = _derivable(forward, needed, frames)
    needed, recomputed = set(draft.free_values()), []
    for node in reversed(forward.nodes):
        if node in derivable and node.outputs[0] in needed:
            needed.remove(node.outputs[0])
            needed.update(node.inputs)
            recomputed.append(node)
    values = [value for value in values_of(forward) if value in needed]
    symbols = set(symbols_in(tuple(value.shape for value in (*values, *draft.params, *draft.results))))
    for node in (*recomputed, *draft.walk()):
        symbols |= node.symbols_used()
    return Residuals(values, sorted(symbols & forward.local_symbols()), recomputed[::-1])


def _derivable(forward: Block, needed: set[Value], frames: Sequence[Frame]) -> set[Node]:
    """The nodes that the backward pass can run again without saving anything more."""
    varying: set[Any] = {*values_of(forward), *(v for frame in frames for v in values_of(frame.block))}
    varying.update(symbol for frame in frames for symbol in frame.block.local_symbols())
    is_repeated = any(isinstance(frame.node.op, ops.While) for frame in frames)
    at_hand, derivable = set(needed), set()
    for node in forward.nodes:
        if (
            node.blocks
            or node.defines
            or len(node.outputs) != 1
            or any(map(is_list, (*node.inputs, *node.outputs)))
        ):
            continue
        if node.op.effect(*[value.type for value in node.inputs]) != Effect.NONE:
            continue
        if is_repeated and varying.isdisjoint(node.inputs) and varying.isdisjoint(node.symbols_used()):
            varying.remove(node.outputs[0])  # the same on every trip: it will be moved out of the loop
        elif not (isinstance(node.op, CHEAP) and all(v in at_hand or v not in varying for v in node.inputs)):
            continue
        at_hand.add(node.outputs[0])
        derivable.add(node)
    return derivable


@contextlib.contextmanager
def inserting(builder: Builder, block: Block, position: int) -> Iterator[None]:
    """Emit nodes into the middle of a finished block."""
    with builder.inside(Block()) as extra:
        yield
    block.nodes[position:position] = extra.nodes


class Stacks:
    """Saves values on each run of the innermost of `frames`, which lead down from the block `top`.

    A stack is carried through every enclosing branch and loop, so it has one item for each run and
    needs no nesting. The backward pass reads the finished stack by the number of the run.
    """

    def __init__(self, builder: Builder, top: Block, frames: Sequence[Frame]) -> None:
        self._builder, self._top, self._frames = builder, top, frames

    def count_runs(self) -> tuple[Value, Value]:
        """How often the block had run before and after its branch or loop: values of the block above."""
        builder, node = self._builder, self._frames[-1].node
        entries: list[Value] = []
        self._carry(
            INDEX,
            lambda: builder.constant(0, INT64),
            lambda count: builder.emit(ops.Add(), count, builder.constant(1, INT64)),
            entries,
        )
        return entries[-1], node.outputs[-1]

    def copy(self, draft: Block, run: Value, params: Sequence[Value] = ()) -> list[Value]:
        """Emit the draft of the backward block for one run, and give its results."""
        builder, forward = self._builder, self._frames[-1].block
        residuals = residuals_of(draft, forward, self._frames)
        with builder.inside(forward):
            sizes = [builder.emit(ops.DimValue(symbol.dim)) for symbol in residuals.symbols]
        saved = [
            builder.emit(ops.ListGet(), self._stack(value), run) for value in (*sizes, *residuals.values)
        ]
        own = dict(zip(draft.params, params))
        return residuals.restore(builder, saved[: len(sizes)], saved[len(sizes) :], own).block(draft)

    def _stack(self, value: Value) -> Value:
        builder = self._builder
        type = ListType(value.dtype, tuple(dim if isinstance(dim, int) else None for dim in value.shape))
        return self._carry(
            type,
            lambda: builder.emit(ops.ListOf(type.dtype, type.shape)),
            lambda stack: builder.emit(ops.ListAppend(), stack, value),
            [],
        )

    def _carry(
        self, type: Type, first: Callable[[], Value], update: Callable[[Value], Value], entries: list[Value]
    ) -> Value:
        """Thread a new value through the frames. `entries` gets the value with which each is entered."""
        with inserting(self._builder, self._top, self._top.nodes.index(self._frames[0].node)):
            state = first()
        for node, block in self._frames:
            entries.append(state)
            if isinstance(node.op, ops.While):
                node.inputs += (state,)
                block.params.append(state := Value(type))
        with self._builder.inside(self._frames[-1].block):
            state = update(state)
        for (node, block), entry in zip(reversed(self._frames), reversed(entries)):
            for side in node.blocks:
                side.results.append(state if side is block else entry)
            node.outputs += (state := Value(type, None, node),)
        return state
