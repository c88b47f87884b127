"""Layers that hold sequences and dicts of Layers or Parameters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .layers import Layer
from .registry import Registry
from .spellings import also_spelt


class _Container(Layer):
    """Holds Layers, unless a subclass says otherwise."""

    def _entries(self) -> Registry:
        return self._sub_layers

    def _store(self, name: str, entry: Any) -> None:
        self.add_sublayer(name, entry)

    def __len__(self) -> int:
        return len(self._entries())


class _OfParameters(_Container):
    def _entries(self) -> Registry:
        return self._parameters

    def _store(self, name: str, entry: Any) -> None:
        self.add_parameter(name, entry)


class _Sequence(_Container):
    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries().values())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._entries()[index]
        found = list(self._entries().values())[index]
        return self._from_entries(found) if isinstance(index, slice) else found

    def __setitem__(self, index: int | str, entry: Any) -> None:
        self._store(index if isinstance(index, str) else list(self._entries())[index], entry)

    def __delitem__(self, index: Any) -> None:
        entries = list(self)
        del entries[index]
        self._renumber(entries)

    def append(self, entry: Any) -> Any:
        position = len(self)
        while str(position) in self._entries():
            position += 1
        self._store(str(position), entry)
        return self

    def extend(self, entries: Iterable[Any]) -> Any:
        for entry in list(entries):
            self.append(entry)
        return self

    def insert(self, index: int, entry: Any) -> Any:
        if not -len(self) <= index <= len(self):
            raise IndexError(f"cannot insert at {index} among {len(self)} entries")
        entries = list(self)
        entries.insert(index, entry)
        self.append(entry)  # checks the entry before anything is taken out
        self._renumber(entries)
        return self

    def pop(self, key: Any) -> Any:
        entry = self[key]
        del self[key]
        return entry

    def _renumber(self, entries: list[Any]) -> None:
        self._entries().clear()
        self.extend(entries)

    def _from_entries(self, entries: list[Any]) -> Any:
        raise NotImplementedError


class Sequential(_Sequence):
    """Calls its Layers in turn. Give it Layers, `(name, layer)` pairs, or one dict."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for position, entry in enumerate(layers):
            name, layer = entry if isinstance(entry, list | tuple) else (str(position), entry)
            self.add_sublayer(name, layer)

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input

    def __delitem__(self, name: int | str) -> None:
        del self._sub_layers[str(name)]  # the other Layers keep their names, as in Paddle

    def _from_entries(self, entries: list[Any]) -> Sequential:
        return type(self)(*entries)


class LayerList(_Sequence):
    @also_spelt(modules="sublayers")
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend([] if sublayers is None else sublayers)

    def _from_entries(self, entries: list[Any]) -> LayerList:
        return LayerList(entries)


class ParameterList(_OfParameters, _Sequence):
    def __init__(self, parameters: Iterable[Any] | None = None) -> None:
        super().__init__()
        self.extend([] if parameters is None else parameters)

    def _from_entries(self, entries: list[Any]) -> ParameterList:
        return ParameterList(entries)


class _Dict(_Container):
    def __getitem__(self, key: str) -> Any:
        return self._entries()[key]

    def __setitem__(self, key: str, entry: Any) -> None:
        self._store(key, entry)

    def __delitem__(self, key: str) -> None:
        del self._entries()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __contains__(self, key: str) -> bool:
        return key in self._entries()

    def keys(self) -> Iterable[str]:
        return self._entries().keys()

    def values(self) -> Iterable[Any]:
        return self._entries().values()

    def items(self) -> Iterable[tuple[str, Any]]:
        return self._entries().items()

    def pop(self, key: str) -> Any:
        return self._entries().pop(key)

    def clear(self) -> None:
        self._entries().clear()

    def update(self, entries: Any) -> None:
        for key, entry in list(entries.items() if isinstance(entries, Mapping | _Dict) else entries):
            self._store(key, entry)


class LayerDict(_Dict):
    @also_spelt(modules="sublayers")
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update([] if sublayers is None else sublayers)


class ParameterDict(_OfParameters, _Dict):
    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update([] if parameters is None else parameters)
