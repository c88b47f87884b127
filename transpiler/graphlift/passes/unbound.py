"""Keep `UnboundLocalError` for a variable that is read too early.

Inside an outlined function the variable is free, and Python would raise a plain `NameError`. So the few
reads that may find it unbound become `_gl.local(lambda: name)`, which raises the original error.
"""

from collections.abc import Set

import gast

from graphlift.passes.build import converter, load, located, thunk
from graphlift.passes.flow import is_endless
from graphlift.passes.scope import Scope
from graphlift.passes.tree import COMPREHENSIONS, LOOPS, Block, Node, ScopeRewriter, children, is_outlined
from graphlift.passes.usage import Usage

Unbound = frozenset[str]
_NOTHING: Unbound = frozenset()  # Also the state of a point that control never reaches.


class _Analysis:
    """Follows the set of variables that may be unbound forwards through a function."""

    def __init__(self, scope: Scope) -> None:
        self.deletes = bool(scope.usage.deleted)
        self.locals = scope.locals
        self.at_break = _NOTHING
        self.found = False

    def block(self, block: Block, unbound: Unbound) -> Unbound:
        for statement in block:
            unbound = self.statement(statement, unbound)
        return unbound

    def _anywhere_in(self, node: Node, unbound: Unbound) -> Unbound:
        return unbound | (Usage(node).deleted & self.locals) if self.deletes else unbound

    def statement(self, node: Node, unbound: Unbound) -> Unbound:
        match node:
            case gast.If():
                unbound = self.evaluate(node.test, unbound)
                return self.block(node.body, unbound) | self.block(node.orelse, unbound)
            case _ if isinstance(node, LOOPS):
                return self._loop(node, unbound)
            case gast.Try() | gast.TryStar():
                return self._try(node, unbound)
            case gast.With() | gast.AsyncWith():
                for item in node.items:
                    unbound = self.evaluate(item, unbound)
                self.block(node.body, unbound)
                return self._anywhere_in(node, unbound)  # The manager may swallow an error at any point.
            case gast.Match():
                return self._match(node, self.evaluate(node.subject, unbound))
            case gast.Break():
                self.at_break |= unbound
                return _NOTHING
            case gast.Continue() | gast.Return() | gast.Raise():
                self.evaluate(node, unbound)
                return _NOTHING
            case gast.Assert():
                self.evaluate(node, unbound)
                return unbound
            case gast.Assign():
                return self.block(node.targets, self.evaluate(node.value, unbound))
            case gast.AugAssign(target=gast.Name() as target):
                self._read(target, unbound)
                return self.evaluate(node.value, unbound) - {target.id}
            case gast.FunctionDef() | gast.AsyncFunctionDef() | gast.ClassDef():
                header = [child for child in children(node) if not isinstance(child, gast.stmt)]
                return self.block(header, unbound) - {node.name}
            case gast.Import() | gast.ImportFrom() | gast.TypeAlias():
                return unbound - Usage(node).writes
        return self.evaluate(node, unbound)

    def _loop(self, node: Node, unbound: Unbound) -> Unbound:
        if isinstance(node, gast.While):
            head = entry = self.evaluate(node.test, self._anywhere_in(node, unbound))
        else:
            head = self._anywhere_in(node, self.evaluate(node.iter, unbound))
            entry = self.evaluate(node.target, head)
        outer, self.at_break = self.at_break, _NOTHING
        self.block(node.body, entry)
        broken, self.at_break = self._anywhere_in(node, self.at_break), outer
        return broken | self.block(node.orelse, _NOTHING if is_endless(node) else head)

    def _try(self, node: Node, unbound: Unbound) -> Unbound:
        failed = self._anywhere_in(node, unbound)
        after = self.block(node.body + node.orelse, unbound)
        for handler in node.handlers:
            name = {handler.name.id} & self.locals if handler.name else set()
            after |= self.block([*filter(None, [handler.type]), *handler.body], failed - name) | name
        if node.finalbody:
            after = self._anywhere_in(node, after) & self.block(node.finalbody, failed)
        return after

    def _match(self, node: Node, unbound: Unbound) -> Unbound:
        last = node.cases[-1]
        always_matches = isinstance(last.pattern, gast.MatchAs) and not (last.pattern.pattern or last.guard)
        after = _NOTHING if always_matches else unbound
        for case in node.cases:
            captures = Usage(gast.match_case(case.pattern, None, [])).writes
            after |= self.block([*filter(None, [case.guard]), *case.body], unbound - captures)
        return after

    def evaluate(self, node: Node, unbound: Unbound) -> Unbound:
        kind = type(node)
        if kind is gast.Name:
            if type(node.ctx) is gast.Store:
                return unbound - {node.id}
            self._read(node, unbound)
            return unbound | ({node.id} & self.locals) if type(node.ctx) is gast.Del else unbound
        if kind is gast.NamedExpr:
            return self.evaluate(node.value, unbound) - {node.target.id}
        if kind is gast.Lambda:
            return self.evaluate(node.args, unbound)
        if kind in COMPREHENSIONS:
            return self.evaluate(node.generators[0].iter, unbound)
        if kind is gast.arguments:
            return self.block([*node.defaults, *filter(None, node.kw_defaults)], unbound)
        if kind is gast.IfExp:
            unbound = self.evaluate(node.test, unbound)
            return self.evaluate(node.body, unbound) | self.evaluate(node.orelse, unbound)
        if kind is gast.BoolOp:
            unbound = self.evaluate(node.values[0], unbound)
            self.block(node.values[1:], unbound)
            return unbound
        for child in children(node):
            unbound = self.evaluate(child, unbound)
        return unbound

    def _read(self, name: Node, unbound: Unbound) -> None:
        if name.id in unbound:
            name.may_be_unbound = self.found = True


def mark_early_reads(scope: Scope) -> bool:
    """Mark the reads that may find a local variable unbound, and say whether there are any."""
    analysis = _Analysis(scope)
    analysis.block(scope.node.body, frozenset(scope.locals - scope.parameters))
    return analysis.found


class EarlyReads(ScopeRewriter):
    """Wrap the marked reads that have ended up in a function that does not own the variable."""

    def __init__(self, scope: Scope) -> None:
        self.owned: Set[str] = scope.locals

    def visit_FunctionDef(self, node: Node) -> Node:
        outer = self.owned
        if is_outlined(node):
            self.owned = node.owns
        self.descend(node)
        self.owned = outer
        return node

    visit_Lambda = visit_FunctionDef

    def _check(self, name: Node) -> Node | None:
        if hasattr(name, "may_be_unbound") and name.id not in self.owned:
            del name.may_be_unbound
            return located(converter("local", thunk(load(name.id))), name)
        return None

    def visit_Name(self, node: Node) -> Node:
        return (isinstance(node.ctx, gast.Load) and self._check(node)) or node

    def visit_AugAssign(self, node: Node) -> Block:
        return self._checked_first([node.target], node)

    def visit_Delete(self, node: Node) -> Block:
        singles = [located(gast.Delete([target]), node) for target in node.targets]
        return [step for single in singles for step in self._checked_first(single.targets, single)]

    def _checked_first(self, targets: list[Node], node: Node) -> Block:
        checks = [gast.Expr(check) for check in map(self._check, targets) if check]
        return [*located(checks, node), self.descend(node)]
