"""Walking and rewriting gast trees."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import gast

Node: TypeAlias = Any  # gast makes its classes at import time, so they have no static types.
Block: TypeAlias = list[Node]

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, gast.ClassDef)
LOOPS = (gast.For, gast.AsyncFor, gast.While)
SEQUENCES = (gast.Tuple, gast.List)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)

_PLAIN_DATA = "arg asname attr conversion ctx id is_async kind level module name names op ops simple"
# Annotations can be read back as text, and patterns only look like expressions: both stay as written.
_VERBATIM = "annotation returns type_comment type_ignores type_params pattern"
_NOT_CHILDREN = frozenset(f"{_PLAIN_DATA} {_VERBATIM}".split())
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")

_KINDS: list[Node] = [
    kind for kind in vars(gast).values() if isinstance(kind, type) and issubclass(kind, gast.AST)
]
_CHILD_FIELDS = {kind: [field for field in kind._fields if field not in _NOT_CHILDREN] for kind in _KINDS}
_CHILD_FIELDS[gast.Constant] = _CHILD_FIELDS[gast.TypeAlias] = []
_BLOCK_FIELDS = {kind: [field for field in kind._fields if field in _BLOCKS] for kind in _KINDS}


def children(node: Node) -> Iterator[Node]:
    """The nodes directly under `node` that passes may rewrite."""
    for field in _CHILD_FIELDS[type(node)]:
        value = getattr(node, field)
        if type(value) is list:
            yield from filter(None, value)
        elif value is not None:
            yield value


def walk(node: Node) -> Iterator[Node]:
    """`node` and everything under it that passes may rewrite, in no set order."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(children(node))


def clone(node: Node) -> Node:
    """A copy of a tree, with the marks that passes have left on it."""
    if type(node) is list:
        return [clone(item) for item in node]
    if not isinstance(node, gast.AST):
        return node
    copy = type(node)()
    vars(copy).update({key: clone(value) for key, value in vars(node).items()})
    return copy


def is_outlined(node: Node) -> bool:
    """Whether `node` is a def or lambda that a pass wrapped round code of the enclosing function."""
    return hasattr(node, "owns")


def opens_scope(node: Node) -> bool:
    """Whether `node` is a def or class whose body is converted on its own."""
    return isinstance(node, DEFINITIONS) and not is_outlined(node)


def inner_statements(node: Node) -> Block:
    """The statements and clauses directly inside a statement or clause, in the same scope."""
    if opens_scope(node):
        return []
    return [inner for field in _BLOCK_FIELDS[type(node)] for inner in getattr(node, field)]


def parameters(function: Node) -> list[Node]:
    args = function.args
    return [*args.posonlyargs, *args.args, *filter(None, [args.vararg, *args.kwonlyargs, args.kwarg])]


def prepend(definition: Node, statements: Block) -> None:
    """Insert `statements` at the top of a def or module, below its docstring."""
    start = int(has_docstring(definition))
    definition.body[start:start] = statements


def has_docstring(definition: Node) -> bool:
    match definition.body:
        case [gast.Expr(value=gast.Constant(value=str())), *_]:
            return True
    return False


class Rewriter:
    """Rewrites a tree in place. `visit_Kind` returns the node's replacement, or a list of statements."""

    def visit(self, node: Node) -> Node:
        return getattr(self, "visit_" + type(node).__name__, self.descend)(node)

    def visit_all(self, nodes: list[Node]) -> list[Node]:
        rewritten = []
        for node in nodes:
            new = node and self.visit(node)
            if type(new) is list:
                rewritten.extend(new)
            else:
                rewritten.append(new)
        return rewritten

    def fields(self, node: Node) -> list[str]:
        return _CHILD_FIELDS[type(node)]

    def descend(self, node: Node) -> Node:
        for field in self.fields(node):
            value = getattr(node, field)
            if type(value) is list:
                rewritten = self.visit_all(value)
                if value and not rewritten and field != "orelse":
                    rewritten = [gast.copy_location(gast.Pass(), value[0])]
                setattr(node, field, rewritten)
            elif value is not None:
                setattr(node, field, self.visit(value))
        return node


class ScopeRewriter(Rewriter):
    """Rewrites one scope: of a nested def or class, only the header."""

    def fields(self, node: Node) -> list[str]:
        fields = _CHILD_FIELDS[type(node)]
        return [field for field in fields if field != "body"] if opens_scope(node) else fields


class StatementRewriter(Rewriter):
    """Rewrites the statements of one scope, and enters no expression."""

    def fields(self, node: Node) -> list[str]:
        return [] if opens_scope(node) else _BLOCK_FIELDS[type(node)]


class HoistingRewriter(ScopeRewriter):
    """Rewrites expressions that may need a def, which goes just before their statement.

    Moving a def is safe: making it runs no code, and it reaches variables through their cells.
    """

    def __init__(self) -> None:
        self.hoisted: Block = []

    def visit_all(self, nodes: list[Node]) -> list[Node]:
        if not (nodes and isinstance(nodes[0], gast.stmt)):
            return super().visit_all(nodes)
        outer, block = self.hoisted, []
        for statement in nodes:
            self.hoisted = []
            rewritten = super().visit_all([statement])
            block += self.hoisted + rewritten
        self.hoisted = outer
        return block
