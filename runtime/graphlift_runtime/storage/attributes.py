"""Attributes of ops as JSON. Their annotations direct both ways, so a new op needs no code here."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import math
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir import DTYPES, Dim, Poly, dims
from .limits import exactly, expect

DTYPE_NAMES = {dtype.name: dtype for dtype in DTYPES}
CONSTANT_PREFIX = "$"


@functools.cache
def annotations_of(record: type) -> dict[str, Any]:
    if not (fields := dataclasses.fields(record)):
        return {}
    hints = typing.get_type_hints(record, localns={"Poly": Poly})
    return {field.name: hints[field.name] for field in fields}


def encode_float(number: float) -> float | str:
    return float(number) if math.isfinite(number) else str(float(number))


def decode_float(item: Any) -> float:
    return float(item) if item in ("inf", "-inf", "nan") else exactly(float, item)


def _application(function: str) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        continues = isinstance(left, dict) and function in left  # functions fold from the left
        return {function: [*left[function], right] if continues else [left, right]}

    return apply


APPLICATIONS = {function: _application(function) for function in dims.FUNCTIONS}


class AttributeEncoder:
    """`arrays` gathers the constants, each once."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._names: dict[tuple[Any, ...], str] = {}

    def encode(self, item: Any, annotation: Any = Any) -> Any:
        if annotation is float:
            return encode_float(item)
        if annotation is bool:
            return bool(item)
        if item is None or isinstance(item, str):
            return item
        if isinstance(item, tuple):
            element = next(iter(typing.get_args(annotation)), Any)
            return [self.encode(part, element) for part in item]
        if isinstance(item, np.dtype):
            return item.name
        if isinstance(item, np.ndarray):
            return self._constant(item)
        if dataclasses.is_dataclass(item):
            kind: Any = type(item)
            return {key: self.encode(getattr(item, key), of) for key, of in annotations_of(kind).items()}
        return dims.fold(item, int, str, APPLICATIONS)

    def _constant(self, array: np.ndarray) -> str:
        key = (array.dtype, array.shape, hashlib.sha256(np.ravel(array).data).digest())
        name = self._names.setdefault(key, f"{CONSTANT_PREFIX}{len(self._names)}")
        self.arrays[name] = array
        return name


class AttributeDecoder:
    """`symbols` has the dim for which each of the file's symbols stands."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.symbols: dict[str, Dim] = {}

    def decode(self, item: Any, annotation: Any) -> Any:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is tuple:
            parts = exactly(list, item)
            elements = arguments[:1] * len(parts) if arguments[-1] is ... else arguments
            expect(len(parts) == len(elements), f"expected {len(elements)} items, found {len(parts)}")
            return tuple([self.decode(part, element) for part, element in zip(parts, elements)])
        if origin is typing.Literal:
            expect(item in arguments, f"expected one of {arguments}")
            return item
        if origin in (typing.Union, types.UnionType):
            return self.decode(item, _alternative(item, arguments))
        if annotation is Any:  # the details of a requirement: dims, and shapes of them
            return self.decode(item, tuple[Any, ...] if type(item) is list else Poly | None)
        if annotation is Poly:
            return self.dim(item)
        if annotation is float:
            return decode_float(item)
        if annotation is np.dtype:
            return DTYPE_NAMES[item]
        if annotation is np.ndarray:
            return self.arrays[item]
        if dataclasses.is_dataclass(annotation):
            return self.record(item, annotation)
        return exactly(annotation, item)

    def record(self, item: Any, kind: Any) -> Any:
        fields = annotations_of(kind)
        return kind(**{key: self.decode(part, fields[key]) for key, part in exactly(dict, item).items()})

    def dim(self, item: Any) -> Dim:
        if type(item) is str:
            return self.symbols[item]
        if type(item) is dict:
            ((function, operands),) = item.items()
            dim = functools.reduce(dims.FUNCTIONS[function], map(self.dim, exactly(list, operands)))
            return dim if isinstance(dim, Poly) else exactly(int, dim)
        return exactly(int, item)


def _alternative(item: Any, alternatives: tuple[Any, ...]) -> Any:
    """The member of a union that `item` is meant as."""
    if type(item) in alternatives:
        return type(item)
    is_record = type(item) is dict and dims.FUNCTIONS.keys().isdisjoint(item)
    if Poly in alternatives and not is_record:
        return Poly
    return next(filter(dataclasses.is_dataclass, alternatives), alternatives[0])
