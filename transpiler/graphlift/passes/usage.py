"""What a piece of code does with the names and the frame of the scope that it stands in."""

import gast

from graphlift.passes.build import is_converter
from graphlift.passes.tree import Node, children, parameters

_READ_FRAME_WHEN_BARE = frozenset({"locals", "vars", "dir"})
_READ_FRAME = frozenset({"eval", "exec"})
_RETURN_FRAME = frozenset({"_getframe", "currentframe"})


def callee(call: Node) -> Node:
    """What `call` calls, even if the code has been converted."""
    function = call.func
    while is_converter(function, "call", "read"):
        function = function.args[0]
    return function


def lists_variables(call: Node) -> bool:
    """Whether `call` is `locals()`, `vars()` or `dir()`."""
    return not call.args and getattr(callee(call), "id", None) in _READ_FRAME_WHEN_BARE


class Usage:
    """A summary of some statements or expressions."""

    def __init__(self, *nodes: Node) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.deleted: set[str] = set()
        self.walruses: set[str] = set()  # written in the middle of an expression, or perhaps not at all
        self.captured: set[str] = set()  # used by a closure, which may run at any later time
        self.rebound: set[str] = set()  # written by a closure
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.suspends = False  # yields or awaits
        self.sees_frame = False  # can reach variables without naming them
        self.scan_all(nodes)

    @property
    def is_pinned(self) -> bool:
        """Whether the code would mean something else inside a nested function."""
        return self.suspends or self.sees_frame

    def scan(self, node: Node) -> None:
        method = getattr(self, "scan_" + type(node).__name__, None)
        if method:
            method(node)
        else:
            for child in children(node):
                self.scan(child)

    def scan_all(self, nodes: Node) -> None:
        for node in nodes:
            if node is not None:
                self.scan(node)

    def scan_Name(self, node: Node) -> None:
        context = type(node.ctx)
        if context is not gast.Store:
            self.reads.add(node.id)
        if context is not gast.Load:
            self.writes.add(node.id)
        if context is gast.Del:
            self.deleted.add(node.id)

    def scan_NamedExpr(self, node: Node) -> None:
        self.walruses.add(node.target.id)
        self.scan_all(children(node))

    def scan_AugAssign(self, node: Node) -> None:
        if type(node.target) is gast.Name:
            self.reads.add(node.target.id)
        self.scan_all(children(node))

    def scan_AnnAssign(self, node: Node) -> None:
        if node.simple or node.value or type(node.target) is not gast.Name:  # `(x): int` binds nothing.
            self.scan_all([*children(node), node.annotation])

    def scan_Import(self, node: Node) -> None:
        self.writes.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)

    scan_ImportFrom = scan_Import

    def scan_Global(self, node: Node) -> None:
        self.globals.update(node.names)

    def scan_Nonlocal(self, node: Node) -> None:
        self.nonlocals.update(node.names)

    def scan_ExceptHandler(self, node: Node) -> None:
        if node.name:
            self.writes.add(node.name.id)
            self.deleted.add(node.name.id)
        self.scan_all(children(node))

    def scan_match_case(self, node: Node) -> None:
        for part in gast.walk(node.pattern):
            if isinstance(part, gast.Name):
                self.reads.add(part.id)
            elif capture := getattr(part, "name", None) or getattr(part, "rest", None):
                self.writes.add(capture)
        self.scan_all(children(node))

    def scan_Call(self, node: Node) -> None:
        match callee(node):
            case gast.Name(id=name) if name in _READ_FRAME or name in _RETURN_FRAME or lists_variables(node):
                self.sees_frame = True
            case gast.Attribute(attr=name) if name in _RETURN_FRAME:
                self.sees_frame = True
        self.scan_all(children(node))

    def scan_Yield(self, node: Node) -> None:
        self.suspends = True
        self.scan_all(children(node))

    scan_YieldFrom = scan_Await = scan_AsyncFor = scan_AsyncWith = scan_Yield

    def scan_FunctionDef(self, node: Node) -> None:
        self.writes.add(node.name)
        if hasattr(node, "free"):  # An outlined def, summarised when its declarations were written.
            self.captured |= node.free
            return
        annotations = [node.returns, *(parameter.annotation for parameter in parameters(node))]
        self.scan_all([*node.decorator_list, *annotations])
        self._scan_lazy(node.type_params)
        self._scan_function(node, Usage(*node.body))

    scan_AsyncFunctionDef = scan_FunctionDef

    def scan_Lambda(self, node: Node) -> None:
        body = Usage(node.body)
        self.sees_frame |= body.sees_frame  # Lambdas are rewritten along with the scope that holds them.
        self._scan_function(node, body)

    def _scan_function(self, node: Node, body: "Usage") -> None:
        self.scan_all([*node.args.defaults, *node.args.kw_defaults])
        own = (body.writes - body.nonlocals) | body.globals | {name.id for name in parameters(node)}
        self.captured |= (body.reads | body.captured | body.nonlocals) - own
        self.rebound |= (body.nonlocals | body.rebound) - own

    def scan_ClassDef(self, node: Node) -> None:
        self.writes.add(node.name)
        self.scan_all([*node.decorator_list, *node.bases, *node.keywords])
        self._scan_lazy(node.type_params)
        body = Usage(*node.body)
        self.captured |= (body.reads - body.writes) | body.captured | body.nonlocals
        self.rebound |= body.nonlocals | body.rebound

    def scan_TypeAlias(self, node: Node) -> None:
        self.writes.add(node.name.id)
        self._scan_lazy([*node.type_params, node.value])

    def _scan_lazy(self, nodes: list[Node]) -> None:
        if nodes:
            lazy = Usage(*nodes)
            self.captured |= lazy.reads | lazy.captured

    def scan_ListComp(self, node: Node) -> None:
        self.scan(node.generators[0].iter)
        inner = comprehension_usage(node)
        targets = inner.writes - inner.walruses
        used = (inner.reads | inner.walruses) - targets
        (self.captured if type(node) is gast.GeneratorExp else self.reads).update(used)
        self.captured |= inner.captured - targets
        self.writes |= inner.walruses
        self.walruses |= inner.walruses
        self.suspends |= inner.suspends
        self.sees_frame |= inner.sees_frame

    scan_SetComp = scan_DictComp = scan_GeneratorExp = scan_ListComp


def comprehension_usage(node: Node) -> Usage:
    """The usage of a comprehension's own scope, which holds all of it but the first iterable."""
    first, *others = node.generators
    elements = [node.key, node.value] if type(node) is gast.DictComp else [node.elt]
    usage = Usage(first.target, *first.ifs, *others, *elements)
    usage.suspends |= any(clause.is_async for clause in node.generators)
    return usage
