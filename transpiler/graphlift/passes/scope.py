"""The facts about one function or class body that its passes share, and the supply of new names."""

import re
from collections import Counter

import gast

from graphlift.passes.build import RUNTIME, load, outlined, thunk
from graphlift.passes.tree import Block, Node, parameters
from graphlift.passes.usage import Usage


class Names:
    """Hands out names that differ from every identifier of one outermost function."""

    def __init__(self, function: Node) -> None:
        self._taken = {RUNTIME}
        for node in gast.walk(function):
            for field in ("id", "name", "asname", "rest"):
                if isinstance(name := getattr(node, field, None), str):
                    self._taken.add(name.partition(".")[0])
            if isinstance(node, gast.Global):
                self._taken.update(node.names)
        self._issued: Counter[str] = Counter()
        self.variables: set[str] = set()
        self.functions: set[str] = set()
        self.scratch: set[str] = set()  # local to whichever def binds them, so never declared

    def spelled_twice(self) -> str | None:
        """A private variable that also appears mangled, as `__x` and `_Net__x`: the passes would see two."""
        private = [name for name in self._taken if name.startswith("__") and not name.endswith("__")]
        clashes = (name for name in private for other in self._taken if re.fullmatch(rf"_\w+{name}", other))
        return min(clashes, default=None)

    def _fresh(self, stem: str) -> str:
        while True:
            self._issued[stem] += 1
            name = stem if self._issued[stem] == 1 else f"{stem}_{self._issued[stem]}"
            if name not in self._taken:
                return name

    def variable(self, stem: str) -> str:
        name = self._fresh(stem)
        self.variables.add(name)
        return name

    def scratch_variable(self, stem: str) -> str:
        """A variable that is written and read within one statement."""
        name = self.variable(stem)
        self.scratch.add(name)
        return name

    def function(self, stem: str) -> str:
        name = self._fresh(stem)
        self.functions.add(name)
        self.scratch.add(name)
        return name


class Scope:
    """A def or class as it was before any pass ran."""

    def __init__(self, node: Node, names: Names, for_module: bool = False) -> None:
        self.node = node
        self.for_module = for_module  # The result is saved, and may run as plain Python with any options.
        self.names = names
        self.usage = usage = Usage(*node.body)
        self.is_class = isinstance(node, gast.ClassDef)
        self.parameters = set() if self.is_class else {parameter.id for parameter in parameters(node)}
        self.locals = (usage.writes | self.parameters) - usage.globals - usage.nonlocals
        # A nested def cannot see a class's variables, and `locals()` cannot see a nested def's.
        self.can_outline = not (self.is_class or usage.sees_frame)
        self.has_early_reads = False

    def temporary(self, stem: str) -> str:
        """A new local variable."""
        name = self.names.variable(stem)
        self.locals.add(name)
        return name

    def is_stable(self, value: Node) -> bool:
        """Whether `value` may be evaluated twice within a statement, whatever runs in between."""
        match value:
            case gast.Name(id=name):
                return name in self.locals and not (name in self.usage.walruses or name in self.usage.rebound)
            case gast.Tuple(elts=parts):
                return all(map(self.is_stable, parts))
            case gast.Slice(lower=lower, upper=upper, step=step):
                return all(map(self.is_stable, filter(None, [lower, upper, step])))
            case gast.UnaryOp(op=gast.USub(), operand=gast.Constant()) | gast.Constant():
                return True
        return False

    def deferred(self, value: Node, stem: str) -> tuple[Block, Node]:
        """A function that evaluates `value`, and the def that it needs where a lambda would keep a walrus."""
        if not (self.usage.walruses and Usage(value).walruses - self.names.scratch):
            return [], thunk(value)
        name = self.names.function(stem)
        return [outlined(name, [gast.Return(value)])], load(name)
