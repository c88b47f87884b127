"""Rewrite the two things that look at the running frame: `super()` and `locals()`."""

from collections.abc import Set

import gast

from graphlift.passes.build import (
    attribute,
    call,
    constant,
    load,
    located,
    signature,
    subscript,
    tuple_of,
)
from graphlift.passes.scope import Scope
from graphlift.passes.tree import Node, ScopeRewriter
from graphlift.passes.usage import callee, lists_variables


class _ExplicitSuper(ScopeRewriter):
    def __init__(self, scope: Scope) -> None:
        self.args = signature() if scope.is_class else scope.node.args

    def visit_Lambda(self, node: Node) -> Node:
        self.descend(node.args)
        outer, self.args = self.args, node.args
        node.body = self.visit(node.body)
        self.args = outer
        return node

    def visit_Call(self, node: Node) -> Node:
        match node, self.args.posonlyargs + self.args.args:
            case gast.Call(func=gast.Name(id="super"), args=[], keywords=[]), [first, *_]:
                node.args = located([load("__class__"), load(first.id)], node)
        return self.descend(node)


def spell_out_super(scope: Scope) -> None:
    """`super()` becomes `super(__class__, self)`, which also works in an outlined function."""
    if "super" in (scope.usage.reads | scope.usage.captured) - scope.locals:
        scope.node.body = _ExplicitSuper(scope).visit_all(scope.node.body)


class HideGenerated(ScopeRewriter):
    """Take generated variables out of what `locals()`, `vars()` and `dir()` return.

    Before:     locals()
    After:      (lambda found: (found.pop("item", None), found)[1])(locals())

    The dict stays the same object, since `exec` may write to it.
    """

    def __init__(self, hidden: Set[str]) -> None:
        self.hidden = sorted(hidden)

    def visit_Call(self, node: Node) -> Node:
        if not lists_variables(node):
            return self.descend(node)
        removals = [self._removal(callee(node).id, name) for name in self.hidden]
        result = subscript(tuple_of([*removals, load("found")]), constant(len(removals)))
        return located(call(gast.Lambda(signature(["found"]), result), node), node)

    def _removal(self, builtin: str, name: str) -> Node:
        if builtin != "dir":
            return call(attribute(load("found"), "pop"), constant(name), constant(None))
        is_listed = gast.Compare(constant(name), [gast.In()], [load("found")])
        return gast.BoolOp(gast.And(), [is_listed, call(attribute(load("found"), "remove"), constant(name))])
