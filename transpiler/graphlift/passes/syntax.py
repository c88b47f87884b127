"""The border between Python's own compiler and gast."""

import __future__

import ast
import warnings
from collections.abc import Iterator
from types import CodeType

import gast

from graphlift.passes.tree import Node


def parse(text: str, filename: str) -> ast.Module:
    # Python warned about this text when it first compiled it.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, filename)


def compile_like(statements: list[ast.stmt], code: CodeType) -> CodeType:
    """Compile a module as if it stood in the file that `code` came from."""
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(ast.Module(statements, []), code.co_filename, "exec", flags, dont_inherit=True)


def to_gast(node: ast.AST) -> Node:
    return gast.ast_to_gast(node)


def to_ast(node: Node) -> Node:
    return gast.gast_to_ast(node)


def inner_code(code: CodeType) -> list[CodeType]:
    return [value for value in code.co_consts if isinstance(value, CodeType)]


def all_code(code: CodeType) -> Iterator[CodeType]:
    """`code` and every code object nested in it."""
    yield code
    for inner in inner_code(code):
        yield from all_code(inner)
