"""The trace's view of everything older than the call.

Traced code never holds a mutable outside value itself. It gets a stand-in for each tensor, a shadow
copy of each container, and a variable for each attribute, global and closure cell. Making one leaves
guards, and what differs at the end is the call's side effects. So a trace changes nothing outside.
"""

from __future__ import annotations

import collections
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

# A container of constants with more items than this is compared whole, and none becomes a symbol.
MAX_ITEMISED = 16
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
        self._tracer, self._guards = tracer, tracer.guards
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
        # Lists of constants that Layers hold, such as strides: (source, contents, the list). They are compared in bulk.
        self.settings: list[tuple[Source, list[Any], list[Any]]] = []

    def __contains__(self, x: Any) -> bool:
        return id(x) in self._sources

    def source(self, x: Any) -> Source:
        """Where `x` came from. What has no path from the call is known by its identity."""
        if id(x) not in self._sources:
            label = getattr(x, "__qualname__", None) or getattr(x, "__name__", None) or type(x).__name__
            is_mortal = isinstance(x, Layer) or (isinstance(x, type | types.FunctionType) and _is_local(x))
            code = self._guards.weak(x) if is_mortal else self._guards.constant(x)
            self._remember(x, x, Source(code, label))
        return self._sources[id(x)]

    def _remember(self, real: Any, traced: Any, source: Source) -> Any:
        self._seen[id(real)] = (real, traced, source)
        self._sources[id(traced)] = source
        return traced

    def wrap(self, real: Any, source: Source, spec: Any = None, key: Hashable = None) -> Any:
        """Guard a value that was read at `source`, and give what the trace should see of it."""
        guards, kind = self._guards, type(real)
        if (
            kind in (int, float)
            and (symbol := self._tracer.symbols.number(source, real, key or source.label)) is not None
        ):
            return symbol
        if (
            is_constant(real) and not (kind is tuple and 0 < len(real) <= MAX_ITEMISED)
        ) or is_library_function(real):
            self._guard_constant(real, source)
            return real
        if id(real) in self._unread:
            self._tracer.rolling.append(BLIND_APPENDS)
            self._tracer.refuse("unsupported", f"`{source.label}` is read after it was appended to.")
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

    def _guard_constant(self, real: Any, source: Source) -> None:
        guards = self._guards
        if isinstance(real, (*IDENTITY_TYPES, Marker, bool, types.FunctionType)):
            test = f"{{}} is {self.source(real).code if isinstance(real, type | types.FunctionType) else guards.constant(real)}"
        elif type(real) in (int, str) or (type(real) is float and real == real and real != 0):
            source = guards.variable(source)
            test = f"type({{}}) is {type(real).__name__} and {{}} == {guards.constant(real)}"
        else:
            test = f"same_constant({{}}, {guards.constant(real)})"
        shown = "not set" if real is UNBOUND else getattr(real, "__name__", None) or f"{real!r:.60}"
        guards.check(source, test, f"{{}} is {shown}")

    # Tensors

    def tensor(self, real: Tensor, source: Source, spec: Any = None) -> Tensor:
        source = self._guards.variable(source)
        self._guards.check(source, f"type({{}}) is {self.source(type(real)).code}", "{} is a tensor")
        array = self._guards.variable(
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
                self._tracer.symbols.size(array, axis, size, declared[axis])
                for axis, size in enumerate(shape)
            )
        stand_in = object.__new__(cls)
        stand_in._data = self._tracer.builder.input(TensorType(data.dtype, shape), _short_name(source.label))
        self.inputs[id(stand_in)] = Input(real, source, array, stand_in, stand_in._data)
        self._sources[id(stand_in)] = source
        return stand_in

    def stand_in(self, real: Tensor) -> Tensor:
        """The stand-in for an eager tensor that reached an op by no path that the trace saw."""
        if id(real) not in self._seen:
            self.tensor(real, Source(self._guards.constant(real), "a tensor held by graphlift"))
        return self._seen[id(real)][1]

    # Containers

    def _container(self, real: Any, source: Source, spec: Any, key: Hashable) -> Any:
        guards = self._guards
        layout, parts = take_apart(real)  # type: ignore[misc]
        copy = self._shadow(real, layout.blank(), source) if layout.is_mutable else None
        base = builtin_base(layout.cls)
        if base in (set, frozenset) or (layout.count > MAX_ITEMISED and is_constant(tuple(parts))):
            listed = source.child(
                f"tuple({guards.constant(base)}.{'items' if isinstance(real, dict) else '__iter__'}({{}}))",
                "{}",
            )
            self.wrap_whole(
                tuple(base.items(real) if isinstance(real, dict) else parts[: layout.count]), listed
            )  # type: ignore[attr-defined]
            items = parts[: layout.count]
        else:
            layout, sources = self._item_sources(layout, source)
            keys = layout.keys if isinstance(real, dict) else range(layout.count)
            items = [
                self.wrap(part, item, _part_of(spec, name), key and (key, item.label))
                for part, item, name in zip(parts, sources, keys)
            ]
        attributes = []
        if (
            layout.cls is not Registry
            and layout.cls.__dictoffset__
            and layout.cls not in FROZEN
            and vars(real) is not real
        ):
            names = source.child("tuple(vars({}))", "the attributes of {}")
            self.wrap_whole(tuple(vars(real)), names)
        for name, part in zip(layout.attributes, parts[layout.count :]):
            attributes.append(self.wrap(part, source.child(f"stored({{}}, {name!r})", f"{{}}.{name}")))
        if copy is None:
            made = layout.assemble([*items, *attributes])
            return self._remember(real, made, source) if layout.cls is not types.MethodType else made
        layout.fill(copy, [*items, *attributes])
        if layout.cls.__dictoffset__ and vars(real) is real:
            copy.__dict__ = copy
        self.shadows[id(copy)].initial = take_apart(copy)
        return copy

    def wrap_whole(self, items: tuple[Any, ...], source: Source) -> None:
        """Guard a tuple by its contents, with no symbols for its ints."""
        if is_constant(items):
            # `==` is fast and settles nearly every case; `repr` then tells 1 from 1.0.
            has_numbers = any(not isinstance(item, str) for item in items)
            test = f"{{}} == {self._guards.constant(items)}"
            exact = f" and repr({{}}) == {self._guards.constant(repr(items))}" if has_numbers else ""
            self._guards.check(source, test + exact, f"{{}} is {items!r:.60}")
        elif any(isinstance(item, Tensor | np.ndarray) or type(item) is tuple for item in items):
            self._tracer.refuse("unsupported", f"`{source.label}` has tensors as keys or set members.")
        else:
            self._guards.check(source, f"len({{}}) == {len(items)}", f"{{}} has {len(items)} items")
            for position, item in enumerate(items):
                member = source.child(f"{{}}[{position}]", f"{{}}[{position}]")
                self._guard_constant(item, member) if is_constant(item) else self.wrap(item, member)

    def _item_sources(self, layout: Any, source: Source) -> tuple[Any, list[Source]]:
        guards, base = self._guards, builtin_base(layout.cls)
        if layout.cls in FROZEN:
            names = {slice: "start stop step", types.MethodType: "__func__ __self__"}.get(
                layout.cls, "func args keywords"
            )
            labels = {"__func__": "{}", "__self__": "self"}
            return layout, [source.child(f"{{}}.{n}", labels.get(n, f"{{}}.{n}")) for n in names.split()]
        reader = f"{guards.constant(base)}.__getitem__({{}}, KEY)" if base is not layout.cls else "{}[KEY]"
        if base in (collections.deque, collections.defaultdict):
            name = "maxlen" if base is collections.deque else "default_factory"
            layout = layout._replace(
                option=self.wrap(layout.option, source.child(f"{{}}.{name}", f"{{}}.{name}"))
            )
        if isinstance(layout.keys, int):
            guards.check(
                source,
                f"{guards.constant(base)}.__len__({{}}) == {layout.keys}"
                if base is not layout.cls
                else f"len({{}}) == {layout.keys}",
                f"{{}} has {layout.keys} items",
            )
            return layout, [
                source.child(reader.replace("KEY", str(n)), f"{{}}[{n}]") for n in range(layout.keys)
            ]
        self.wrap_whole(
            layout.keys, source.child(f"tuple({guards.constant(base)}.keys({{}}))", "the keys of {}")
        )
        codes = [guards.constant(key) if is_constant(key) else self.source(key).code for key in layout.keys]
        labels = [f"{{}}[{key!r}]" if is_constant(key) else "{}[...]" for key in layout.keys]
        return layout, [
            source.child(reader.replace("KEY", code), label) for code, label in zip(codes, labels)
        ]

    def _shadow(self, real: Any, copy: Any, source: Source) -> Any:
        self.shadows[id(copy)] = Shadow(source, copy, take_apart(copy), read_only=type(real) is Registry)
        if not source.stable:
            self.distinct.append(source)
        return self._remember(real, copy, source)

    def unread_list(self, real: list[Any], source: Source) -> Any:
        """What stands for a list whose contents stay unguarded; `None` if they have been read."""
        if id(real) in self._seen:
            return None
        source = self._guards.variable(source._replace(stable=False))
        if id(real) in self._unread:
            first = self.source(self._unread[id(real)])
            self._guards.check(source, f"{{}} is {first.code}", f"{{}} is {first.label}")
        else:
            self._guards.check(source, "type({}) is list", "{} is a list")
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


def _part_of(spec: Any, key: Any) -> Any:
    if isinstance(spec, dict):
        return spec.get(key)
    return spec[key] if isinstance(spec, list | tuple) and isinstance(key, int) and key < len(spec) else None


def _short_name(label: str) -> str | None:
    name = label.removeprefix("self.").replace("._sub_layers", "").replace("['", ".").replace("']", "")
    return name if " " not in name else None
