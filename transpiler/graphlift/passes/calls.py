"""Send every callee through a converter, which picks what is really called.

    Before:                         After:
        self.cell(x, h)                 _gl.call(self.cell)(x, h)
        @cached                         @_gl.call(cached)

The call itself still happens in the user's frame, so `locals()` and stack levels work.
"""

import gast

from graphlift.passes.build import converter, is_converter, is_runtime, located, start_of
from graphlift.passes.scope import Names
from graphlift.passes.tree import Node, Rewriter


def at_name(node: Node, access: Node) -> Node:
    """An origin for `located`: Python reports `node` at the line of the name in `access`."""
    origin = start_of(node)
    origin.end_lineno, origin.end_col_offset = node.end_lineno, node.end_col_offset
    if type(access) is gast.Attribute and access.end_lineno != node.lineno:
        origin.lineno = access.end_lineno
        origin.col_offset = max(access.end_col_offset - len(access.attr), 0)
    return origin


class Calls(Rewriter):
    def __init__(self, names: Names, through: str = "call") -> None:
        self.names = names
        self.through = through

    def _callee(self, function: Node) -> Node:
        is_generated = type(function) is gast.Name and function.id in self.names.functions
        if is_generated or is_runtime(function) or is_converter(function, "call"):
            return function
        return located(converter(self.through, function), function)

    def visit_Call(self, node: Node) -> Node:
        self.descend(node)
        gast.copy_location(node, at_name(node, node.func))
        node.func = self._callee(node.func)
        return node

    def visit_FunctionDef(self, node: Node) -> Node:
        self.descend(node)
        node.decorator_list = [self._callee(decorator) for decorator in node.decorator_list]
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef
