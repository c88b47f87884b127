"""Turn subscript writes into `set_value` calls, which the tracer records as functional updates.

    Before:                         After:
        h[t, 1:] = step(x)              _gl.set_value(step(x), h, _gl.index[t, 1:])

The value comes first because Python evaluates it first. No name is rebound, so every alias of `h` sees
the write. Augmented, chained and unpacking writes arrive here already split into plain ones.
"""

import gast

from graphlift.passes.build import converter, key_value, located
from graphlift.passes.tree import Node, StatementRewriter


class SliceWrites(StatementRewriter):
    def visit_Assign(self, node: Node) -> Node:
        match node.targets:
            case [gast.Subscript(value=container, slice=key)]:
                return located(gast.Expr(converter("set_value", node.value, container, key_value(key))), node)
        return node
