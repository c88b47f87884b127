"""Turn `break`, `continue` and `return` into flags, so that any block can become a function.

    Before:                         After:
        for row in rows:                stopped = False
            if row.sum() > 0:           for row in rows:
                break                       if row.sum() > 0:
            total += row                        stopped = True
        else:                               else:
            total = -total                      total += row
                                            if stopped: break     # becomes the loop's `until`
                                        if not stopped:
                                            total = -total

What follows a branch that always jumps moves into the other branch; elsewhere it is guarded by the
flags. A flag that nothing tests is dropped. Jumps stay as they are in a loop that yields, and in a
function that jumps out of a `finally`; so do a generator's returns.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import gast

from graphlift.passes.build import (
    all_of,
    any_of,
    assign,
    constant,
    load,
    located,
    negation,
    runtime,
    start_of,
)
from graphlift.passes.flow import (
    JUMPS,
    falls_through,
    is_endless,
    is_loop_exit,
    jumps_from,
    jumps_out_of_finally,
    loop_exit,
    nest_managers,
)
from graphlift.passes.scope import Scope
from graphlift.passes.tree import LOOPS, Block, Node, StatementRewriter, prepend
from graphlift.passes.usage import Usage

# Each move nests the rest of a block one level deeper, and Python's parser and stack are finite.
_MAX_MOVES = 8


@dataclass(eq=False)
class _Flag:
    """Says that a jump is under way. `outer` takes its value once the cleanup in the way has run."""

    scope: Scope
    stem: str
    outer: _Flag | None = None
    tested: bool = False

    @cached_property
    def name(self) -> str:
        return self.scope.temporary(self.stem)

    @property
    def needed(self) -> bool:
        return self.tested or (self.outer is not None and self.outer.needed)

    def test(self) -> Node:
        self.tested = True
        return load(self.name)

    def set(self, value: bool | _Flag, origin: Node) -> Node:
        """A placeholder for the assignment, until it is known whether the flag is needed."""
        return located(gast.Pass(flag=self, value=value), start_of(origin))


@dataclass(frozen=True)
class _Place:
    """Where a block stands."""

    flags: dict[type, _Flag] = field(default_factory=dict)  # A kind of jump that is absent stays a jump.
    caught: bool = False  # The function may go on after an exception here.
    moves: int = 0

    def raised_by(self, block: Block) -> list[_Flag]:
        kinds = jumps_from(block)
        return [flag for kind, flag in self.flags.items() if kind in kinds]


def _any_raised(flags: list[_Flag]) -> Node:
    return any_of([flag.test() for flag in flags])


def _unless(flags: list[_Flag], block: Block) -> Block:
    if not (flags and block):
        return block
    return [located(gast.If(negation(_any_raised(flags)), block, []), start_of(block[0]))]


class _Lowering:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    @cached_property
    def result(self) -> str:
        return self.scope.temporary("result")

    def block(self, statements: Block, place: _Place) -> Block:
        lowered: Block = []
        run: Block = []
        raised: list[_Flag] = []
        for position, statement in enumerate(statements):
            flags = place.raised_by([statement])
            if flags and place.moves < _MAX_MOVES and _absorb(statement, statements[position + 1 :]):
                run += self.statement(statement, replace(place, moves=place.moves + 1))
                break
            run += self.statement(statement, place)
            if flags:
                lowered += _unless(raised, run)
                run, raised = [], raised + [flag for flag in flags if flag not in raised]
        return lowered + _unless(raised, run)

    def statement(self, node: Node, place: _Place) -> Block:
        if isinstance(node, JUMPS):
            return self.jump(node, place)
        if isinstance(node, LOOPS):
            return self.loop(node, place)
        if isinstance(node, (gast.Try, gast.TryStar, gast.With, gast.AsyncWith)):
            return self.protected(node, place)
        if isinstance(node, gast.If) and not is_loop_exit(node):
            node.body, node.orelse = self.block(node.body, place), self.block(node.orelse, place)
        return [node]

    def jump(self, node: Node, place: _Place) -> Block:
        if type(node) not in place.flags:
            return [node]
        raising = place.flags[type(node)].set(True, node)
        raising.jump = type(node)
        if isinstance(node, gast.Return):
            return [located(assign(self.result, node.value or constant(None)), node), raising]
        return [raising]

    def loop(self, node: Node, place: _Place) -> Block:
        flags = {gast.Return: place.flags[gast.Return]} if gast.Return in place.flags else {}
        if self.scope.usage.suspends and (Usage(node).suspends or gast.Return in jumps_from(node.body)):
            node.body = self.block(node.body, replace(place, flags=flags))
            node.orelse = self.block(node.orelse, place)
            return [node]
        stopped, skipped = _Flag(self.scope, "stopped"), _Flag(self.scope, "skipped")
        inside = replace(place, flags={gast.Break: stopped, gast.Continue: skipped, **flags})
        exits = [flag for flag in inside.raised_by(node.body) if flag is not skipped]
        node.body = [skipped.set(False, node), *self.block(node.body, inside)]
        if exits and isinstance(node, gast.While):
            tests = [negation(_any_raised(exits))] + ([] if is_endless(node) else [node.test])
            node.test = located(all_of(tests), node.test)
        elif exits:
            node.body.append(located(loop_exit(_any_raised(exits)), start_of(node)))
        orelse, node.orelse = node.orelse, []
        return [stopped.set(False, node), node, *_unless(exits, self.block(orelse, place))]

    def protected(self, node: Node, place: _Place) -> Block:
        """A `try` or `with`. Cleanup that raises cancels a jump, which matters if the error is caught."""
        is_with = isinstance(node, (gast.With, gast.AsyncWith))
        pending = []
        if place.caught and (is_with or node.finalbody):
            flags = {kind: _Flag(self.scope, "leaving", flag) for kind, flag in place.flags.items()}
            place = replace(place, flags=flags)
            pending = place.raised_by([node])
        if is_with:
            if place.raised_by(node.body):
                nest_managers(node)
            node.body = self.block(node.body, replace(place, caught=True))
        else:
            raised = place.raised_by(node.body)
            node.body = self.block(node.body, replace(place, caught=place.caught or bool(node.handlers)))
            for handler in node.handlers:
                handler.body = self.block(handler.body, place)
            node.orelse = _unless(raised, self.block(node.orelse, place))
            node.finalbody = self.block(node.finalbody, place)
        before = [flag.set(False, node) for flag in pending]
        return [*before, node, *(flag.outer.set(flag, node) for flag in pending if flag.outer)]


def _absorb(statement: Node, rest: Block) -> bool:
    """Move `rest` into the one branch of an `if` that can reach it."""
    if not (rest and isinstance(statement, gast.If)):
        return False
    if not falls_through(statement.body):
        statement.orelse += rest
    elif not falls_through(statement.orelse):
        statement.body += rest
    else:
        return False
    return True


class _FlagWrites(StatementRewriter):
    """Fill in the placeholders of the flags that are needed, and drop the others."""

    def visit_Pass(self, node: Node) -> Node:
        if not hasattr(node, "flag"):
            return node
        if not node.flag.needed:
            return []
        value = load(node.value.name) if isinstance(node.value, _Flag) else constant(node.value)
        write = located(assign(node.flag.name, value), node)
        if hasattr(node, "jump"):
            write.jump = node.jump
        return write

    def visit_If(self, node: Node) -> Node:
        self.descend(node)
        match node.body:
            case [gast.Pass()] if node.orelse:
                node.test, node.body, node.orelse = located(negation(node.test), node.test), node.orelse, []
        return node


def replaced_jump(statement: Node) -> type | None:
    """The kind of jump that `statement` stands for, if it raises a flag."""
    return getattr(statement, "jump", None)


def lower_jumps(scope: Scope, *, final_return: bool = False) -> None:
    """Lower the function's jumps; a lone `return` at its end only if `final_return` is set."""
    function = scope.node
    if jumps_out_of_finally(function.body):
        return
    lowering = _Lowering(scope)
    ends_in_return = isinstance(function.body[-1], gast.Return)
    early = function.body[:-1] if ends_in_return and not final_return else function.body
    if scope.usage.suspends or gast.Return not in jumps_from(early):
        function.body = lowering.block(function.body, _Place())
    else:
        top, returned = start_of(function), _Flag(scope, "returned")
        if falls_through(function.body):
            function.body.append(located(gast.Return(None), top))
        function.body = lowering.block(function.body, _Place({gast.Return: returned}))
        prepend(function, [returned.set(False, top), located(assign(lowering.result, runtime("UNSET")), top)])
        function.body.append(located(gast.Return(load(lowering.result)), top))
    function.body = _FlagWrites().visit_all(function.body)
