"""Emits the backward pass of a block, node by node from the last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import BOOL, INT64, Block, Node, Op, TensorType, Type, Value, dims

from ...tensor.core import Recorder, setting, wrap
from ...tensor.core.tape import LINEAR
from ..rules import pull_back
from . import lists
from .activity import carriers
from .cotangents import CLEANING, Cotangent, added, cleaned, conformed, either, flag, is_list, unreached
from .residuals import Frame, Stacks, inserting
from .tilings import Tiling, tilings

Pending = dict[Value, Cotangent]
FLAG = TensorType(BOOL, ())


class _RuleRecorder(Recorder):
    """Lets the rules emit into a builder, at the source line of the forward node."""

    def __init__(self, builder: Builder) -> None:
        super().__init__()
        self.builder = builder

    def emit(self, op: Op, *operands: Value) -> Any:
        return self.builder.emit(op, *operands)


class _Carry(NamedTuple):
    """A gradient that a backward loop carries: the forward value that it belongs to after the loop, at
    the end of a trip, at the start of one, and before the loop. All four are one for an outer value."""

    after: Value
    at_end: Value
    at_start: Value
    before: Value


class Reversal:
    """Differentiates the nodes of `top` through the `active` values, into the builder's present block.

    The branches and loops of `top` are edited in place, to save what their backward passes read.
    """

    def __init__(self, builder: Builder, top: Block, active: set[Value]) -> None:
        self._builder, self._top, self._active = builder, top, active
        self._frames: list[Frame] = []

    def run(self, seeds: Sequence[tuple[Value, Cotangent]]) -> Pending:
        """The gradient of each value of `top`, or outside it, that one of the seeds reaches."""
        pending: Pending = {}
        with setting(recorder=_RuleRecorder(self._builder)):
            for value, seed in seeds:
                self._add(pending, value, seed)
            self._sweep(self._top, pending)
        return pending

    def _sweep(self, block: Block, pending: Pending) -> None:
        tiled = tilings(block.nodes)
        pieces = {piece for tiling in tiled.values() for piece in tiling.pieces}
        for node in block.nodes[::-1]:
            self._builder.location = node.location
            if node in tiled:
                self._join(tiled[node], pending)
            if node in pieces or pending.keys().isdisjoint(node.outputs):
                continue
            if isinstance(node.op, ops.Cond):
                self._cond(node, pending)
            elif isinstance(node.op, ops.While):
                self._loop(node, pending)
            elif node.op is CLEANING:
                self._cleaning(node, pending)
            elif any(map(is_list, (*node.inputs, *node.outputs))):
                self._list_op(node, pending)
            else:
                self._tensor_op(node, pending)

    def _add(self, pending: Pending, value: Value, cotangent: Cotangent) -> None:
        if value not in self._active:
            return
        builder, total = self._builder, pending.get(value)
        cotangent = cotangent._replace(value=conformed(builder, cotangent.value, value.shape))
        if total is None:
            pending[value] = cotangent
        elif is_list(value):
            pending[value] = Cotangent(lists.add_lists(builder, total.value, cotangent.value))
        else:
            pending[value] = added(builder, total, cotangent)

    def _or_nothing(self, pending: Pending, value: Value) -> Cotangent:
        if value in pending:
            return pending[value]
        if not is_list(value):
            return unreached(self._builder, value)
        length = self._measured(value, lambda: self._builder.emit(ops.ListLength(), value))
        return Cotangent(lists.blank_list(self._builder, value.dtype, length))

    def _measured(self, items: Value, measure: Callable[[], Value]) -> Value:
        """Measure a list in the forward pass, as soon as it exists: so the list itself is not kept."""
        block = self._frames[-1].block if self._frames else self._top
        position = block.nodes.index(items.node) + 1 if items.node in block.nodes else 0
        with inserting(self._builder, block, position):
            return measure()

    # Plain ops

    def _tensor_op(self, node: Node, pending: Pending) -> None:
        builder, operands = self._builder, [wrap(value) for value in node.inputs]
        grad: Any
        out: Any
        if len(node.outputs) == 1:
            value, reached, is_clean = pending[node.outputs[0]]
            grad, out = wrap(value), wrap(node.outputs[0])
        else:
            grads, reached = self._together(node.outputs, pending)
            grad, out, is_clean = tuple(map(wrap, grads)), tuple(map(wrap, node.outputs)), True
        is_clean = reached is None or (is_clean and type(node.op) in LINEAR)
        # Last first: a write's gradient reads its part before zeroing it, which then needs no copy.
        for position, operand in reversed(list(carriers(node))):
            if operand not in self._active:
                continue
            total = pending.get(operand)
            if total is not None and isinstance(node.op, ops.Slice | ops.Gather):
                # Cleaning the part rather than the whole keeps the cost that of the part.
                part = wrap(cleaned(builder, pending[node.outputs[0]]))
                summed = pull_back(node.op, position, part, out, operands, wrap(cleaned(builder, total)))
                pending[operand] = Cotangent(summed._data, either(builder, total.reached, reached))
            else:
                gradient = pull_back(node.op, position, grad, out, operands)
                self._add(pending, operand, Cotangent(gradient._data, reached, is_clean))

    def _together(self, values: Sequence[Value], pending: Pending) -> tuple[list[Value], Value | None]:
        """The clean gradient of each value, and whether any was reached."""
        reached, *others = dict.fromkeys(pending[value].reached for value in values if value in pending)
        for other in others:
            reached = either(self._builder, reached, other)
        return [cleaned(self._builder, self._or_nothing(pending, value)) for value in values], reached

    def _join(self, tiling: Tiling, pending: Pending) -> None:
        whole, axis, pieces = tiling
        values = [piece.outputs[0] for piece in pieces]
        if pending.keys().isdisjoint(values):
            return
        grads, reached = self._together(values, pending)
        shapes = [tuple(e.size if isinstance(e, ops.Span) else 1 for e in piece.op.index) for piece in pieces]
        parts = [self._builder.emit(ops.Reshape(shape), grad) for shape, grad in zip(shapes, grads)]
        self._add(pending, whole, Cotangent(self._builder.emit(ops.Concat(axis), *parts), reached))

    def _cleaning(self, node: Node, pending: Pending) -> None:
        (was_kept, kept, _), grad = node.inputs, pending[node.outputs[0]]
        reached = self._builder.emit(ops.And(), was_kept, flag(self._builder, grad))
        self._add(pending, kept, Cotangent(grad.value, reached, is_clean=False))

    def _list_op(self, node: Node, pending: Pending) -> None:
        builder, emit = self._builder, self._builder.emit
        grad = pending[node.outputs[0]]

        def hand_over(position: Value, item: Value) -> None:
            if item in self._active:
                found = emit(ops.ListGet(), grad.value, position)
                self._add(pending, item, lists.from_item(builder, found, item.shape))

        match node.op, node.inputs:
            case ops.ListOf(), given:
                for position, item in enumerate(given):
                    hand_over(builder.constant(position, INT64), item)
                return
            case ops.ListGet(), (items, at):
                total = self._or_nothing(pending, items).value
                item = lists.add_items(builder, emit(ops.ListGet(), total, at), lists.to_item(builder, grad))
                pending[items] = Cotangent(emit(ops.ListSet(), total, at, item))
                return
            case ops.ListAppend(), (items, item):
                hand_over(at := builder.constant(-1, INT64), item)
                rest = emit(ops.ListDelete(), grad.value, at)
            case ops.ListSet(), (items, at, item):
                hand_over(at, item)
                rest = emit(ops.ListSet(), grad.value, at, lists.blank_item(builder, item.dtype))
            case ops.ListDelete(), (items, at):
                rest = lists.with_blank_at(builder, grad.value, at)
            case ops.ListConcat(axis, True), (items,):
                rest = lists.split(builder, grad, axis, None)
            case ops.ListConcat(axis, False), (items,):
                sizes = self._measured(items, lambda: lists.item_sizes(builder, items, axis))
                rest = lists.split(builder, grad, axis, sizes)
            case _:
                raise NotImplementedError(f"{node.op.name} has no gradient")
        self._add(pending, items, Cotangent(rest))

    # Branches and loops

    def _outer_values(self, node: Node) -> list[Value]:
        used = dict.fromkeys(value for block in node.blocks for value in block.free_values())
        return [value for value in used if value in self._active]

    def _flattened(self, cotangent: Cotangent, with_flag: bool) -> list[Value]:
        value = cleaned(self._builder, cotangent)
        return [value, flag(self._builder, cotangent)] if with_flag else [value]

    def _cond(self, node: Node, pending: Pending) -> None:
        builder, outer = self._builder, self._outer_values(node)
        drafts, found = [Block(), Block()], []
        for block, draft in zip(node.blocks, drafts):
            # Totals go in and come out again, so that a branch adds only to the part that it read.
            inner = {value: pending[value] for value in outer if value in pending}
            self._frames.append(Frame(node, block))
            with builder.inside(draft):
                for result, output in zip(block.results, node.outputs):
                    if output in pending:
                        self._add(inner, result, pending[output])
                self._sweep(block, inner)
            self._frames.pop()
            found.append(inner)
        changed = [v for v in outer if any(inner.get(v) is not pending.get(v) for inner in found)]
        flagged = [not is_list(v) and not all(_is_certain(inner.get(v)) for inner in found) for v in changed]
        builder.location, sides = node.location, []
        for block, draft, inner in zip(node.blocks, drafts, found):
            with builder.inside(draft):
                for value, with_flag in zip(changed, flagged):
                    draft.results += self._flattened(self._or_nothing(inner, value), with_flag)
            stacks = Stacks(builder, self._top, [*self._frames, Frame(node, block)])
            with builder.inside(Block()) as side:
                side.results = stacks.copy(draft, stacks.count_runs()[0])
            sides.append(side)
        for value, total in zip(changed, _regrouped(builder.cond(node.inputs[0], *sides), flagged)):
            pending[value] = total._replace(value=conformed(builder, total.value, value.shape))

    def _loop(self, node: Node, pending: Pending) -> None:
        builder, emit, (body,) = self._builder, self._builder.emit, node.blocks
        outer = self._outer_values(node)
        carries = [_Carry(value, value, value, value) for value in outer]
        slots = map(_Carry, node.outputs, body.results[1:], body.params, node.inputs[1:])
        carries += [carry for carry in slots if carry.at_start in self._active]
        # Whether each gradient needs a flag. A trip may show that more are carried, or need one.
        flagged = {c: not _is_certain(pending[c.after]) for c in carries if c.after in pending}
        while True:
            draft, widened = self._draft_trip(node, carries, flagged)
            if widened == flagged:
                break
            flagged = widened
        builder.location = node.location
        first, types = [], list[Type]()
        for carry, with_flag in flagged.items():
            first += self._flattened(self._or_nothing(pending, carry.after), with_flag)
            types += [_carried_type(carry.at_start, body), FLAG][: 1 + with_flag]
        stacks = Stacks(builder, self._top, [*self._frames, Frame(node, body)])
        start, end = stacks.count_runs()
        trip = builder.loop_body([lists.INDEX, *types])
        with builder.inside(trip):
            run = emit(ops.Sub(), trip.params[0], builder.constant(1, INT64))
            trip.results = [emit(ops.Less(), start, run), run, *stacks.copy(draft, run, trip.params[1:])]
        _, *results = builder.loop(emit(ops.Less(), start, end), [end, *first], trip)
        for value in outer:
            pending.pop(value, None)
        for carry, total in zip(flagged, _regrouped(results, list(flagged.values()))):
            self._add(pending, carry.before, total)

    def _draft_trip(
        self, node: Node, carries: list[_Carry], flagged: dict[_Carry, bool]
    ) -> tuple[Block, dict[_Carry, bool]]:
        """One backward trip that takes the `flagged` gradients, and what it would have to give."""
        (body,), draft = node.blocks, Block()
        for carry, with_flag in flagged.items():
            value = carry.at_end
            type = lists.list_type(value.dtype) if is_list(value) else TensorType(value.dtype, value.shape)
            draft.params += [Value(type), Value(FLAG)][: 1 + with_flag]
        inner: Pending = {}
        self._frames.append(Frame(node, body))
        with self._builder.inside(draft):
            for carry, given in zip(flagged, _regrouped(draft.params, list(flagged.values()))):
                self._add(inner, carry.at_end, given)
            self._sweep(body, inner)
            for carry, with_flag in flagged.items():
                draft.results += self._flattened(self._or_nothing(inner, carry.at_start), with_flag)
        self._frames.pop()
        return draft, {
            c: not is_list(c.after) and (flagged.get(c, True) or not _is_certain(inner.get(c.at_start)))
            for c in carries
            if c in flagged or c.at_start in inner
        }


def _is_certain(cotangent: Cotangent | None) -> bool:
    return cotangent is not None and cotangent.reached is None


def _regrouped(values: Sequence[Value], flagged: Sequence[bool]) -> list[Cotangent]:
    parts = iter(values)
    return [Cotangent(next(parts), next(parts) if with_flag else None) for with_flag in flagged]


def _carried_type(param: Value, body: Block) -> Type:
    if is_list(param):
        return lists.list_type(param.dtype)
    shape: Any = tuple(None if dims.as_symbol(dim) in body.defines else dim for dim in param.shape)
    return TensorType(param.dtype, shape)
