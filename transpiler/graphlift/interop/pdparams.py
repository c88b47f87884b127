"""`save` and `load`, in the pickle format of Paddle's `.pdparams` and `.pdopt` files.

Loading runs no code from the file: it admits arrays, numbers, strings and plain containers only.
"""

from __future__ import annotations

import codecs
import collections
import contextlib
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from graphlift_runtime.ir import DTYPES
from graphlift_runtime.storage.staging import staged

from .. import conversion
from ..tensor.core import Tensor, as_tensor, share, wrap

NAME_TABLE, SPLIT_TABLE = "StructuredToParameterName@@", "UnpackBigParamInfor@@"
PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes)


def _mapped(item: Any, convert: Callable[[Any], Any]) -> Any:
    """`convert` on each leaf. A named array is a leaf."""
    if isinstance(item, dict):
        pairs = [(key, _mapped(value, convert)) for key, value in item.items()]
        return collections.OrderedDict(pairs) if isinstance(item, collections.OrderedDict) else dict(pairs)
    for kind in (list, tuple, set):
        if isinstance(item, kind) and not _is_named_array(item):
            return kind(_mapped(each, convert) for each in item)
    return convert(item)


def _is_named_array(item: Any) -> bool:
    return type(item) is tuple and [type(each) for each in item] == [str, np.ndarray]


def _stored(item: Any) -> Any:
    if isinstance(item, Tensor):
        return item.name, np.asarray(share(item), order="C")
    if type(item) in PLAIN_TYPES or _is_named_array(item):
        return item
    if isinstance(item, np.ndarray | np.generic) and not item.dtype.hasobject:
        return item
    raise TypeError(
        f"save takes tensors, arrays, numbers, strings and containers, not a {type(item).__name__}; "
        "for a Layer or an optimizer, save its state_dict()"
    )


@conversion.eager_only
def save(obj: Any, path: Any, protocol: int = 4) -> None:
    """Write to a path, creating its folders and replacing it atomically, or to a binary file object."""
    content = _mapped(obj, _stored)
    if isinstance(obj, dict) and all(isinstance(value, Tensor) for value in obj.values()):
        names = {key: name for key, (name, _) in content.items()}
        content = {key: array for key, (_, array) in content.items()} | {NAME_TABLE: names}
    if not isinstance(path, str | os.PathLike):
        pickle.dump(content, path, protocol)
        return
    with staged(Path(path)) as draft, draft.open("wb") as file:
        pickle.dump(content, file, protocol)


def _plain_dtype(*arguments: Any) -> np.dtype:
    if (dtype := np.dtype(*arguments)).hasobject:
        raise pickle.UnpicklingError("it holds an array of Python objects")
    return dtype


def _from_buffer(buffer: Any, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


class _Unpickler(pickle.Unpickler):
    # What a file may name, by package, and what stands in for it.
    ADMITTED: dict[str, dict[str, Any]] = {
        "builtins": {
            **{kind.__name__: kind for kind in (tuple, list, set, complex, bytes)},
            "eval": lambda name, values: values[name],  # how Paddle writes a tensor that has no name
        },
        "collections": {"OrderedDict": collections.OrderedDict},
        "_codecs": {"encode": lambda text, encoding: codecs.latin_1_encode(text)[0]},
        "numpy": {
            "ndarray": None,
            "dtype": _plain_dtype,
            "_reconstruct": lambda *ignored: np.empty(0),
            "_frombuffer": _from_buffer,
            "scalar": lambda dtype, raw: np.frombuffer(raw, dtype)[0],
        },
    }

    def find_class(self, module: str, name: str) -> Any:
        admitted = self.ADMITTED.get(module.partition(".")[0].replace("__builtin__", "builtins"), {})
        if name not in admitted:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, and only plain data is loaded")
        return admitted[name]


def _read(path: Any) -> Any:
    with open(path, "rb") if isinstance(path, str | os.PathLike) else contextlib.nullcontext(path) as file:
        try:
            return _Unpickler(file, encoding="latin1").load()
        except (OSError, MemoryError):
            raise
        except Exception as error:  # damaged bytes can make pickle raise nearly anything
            raise ValueError(f"cannot load {path} as a file that paddle.save wrote: {error}") from error


def _tensor(array: np.ndarray, name: str | None) -> Tensor:
    if array.dtype == np.uint16:  # Paddle's bfloat16: the upper half of a float32
        array = np.asarray(array.astype(np.uint32) << 16).view(np.float32)
    tensor = wrap(array) if array.dtype in DTYPES else as_tensor(array)
    if name is not None:
        tensor.name = name  # type: ignore[attr-defined]
    return tensor


@conversion.eager_only
def load(path: Any, *, return_numpy: bool = False, keep_name_table: bool = False) -> Any:
    content = _read(path)
    if isinstance(content, dict):
        for key, parts in content.pop(SPLIT_TABLE, {}).items():
            content[key] = np.concatenate([content.pop(part) for part in parts["slices"]]).reshape(
                parts["OriginShape"]
            )
        if NAME_TABLE in content:
            names = content[NAME_TABLE] if keep_name_table else content.pop(NAME_TABLE)
            content |= {
                key: (name, content[key])
                for key, name in names.items()
                if isinstance(content.get(key), np.ndarray)
            }
    leaves: list[Any] = []
    _mapped(content, leaves.append)
    # Where tensors were written with their names, a bare array was an array when it was saved.
    keeps_arrays = return_numpy or any(map(_is_named_array, leaves))

    def restored(item: Any) -> Any:
        if _is_named_array(item):
            return item[1] if return_numpy else _tensor(item[1], item[0])
        is_tensor = isinstance(item, np.ndarray) and item.dtype.kind in "biufc" and not keeps_arrays
        return _tensor(item, None) if is_tensor else item

    return _mapped(content, restored)
