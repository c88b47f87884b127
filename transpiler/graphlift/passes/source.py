"""Finding the tree that a code object was compiled from."""

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from types import CodeType

import gast

from graphlift.passes.build import RUNTIME, function, located
from graphlift.passes.bytecode import is_instrumented, same_but_for_lines, same_code
from graphlift.passes.scope import Names
from graphlift.passes.syntax import all_code, compile_like, parse, to_gast
from graphlift.passes.tree import Node, clone

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Key = tuple[str, int]  # The name and first line of a code object.


@dataclass(frozen=True)
class Definition:
    """A function's tree, as a def without decorators, and what it takes from the code around it."""

    tree: Node
    names: Names
    qualname: str
    class_name: str | None

    def copy(self) -> "Definition":
        return replace(self, tree=clone(self.tree))


@dataclass(frozen=True)
class _Site:
    node: _Function
    statement: ast.stmt  # The module-level statement that holds it.
    qualname: str
    class_name: str | None


class _File:
    """A parsed file. Its tree is shared by all its functions, and so is never rewritten."""

    def __init__(self, text: str, filename: str) -> None:
        self.statements = parse(text, filename).body
        self.unused_line = text.count("\n") + 2
        self.sites: dict[_Key, list[_Site]] = defaultdict(list)
        self._compiled: dict[ast.stmt | None, dict[_Key, CodeType]] = {}
        for statement in self.statements:
            self._index(statement)

    def _index(self, statement: ast.stmt) -> None:
        pending: list[tuple[ast.AST, str, str | None]] = [(statement, "", None)]
        while pending:
            node, prefix, class_name = pending.pop()
            inside, body = (prefix, class_name), []
            if isinstance(node, ast.ClassDef):
                inside, body = (f"{prefix}{node.name}.", node.name), list[ast.AST](node.body)
            elif isinstance(node, _Function):
                name = getattr(node, "name", "<lambda>")
                line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
                self.sites[name, line].append(_Site(node, statement, prefix + name, class_name))
                inside = f"{prefix}{name}.<locals>.", class_name
                body = [node.body] if isinstance(node, ast.Lambda) else list(node.body)
            in_body = set(body)
            for child in ast.iter_child_nodes(node):
                pending.append((child, *inside) if child in in_body else (child, prefix, class_name))

    def site_of(self, code: CodeType) -> _Site | None:
        sites = self.sites.get((code.co_name, code.co_firstlineno), [])
        for site in sites:
            if any(_agree(code, fresh, site.node) for fresh in self._recompile(site, code, len(sites) > 1)):
                return site
        return None

    def _recompile(self, site: _Site, code: CodeType, shares_line: bool) -> Iterator[CodeType]:
        # A module is compiled whole and a notebook cell by the statement, and the bytecode differs.
        for unit in (None, site.statement):
            statements = [unit] if unit else self.statements
            if shares_line:
                fresh = self._single_out(site.node, statements, code)
            else:
                if unit not in self._compiled:
                    self._compiled[unit] = _by_key(compile_like(statements, code))
                fresh = self._compiled[unit].get((code.co_name, code.co_firstlineno))
            if fresh:
                yield fresh

    def _single_out(self, node: _Function, statements: list[ast.stmt], code: CodeType) -> CodeType | None:
        """Tell a lambda's code from its neighbours' by lending it a line of its own."""
        position = node.lineno, node.end_lineno
        node.lineno, node.end_lineno = self.unused_line, self.unused_line + 1
        try:
            return _by_key(compile_like(statements, code)).get((code.co_name, self.unused_line))
        finally:
            node.lineno, node.end_lineno = position


def _by_key(module: CodeType) -> dict[_Key, CodeType]:
    return {(code.co_name, code.co_firstlineno): code for code in all_code(module)}


def _agree(running: CodeType, fresh: CodeType, node: _Function) -> bool:
    if not is_instrumented(running):
        return same_code(running, fresh)
    asserts = [inner for inner in ast.walk(node) if isinstance(inner, ast.Assert)]
    lines = {line for inner in asserts for line in range(inner.lineno, (inner.end_lineno or 0) + 1)}
    return same_but_for_lines(running, fresh, lines)


_parsed = lru_cache(maxsize=32)(_File)


def _cached_site(code: CodeType) -> _Site | None:
    try:
        return _parsed("".join(linecache.getlines(code.co_filename)), code.co_filename).site_of(code)
    except (SyntaxError, ValueError):  # The file has been edited, and is no longer Python.
        return None


def find_definition(code: CodeType) -> Definition | None:
    """A fresh tree for `code`, or None if no source that Python knows of compiles to it."""
    site = _cached_site(code)
    if site is None:
        linecache.checkcache(code.co_filename)  # The module may have been edited and reloaded.
        site = _cached_site(code)
    if site is None or RUNTIME in code.co_freevars or binds_runtime(code):
        return None
    tree = to_gast(site.node)
    if isinstance(tree, gast.Lambda):
        tree = located(function("lambda_", tree.args, [located(gast.Return(tree.body), tree.body)]), tree)
    tree.decorator_list, tree.lineno = [], code.co_firstlineno
    names = Names(tree)
    if names.spelled_twice():
        return None
    return Definition(tree, names, getattr(code, "co_qualname", site.qualname), site.class_name)


def binds_runtime(code: CodeType) -> bool:
    """Whether a function in `code` has a variable of its own that would hide the converters."""
    return any(RUNTIME in inner.co_varnames + inner.co_cellvars for inner in all_code(code))
