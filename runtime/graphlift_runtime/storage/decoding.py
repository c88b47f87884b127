"""A Model from a document that may have been edited.

The file holds no type of any result. Each Program is built anew, so its types are those that the
ops' own rules give, and native code can rely on them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..builder import Builder
from ..errors import Location
from ..ir import OPS, Block, ListType, Poly, Program, Symbol, TensorType, Type, Value, dims, verify
from . import limits
from .attributes import DTYPE_NAMES, AttributeDecoder, decode_float
from .limits import exactly, expect, position, within
from .model import Method, Model, Slot, Tree, leaves

KINDS: dict[str, Any] = {"tensor": TensorType, "list": ListType}


def decode_model(document: Any, arrays: dict[str, np.ndarray]) -> Model:
    entries = exactly(dict, document["methods"])
    expect(entries, "it has no method")
    op_count = sum(_count_ops(entry["program"]["body"]) for entry in entries.values())
    within(op_count, limits.MAX_OPS, "ops")

    locations, source = [], {}
    for file, line, function, text in exactly(list, document["locations"]):
        locations.append(Location(exactly(str, file), exactly(int, line), exactly(str, function)))
        source[file, line] = exactly(str, text)
    weights = {name: arrays[name] for name in exactly(list, document["weights"])}
    frozen = frozenset(exactly(list, document["frozen"]))
    expect(frozen <= weights.keys(), "a frozen weight is missing")

    methods = {}
    with dims.limit_work(limits.DIM_WORK + op_count * limits.DIM_WORK_PER_OP):
        for name, entry in entries.items():
            program = _Decoder(arrays, locations).program(entry["program"], weights)
            verify(program)
            parameters = exactly(dict, entry["parameters"])
            inputs = {exactly(str, key): decode_tree(tree) for key, tree in parameters.items()}
            outputs = decode_tree(entry["result"])
            _check_slots(inputs, len(program.inputs))
            _check_slots(outputs, len(program.outputs))
            methods[exactly(str, name)] = Method(program, inputs, outputs)
    return Model(methods, weights, frozen, source)


def _count_ops(block: Any, depth: int = 0) -> int:
    within(depth, limits.MAX_NESTING, "levels of branches and loops")
    nodes = _items(block, "nodes")
    return len(nodes) + sum(
        _count_ops(inner, depth + 1) for node in nodes for inner in _items(node, "blocks")
    )


def _items(entry: Any, key: str) -> list[Any]:
    return exactly(list, exactly(dict, entry).get(key, []))


def decode_tree(item: Any, depth: int = 0) -> Tree:
    within(depth, limits.MAX_NESTING, "levels of nested inputs or outputs")
    match item:
        case {"slot": index}:
            return Slot(exactly(int, index))
        case {"float": number}:
            return decode_float(number)
        case {"list": list(items)}:
            return [decode_tree(part, depth + 1) for part in items]
        case {"tuple": list(items)}:
            return tuple([decode_tree(part, depth + 1) for part in items])
        case {"dict": list(pairs)}:
            return {decode_tree(key, depth + 1): decode_tree(part, depth + 1) for key, part in pairs}
        case None | bool() | int():
            return item
    return exactly(str, item)


def _check_slots(tree: Tree, count: int) -> None:
    indices = sorted(leaf.index for _, leaf in leaves(tree) if isinstance(leaf, Slot))
    expect(indices == list(range(count)), "the structure of its inputs or outputs does not fit its program")


def _check_type(given: Type) -> None:
    within(given.rank, limits.MAX_RANK, "axes in one tensor")
    sizes = [dim for dim in given.shape if isinstance(dim, int)]
    expect(min(sizes, default=0) >= 0, "a size is negative")
    within(math.prod(filter(None, sizes)), limits.MAX_ELEMENTS, "elements in one tensor")


class _Decoder:
    def __init__(self, arrays: dict[str, np.ndarray], locations: list[Location]) -> None:
        self._attributes = AttributeDecoder(arrays)
        self._locations = locations
        self._builder = Builder()
        self._values: list[Value] = []

    def program(self, entry: Any, weights: dict[str, np.ndarray]) -> Program:
        builder = self._builder
        builder.program.name = exactly(str, entry["name"])
        for given in _items(entry, "inputs"):
            for size in _items(given, "shape"):
                if type(size) is not int:
                    # Dims are compared by their text, so a name must not pass for an expression.
                    expect(exactly(str, size).isidentifier(), "the name of a size is not an identifier")
                    self._attributes.symbols[size] = Symbol(size).dim
            expect(given["kind"] == "tensor", "an input must be a tensor")
            builder.input(self._type(given), exactly(str, given["name"]))
        for name in _items(entry, "weights"):
            builder.weight(TensorType(weights[name].dtype, weights[name].shape), name)
        self._declare([*builder.program.inputs, *builder.program.weights], {})
        return builder.finish(self._fill(builder.block, entry["body"]).results)

    def _type(self, entry: Any) -> Type:
        shape = self._attributes.decode(entry["shape"], tuple[Poly | None, ...])
        return KINDS[entry["kind"]](DTYPE_NAMES[entry["dtype"]], shape)

    def _declare(self, values: Sequence[Value], entry: Any, names: Sequence[Any] = ()) -> None:
        """Number these values, and bind the symbols that `entry` reads from them."""
        for value in values:
            _check_type(value.type)
        for value, name in zip(values, names):
            value.name = None if name is None else exactly(str, name)
        self._values += values
        for symbol, (index, axis) in exactly(dict, entry.get("defines", {})).items():
            value = values[position(index, len(values))]
            dim = value.type.data[0] if axis is None else value.shape[position(axis, value.ndim)]
            expect(dim is not None, f"the size {symbol} is read from a value that lacks it")
            self._attributes.symbols[symbol] = dim

    def _operands(self, entry: Any, key: str) -> list[Value]:
        return [self._values[position(number, len(self._values))] for number in _items(entry, key)]

    def _fill(self, block: Block, entry: Any) -> Block:
        location = self._builder.location
        with self._builder.inside(block):
            for node in _items(entry, "nodes"):
                at = node.get("at")
                self._builder.location = (
                    None if at is None else self._locations[position(at, len(self._locations))]
                )
                outputs, names = self._node(node), _items(node, "outputs")
                expect(len(outputs) == len(names), f"{node['op']} gives {len(outputs)} results")
                self._declare(outputs, node, names)
        block.results = self._operands(entry, "results")
        self._builder.location = location
        return block

    def _node(self, entry: Any) -> Sequence[Value]:
        builder = self._builder
        match entry["op"], self._operands(entry, "inputs"), _items(entry, "blocks"):
            case "cond", [test], [then, otherwise]:
                return builder.cond(test, self._fill(Block(), then), self._fill(Block(), otherwise))
            case "while", [test, *first], [given]:
                params = _items(given, "params")
                body = builder.loop_body([self._type(param) for param in params])
                self._declare(body.params, given, [param["name"] for param in params])
                return builder.loop(test, first, self._fill(body, given))
            case str(name), operands, [] if name not in ("cond", "while"):
                expect(name in OPS, f"the op {name!r} is unknown; a newer graphlift may have it")
                result = builder.emit(
                    self._attributes.record(entry.get("attributes", {}), OPS[name]), *operands
                )
                return result if isinstance(result, tuple) else (result,)
        raise ValueError("an op has the wrong number of operands or blocks")
