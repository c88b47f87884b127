"""Paddle's program, parsed from its JSON."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlift_runtime.storage.limits import MAX_NESTING, MAX_OPS, exactly, expect, within

NEWEST_VERSION = 4
ELEMENT_TYPES = {
    **{"bool": "bool", "ui8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"},
    **{"f16": "float16", "f32": "float32", "f64": "float64", "c64": "complex64", "c128": "complex128"},
}
# Notes for Paddle's debugger, autograd and schedulers. None of them bears on a result.
NOTES = {"struct_name", "stop_gradient", "persistable", "trainable", "place", "op_callstack", "op_role"}
NOTES |= {"op_namescope", "origin_id", "chunk_id", "sym_shape_str"}
# In the name of the one kind of parameter that the parameter file leaves out.
UNSAVED_RANDOM_STATE = "dropout_state__non_persistable"
# An operand that is left out.
ABSENT = 0


@dataclass(frozen=True)
class Declared:
    """The type that Paddle inferred for a tensor or a tensor array. -1 is any size."""

    dtype: np.dtype
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Operation:
    """`outputs` maps each value's number to its type: a `Declared`, a tuple of them, or `None`."""

    name: str
    position: int
    layer: str
    inputs: list[int]
    outputs: dict[int, Any]
    attributes: dict[str, Any]
    blocks: list[Region]

    @property
    def declared(self) -> Any:
        return next(iter(self.outputs.values()))


@dataclass(frozen=True)
class Region:
    arguments: dict[int, Any]
    operations: list[Operation]

    def walk(self) -> Iterator[Operation]:
        for operation in self.operations:
            yield operation
            for block in operation.blocks:
                yield from block.walk()


def parse_program(text: bytes) -> Region:
    document = json.loads(text)
    header = document.get("base_code") if isinstance(document, dict) else None
    expect(isinstance(header, dict) and header.get("magic") == "pir", "it is not a program saved by Paddle")
    version = exactly(int, document["base_code"]["version"])
    expect(version <= NEWEST_VERSION, f"its format version {version} is newer than {NEWEST_VERSION}")
    (region,) = document["program"]["regions"]
    return _region(region, itertools.count(1), depth=0)


def _region(record: Any, positions: Iterator[int], depth: int) -> Region:
    within(depth, MAX_NESTING, "levels of nesting")
    (block,) = record["blocks"] or [{"args": [], "ops": []}]
    arguments = {argument["#"]: _type(argument["TT"]) for argument in block["args"]}
    return Region(arguments, [_operation(op, positions, depth) for op in block["ops"]])


def _operation(record: Any, positions: Iterator[int], depth: int) -> Operation:
    within(position := next(positions), MAX_OPS, "ops")
    if record["#"] == "p":  # a parameter, in a short form of its own
        output, trainable = record["O"], record.get("OA", [1, 0, 1])[2]
        label = exactly(str, record["A"][3])
        name = "random_state" if UNSAVED_RANDOM_STATE in label else "parameter"
        attributes: dict[str, Any] = {"name": label, "is_frozen": not trainable}
        return Operation(name, position, "", [], {output["%"]: _type(output["TT"])}, attributes, [])
    attributes = {item["N"]: _attribute(item["AT"]) for item in record["A"]}
    # The dialects that a model uses are numbered. Others go by name, which then stays.
    dialect, _, name = record["#"].partition(".")
    return Operation(
        name={"0": f"builtin.{name}", "1": name, "2": name}.get(dialect, record["#"]),
        position=position,
        layer=str(attributes.get("struct_name", "")),
        inputs=[exactly(int, operand["%"]) for operand in record["I"]],
        outputs={exactly(int, output["%"]): _type(output["TT"]) for output in record["O"]},
        attributes={key: value for key, value in attributes.items() if key not in NOTES},
        blocks=[_region(region, positions, depth + 1) for region in record.get("regions", [])],
    )


def _type(record: Any) -> Any:
    kind = record["#"].partition(".t_")[2]
    if kind == "vec":
        return tuple(map(_type, record["D"]))
    if kind not in ("dtensor", "dense_tensor_array"):
        return None
    element, shape = record["D"][0]["#"].partition(".t_")[2], record["D"][1]
    expect(element != "bf16", "it holds bfloat16, which graphlift lacks; save the model in float32")
    if element not in ELEMENT_TYPES:
        return None
    return Declared(np.dtype(ELEMENT_TYPES[element]), tuple(exactly(int, size) for size in shape))


def _attribute(record: Any) -> Any:
    if "VD" in record:  # what JSON cannot spell: "NaN", "INF" or "-INF"
        return float(record["VD"])
    data = record.get("D")
    match record["#"].partition(".a_")[2]:
        case "array":
            return [_attribute(item) for item in data]
        case "dtype":
            return None if data.startswith("Undefined") else data
        case "c64" | "c128":
            return complex(*data)
        case "scalar":
            return complex(*data[1:]) if data[0].startswith("complex") else data[1]
    return data
