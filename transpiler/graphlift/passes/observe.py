"""Turn every read, write and operator into a call, so that the tracer sees all that the code touches.

    Before:                         After:
        self.total = x + 1              _gl.set_attr(_gl.binary("add", _gl.read(x, "x"), 1),
                                                     _gl.read(self, "self"), "total")

Arguments stand in Python's order of evaluation. Names remain real loads and stores, so Python still
resolves them. This form is only compiled, never printed.
"""

import itertools

import gast

from graphlift.passes.build import (
    RUNTIME,
    assign,
    constant,
    converter,
    is_runtime,
    key_value,
    load,
    located,
    start_of,
    store,
    thunk,
    tuple_of,
)
from graphlift.passes.calls import at_name
from graphlift.passes.scope import Names
from graphlift.passes.tree import SEQUENCES, Block, Node, Rewriter, clone

_OPERATORS = {
    gast.Add: "add",
    gast.Sub: "sub",
    gast.Mult: "mul",
    gast.MatMult: "matmul",
    gast.Div: "truediv",
    gast.FloorDiv: "floordiv",
    gast.Mod: "mod",
    gast.Pow: "pow",
    gast.LShift: "lshift",
    gast.RShift: "rshift",
    gast.BitAnd: "and",
    gast.BitOr: "or",
    gast.BitXor: "xor",
    gast.USub: "neg",
    gast.UAdd: "pos",
    gast.Invert: "invert",
    gast.Lt: "lt",
    gast.LtE: "le",
    gast.Gt: "gt",
    gast.GtE: "ge",
    gast.Eq: "eq",
    gast.NotEq: "ne",
    gast.Is: "is",
    gast.IsNot: "is_not",
    gast.In: "in",
    gast.NotIn: "not_in",
}


def _operator(op: Node) -> Node:
    return constant(_OPERATORS[type(op)])


def _through(name: str, value: Node) -> Node:
    return located(converter(name, value), value)


def _unpacked(value: Node, target: Node) -> Node:
    stars = sum(isinstance(item, gast.Starred) for item in target.elts)
    return located(
        converter("unpack", value, constant(len(target.elts) - stars), constant(stars > 0)), target
    )


def _key(key: Node) -> Node:
    parts = key.elts if isinstance(key, gast.Tuple) else [key]
    return key_value(key) if any(isinstance(part, gast.Slice) for part in parts) else key


class Observe(Rewriter):
    def __init__(self, names: Names, class_name: str | None) -> None:
        self.names = names
        self.class_name = class_name

    def _spelled(self, name: str) -> Node:
        """`name` as a string, with the class prefix that Python gives a private name."""
        owner = (self.class_name or "").lstrip("_")
        is_private = owner and name.startswith("__") and not name.endswith("__")
        return constant(f"_{owner}{name}" if is_private else name)

    def visit_ClassDef(self, node: Node) -> Node:
        body, node.body = node.body, []
        self.descend(node)
        node.body = Observe(self.names, node.name).visit_all(body)
        return node

    def visit_Name(self, node: Node) -> Node:
        if type(node.ctx) is not gast.Load or node.id == RUNTIME or node.id in self.names.functions:
            return node
        return located(converter("read", node, self._spelled(node.id)), node)

    def visit_Attribute(self, node: Node) -> Node:
        if is_runtime(node):
            return node
        if node.attr == "append" and type(node.ctx) is gast.Load and (method := self._append(node.value)):
            return located(method, at_name(node, node))
        self.descend(node)
        if type(node.ctx) is not gast.Load:
            return node
        return located(converter("get_attr", node.value, self._spelled(node.attr)), at_name(node, node))

    def _append(self, target: Node) -> Node | None:
        """`target.append` without a read of `target`, which would guard the contents of a growing list."""
        if isinstance(target, gast.Name):
            return converter("append_to_name", target, self._spelled(target.id))
        if isinstance(target, gast.Attribute):
            return converter("append_to_attr", self.visit(target.value), self._spelled(target.attr))
        return None

    def visit_Subscript(self, node: Node) -> Node:
        self.descend(node)
        if type(node.ctx) is not gast.Load or is_runtime(node.value):
            return node
        return located(converter("get_item", node.value, _key(node.slice)), node)

    def visit_Assign(self, node: Node) -> Node:
        match self.descend(node).targets:
            case [gast.Attribute(value=owner, attr=name)]:
                return located(gast.Expr(converter("set_attr", node.value, owner, self._spelled(name))), node)
            case [gast.Tuple() | gast.List() as target]:
                node.value = _unpacked(node.value, target)
        return node

    def visit_AugAssign(self, node: Node) -> Node:
        if not isinstance(node.target, gast.Name):
            return self.descend(node)
        current = self.visit(located(load(node.target.id), node.target))
        updated = converter("inplace", _operator(node.op), current, self.visit(node.value))
        return located(assign(node.target, updated), node)

    def visit_Delete(self, node: Node) -> Block:
        return located([step for target in node.targets for step in self._deletions(target)], node)

    def _deletions(self, target: Node) -> Block:
        match target:
            case gast.Attribute(value=owner, attr=name):
                return [gast.Expr(converter("del_attr", self.visit(owner), self._spelled(name)))]
            case gast.Subscript(value=container, slice=key):
                return [gast.Expr(converter("del_item", self.visit(container), _key(self.visit(key))))]
            case gast.Tuple(elts=targets) | gast.List(elts=targets):
                return [step for inner in targets for step in self._deletions(inner)]
        # The read fails on the paths where the name has no value.
        read = self.visit(located(gast.Name(target.id, gast.Load(), None, None), target))
        return [gast.Expr(read), gast.Delete([target])]

    def visit_BinOp(self, node: Node) -> Node:
        return located(
            converter("binary", _operator(node.op), *self.visit_all([node.left, node.right])), node
        )

    def visit_UnaryOp(self, node: Node) -> Node:
        if isinstance(node.op, gast.Not) or isinstance(node.operand, gast.Constant):
            return self.descend(node)
        return located(converter("unary", _operator(node.op), self.visit(node.operand)), node)

    def visit_Compare(self, node: Node) -> Node:
        if len(self.descend(node).ops) > 1:
            return node
        return located(converter("compare", _operator(node.ops[0]), node.left, node.comparators[0]), node)

    def visit_Starred(self, node: Node) -> Node:
        if type(self.descend(node).ctx) is gast.Load:
            node.value = _through("iterate", node.value)
        return node

    def visit_List(self, node: Node) -> Node:
        """A display with a star is built piece by piece, since a piece may be of run-time length."""
        if type(node.ctx) is not gast.Load or not any(isinstance(item, gast.Starred) for item in node.elts):
            return self.descend(node)
        built = gast.List([], gast.Load())
        for is_starred, group in itertools.groupby(node.elts, lambda item: isinstance(item, gast.Starred)):
            items = list(group)
            for piece in [item.value for item in items] if is_starred else [gast.List(items, gast.Load())]:
                built = converter("extended", built, self.visit(piece))
        return located(built, node)

    def visit_YieldFrom(self, node: Node) -> Node:
        node.value = _through("iterate", self.visit(node.value))
        return node

    def visit_keyword(self, node: Node) -> Node:
        if self.descend(node).arg is None:
            node.value = _through("mapping", node.value)
        return node

    def visit_Dict(self, node: Node) -> Node:
        entries = zip(self.descend(node).keys, node.values)
        node.values = [value if key else _through("mapping", value) for key, value in entries]
        return node

    def visit_JoinedStr(self, node: Node) -> Node:
        return located(converter("join_text", *self.visit_all(node.values)), node)

    def visit_FormattedValue(self, node: Node) -> Node:
        conversion = constant(chr(node.conversion) if node.conversion >= 0 else None)
        spec = self.visit(node.format_spec) if node.format_spec else constant("")
        return located(converter("format_value", self.visit(node.value), conversion, spec), node)

    def visit_With(self, node: Node) -> Node:
        for item in self.descend(node).items:
            item.context_expr = _through("context", item.context_expr)
        return node

    def visit_Try(self, node: Node) -> Node:
        if self.descend(node).handlers:
            handled = tuple_of(clone(handler.type) or load("BaseException") for handler in node.handlers)
            attempt = gast.withitem(converter("attempt", thunk(handled)), None)
            node.body = [located(gast.With([attempt], node.body, None), start_of(node))]
        return node

    visit_TryStar = visit_Try

    def visit_comprehension(self, node: Node) -> list[Node]:
        """A clause has no room for statements, so each level of unpacking gets a clause of its own."""
        tests, node.ifs = node.ifs, []
        clauses = [self.descend(node)]
        if isinstance(node.target, SEQUENCES):
            node.target = self._unpack_in_clauses(node.target, clauses)
        clauses[-1].ifs = self.visit_all(tests)
        return clauses

    def _unpack_in_clauses(self, target: Node, clauses: list[Node]) -> Node:
        name = self.names.scratch_variable("item")
        values = located(tuple_of([_unpacked(load(name), target)]), target)
        clauses.append(gast.comprehension(target, values, [], 0))
        target.elts = [
            self._unpack_in_clauses(item, clauses) if isinstance(item, SEQUENCES) else item
            for item in target.elts
        ]
        return located(store(name), target)
