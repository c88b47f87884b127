"""Takes Python objects apart and puts them together again, without running any of the user's code."""

from __future__ import annotations

import collections
import decimal
import enum
import fractions
import functools
import pathlib
import re
import types
from collections.abc import MappingView, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..tensor.core import DType

_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9
MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict)
SEQUENCES = (list, tuple, collections.deque)
SETS = (set, frozenset)
CONTAINERS = (*MAPPINGS, *SEQUENCES, *SETS)
# Values of these types are known by what they hold.
VALUE_TYPES = (
    *(bool, int, float, complex, str, bytes, range, np.generic, np.dtype),
    *(fractions.Fraction, decimal.Decimal, pathlib.PurePath, re.Pattern),
)
_EQUAL_BUT_UNLIKE = (float, complex, np.inexact, range, decimal.Decimal)
# These are known by their identity, and what is read from them is guarded on its own.
IDENTITY_TYPES = (
    *(type, types.ModuleType, types.NoneType, types.EllipsisType, types.NotImplementedType, enum.Enum, DType),
    *(np.ufunc, type(np.sum), types.MethodDescriptorType, types.WrapperDescriptorType),
)


class Marker:
    """A state that no Python value stands for."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


UNBOUND = Marker("UNBOUND")  # a variable or attribute without a value
UNSET = Marker("UNSET")  # the return value, on a path that has not returned and so never reads it
SKIP = Marker("SKIP")  # an item that a generator expression filters out


def is_constant(x: Any) -> bool:
    kind = type(x)
    if kind is tuple or kind is frozenset:
        return all(map(is_constant, x))
    if kind is slice:
        return is_constant((x.start, x.stop, x.step))
    if kind is types.BuiltinFunctionType:
        return is_constant(x.__self__)
    return issubclass(kind, (*VALUE_TYPES, *IDENTITY_TYPES, Marker))


def is_dict_view(x: Any) -> bool:
    return isinstance(x, MappingView) and type(x).__module__ == "builtins"


def same_constant(a: Any, b: Any) -> bool:
    """Whether no program could tell them apart: 1 is not 1.0, and 0.0 is not -0.0."""
    if a is b or type(a) is not type(b) or not is_constant(a):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and all(map(same_constant, a, b))
    return repr(a) == repr(b) if isinstance(a, _EQUAL_BUT_UNLIKE) else bool(a == b)


def builtin_base(cls: type) -> type:
    """The class, written in C, that gives instances of `cls` their storage."""
    while cls.__flags__ & _HEAP_TYPE and not cls.__flags__ & _IMMUTABLE_TYPE and cls.__base__:
        cls = cls.__base__
    return cls


def slots_of(cls: type) -> dict[str, Any]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def stored(obj: Any, name: str) -> Any:
    """What the instance itself holds under `name`, in its dict or a slot, or `UNBOUND`."""
    member = getattr(type(obj), name, None)
    if isinstance(member, types.MemberDescriptorType):
        try:
            return member.__get__(obj)
        except AttributeError:
            return UNBOUND
    return _attributes(obj).get(name, UNBOUND)


def _attributes(obj: Any) -> dict[str, Any]:
    return object.__getattribute__(obj, "__dict__") if type(obj).__dictoffset__ else {}


# Immutable objects, as (their parts, how to make one from them).
FROZEN: dict[type, tuple[Any, Any]] = {
    slice: (lambda x: [x.start, x.stop, x.step], slice),
    types.MethodType: (lambda x: [x.__func__, x.__self__], types.MethodType),
    functools.partial: (
        lambda x: [x.func, x.args, x.keywords],
        lambda function, args, keywords: functools.partial(function, *args, **keywords),
    ),
}


class Layout(NamedTuple):
    """All of an object but its parts: the values under `keys`, and then those of `attributes`."""

    cls: type
    keys: Any = 0  # a mapping's keys, or the number of items
    attributes: tuple[str, ...] = ()
    option: Any = None  # a deque's limit, a defaultdict's factory, or the function of a method or partial

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.keys if isinstance(self.keys, int) else len(self.keys)

    @property
    def is_mutable(self) -> bool:
        return self.cls not in FROZEN and not issubclass(self.cls, tuple | frozenset)

    def blank(self) -> Any:
        """An empty object of a mutable layout."""
        base = builtin_base(self.cls)
        obj: Any = base.__new__(self.cls)  # type: ignore[call-overload]
        if base is collections.deque:
            collections.deque.__init__(obj, (), self.option)
        elif base is collections.defaultdict:
            obj.default_factory = self.option
        return obj

    def fill(self, obj: Any, parts: Sequence[Any]) -> Any:
        """Make these the parts of a mutable object."""
        base: Any = builtin_base(self.cls)
        items = parts[: self.count]
        if base in CONTAINERS and self.is_mutable:
            base.clear(obj)
            if base in MAPPINGS:
                for key, item in zip(self.keys, items):
                    base.__setitem__(obj, key, item)
            else:
                (base.update if base is set else base.extend)(obj, items)
        slots, attributes = slots_of(self.cls), _attributes(obj)
        if attributes is not obj:
            attributes.clear()
        for name, member in slots.items():
            if stored(obj, name) is not UNBOUND:
                member.__delete__(obj)
        for name, part in zip(self.attributes, parts[self.count :]):
            if part is not UNBOUND:
                slots[name].__set__(obj, part) if name in slots else attributes.update({name: part})
        return obj

    def assemble(self, parts: Sequence[Any]) -> Any:
        if self.cls is tuple or self.cls is list:
            return self.cls(parts)
        if self.cls in FROZEN:
            return FROZEN[self.cls][1](*parts)
        base: Any = builtin_base(self.cls)
        return self.fill(
            self.blank() if self.is_mutable else base.__new__(self.cls, parts[: self.count]), parts
        )


def take_apart(obj: Any) -> tuple[Layout, list[Any]] | None:
    """The layout and parts of a container or an ordinary instance; `None` if C code holds its state."""
    cls = type(obj)
    if cls is tuple or cls is list:
        return Layout(cls, len(obj)), list(obj)
    if cls in FROZEN:
        parts = FROZEN[cls][0](obj)
        return Layout(cls, len(parts), (), None if cls is slice else parts[0]), parts
    base: Any = builtin_base(cls)
    if base not in (*CONTAINERS, object, types.SimpleNamespace) or cls is object:
        return None
    items = list(base.values(obj) if base in MAPPINGS else base.__iter__(obj) if base in CONTAINERS else ())
    attributes = {} if _attributes(obj) is obj else dict(_attributes(obj))
    attributes.update({name: part for name in slots_of(cls) if (part := stored(obj, name)) is not UNBOUND})
    keys = tuple(base.keys(obj)) if base in MAPPINGS else len(items)
    option = obj.maxlen if base is collections.deque else obj.default_factory if base is MAPPINGS[2] else None
    return Layout(cls, keys, tuple(attributes), option), [*items, *attributes.values()]


def is_unchanged(before: Any, after: Any) -> bool:
    """Compare two results of `take_apart`."""
    (old_layout, old), (new_layout, new) = before, after
    keys = [layout.keys if isinstance(layout.keys, tuple) else () for layout in (old_layout, new_layout)]
    same_keys = len(keys[0]) == len(keys[1]) and all(map(same_constant, *keys))
    same_names = old_layout.attributes == new_layout.attributes
    return same_keys and same_names and len(old) == len(new) and all(map(same_constant, old, new))
