"""Making nodes. New nodes have no position until `located` gives them that of the user's code."""

from collections.abc import Iterable, Sequence, Set

import gast

from graphlift.passes.tree import Block, Node, children

RUNTIME = "_gl"

_LOAD, _STORE, _PARAM = gast.Load(), gast.Store(), gast.Param()


def located(node: Node, origin: Node) -> Node:
    """Give the new nodes of a tree, or of a list of trees, the position of `origin`."""
    line, column = origin.lineno, origin.col_offset
    pending = list(node) if type(node) is list else [node]
    while pending:
        new = pending.pop()
        if hasattr(new, "lineno"):
            continue
        new.lineno, new.col_offset = line, column
        if type(new) is gast.Attribute:  # Python reports a method call at the line where the name ends.
            new.end_lineno, new.end_col_offset = line, column
        else:
            new.end_lineno, new.end_col_offset = origin.end_lineno, origin.end_col_offset
        pending.extend(children(new))
    return node


def start_of(node: Node) -> Node:
    """An origin for `located` that covers no more of `node` than its first line."""
    line, column = node.lineno, node.col_offset
    return gast.Pass(lineno=line, col_offset=column, end_lineno=line, end_col_offset=column)


def load(name: str) -> Node:
    return gast.Name(name, _LOAD, None, None)


def store(name: str) -> Node:
    return gast.Name(name, _STORE, None, None)


def constant(value: object) -> Node:
    return gast.Constant(value, None)


def tuple_of(items: Iterable[Node]) -> Node:
    return gast.Tuple(list(items), _LOAD)


def attribute(owner: Node, name: str) -> Node:
    return gast.Attribute(owner, name, _LOAD)


def subscript(container: Node, key: Node) -> Node:
    return gast.Subscript(container, key, _LOAD)


def call(function: Node, *args: Node) -> Node:
    return gast.Call(function, list(args), [])


def assign(target: str | Node, value: Node) -> Node:
    return gast.Assign([store(target) if isinstance(target, str) else target], value, None)


def negation(test: Node) -> Node:
    return gast.UnaryOp(gast.Not(), test)


def all_of(tests: Sequence[Node]) -> Node:
    return tests[0] if len(tests) == 1 else gast.BoolOp(gast.And(), list(tests))


def any_of(tests: Sequence[Node]) -> Node:
    return tests[0] if len(tests) == 1 else gast.BoolOp(gast.Or(), list(tests))


def runtime(name: str) -> Node:
    """`_gl.name`"""
    return attribute(load(RUNTIME), name)


def converter(name: str, *args: Node) -> Node:
    """`_gl.name(*args)`"""
    return call(runtime(name), *args)


def is_runtime(node: Node) -> bool:
    """Whether `node` is `_gl.something`."""
    return type(node) is gast.Attribute and type(node.value) is gast.Name and node.value.id == RUNTIME


def is_converter(node: Node, *names: str) -> bool:
    """Whether `node` calls one of the named converters."""
    return type(node) is gast.Call and is_runtime(node.func) and node.func.attr in names


def key_value(key: Node) -> Node:
    """What stands between square brackets, as an expression."""
    return subscript(runtime("index"), key)


def signature(names: Iterable[str] = ()) -> Node:
    return gast.arguments([gast.Name(name, _PARAM, None, None) for name in names], [], None, [], [], None, [])


def function(name: str, args: Node, body: Block) -> Node:
    return gast.FunctionDef(name, args, body, [], None, None, [])


def outlined(name: str, body: Block, owns: Set[str] = frozenset(), params: Iterable[str] = ()) -> Node:
    """A def round statements of the current function. It shares every variable but those it `owns`."""
    definition = function(name, signature(params), body)
    definition.owns = owns
    return definition


def thunk(value: Node) -> Node:
    """A lambda round an expression of the current function."""
    definition = gast.Lambda(signature(), value)
    definition.owns = frozenset()
    return definition


def as_test(value: Node) -> Node:
    """Mark an expression of which only the truth is used."""
    value.is_test = True
    return value


def is_test(value: Node) -> bool:
    return hasattr(value, "is_test")
