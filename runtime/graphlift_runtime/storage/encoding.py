"""A Model as a JSON document and the arrays that it names. `docs/saved-format.md` is the specification."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from ..errors import Location
from ..ir import Block, ListType, Node, Program, Symbol, Value, dims
from .attributes import CONSTANT_PREFIX, AttributeEncoder, encode_float
from .limits import expect
from .model import Model, Slot, Tree


def encode_model(model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    expect(not any(name.startswith(CONSTANT_PREFIX) for name in model.weights), "a weight's name is reserved")
    encoder = _Encoder()
    methods = {
        name: {
            "parameters": {parameter: encode_tree(tree) for parameter, tree in method.inputs.items()},
            "result": encode_tree(method.outputs),
            "program": encoder.program(method.program),
        }
        for name, method in model.methods.items()
    }
    short = _short_file_names(encoder.locations)
    locations = [
        [short[file], line, function, model.source.get((file, line), "")]
        for file, line, function in encoder.locations
    ]
    document = {
        "methods": methods,
        "weights": list(model.weights),
        "frozen": sorted(model.frozen),
        "locations": locations,
    }
    return document, {**model.weights, **encoder.attributes.arrays}


def _short_file_names(locations: Iterable[Location]) -> dict[str, str]:
    """A distinct name for each file, which tells nothing of the exporter's folders."""
    owners: dict[str, str] = {}
    for path, location in {location.file: location for location in locations}.items():
        file = PurePosixPath(location.file_name)
        names = itertools.chain([file.name], (f"{file.stem}~{n}{file.suffix}" for n in itertools.count(2)))
        owners[next(name for name in names if name not in owners)] = path
    return {path: name for name, path in owners.items()}


def encode_tree(tree: Tree) -> Any:
    if isinstance(tree, Slot):
        return {"slot": tree.index}
    if isinstance(tree, dict):
        return {"dict": [[encode_tree(key), encode_tree(item)] for key, item in tree.items()]}
    if isinstance(tree, list | tuple):
        return {"list" if isinstance(tree, list) else "tuple": [encode_tree(item) for item in tree]}
    if isinstance(tree, float):
        return {"float": encode_float(tree)}
    expect(tree is None or isinstance(tree, int | str), f"a {type(tree).__name__} cannot be stored")
    return tree


class _Encoder:
    def __init__(self) -> None:
        self.attributes = AttributeEncoder()
        self.locations: dict[Location, int] = {}
        self._numbers: dict[Value, int] = {}

    def program(self, program: Program) -> dict[str, Any]:
        self._numbers = {}
        self._declare([*program.inputs, *program.weights])
        for value in program.inputs:
            is_plain = all(symbol.low == 0 and axis is not None for symbol, axis in value.bare_symbols())
            expect(is_plain and not program.updates, f"the input {value.name} assumes more than its shape")
        return {
            "name": program.name,
            "inputs": [self._typed(value) for value in program.inputs],
            "weights": [weight.name for weight in program.weights],
            "body": self._block(program.body),
        }

    def _declare(self, values: Iterable[Value]) -> None:
        for value in values:
            self._numbers[value] = len(self._numbers)

    def _typed(self, value: Value, varying: Collection[Symbol] = ()) -> dict[str, Any]:
        shape = tuple(None if dims.as_symbol(dim) in varying else dim for dim in value.shape)
        return {
            "name": value.name,
            "kind": "list" if isinstance(value.type, ListType) else "tensor",
            "dtype": value.dtype.name,
            "shape": self.attributes.encode(shape),
        }

    def _block(self, block: Block) -> dict[str, Any]:
        self._declare(block.params)
        varying = set(block.defines)
        return _without_empty(
            params=[self._typed(param, varying) for param in block.params],
            defines=_definitions(varying, block.params),
            nodes=[self._node(node) for node in block.nodes],
            results=[self._numbers[value] for value in block.results],
        )

    def _node(self, node: Node) -> dict[str, Any]:
        encoded = _without_empty(
            op=node.op.name,
            attributes=self.attributes.encode(node.op),
            inputs=[self._numbers[value] for value in node.inputs],
            blocks=[self._block(block) for block in node.blocks],
            outputs=[value.name for value in node.outputs],
            defines=_definitions(set(node.defines), node.outputs),
        )
        self._declare(node.outputs)
        if node.location:
            encoded["at"] = self.locations.setdefault(node.location, len(self.locations))
        return encoded


def _without_empty(**entries: Any) -> dict[str, Any]:
    return {key: entry for key, entry in entries.items() if entry}


def _definitions(symbols: set[Symbol], values: Sequence[Value]) -> dict[str, list[int | None]]:
    """For each symbol, the value and the axis that it is read from."""
    found: dict[str, list[int | None]] = {}
    for index, value in enumerate(values):
        for symbol, axis in value.bare_symbols():
            if symbol in symbols:
                found.setdefault(symbol.text, [index, axis])
    return found
