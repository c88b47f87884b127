"""The trace's view of everything older than the call.

Traced code never holds a mutable outside value itself. It gets a stand-in for each tensor, a shadow
copy of each container, and a variable for each attribute, global and closure cell. Making one leaves
guards, and what differs at the end is the call's side effects. So a trace changes nothing outside.
"""

from __future__ import annotations

import types
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift_runtime.ir import DTYPES, TensorType, Value

from ..nn.layer.layers import Layer
from ..nn.layer.registry import Registry
from ..tensor.core import Tensor, present, setting
from ..tensor.core.recorder import RECORDED, is_library_file
from .guards import Source
from .parts import MAX_ITEMISED, wrap_parts
from .spec import InputSpec
from .structure import (
    CONTAINERS,
    FROZEN,
    IDENTITY_TYPES,
    UNBOUND,
    Marker,
    builtin_base,
    is_constant,
    take_apart,
)
from .values import Array, Pending

if TYPE_CHECKING:
    from .tracer import Tracer

BLIND_APPENDS = "appends to outside lists are replayed without reading them"


@dataclass(eq=False)
class Input:
    """An outside tensor or array. `array` finds its ndarray, and `value` stands for it in the Program."""

    real: Any
    source: Source
    array: Source
    stand_in: Tensor
    value: Value
    written: bool = False
    assumed_contiguous: bool = False
    told_apart: bool = False  # the trace holds only while no other input is the same tensor


@dataclass(eq=False)
class Shadow:
    """A copy of an outside container, and its parts as they were at first."""

    source: Source
    copy: Any
    initial: Any = None
    read_only: bool = False


@dataclass(eq=False)
class Variable:
    """An outside attribute, global or closure cell. `store(owner, name, value)` commits a new value."""

    cell: Any
    initial: Pending
    owner: Source
    name: str
    store: Any


def is_library_function(x: Any) -> bool:
    return type(x) is types.FunctionType and is_library_file(x.__code__.co_filename)


class Outside:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.guards = tracer, tracer.guards
        # id of a real object -> (that object, what the trace sees, its source)
        self._seen: dict[int, tuple[Any, Any, Source]] = {}
        self._sources: dict[int, Source] = {}  # by the id of what the trace sees
        self.inputs: dict[int, Input] = {}  # by the id of the stand-in
        self.shadows: dict[int, Shadow] = {}  # by the id of the copy
        self.variables: dict[Hashable, Variable] = {}
        self._unread: dict[int, Any] = {}  # id of a list that is only appended to -> what stands for it
        self.layers: list[Layer] = []
        self.distinct: list[Source] = []
        self.arguments: set[int] = set()  # the stand-ins found in the call's arguments
        # Lists of constants that Layers hold, such as strides, compared in bulk: (source, contents, list).
        self.settings: list[tuple[Source, list[Any], list[Any]]] = []

    @property
    def appends_blindly(self) -> bool:
        return bool(self._unread)

    def __contains__(self, x: Any) -> bool:
        return id(x) in self._sources

    def source(self, x: Any) -> Source:
        """Where `x` came from. What has no path from the call is known by its identity."""
        if id(x) not in self._sources:
            label = getattr(x, "__qualname__", None) or getattr(x, "__name__", None) or type(x).__name__
            is_mortal = isinstance(x, Layer) or (isinstance(x, type | types.FunctionType) and _is_local(x))
            code = self.guards.weak(x) if is_mortal else self.guards.constant(x)
            self._remember(x, x, Source(code, label))
        return self._sources[id(x)]

    def _remember(self, real: Any, traced: Any, source: Source) -> Any:
        self._seen[id(real)] = (real, traced, source)
        self._sources[id(traced)] = source
        return traced

    def wrap(self, real: Any, source: Source, spec: Any = None, key: Hashable = None) -> Any:
        """Guard a value that was read at `source`, and give what the trace should see of it."""
        guards, kind = self.guards, type(real)
        if (
            kind in (int, float)
            and (symbol := self.tracer.symbols.number(source, real, key or source.label)) is not None
        ):
            return symbol
        if (
            is_constant(real) and not (kind is tuple and 0 < len(real) <= MAX_ITEMISED)
        ) or is_library_function(real):
            self.guard_constant(real, source)
            return real
        if id(real) in self._unread:
            self.tracer.start_again_without(BLIND_APPENDS)
        if id(real) in self._seen:
            _, traced, first = self._seen[id(real)]
            source = source._replace(stable=source.stable and (first.stable or isinstance(real, Layer)))
            guards.check(source, f"{{}} is {first.code}", f"{{}} is {first.label}")
            return traced
        if isinstance(real, Layer):
            guards.check(source, f"{{}} is {guards.weak(real)}", f"{{}} is the same {kind.__name__}")
            self.layers.append(real)
            return self._remember(real, real, Source(guards.weak(real), source.label))
        if isinstance(real, Tensor):
            return self.tensor(real, source, spec)
        if source.stable and kind is list and is_constant(tuple(real)):
            self.settings.append((source, list(real), real))
            return self._shadow(real, list(real), source)
        if kind is not Registry and kind is not tuple:
            source = guards.variable(source._replace(stable=False))
        guards.check(source, f"type({{}}) is {self.source(kind).code}", f"{{}} is a {kind.__name__}")
        if kind is np.ndarray and real.dtype in DTYPES:
            return self._remember(real, Array(self._input(real, source, source, spec, Tensor)), source)
        if kind is types.BuiltinFunctionType:
            guards.check(source, f"{{}}.__name__ == {real.__name__!r}", f"{{}} is the method {real.__name__}")
            owner = self.wrap(real.__self__, source.child("{}.__self__", "{}.__self__"))
            return getattr(owner, real.__name__)
        if kind in FROZEN or builtin_base(kind) in CONTAINERS:
            return self._container(real, source, spec, key)
        if kind is not types.FunctionType:
            self.distinct.append(source)
        return self._remember(real, real, source)

    def guard_constant(self, real: Any, source: Source) -> None:
        guards = self.guards
        if isinstance(real, (*IDENTITY_TYPES, Marker, bool, types.FunctionType)):
            has_source = isinstance(real, type | types.FunctionType)
            test = f"{{}} is {self.source(real).code if has_source else guards.constant(real)}"
        elif type(real) in (int, str) or (type(real) is float and real == real and real != 0):
            source = guards.variable(source)
            test = f"type({{}}) is {type(real).__name__} and {{}} == {guards.constant(real)}"
        else:
            test = f"same_constant({{}}, {guards.constant(real)})"
        shown = "not set" if real is UNBOUND else getattr(real, "__name__", None) or f"{real!r:.60}"
        guards.check(source, test, f"{{}} is {shown}")

    # Tensors

    def tensor(self, real: Tensor, source: Source, spec: Any = None) -> Tensor:
        source = self.guards.variable(source)
        self.guards.check(source, f"type({{}}) is {self.source(type(real)).code}", "{} is a tensor")
        array = self.guards.variable(
            source.child(f"({{}} if {source.code}._root is None else present({source.code}))._data", "{}")
        )
        with setting(recorder=None):
            present(real)
        stand_in = self._input(real, source, array, spec, type(real))
        stand_in._stop_gradient, stand_in._origin = real._stop_gradient, real._origin and RECORDED
        return self._remember(real, stand_in, source)

    def _input(self, real: Any, source: Source, array: Source, spec: Any, cls: type[Tensor]) -> Tensor:
        data = real._data if isinstance(real, Tensor) else real
        shape = data.shape
        if not source.stable:
            is_declared = isinstance(spec, InputSpec) and spec.admits(data)
            declared = spec.shape if is_declared else [UNBOUND] * data.ndim
            shape = tuple(
                self.tracer.symbols.size(array, axis, size, declared[axis]) for axis, size in enumerate(shape)
            )
        stand_in = object.__new__(cls)
        stand_in._data = self.tracer.builder.input(TensorType(data.dtype, shape), _short_name(source.label))
        self.inputs[id(stand_in)] = Input(real, source, array, stand_in, stand_in._data)
        self._sources[id(stand_in)] = source
        return stand_in

    def stand_in(self, real: Tensor) -> Tensor:
        """The stand-in for an eager tensor that reached an op by no path that the trace saw."""
        if id(real) not in self._seen:
            self.tensor(real, Source(self.guards.constant(real), "a tensor held by graphlift"))
        return self._seen[id(real)][1]

    # Containers

    def _container(self, real: Any, source: Source, spec: Any, key: Hashable) -> Any:
        apart = take_apart(real)
        assert apart
        layout, parts = apart
        copy = self._shadow(real, layout.blank(), source) if layout.is_mutable else None
        layout, wrapped = wrap_parts(self, real, layout, parts, source, spec, key)
        if copy is None:
            made = layout.assemble(wrapped)
            return made if layout.cls is types.MethodType else self._remember(real, made, source)
        layout.fill(copy, wrapped)
        if layout.cls.__dictoffset__ and vars(real) is real:
            copy.__dict__ = copy
        self.shadows[id(copy)].initial = take_apart(copy)
        return copy

    def _shadow(self, real: Any, copy: Any, source: Source) -> Any:
        self.shadows[id(copy)] = Shadow(source, copy, take_apart(copy), read_only=type(real) is Registry)
        if not source.stable:
            self.distinct.append(source)
        return self._remember(real, copy, source)

    def unread_list(self, real: list[Any], source: Source) -> Any:
        """What stands for a list whose contents stay unguarded; `None` if they have been read."""
        if id(real) in self._seen:
            return None
        source = self.guards.variable(source._replace(stable=False))
        if id(real) in self._unread:
            first = self.source(self._unread[id(real)])
            self.guards.check(source, f"{{}} is {first.code}", f"{{}} is {first.label}")
        else:
            self.guards.check(source, "type({}) is list", "{} is a list")
            self._unread[id(real)] = object()
            self._sources[id(self._unread[id(real)])] = source
            self.distinct.append(source)
        return self._unread[id(real)]

    # Variables

    def variable(
        self, key: Hashable, real: Any, source: Source, owner: Source, name: str, store: Any
    ) -> Variable:
        """The variable known by `key`, whose value outside is `real` and is found at `source`."""
        if key not in self.variables:
            # Ints of different Layers are different settings, not one value that varies.
            initial = Pending(
                lambda: self.wrap(real, source, key=key if source.stable else None), real, source
            )
            self.variables[key] = Variable(types.CellType(initial), initial, owner, name, store)
        return self.variables[key]


def _is_local(x: Any) -> bool:
    """Whether a function or class may hold a model in its closure."""
    if is_library_function(x):
        return x.__dict__.get("_graphlift_mode") == "converted" and bool(x.__closure__)
    return "<locals>" in x.__qualname__ or bool(getattr(x, "__closure__", None))


def _short_name(label: str) -> str | None:
    name = label.removeprefix("self.").replace("._sub_layers", "").replace("['", ".").replace("']", "")
    return name if " " not in name else None
