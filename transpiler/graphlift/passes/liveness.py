"""Which variables may still be read, before and after each statement of a function."""

from dataclasses import dataclass, replace

import gast

from graphlift.passes.flow import is_endless
from graphlift.passes.jumps import replaced_jump
from graphlift.passes.scope import Scope
from graphlift.passes.tree import LOOPS, Block, Node
from graphlift.passes.usage import Usage

Live = frozenset[str]


@dataclass(frozen=True)
class _Edges:
    """What is live where control lands when it does not go on to the next statement."""

    on_error: Live = frozenset()
    on_break: Live = frozenset()
    on_continue: Live = frozenset()


class Liveness:
    """A backward analysis over the statement tree, which needs no graph since Python has no goto."""

    def __init__(self, scope: Scope) -> None:
        self._generated = scope.names.variables
        # A closure may run at any time, so what it uses is always live.
        self._movable = frozenset(scope.locals - scope.usage.captured)
        if scope.for_module:  # A block's own variable is released when the block ends, which finalisers see.
            self._movable &= self._generated
        self._before: dict[Node, Live] = {}
        self._after: dict[Node, Live] = {}
        self._usages: dict[Node, Usage] = {}
        self._read_by_trip: dict[Node, Live] = {}
        self._block(scope.node.body, frozenset(), _Edges())

    def private(self, block: Block, target: Node = None) -> Live:
        """The variables that carry no value into or out of `block`, which starts by binding `target`."""
        return self._movable - self._through(target, self._before[block[0]]) - self._after[block[-1]]

    def _through(self, node: Node, live: Live) -> Live:
        """What is live before a simple statement or an expression."""
        if node is None:
            return live
        if node not in self._usages:
            self._usages[node] = Usage(node)
        usage = self._usages[node]
        return live - (usage.writes - usage.walruses) | usage.reads

    def _block(self, block: Block, live: Live, edges: _Edges) -> Live:
        live |= edges.on_error
        for statement in reversed(block):
            self._after[statement] = live
            live = self._before[statement] = self._statement(statement, live, edges) | edges.on_error
        return live

    def _statement(self, node: Node, live: Live, edges: _Edges) -> Live:
        if isinstance(node, gast.If):
            either = self._block(node.body, live, edges) | self._block(node.orelse, live, edges)
            return self._through(node.test, either)
        if isinstance(node, LOOPS):
            return self._loop(node, live, edges)
        if isinstance(node, (gast.Try, gast.TryStar)):
            return self._try(node, live, edges)
        if isinstance(node, (gast.With, gast.AsyncWith)):
            swallowed = live | edges.on_error
            live = self._block(node.body, live, replace(edges, on_error=swallowed))
            for item in reversed(node.items):
                live = self._through(item.context_expr, self._through(item.optional_vars, live) | swallowed)
            return live
        landings = {gast.Break: edges.on_break, gast.Continue: edges.on_continue, gast.Return: frozenset()}
        if jump := replaced_jump(node):
            # On the way to where the jump lands, only flags are read.
            live = live & self._generated | landings[jump]
        elif isinstance(node, gast.Raise):
            live = frozenset()
        return self._through(node, landings.get(type(node), live))

    def _loop(self, node: Node, live: Live, edges: _Edges) -> Live:
        test, target = getattr(node, "test", None), getattr(node, "target", None)
        if node not in self._read_by_trip:
            # A trip reads the same names whatever follows it, so one look replaces a fixpoint.
            self._read_by_trip[node] = self._through(target, self._block(node.body, frozenset(), _Edges()))
        done = self._block(node.orelse, live, edges)
        head = self._read_by_trip[node] | live | edges.on_error | (frozenset() if is_endless(node) else done)
        head = self._through(test, head)
        self._block(node.body, head, replace(edges, on_break=live, on_continue=head))
        return self._through(getattr(node, "iter", None), head)

    def _try(self, node: Node, live: Live, edges: _Edges) -> Live:
        if node.finalbody:
            live = self._block(node.finalbody, live | edges.on_break | edges.on_continue, edges)
            edges = replace(edges, on_error=live)
        handled = edges.on_error
        for handler in reversed(node.handlers):
            # Several `except*` clauses may run, one after another, even when one of them raises.
            later = replace(edges, on_error=handled | live) if isinstance(node, gast.TryStar) else edges
            entered = self._through(handler.name, self._block(handler.body, live, later))
            handled |= self._through(handler.type, entered)
        return self._block(node.body, self._block(node.orelse, live, edges), replace(edges, on_error=handled))
