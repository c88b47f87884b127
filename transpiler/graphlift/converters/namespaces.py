"""Runs a function's converted code on the trace's view of its globals, closure and defaults."""

from __future__ import annotations

import builtins
import dis
import types
from collections.abc import Callable
from typing import Any

from .. import passes
from ..passes.syntax import all_code
from ..tensor.core import setting
from ..tensor.core.recorder import is_library_file
from ..tracing.guards import Source, cell_contents
from ..tracing.outside import Variable
from ..tracing.structure import UNBOUND
from ..tracing.tracer import Tracer
from ..tracing.values import Pending

GLOBAL_WRITES = {dis.opmap["STORE_GLOBAL"], dis.opmap["DELETE_GLOBAL"]}


def written_globals(code: types.CodeType) -> set[str]:
    writers = [inner for inner in all_code(code) if GLOBAL_WRITES.intersection(inner.co_code[::2])]
    return {
        step.argval
        for inner in writers
        for step in dis.get_instructions(inner)
        if step.opcode in GLOBAL_WRITES
    }


class _GlobalCell:
    """One name in a namespace, with the interface of a closure cell."""

    def __init__(self, names: dict[str, Any], name: str) -> None:
        self._names, self._name = names, name

    @property
    def cell_contents(self) -> Any:
        return self._names.get(self._name, UNBOUND)

    @cell_contents.setter
    def cell_contents(self, value: Any) -> None:
        self._names[self._name] = value

    @cell_contents.deleter
    def cell_contents(self) -> None:
        self._names[self._name] = UNBOUND


def _store_global(names: dict[str, Any], name: str, value: Any) -> None:
    names.pop(name, None) if value is UNBOUND else names.update({name: value})


def _store_cell(cell: Any, name: str, value: Any) -> None:
    cell.cell_contents = value
    if value is UNBOUND:
        del cell.cell_contents


class Namespace(dict[str, Any]):
    """The builtins of traced code. Its `names`, the globals, hold only the variables that it may
    assign, so Python comes here for any other name, which is then read from the real module."""

    def __init__(
        self, tracer: Tracer, real: dict[str, Any], present: Callable[[Any], Any] | None = None
    ) -> None:
        super().__init__(__import__=self._import, __build_class__=self._build_class)
        self._tracer, self._real, self._present = tracer, real, present
        self._is_library = is_library_file(real.get("__file__") or "")
        self.names: dict[str, Any] = {"__builtins__": self, "__name__": real.get("__name__")}

    @staticmethod
    def of(tracer: Tracer, real: dict[str, Any]) -> Namespace:
        if id(real) not in tracer.namespaces:
            tracer.namespaces[id(real)] = Namespace(tracer, real)
        return tracer.namespaces[id(real)]

    def variable(self, name: str) -> Variable:
        tracer = self._tracer
        owner = Source(tracer.guards.constant(self._real), "")
        source = owner.child(f"{{}}.get({name!r}, UNBOUND)", name)
        value = self._real.get(name, UNBOUND)
        return tracer.outside.variable((id(self._real), name), value, source, owner, name, _store_global)

    def writable(self, name: str) -> Variable:
        """Move a variable into `names`, where Python's own stores reach it."""
        variable = self.variable(name)
        if not isinstance(variable.cell, _GlobalCell):
            variable.cell = _GlobalCell(self.names, name)
            variable.cell.cell_contents = variable.initial
        self._tracer.notice(variable.cell, is_outside=True)
        return variable

    def read(self, name: str) -> Any:
        """The present value of a global, or `UNBOUND`."""
        value = self.variable(name).cell.cell_contents
        return value.get() if isinstance(value, Pending) else value

    def __missing__(self, name: str) -> Any:
        if self._is_library:
            value = self._real.get(name, UNBOUND)
        else:
            shared = Namespace.of(self._tracer, self._real)
            value = shared.variable(name).cell.cell_contents if name in self._real else shared.read(name)
        if value is UNBOUND:
            value = vars(builtins)[name]
        return self._present(value) if self._present else value

    def _import(
        self, name: str, _globals: Any = None, _locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        with setting(recorder=None):
            module = __import__(name, self._real, None, fromlist, level)
        return _Imported(self._tracer, module) if fromlist else module

    def _build_class(self, *arguments: Any, **keywords: Any) -> Any:
        cls = builtins.__build_class__(*arguments, **keywords)
        self._tracer.new_classes[id(cls)] = cls
        return cls


class _Imported:
    """What `from module import name` reads `name` from."""

    def __init__(self, tracer: Tracer, module: types.ModuleType) -> None:
        self._read = lambda name: tracer.converters.get_attr(module, name)

    def __getattr__(self, name: str) -> Any:
        return self._read(name)


def is_traced(function: types.FunctionType) -> bool:
    """Whether traced code made this function, so that it already sees the trace's view."""
    return isinstance(function.__globals__.get("__builtins__"), Namespace)


def guard_code(tracer: Tracer, function: types.FunctionType) -> Source:
    source, guards = tracer.outside.source(function), tracer.guards
    if not is_library_file(function.__code__.co_filename):
        same_code = f"{{}}.__code__ is {guards.constant(function.__code__)}"
        same_globals = f"{{}}.__globals__ is {guards.constant(function.__globals__)}"
        guards.check(source, f"{same_code} and {same_globals}", f"{{}} is the function {function.__name__}")
    return source


def closure_variable(tracer: Tracer, function: types.FunctionType, name: str) -> Variable:
    position = function.__code__.co_freevars.index(name)
    real, outside = function.__closure__[position], tracer.outside  # type: ignore[index]
    outside.wrap(
        real, outside.source(function).child(f"{{}}.__closure__[{position}]", f"the cell of `{name}`")
    )
    owner = outside.source(real)
    variable = outside.variable(
        id(real), cell_contents(real), owner.child("cell_contents({})", name), owner, name, _store_cell
    )
    tracer.notice(variable.cell, is_outside=True)
    return variable


def copy_defaults(
    tracer: Tracer, function: types.FunctionType, onto: Any, present: Callable[[Any], Any]
) -> None:
    source, is_library = tracer.outside.source(function), is_library_file(function.__code__.co_filename)

    def default(value: Any, path: str) -> Any:
        found = source.child(f"{{}}.{path}", f"a default of {function.__name__}")
        return value if is_library else present(Pending(lambda: tracer.outside.wrap(value, found)))

    given = function.__defaults__ or ()
    onto.__defaults__ = tuple(
        default(value, f"__defaults__[{n - len(given)}]") for n, value in enumerate(given)
    )
    named = function.__kwdefaults__ or {}
    onto.__kwdefaults__ = {name: default(value, f"__kwdefaults__[{name!r}]") for name, value in named.items()}


def converted_function(tracer: Tracer, function: types.FunctionType) -> Callable[..., Any] | None:
    """What the trace calls in place of an outside function; `None` if it has no source."""
    key = ("function", id(function))
    if key not in tracer.namespaces:
        if (code := passes.convert(function.__code__)) is None:
            return None
        guard_code(tracer, function)
        namespace = Namespace.of(tracer, function.__globals__)
        for name in written_globals(function.__code__):
            namespace.writable(name)
        own = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        fixed = {"_gl": types.CellType(tracer.converters), "__class__": own.get("__class__")}
        cells = tuple(
            fixed.get(name) or closure_variable(tracer, function, name).cell for name in code.co_freevars
        )
        converted = types.FunctionType(code, namespace.names, function.__name__, None, cells)
        copy_defaults(tracer, function, converted, lambda pending: pending)
        tracer.namespaces[key] = converted
    return tracer.namespaces[key]
