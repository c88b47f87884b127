"""Compiling a rewritten tree to a code object that can stand in for the original."""

import inspect
from types import CodeType
from typing import Any, cast

import gast

from graphlift.passes.build import RUNTIME, constant, function, load, located, signature, start_of
from graphlift.passes.source import Definition
from graphlift.passes.syntax import compile_like, inner_code, to_ast
from graphlift.passes.tree import Node, is_outlined, parameters, walk

# No source can spell these, so they hide none of the user's names.
_FACTORY = "<factory>"
_FUNCTION = "<function>"
_THUNK = "<thunk>"
_LOCALS = ".<locals>."


def _enclose(definition: Definition, original: CodeType) -> Node:
    """Put the function where its free variables are free and its private names mangle as they did."""
    tree = definition.tree
    tree.name, tree.returns, tree.type_params = _FUNCTION, None, []
    tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)
    for parameter in parameters(tree):
        parameter.annotation = None
    outer = function(_FACTORY, signature(sorted({RUNTIME, *original.co_freevars})), [tree])
    if definition.class_name:
        outer = gast.ClassDef(definition.class_name, [], [], [outer], [], [])
    return located(outer, start_of(tree))


def _tag_thunks(tree: Node) -> None:
    """Make generated lambdas known by a name in dead code, which the compiler keeps in `co_names`."""
    for node in walk(tree):
        if type(node) is gast.Lambda and is_outlined(node):
            node.body = located(gast.IfExp(constant(True), node.body, load(_THUNK)), node)


def assemble(definition: Definition, original: CodeType) -> tuple[CodeType, dict[str, CodeType]]:
    """The code of `definition`, and that of each generated def in it by name. The tree is used up."""
    _tag_thunks(definition.tree)
    code = compile_like([to_ast(_enclose(definition, original))], original)
    while code.co_name != _FUNCTION:
        (code,) = inner_code(code)
    generated: dict[str, CodeType] = {}

    def qualified(name: str) -> str:
        inner = name.partition(_FUNCTION)[2].split(_LOCALS)[1:]
        return _LOCALS.join([definition.qualname, *(n for n in inner if n not in definition.names.functions)])

    def restore_names(value: object, user_name: str) -> object:
        """Tracebacks and `__qualname__` show generated functions as the user's that they came from."""
        if isinstance(value, str) and _FACTORY + _LOCALS + _FUNCTION in value:
            return qualified(value)
        if not isinstance(value, CodeType):
            return value
        is_generated = value.co_name in definition.names.functions
        if not (is_generated or value.co_name == _FUNCTION or _THUNK in value.co_names):
            user_name = value.co_name
        constants = tuple(restore_names(inner, user_name) for inner in value.co_consts)
        changes: dict[str, Any] = {"co_name": user_name, "co_consts": constants}
        if hasattr(value, "co_qualname"):  # Python 3.10 keeps qualified names among the constants.
            changes["co_qualname"] = restore_names(value.co_qualname, user_name)
        renamed = value.replace(**changes)
        if is_generated:
            generated[value.co_name] = renamed
        return renamed

    code = cast(CodeType, restore_names(code, original.co_name))
    return code.replace(co_flags=code.co_flags | original.co_flags & inspect.CO_ITERABLE_COROUTINE), generated
