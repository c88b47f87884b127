"""Split a function round a graph break: one statement stays Python, and the runs around it are parts.

    Before:                         After:
        h = encode(x)                   def part():
        log(h)          # the break         nonlocal h
        return decode(h)                    h = encode(x)
                                        _gl.run_part(part)
                                        _gl.separately(log)(h)
                                        def part_2():
                                            nonlocal result
                                            result = decode(h)
                                        _gl.run_part(part_2)
                                        return result

A part never holds the line that it was split from, so splitting parts again comes to an end.
"""

from itertools import groupby

import gast

from graphlift.passes.build import converter, is_runtime, load, located, outlined, start_of
from graphlift.passes.calls import Calls
from graphlift.passes.flow import is_loop_exit, jumps_from
from graphlift.passes.jumps import lower_jumps
from graphlift.passes.liveness import Liveness
from graphlift.passes.pipeline import finish, prepare
from graphlift.passes.scope import Names, Scope
from graphlift.passes.tree import Block, Node, ScopeRewriter, StatementRewriter, children, inner_statements

_CLAUSES = (gast.stmt, gast.ExceptHandler)


class _SeparateCalls(Calls, ScopeRewriter):
    """Rewrites the calls of one statement or header, but none that run later or in an inner statement."""

    def visit(self, node: Node) -> Node:
        return node if isinstance(node, (*_CLAUSES, gast.Lambda)) else super().visit(node)


def _header_holds(node: Node, line: int) -> bool:
    """Whether `line` belongs to a simple statement, or to the header of a compound one."""
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    if not inner_statements(node):
        return first <= line <= node.end_lineno
    header = [child for child in children(node) if not isinstance(child, _CLAUSES)]
    if isinstance(node, gast.With):
        header = [part for item in header for part in children(item)]
    return first <= line <= max([first, *(part.end_lineno for part in header)])


def _holds(node: Node, line: int) -> bool:
    return _header_holds(node, line) or any(_holds(inner, line) for inner in inner_statements(node))


class _Splitter(StatementRewriter):
    def __init__(self, scope: Scope, line: int) -> None:
        self.names = scope.names
        self.line = line
        self.liveness = Liveness(scope)
        self.parts: dict[str, Node] = {}

    def _stays(self, node: Node) -> bool:
        is_plumbing = not isinstance(node, gast.stmt) or is_loop_exit(node) or bool(jumps_from([node]))
        return is_plumbing or _holds(node, self.line)

    def visit_all(self, nodes: Block) -> Block:
        block: Block = []
        for stays, group in groupby(nodes, self._stays):
            run = list(group)
            block += map(self._python, run) if stays else self._part(run)
        return block

    def _python(self, node: Node) -> Node:
        if _header_holds(node, self.line):
            _SeparateCalls(self.names, "separately").descend(node)
        return node if is_loop_exit(node) else self.descend(node)

    def _part(self, run: Block) -> Block:
        if all(map(_is_trivial, run)):
            return run
        name = self.names.function("part")
        self.parts[name] = outlined(name, run, self.liveness.private(run))
        return located([self.parts[name], gast.Expr(converter("run_part", load(name)))], start_of(run[0]))


def _is_trivial(statement: Node) -> bool:
    """Whether a statement computes nothing, as a docstring or the setting of a flag."""
    match statement:
        case gast.Pass() | gast.Expr(value=gast.Constant()):
            return True
        case gast.Assign(targets=[gast.Name()], value=value):
            return isinstance(value, gast.Constant) or is_runtime(value)
    return False


def split_function(function: Node, names: Names, line: int, *, in_class: bool) -> dict[str, Node] | None:
    """Rewrite `function` in place and return its parts by name, or None if it cannot be split there."""
    scope = Scope(function, names)
    if scope.usage.is_pinned or isinstance(function, gast.AsyncFunctionDef):
        return None
    prepare(scope, in_class=in_class)
    if not any(_holds(statement, line) for statement in function.body):
        return None
    lower_jumps(scope, final_return=True)
    splitter = _Splitter(scope, line)
    function.body = splitter.visit_all(function.body)
    finish(scope)
    return splitter.parts
