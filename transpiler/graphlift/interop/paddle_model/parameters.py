"""Reads a `.pdiparams` file: unnamed tensors, one after another, in the order of their sorted names."""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from graphlift_runtime.storage.limits import expect

from .document import Declared

# The numbers of `VarType.Type` in Paddle's framework.proto.
DTYPES = {0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64"}
DTYPES |= {20: "uint8", 21: "int8", 23: "complex64", 24: "complex128"}
DTYPE_TAG, SIZE_TAG = 0x08, 0x10


def read_parameters(path: Path, wanted: Mapping[str, Declared]) -> dict[str, np.ndarray]:
    """Each tensor must have the type that the program declares, which also catches a stranger's file."""
    if not wanted:
        return {}
    with path.open("rb") as file:
        end = path.stat().st_size
        arrays = {name: _tensor(file, end, name, wanted[name]) for name in sorted(wanted)}
        expect(file.tell() == end, f"{path.name} holds more than the program's {len(wanted)} parameters")
    return arrays


def _tensor(file: BinaryIO, end: int, name: str, wanted: Declared) -> np.ndarray:
    def take(count: int) -> bytes:
        expect(0 <= count <= end - file.tell(), f"the parameter file ends before {name} does")
        return file.read(count)

    version, sequence_levels, tensor_version, length = struct.unpack("<IQIi", take(20))
    expect(version == sequence_levels == tensor_version == 0, f"the parameter {name} has an unknown header")
    dtype, shape = _description(take(length))
    found, needed = f"{dtype}{list(shape)}", f"{wanted.dtype}{list(wanted.shape)}"
    expect(found == needed, f"the parameter {name} is {found}, but the program needs {needed}")
    data = take(math.prod(shape) * wanted.dtype.itemsize)
    return np.frombuffer(data, wanted.dtype.newbyteorder("<")).astype(wanted.dtype, copy=False).reshape(shape)


def _description(message: bytes) -> tuple[str, tuple[int, ...]]:
    """A `TensorDesc` protobuf message."""
    stream, dtype, shape = io.BytesIO(message), "unknown", []
    while tag := stream.read(1):
        expect(tag[0] in (DTYPE_TAG, SIZE_TAG), "a parameter has an unknown description")
        number = _varint(stream)
        if tag[0] == DTYPE_TAG:
            dtype = DTYPES.get(number, dtype)
        else:
            shape.append(number)
    return dtype, tuple(shape)


def _varint(stream: BinaryIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        expect(byte := stream.read(1), "a parameter's description is cut short")
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return number
