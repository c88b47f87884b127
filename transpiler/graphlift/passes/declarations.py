"""Keep each variable in the right scope while statements move into nested functions.

A function's `global` and `nonlocal` statements and its annotations are taken out before the other
passes run. Afterwards each outlined def declares what it writes and does not own, and a variable that
only nested functions assign is given a home by a bare annotation (`total: object`), which binds nothing.
"""

from collections.abc import Set

import gast

from graphlift.passes.build import assign, load, located, start_of, store
from graphlift.passes.scope import Scope
from graphlift.passes.tree import Block, Node, StatementRewriter, is_outlined, parameters, prepend
from graphlift.passes.usage import Usage


class StripDeclarations(StatementRewriter):
    def visit_Global(self, node: Node) -> Block:
        return []

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: Node) -> Node:
        # Python does not evaluate these annotations, and forbids them on a nonlocal name.
        if node.value:
            return located(assign(node.target, node.value), node)
        return [] if isinstance(node.target, gast.Name) else located(gast.Expr(node.target.value), node)


def _declare(function: Node, usage: Usage, owns: Set[str], outer: Set[str], globals_: Set[str]) -> None:
    homeless = (usage.reads | usage.captured) & owns - usage.writes - {
        name.id for name in parameters(function)
    }
    statements = [
        kind(sorted(names))
        for kind, names in ((gast.Global, outer & globals_), (gast.Nonlocal, outer - globals_))
        if names
    ]
    top = start_of(function)
    statements += [
        gast.AnnAssign(store(name), located(load("object"), top), None, 1) for name in sorted(homeless)
    ]
    prepend(function, located(statements, top))


class _OutlinedDeclarations(StatementRewriter):
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def visit_FunctionDef(self, node: Node) -> Node:
        if is_outlined(node):
            usage = Usage(*self.descend(node).body)
            outer = usage.writes - node.owns - self.scope.names.scratch
            _declare(node, usage, node.owns, outer, self.scope.usage.globals)
            node.free = (usage.reads | usage.captured | outer) - node.owns
        return node


def declare_variables(scope: Scope) -> None:
    function = scope.node
    function.body = _OutlinedDeclarations(scope).visit_all(function.body)
    outer = scope.usage.globals | scope.usage.nonlocals
    _declare(function, Usage(*function.body), scope.locals, outer, scope.usage.globals)
