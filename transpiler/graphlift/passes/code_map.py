"""A table keyed by code objects."""

import weakref
from types import CodeType
from typing import Generic, TypeVar

Value = TypeVar("Value")


class CodeMap(Generic[Value]):
    """Holds its keys weakly, and by identity: code objects from different files can be equal."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[CodeType], Value]] = {}

    def __contains__(self, code: CodeType) -> bool:
        return id(code) in self._entries

    def __getitem__(self, code: CodeType) -> Value:
        return self._entries[id(code)][1]

    def __setitem__(self, code: CodeType, value: Value) -> None:
        key, entries = id(code), self._entries
        entries[key] = weakref.ref(code, lambda _: entries.pop(key, None)), value
