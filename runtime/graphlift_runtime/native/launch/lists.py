"""Lists of arrays as the few arrays that stand for them in native code. See `lower/items.py`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime.ir import INT64, ListType, Value


def is_ragged(type: ListType) -> bool:
    return None in type.shape


def first_parts(values: Sequence[Value]) -> list[int]:
    """Where each value starts among the tensors that stand for them all."""
    counts = [2 + v.ndim if isinstance(v.type, ListType) and is_ragged(v.type) else 1 for v in values]
    return [0, *itertools.accumulate(counts)]


def flatten(values: Sequence[Any], typed: Sequence[Value]) -> list[np.ndarray]:
    """Arrays and lists of arrays, with each list replaced by the parts that `Items.parts` names."""
    arrays = []
    for items, value in zip(values, typed, strict=True):
        if not isinstance(value.type, ListType):
            arrays.append(items)
        elif not is_ragged(value.type):
            arrays.append(np.stack(items) if items else np.empty([0] * (1 + value.ndim), value.dtype))
        else:
            arrays.append(np.concatenate([np.empty(0, value.dtype), *map(np.ravel, items)]))
            arrays.append(np.cumsum([0, *(item.size for item in items)], dtype=INT64)[:-1])
            arrays += [np.array([item.shape[axis] for item in items], INT64) for axis in range(value.ndim)]
    return arrays


def unflatten(arrays: Sequence[np.ndarray], typed: Sequence[Value]) -> list[Any]:
    parts, values = iter(arrays), list[Any]()
    for value in typed:
        data = next(parts)
        if not isinstance(value.type, ListType):
            values.append(data)
        elif not is_ragged(value.type):
            values.append([data[position, ...] for position in range(len(data))])
        else:
            table = zip(*[next(parts) for _ in range(1 + value.ndim)])
            values.append([data[start:][: math.prod(shape)].reshape(shape) for start, *shape in table])
    return values
