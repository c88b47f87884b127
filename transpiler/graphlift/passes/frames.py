"""Rewrite the two things that look at the running frame: `super()` and `locals()`."""

from collections.abc import Set

import gast

from graphlift.passes.build import (
    attribute,
    call,
    constant,
    is_converter,
    load,
    located,
    signature,
    subscript,
    tuple_of,
)
from graphlift.passes.scope import Scope
from graphlift.passes.tree import Node, ScopeRewriter, parameters
from graphlift.passes.usage import lists_variables


class ExplicitSuper(ScopeRewriter):
    """`super()` becomes `super(__class__, self)`, which also works in an outlined function."""

    def __init__(self, scope: Scope) -> None:
        self.function = scope.node

    def visit_Lambda(self, node: Node) -> Node:
        self.descend(node.args)
        outer, self.function = self.function, node
        node.body = self.visit(node.body)
        self.function = outer
        return node

    def visit_Call(self, node: Node) -> Node:
        args = self.function.args
        match node:
            case gast.Call(func=gast.Name(id="super"), args=[], keywords=[]) if args.posonlyargs or args.args:
                node.args = located([load("__class__"), load(parameters(self.function)[0].id)], node)
        return self.descend(node)


class HideGenerated(ScopeRewriter):
    """Take generated variables out of what `locals()`, `vars()` and `dir()` return.

    Before:     locals()
    After:      (lambda found: (found.pop("item", None), found)[1])(locals())

    The dict stays the same object, since `exec` may write to it.
    """

    def __init__(self, hidden: Set[str]) -> None:
        self.hidden = sorted(hidden)

    def visit_Call(self, node: Node) -> Node:
        callee = node.func
        while is_converter(callee, "call", "read"):
            callee = callee.args[0]
        if not lists_variables(call(callee, *node.args)):
            return self.descend(node)
        removals = [self._removal(callee.id, name) for name in self.hidden]
        result = subscript(tuple_of([*removals, load("found")]), constant(len(removals)))
        return located(call(gast.Lambda(signature(["found"]), result), node), node)

    def _removal(self, builtin: str, name: str) -> Node:
        if builtin != "dir":
            return call(attribute(load("found"), "pop"), constant(name), constant(None))
        is_listed = gast.Compare(constant(name), [gast.In()], [load("found")])
        return gast.BoolOp(gast.And(), [is_listed, call(attribute(load("found"), "remove"), constant(name))])
