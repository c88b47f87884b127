"""Guards an outside container part by part."""

from __future__ import annotations

import collections
import functools
import types
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..nn.layer.registry import Registry
from ..tensor.core import Tensor
from .guards import Source
from .structure import SETS, Layout, builtin_base, is_constant

if TYPE_CHECKING:
    from .outside import Outside

# A container of constants with more items than this is compared whole, and none becomes a symbol.
MAX_ITEMISED = 16
# The attributes that are the parts of an immutable object, each with its label.
FIELDS: dict[type, dict[str, str]] = {
    slice: {name: f"{{}}.{name}" for name in ("start", "stop", "step")},
    functools.partial: {name: f"{{}}.{name}" for name in ("func", "args", "keywords")},
    types.MethodType: {"__func__": "{}", "__self__": "self"},
}
OPTIONS: dict[type, str] = {collections.deque: "maxlen", collections.defaultdict: "default_factory"}


def wrap_parts(
    outside: Outside, real: Any, layout: Layout, parts: list[Any], source: Source, spec: Any, key: Hashable
) -> tuple[Layout, list[Any]]:
    """Guard the layout and the parts of `real`, and give them as the trace sees them."""
    if layout.cls in FIELDS:
        sources = [source.child(f"{{}}.{name}", label) for name, label in FIELDS[layout.cls].items()]
        return layout, list(map(outside.wrap, parts, sources))
    if name := OPTIONS.get(builtin_base(layout.cls)):
        layout = layout._replace(
            option=outside.wrap(layout.option, source.child(f"{{}}.{name}", f"{{}}.{name}"))
        )
    items = _wrap_items(outside, layout, parts[: layout.count], source, spec, key)
    if layout.cls is not Registry and layout.cls.__dictoffset__ and vars(real) is not real:
        _guard_whole(outside, tuple(vars(real)), source.child("tuple(vars({}))", "the attributes of {}"))
    sources = [source.child(f"stored({{}}, {name!r})", f"{{}}.{name}") for name in layout.attributes]
    return layout, [*items, *map(outside.wrap, parts[layout.count :], sources)]


def _wrap_items(
    outside: Outside, layout: Layout, items: list[Any], source: Source, spec: Any, key: Hashable
) -> list[Any]:
    guards, base = outside.guards, builtin_base(layout.cls)

    def method(name: str, *arguments: str) -> str:
        """A call of the C class's own method, which a subclass may have overridden."""
        given = ", ".join(["{}", *arguments])
        return f"{guards.constant(base)}.{name}({given})"

    is_mapping = not isinstance(layout.keys, int)
    if is_mapping:
        _guard_whole(outside, layout.keys, source.child(f"tuple({method('keys')})", "the keys of {}"))
    if base in SETS or (len(items) > MAX_ITEMISED and is_constant(tuple(items))):
        listed = method("values" if is_mapping else "__iter__")
        _guard_whole(outside, tuple(items), source.child(f"tuple({listed})", "{}"))
        return items
    if not is_mapping:
        length = "len({})" if base is layout.cls else method("__len__")
        guards.check(source, f"{length} == {len(items)}", f"{{}} has {len(items)} items")
    wrapped = []
    for name, item in zip(layout.keys if is_mapping else range(len(items)), items):
        code = guards.constant(name) if is_constant(name) else outside.source(name).code
        label = f"{{}}[{name!r}]" if is_constant(name) else "{}[...]"
        found = source.child(f"{{}}[{code}]" if base is layout.cls else method("__getitem__", code), label)
        wrapped.append(outside.wrap(item, found, _part_of(spec, name), key and (key, found.label)))
    return wrapped


def _guard_whole(outside: Outside, items: tuple[Any, ...], source: Source) -> None:
    """Guard a tuple by its contents, with no symbols for its numbers."""
    guards = outside.guards
    if is_constant(items):
        test = f"{{}} == {guards.constant(items)}"
        if not all(type(item) in (bool, int, str) or (type(item) is float and item) for item in items):
            test = f"same_constant({{}}, {guards.constant(items)})"
        elif not all(type(item) is str for item in items):  # 1 equals 1.0 and True
            test += f" and list(map(type, {{}})) == {guards.constant(list(map(type, items)))}"
        guards.check(source, test, f"{{}} is {items[:MAX_ITEMISED]!r:.60}")
        return
    if any(isinstance(item, Tensor | np.ndarray | tuple) and not is_constant(item) for item in items):
        outside.tracer.refuse("unsupported", f"`{source.label}` has tensors as keys or set members.")
    guards.check(source, f"len({{}}) == {len(items)}", f"{{}} has {len(items)} items")
    for position, item in enumerate(items):
        member = source.child(f"{{}}[{position}]", f"{{}}[{position}]")
        (outside.guard_constant if is_constant(item) else outside.wrap)(item, member)


def _part_of(spec: Any, key: Any) -> Any:
    if isinstance(spec, dict):
        return spec.get(key)
    return spec[key] if isinstance(spec, list | tuple) and isinstance(key, int) and key < len(spec) else None
