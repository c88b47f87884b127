"""The conditions under which a trace holds, collected as lines of Python."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from ..tensor.core import changes, context, default_dtype, present
from .structure import UNBOUND, same_constant, stored


class Source(NamedTuple):
    """How a later call finds an outside value: an expression, and what the user would call it.

    A stable source passes through Layers alone, so it gives the same while `changes.count` stands still.
    """

    code: str
    label: str
    stable: bool = False

    def child(self, code: str, label: str) -> Source:
        """`code` and `label` with this source's in place of their first `{}`."""
        return Source(code.replace("{}", self.code, 1), label.replace("{}", self.label, 1), self.stable)


class Line(NamedTuple):
    """A test that must hold, or with no `meaning`, an assignment."""

    code: str
    meaning: str = ""


def cell_contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


class Guards:
    """Nothing of the user's enters the text but through `constant`, or as the `repr` of a name."""

    def __init__(self) -> None:
        self.volatile: list[Line] = []
        self.stable: list[Line] = []
        self.referents: list[weakref.ref[Any]] = []
        helpers = (cell_contents, default_dtype, present, same_constant, stored)
        self.names: dict[str, Any] = {helper.__name__: helper for helper in helpers}
        self.names.update(UNBOUND=UNBOUND, changes=changes, context=context)
        self._codes: dict[int, tuple[Any, str]] = {}
        self._seen: set[str] = set()

    def constant(self, value: Any) -> str:
        if id(value) not in self._codes:
            self._codes[id(value)] = (value, self._name(value))
        return self._codes[id(value)][1]

    def weak(self, value: Any) -> str:
        """Like `constant`, but the trace does not keep `value` alive, and ends with it."""
        if id(value) not in self._codes:
            self.referents.append(weakref.ref(value))
            self._codes[id(value)] = (value, f"{self._name(self.referents[-1])}()")
        return self._codes[id(value)][1]

    def _name(self, value: Any) -> str:
        name = f"k{len(self.names)}"
        self.names[name] = value
        return name

    def variable(self, source: Source) -> Source:
        """The same source, evaluated once for each call."""
        if source.stable or source.code.isidentifier():
            return source
        name = f"v{len(self.volatile)}"
        self.volatile.append(Line(f"{name} = {source.code}"))
        return Source(name, source.label)

    def check(self, source: Source, test: str, meaning: str) -> None:
        """Require `test`. In it and in `meaning`, `{}` stands for the source."""
        code = test.replace("{}", source.code)
        if code not in self._seen:
            self._seen.add(code)
            line = Line(code, meaning.replace("{}", source.label, 1))
            (self.stable if source.stable else self.volatile).append(line)
