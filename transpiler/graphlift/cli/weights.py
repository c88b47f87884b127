"""`--weights`: a file of arrays that must fit a Layer exactly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import typer

from graphlift_runtime import ModelError
from graphlift_runtime.signature import convert_array

from .. import load
from ..nn import Layer
from ..tensor.core import Tensor
from .faults import Fault

READERS: dict[str, Callable[[str], Any]] = {
    ".pdparams": load,
    ".safetensors": safetensors.numpy.load_file,
    ".npz": np.load,
}
SHOWN_PROBLEMS = 8


def read_weights(path: Path) -> dict[str, np.ndarray]:
    if (read := READERS.get(path.suffix.lower())) is None:
        raise typer.BadParameter(f"{path} must end in {', '.join(READERS)}", param_hint="--weights")
    if not path.is_file():
        raise Fault(f"there is no file {path}")
    try:
        if not isinstance(content := read(str(path)), Mapping):
            raise ValueError("it holds no dict of arrays")
        return {key: np.asarray(value) for key, value in content.items()}
    except Exception as error:  # each format has errors of its own
        raise Fault(f"cannot read weights from {path}: {error}") from error


def set_weights(layer: Layer, given: dict[str, np.ndarray]) -> None:
    wanted = layer.state_dict()
    # A tensor that the Layer holds under several names need be given only once.
    source = {id(wanted[key]): key for key in given if key in wanted}
    problems = [f"`{key}` is missing" for key, tensor in wanted.items() if id(tensor) not in source]
    fitted = {}
    for key, array in given.items():
        try:
            fitted[key] = _fitted(key, array, wanted.get(key))
        except ModelError as error:
            problems.append(str(error))
    for key, array in fitted.items():
        twin = source[id(wanted[key])]
        if twin != key and twin in fitted and not np.array_equal(array, fitted[twin], equal_nan=True):
            problems.append(f"`{key}` and `{twin}` differ, but are one tensor in the model")
    if problems:
        more = [f"and {len(problems) - SHOWN_PROBLEMS} more"] * (len(problems) > SHOWN_PROBLEMS)
        heading = f"the weights do not fit {type(layer).__name__}:"
        raise Fault("\n  ".join([heading, *problems[:SHOWN_PROBLEMS], *more]))
    layer.set_state_dict({key: fitted[source[id(tensor)]] for key, tensor in wanted.items()})


def _fitted(key: str, array: np.ndarray, tensor: Tensor | None) -> np.ndarray:
    if tensor is None:
        raise ModelError(f"`{key}` is not in the model")
    if array.shape != tensor.dims:
        raise ModelError(f"`{key}` has shape {list(array.shape)}; the model has {list(tensor.dims)}")
    return array if array.dtype == tensor.np_dtype else convert_array(array, tensor.np_dtype, f"`{key}`")
