"""The safetensors file that holds a model: a text, named arrays, and a checksum of it all.

The arrays are streamed out and mapped in, where the safetensors library would copy them.
"""

from __future__ import annotations

import json
import math
import mmap
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import ModelError
from .limits import MAX_HEADER_BYTES, MAX_RANK, exactly, expect, within

FORMAT_VERSION = 1
LENGTH_BYTES, CHECKSUM_BYTES, ALIGNMENT = 8, 4, 64
CHECKSUM = "$checksum"
CODES = {"BOOL": "?", "U8": "u1", "I8": "i1", "I16": "<i2", "I32": "<i4", "I64": "<i8"}
CODES |= {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
CODE_OF = {np.dtype(dtype): code for code, dtype in CODES.items()}


class Container(NamedTuple):
    text: str
    arrays: dict[str, np.ndarray]
    checksum: int


def write_container(path: Path, text: str, arrays: dict[str, np.ndarray]) -> None:
    # The format admits no gaps, so the widest elements go first and every array stays aligned.
    stored = {name: _as_real(arrays[name]) for name in sorted(arrays, key=lambda n: -arrays[n].itemsize)}
    complex_names = [name for name, array in arrays.items() if array.dtype.kind == "c"]
    metadata = {"graphlift": str(FORMAT_VERSION), "model": text, "complex": json.dumps(complex_names)}
    table: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name, array in (*stored.items(), (CHECKSUM, np.zeros(CHECKSUM_BYTES, np.uint8))):
        expect(name not in table, f"the name {name} is reserved")
        start, end = end, end + array.nbytes
        table[name] = {"dtype": CODE_OF[array.dtype], "shape": array.shape, "data_offsets": (start, end)}
    header = json.dumps(table, separators=(",", ":")).encode()
    header += b" " * (-(LENGTH_BYTES + len(header)) % ALIGNMENT)
    within(len(header), MAX_HEADER_BYTES, "bytes of header")

    checksum = 0
    with path.open("wb") as file:
        part: Any
        for part in (len(header).to_bytes(LENGTH_BYTES, "little"), header, *map(np.ravel, stored.values())):
            file.write(part)
            checksum = zlib.crc32(part, checksum)
        file.write(checksum.to_bytes(CHECKSUM_BYTES, "little"))


def _as_real(array: np.ndarray) -> np.ndarray:
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def read_container(path: Path) -> Container:
    with path.open("rb") as file:
        opening = file.read(LENGTH_BYTES + 1)
        if not opening[LENGTH_BYTES:] == b"{":
            raise ModelError(f"{path} is not a graphlift model")
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    length = int.from_bytes(opening[:LENGTH_BYTES], "little")
    within(length, MAX_HEADER_BYTES, "bytes of header")
    expect(LENGTH_BYTES + length <= len(content), "it is cut short")
    table = exactly(dict, json.loads(str(content[LENGTH_BYTES : LENGTH_BYTES + length], "utf-8")))
    metadata = exactly(dict, table.pop("__metadata__", {}))
    if "graphlift" not in metadata:
        raise ModelError(f"{path} holds weights but no graphlift program")
    if (version := int(metadata["graphlift"])) > FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {version}, but this graphlift reads {FORMAT_VERSION}: upgrade it"
        )
    expect(version > 0, f"there is no format version {version}")

    arrays = _map_arrays(table, content[LENGTH_BYTES + length :])
    checksum = zlib.crc32(content[:-CHECKSUM_BYTES])
    expect(
        arrays.pop(CHECKSUM).tobytes() == checksum.to_bytes(CHECKSUM_BYTES, "little"), "its checksum is wrong"
    )
    for name in json.loads(metadata["complex"]):
        pairs = arrays[name]
        expect(pairs.dtype.kind == "f" and pairs.shape[-1:] == (2,), f"{name} does not hold complex numbers")
        arrays[name] = pairs.view(f"<c{2 * pairs.itemsize}")[..., 0]
    return Container(exactly(str, metadata["model"]), arrays, checksum)


def _map_arrays(table: dict[str, Any], data: memoryview) -> dict[str, np.ndarray]:
    arrays = {}
    reached = 0
    for name, entry in sorted(table.items(), key=lambda item: item[1]["data_offsets"]):
        dtype = np.dtype(CODES[entry["dtype"]])
        shape = [exactly(int, size) for size in exactly(list, entry["shape"])]
        within(len(shape), MAX_RANK + 1, "axes in one array")
        start, reached = reached, reached + math.prod(shape) * dtype.itemsize
        is_placed = entry["data_offsets"] == [start, reached] and min(shape, default=0) >= 0
        expect(is_placed, f"the array {name} is misplaced")
        expect(reached <= len(data), "it is cut short")
        array = arrays[exactly(str, name)] = np.frombuffer(data[start:reached], dtype).reshape(shape)
        expect(array.flags.aligned, f"the array {name} is not aligned")
        expect(dtype.kind != "b" or array.view("u1").max(initial=0) <= 1, f"{name} does not hold bools")
    expect(reached == len(data), "it goes on past its last array")
    return arrays
