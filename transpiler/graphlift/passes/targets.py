"""Split assignments until each write that must become a call is a statement of its own.

    Before:                         After:
        h[t], c = cell(x)               item, item_2 = cell(x)
                                        h[t] = item
                                        c = item_2

        self.h[t] += x                  container = self.h
                                        item = container[t]
                                        item += x
                                        container[t] = item

Each step keeps its place in Python's order of evaluation.
"""

import gast

from graphlift.passes.build import assign, key_value, load, located, store
from graphlift.passes.flow import nest_managers
from graphlift.passes.scope import Scope
from graphlift.passes.tree import SEQUENCES, Block, Node, StatementRewriter, clone


class Targets(StatementRewriter):
    """Isolates subscript writes; with `everything`, also attribute writes and each level of unpacking."""

    def __init__(self, scope: Scope, *, everything: bool) -> None:
        self.scope = scope
        self.everything = everything

    def _needs_statement(self, target: Node) -> bool:
        if isinstance(target, gast.Starred):
            return self._needs_statement(target.value)
        if self.everything:
            return not isinstance(target, gast.Name)
        if isinstance(target, SEQUENCES):
            return any(map(self._needs_statement, target.elts))
        return isinstance(target, gast.Subscript)

    def _postpone(self, target: Node, later: Block) -> Node:
        """A variable to stand in for `target`, which is then assigned at the end of `later`."""
        name = self.scope.temporary("item")
        later += self.visit_all([located(assign(target, load(name)), target)])
        return located(store(name), target)

    def _once(self, value: Node, stem: str, earlier: Block) -> Node:
        """An expression for `value` that can be repeated."""
        if self.scope.is_stable(value):
            return value
        name = self.scope.temporary(stem)
        earlier.append(assign(name, key_value(value) if stem == "key" else value))
        return load(name)

    def visit_Assign(self, node: Node) -> Node:
        if len(node.targets) > 1 and any(map(self._needs_statement, node.targets)):
            name = self.scope.temporary("value")
            writes = [assign(name, node.value), *(assign(target, load(name)) for target in node.targets)]
            return self.visit_all(located(writes, node))
        later: Block = []
        if isinstance(node.targets[0], SEQUENCES):
            targets = node.targets[0].elts
            for position, target in enumerate(targets):
                if not (later or self._needs_statement(target)):
                    continue
                if isinstance(target, gast.Starred):
                    target.value = self._postpone(target.value, later)
                else:
                    targets[position] = self._postpone(target, later)
        return [node, *later]

    def visit_AugAssign(self, node: Node) -> Node:
        target = node.target
        if not self._needs_statement(target):
            return node
        steps: Block = []
        target.value = self._once(target.value, "container", steps)
        if isinstance(target, gast.Subscript):
            target.slice = self._once(target.slice, "key", steps)
        located([target.value, getattr(target, "slice", target)], target)
        current = clone(target)
        current.ctx = gast.Load()
        item = self.scope.temporary("item")
        steps += [assign(item, current), gast.AugAssign(store(item), node.op, node.value)]
        return located([*steps, assign(target, load(item))], node)

    def visit_For(self, node: Node) -> Node:
        self.descend(node)
        node.target = self._header_target(node.target, node)
        return node

    visit_AsyncFor = visit_For

    def visit_With(self, node: Node) -> Node:
        if not any(item.optional_vars and self._needs_statement(item.optional_vars) for item in node.items):
            return self.descend(node)
        (item,) = self.descend(nest_managers(node)).items
        item.optional_vars = item.optional_vars and self._header_target(item.optional_vars, node)
        return node

    visit_AsyncWith = visit_With

    def _header_target(self, target: Node, statement: Node) -> Node:
        writes: Block = []
        if self._needs_statement(target):
            target = self._postpone(target, writes)
        statement.body[:0] = writes
        return target
