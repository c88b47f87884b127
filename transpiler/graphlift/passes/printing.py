"""Printing trees as source, with astor and the syntax that it lacks."""

import ast
from collections.abc import Iterable
from itertools import groupby

import astor

from graphlift.passes.syntax import to_ast
from graphlift.passes.tree import Node

_LINE_LENGTH = 110
_CONTINUATION = " " * 8
_OPENING = ("(", "[", "{")
_CLOSING = (")", "]", "}", "):")


def _literal(text: str, *_: object) -> str:
    return repr(text)


def _fits_triple_quotes(text: str) -> bool:
    return text.replace("\n", "").isprintable() and "\\" not in text and '"""' not in text + '""'


class _Generator(astor.SourceGenerator):
    def decorators(self, node: Node, extra: int) -> None:
        is_first = not self.result or self.result[-1].endswith(":")
        super().decorators(node, 0 if is_first else extra)

    def visit_FunctionDef(self, node: Node, is_async: bool = False) -> None:
        self.decorators(node, 1 if self.indentation else 2)
        self.statement(node, "async def " if is_async else "def ", node.name, self._type_params(node), "(")
        self.write(node.args, ")")
        self.conditional_write(" -> ", node.returns)
        self.write(":")
        self.body(node.body)
        self.newline(extra=1 if self.indentation else 2)

    def visit_Expr(self, node: Node) -> None:
        match node.value:
            case ast.Constant(value=str(text)) if _fits_triple_quotes(text):
                self.statement(node, f'"""{text}"""')
            case _:
                super().visit_Expr(node)

    def visit_Lambda(self, node: Node) -> None:
        start = len(self.result)
        super().visit_Lambda(node)
        keyword = self.result.index("lambda ", start)
        if self.result[keyword + 1] == ": ":
            self.result[keyword] = "lambda"

    def visit_ClassDef(self, node: Node) -> None:
        node.name += self._type_params(node)
        super().visit_ClassDef(node)

    def _type_params(self, node: Node) -> str:
        params = getattr(node, "type_params", [])
        return f"[{', '.join(map(ast.unparse, params))}]" if params else ""

    def visit_TypeAlias(self, node: Node) -> None:
        self.statement(node, ast.unparse(node))

    def visit_Match(self, node: Node) -> None:
        self.statement(node, "match ", node.subject, ":")
        self.body(node.cases)

    def visit_match_case(self, node: Node) -> None:
        self.statement(node, "case ", ast.unparse(node.pattern))
        self.conditional_write(" if ", node.guard)
        self.write(":")
        self.body(node.body)

    def visit_TryStar(self, node: Node) -> None:
        for handler in node.handlers:
            handler.type = ast.Starred(handler.type)
        self.visit_Try(node)

    def visit_JoinedStr(self, node: Node) -> None:
        self.write(ast.unparse(node))

    def visit_Subscript(self, node: Node) -> None:
        # astor would drop the parentheses of `x[(*a, b)]`, which Python 3.10 needs.
        if any(isinstance(part, ast.Starred) for part in getattr(node.slice, "elts", [])):
            self.write(ast.unparse(node))
        else:
            super().visit_Subscript(node)


def _fold(line: list[str]) -> str:
    """Join the pieces of a line, breaking it where needed after a comma between brackets."""
    margin = line[0] if line[0].isspace() else ""
    chunks, depth = [""], 0
    for piece in line:
        depth += (piece in _OPENING) - (piece in _CLOSING)
        chunks[-1] += piece
        if piece == ", " and depth:
            chunks.append("")
    rows = chunks[:1]
    for chunk in chunks[1:]:
        if len(rows[-1] + chunk) > _LINE_LENGTH:
            rows[-1:] = [rows[-1].rstrip(), margin + _CONTINUATION]
        rows[-1] += chunk
    return "\n".join(rows)


def _join(pieces: Iterable[str]) -> str:
    lines = groupby(filter(None, pieces), key=lambda piece: piece.startswith("\n"))
    return "".join(max(group) if is_break else _fold(list(group)) for is_break, group in lines)


def to_source(tree: Node) -> str:
    text = astor.to_source(
        to_ast(tree), pretty_string=_literal, pretty_source=_join, source_generator_class=_Generator
    )
    return str(text)
