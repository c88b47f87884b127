"""Turn comprehensions into functions of ordinary statements, which are then converted like any other.

    Before:                         After:
        [f(x) for x in xs if x]         def build_list(items):
                                            built = []
                                            for x in items:
                                                if x:
                                                    built.append(f(x))
                                            return built
                                        build_list(xs)

        (f(x) for x in xs if x)         def step(x):
                                            return f(x) if x else _gl.SKIP
                                        _gl.generator(xs, step)

With more `for`s, each step gives the generator of the others, and `_gl.flattened` joins them.
As in Python, the first iterable is evaluated outside and the targets are the function's own variables.
"""

import gast

from graphlift.passes.build import (
    all_of,
    assign,
    attribute,
    call,
    converter,
    function,
    load,
    located,
    runtime,
    signature,
    tuple_of,
)
from graphlift.passes.scope import Scope
from graphlift.passes.tree import (
    COMPREHENSIONS,
    Block,
    HoistingRewriter,
    Node,
    is_outlined,
    parameters,
    walk,
)
from graphlift.passes.usage import Usage, comprehension_usage


def _binds_in_order(node: Node) -> bool:
    """Whether no clause reads a target that a later one binds, and so sees that of an earlier item."""
    earlier: set[str] = set()
    for position, clause in enumerate(node.generators):
        earlier |= Usage(clause.iter).reads if position else set()
        if earlier & Usage(clause.target).writes:
            return False
        earlier |= Usage(*clause.ifs).reads
    return True


class Comprehensions(HoistingRewriter):
    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope
        self.names = scope.names

    def visit_ListComp(self, node: Node) -> Node:
        first = node.generators[0]
        first.iter = iterable = self.visit(first.iter)
        usage = comprehension_usage(node)
        if usage.is_pinned:
            return node
        items, built = self.names.variable("items"), self.names.variable("built")
        first.iter = located(load(items), iterable)
        stem, empty, body = self._collection(node, built)
        for clause in reversed(node.generators):
            if clause.ifs:
                body = [gast.If(all_of(clause.ifs), body, [])]
            body = [gast.For(clause.target, clause.iter, body, [], None)]
        name = self._hoist(
            stem, [items], [assign(built, empty), *body, gast.Return(load(built))], usage, node
        )
        return located(call(name, iterable), node)

    visit_SetComp = visit_DictComp = visit_ListComp

    def _collection(self, node: Node, built: str) -> tuple[str, Node, Block]:
        """The function's name, the empty collection, and the statements that add one element."""
        if isinstance(node, gast.ListComp):
            append = gast.Expr(call(attribute(load(built), "append"), node.elt))
            return "build_list", gast.List([], gast.Load()), [append]
        if isinstance(node, gast.SetComp):
            empty = gast.Set([gast.Starred(tuple_of([]), gast.Load())])  # `set` may mean something else here.
            return "build_set", empty, [gast.Expr(call(attribute(load(built), "add"), node.elt))]
        key = self.names.variable("key")  # A comprehension evaluates the key first; an assignment, last.
        entry = gast.Subscript(load(built), load(key), gast.Store())
        return "build_dict", gast.Dict([], []), [assign(key, node.key), assign(entry, node.value)]

    def visit_GeneratorExp(self, node: Node) -> Node:
        clause, *others = node.generators
        clause.iter = self.visit(clause.iter)
        usage = comprehension_usage(node)
        # Closures share one variable across all items, where each call of a step would have its own.
        if usage.is_pinned or usage.captured & (usage.writes - usage.walruses):
            return node
        if others and (usage.walruses or not _binds_in_order(node)):
            return node
        element = located(gast.GeneratorExp(node.elt, others), node) if others else node.elt
        element = gast.IfExp(all_of(clause.ifs), element, runtime("SKIP")) if clause.ifs else element
        body = [gast.Return(element)]
        if isinstance(clause.target, gast.Name):
            item = clause.target.id
        else:
            item = self.names.variable("item")
            body.insert(0, assign(clause.target, load(item)))
        items = converter("generator", clause.iter, self._hoist("step", [item], body, usage, node))
        return located(converter("flattened", items) if others else items, node)

    def visit_Lambda(self, node: Node) -> Node:
        """A lambda has no room for a def, so one that needs it hands its arguments to a function."""
        if is_outlined(node):
            return self.descend(node)
        self.descend(node.args)
        needs_def = any(isinstance(inner, (*COMPREHENSIONS, gast.NamedExpr)) for inner in walk(node.body))
        if needs_def and not Usage(node.body).is_pinned:
            names = [parameter.id for parameter in parameters(node)]
            name = self._hoist("lambda_body", names, [gast.Return(node.body)], Usage(), node)
            node.body = located(call(name, *map(load, names)), node)
        return node

    def _hoist(self, stem: str, params: list[str], body: Block, usage: Usage, origin: Node) -> Node:
        """Define a function whose walruses bind in the enclosing scope, and return its name."""
        module_level = usage.walruses & self.scope.usage.globals
        for kind, names in (gast.Global, module_level), (gast.Nonlocal, usage.walruses - module_level):
            if names:
                body.insert(0, kind(sorted(names)))
        name = self.names.function(stem)
        self.hoisted.append(located(function(name, signature(params), body), origin))
        return load(name)
