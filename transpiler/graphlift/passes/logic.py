"""Turn everything else that asks for a truth value into a call.

    Before:                         After:
        a if test else b                _gl.if_else(test, lambda: a, lambda: b)
        a and b                         _gl.and_(a, lambda: b)      # `both` where only the truth is used
        a or b                          _gl.or_(a, lambda: b)       # `either` likewise
        not a                           _gl.not_(a)
        a < f() < c                     _gl.and_(a < (middle := f()), lambda: middle < c)
        assert test, message            _gl.assert_(test, lambda: message)

Whatever has stayed Python up to here gets `_gl.concrete` round its test and `_gl.iterate` round its
iterable, so that the tracer learns that Python needs the value.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import gast

from graphlift.passes.build import as_test, converter, is_converter, is_test, load, located, store
from graphlift.passes.scope import Scope
from graphlift.passes.tree import HoistingRewriter, Node, clone, is_outlined
from graphlift.passes.usage import Usage


@dataclass(frozen=True)
class _Allowed:
    """What may be added at some point of an expression."""

    lambdas: bool
    defs: bool  # A def before the statement would see the same variables.
    walruses: bool


class Logic(HoistingRewriter):
    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope
        self.allowed = _Allowed(scope.can_outline, scope.can_outline, scope.can_outline)

    @contextmanager
    def _allowing(self, **changes: bool) -> Iterator[None]:
        outer, self.allowed = self.allowed, replace(self.allowed, **changes)
        yield
        self.allowed = outer

    def _can_defer(self, *values: Node) -> bool:
        if not self.allowed.lambdas:
            return False
        usage = Usage(*values)
        return not usage.is_pinned and (self.allowed.defs or usage.walruses <= self.scope.names.scratch)

    def _defer(self, value: Node) -> Node:
        definitions, function = self.scope.deferred(value, "operand")
        hoisted = self.visit_all(located(definitions, value))
        self.hoisted += hoisted
        return self.visit(function)

    def _concrete(self, test: Node) -> Node:
        if isinstance(test, gast.Constant) or is_converter(test, "concrete"):
            return self.visit(test)
        return located(converter("concrete", self.visit(as_test(test))), test)

    def _iterable(self, value: Node) -> Node:
        return value if is_converter(value, "iterate") else located(converter("iterate", value), value)

    def visit_BoolOp(self, node: Node) -> Node:
        if not self._can_defer(*node.values[1:]):
            visit = self._concrete if is_test(node) else self.visit
            node.values = [visit(value) for value in node.values]
            return node
        first, *others = node.values
        rest = others[0] if len(others) == 1 else located(gast.BoolOp(node.op, others), node)
        is_and = isinstance(node.op, gast.And)
        if is_test(node):
            name, first, rest = "both" if is_and else "either", as_test(first), as_test(rest)
        else:
            name = "and_" if is_and else "or_"
        return located(converter(name, self.visit(first), self._defer(rest)), node)

    def visit_UnaryOp(self, node: Node) -> Node:
        if isinstance(node.op, gast.Not):
            return located(converter("not_", self.visit(as_test(node.operand))), node)
        return self.descend(node)

    def visit_IfExp(self, node: Node) -> Node:
        if is_test(node):
            node.body, node.orelse = as_test(node.body), as_test(node.orelse)
        if not self._can_defer(node.body, node.orelse):
            node.test = self._concrete(node.test)
            node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
            return node
        test = self.visit(as_test(node.test))
        return located(converter("if_else", test, self._defer(node.body), self._defer(node.orelse)), node)

    def visit_Compare(self, node: Node) -> Node:
        if len(node.ops) == 1:
            return self.descend(node)
        middle = node.comparators[0]
        if isinstance(middle, (gast.Name, gast.Constant)):
            again = clone(middle)
        elif self.allowed.walruses:
            name = self.scope.names.scratch_variable("middle")
            middle, again = gast.NamedExpr(store(name), middle), load(name)
        else:
            return self.descend(node)
        first = gast.Compare(node.left, node.ops[:1], [middle])
        rest = gast.Compare(again, node.ops[1:], node.comparators[1:])
        chain = located(gast.BoolOp(gast.And(), [first, rest]), node)
        return self.visit(as_test(chain) if is_test(node) else chain)

    def visit_Assert(self, node: Node) -> Node:
        if sys.flags.optimize and not self.scope.for_module:  # The compiler drops the statement.
            return node
        if node.msg and not self._can_defer(node.msg):
            node.test, node.msg = self._concrete(node.test), self.visit(node.msg)
            return node
        message = [self._defer(node.msg)] if node.msg else []
        check = gast.Expr(converter("assert_", self.visit(as_test(node.test)), *message))
        return located(gast.If(load("__debug__"), [check], []) if self.scope.for_module else check, node)

    def visit_If(self, node: Node) -> Node:
        node.test = self._concrete(node.test)
        node.body, node.orelse = self.visit_all(node.body), self.visit_all(node.orelse)
        return node

    visit_While = visit_If

    def visit_For(self, node: Node) -> Node:
        self.descend(node)
        node.iter = self._iterable(node.iter)
        return node

    def visit_Lambda(self, node: Node) -> Node:
        if is_outlined(node):
            return self.descend(node)
        self.descend(node.args)
        with self._allowing(lambdas=not self.scope.usage.sees_frame, defs=False):
            node.body = self.visit(node.body)
        return node

    def visit_ListComp(self, node: Node) -> Node:
        with self._allowing(defs=False):
            return self.descend(node)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_comprehension(self, node: Node) -> Node:
        with self._allowing(walruses=False):  # Python forbids them in a comprehension's iterable.
            node.iter = self.visit(node.iter)
        if not node.is_async:
            node.iter = self._iterable(node.iter)
        node.ifs = [self._concrete(test) for test in node.ifs]
        return node
