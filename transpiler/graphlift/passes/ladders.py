"""Cut very long `elif` ladders into pieces, since each rung becomes one more nested function.

Before:                         After:
    if a: ...                       undecided = False
    elif b: ...                     if a: ...
    elif c: ...                     elif b: ...
                                    else: undecided = True
                                    if undecided:
                                        if c: ...
"""

import gast

from graphlift.passes.build import assign, constant, load, located, start_of
from graphlift.passes.scope import Scope
from graphlift.passes.tree import Block, Node, StatementRewriter

_MAX_RUNGS = 32


class Ladders(StatementRewriter):
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def visit_If(self, node: Node) -> Block:
        rung = node
        for _ in range(_MAX_RUNGS):
            if not (rung.orelse and isinstance(rung.orelse[-1], gast.If)):
                return [self.descend(node)]
            last, rung = rung, rung.orelse[-1]
        undecided, origin = self.scope.temporary("undecided"), start_of(rung)
        rest = gast.If(load(undecided), last.orelse, [])
        last.orelse = [located(assign(undecided, constant(True)), origin)]
        return located([assign(undecided, constant(False)), self.descend(node), self.descend(rest)], origin)
