"""Turn `if`, `while` and `for` statements into calls that take their blocks as functions.

    Before:                         After:
        for row in rows:                def for_body(row):
            scaled = row * gain             nonlocal total
            total = total + scaled          scaled = row * gain
                                            total = total + scaled
                                        _gl.for_(rows, for_body)

A variable that carries no value into or out of a block belongs to that block's function, so the tracer
never has to merge it. A statement that yields, awaits or still holds a jump stays as it is.
"""

import gast

from graphlift.passes.build import as_test, assign, converter, load, located, outlined, start_of, thunk
from graphlift.passes.flow import is_loop_exit, jumps_from
from graphlift.passes.liveness import Liveness
from graphlift.passes.scope import Scope
from graphlift.passes.tree import Block, Node, StatementRewriter
from graphlift.passes.usage import Usage


class ControlFlow(StatementRewriter):
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.liveness = Liveness(scope)

    def visit_If(self, node: Node) -> Node:
        if is_loop_exit(node) or self._must_stay(node.body + node.orelse):
            return self.descend(node)
        branches = [self._outline("if_true", node.body)]
        if node.orelse:
            branches.append(self._outline("if_false", node.orelse))
        run = converter("if_", as_test(node.test), *(load(branch.name) for branch in branches))
        return self._statements(node, branches, run, node.test)

    def visit_While(self, node: Node) -> Node:
        if self._must_stay(node.body, node.test):
            return self.descend(node)
        definitions, test = self.scope.deferred(as_test(node.test), "while_test")
        body = self._outline("while_body", node.body)
        run = converter("while_", test, load(body.name))
        return self._statements(node, [*definitions, body], run, node.test) + self.visit_all(node.orelse)

    def visit_For(self, node: Node) -> Node:
        if self._must_stay(node.body, node.target):
            return self.descend(node)
        until = node.body.pop().test if is_loop_exit(node.body[-1]) else None
        name = self.scope.names.function("for_body")
        owns = self.liveness.private(node.body, node.target)
        statements = self.visit_all(node.body)
        if isinstance(node.target, gast.Name) and node.target.id in owns:
            item = node.target.id
        else:
            item = self.scope.names.scratch_variable("item")
            statements.insert(0, located(assign(node.target, load(item)), node.target))
        run = converter("for_", node.iter, load(name))
        if until:
            run.keywords.append(gast.keyword("until", thunk(as_test(until))))
        body = outlined(name, statements, owns, [item])
        return self._statements(node, [body], run, node.iter) + self.visit_all(node.orelse)

    def _must_stay(self, block: Block, *header: Node) -> bool:
        return bool(jumps_from(block)) or (self.scope.usage.suspends and Usage(*block, *header).suspends)

    def _outline(self, stem: str, block: Block) -> Node:
        name, owns = self.scope.names.function(stem), self.liveness.private(block)
        return outlined(name, self.visit_all(block), owns)

    def _statements(self, node: Node, definitions: Block, run: Node, header: Node) -> Block:
        return [*located(definitions, start_of(node)), located(gast.Expr(run), header)]
