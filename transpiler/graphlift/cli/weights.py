"""`--weights`: a file of arrays that must fit a Layer exactly."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import typer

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


def load_weights(layer: Layer, path: Path) -> None:
    if path.suffix not in READERS:
        raise typer.BadParameter(f"{path} must end in {', '.join(READERS)}", param_hint="--weights")
    if not path.is_file():
        raise Fault(f"there is no file {path}")
    try:
        given = {key: np.asarray(value) for key, value in READERS[path.suffix](str(path)).items()}
    except Exception as error:  # each format has errors of its own
        raise Fault(f"cannot read weights from {path}: {error}") from error

    wanted = layer.state_dict()
    # A tensor that the Layer holds under several names need be given only once.
    covered = {id(wanted[key]) for key in given if key in wanted}
    problems = [f"`{key}` is missing" for key, tensor in wanted.items() if id(tensor) not in covered]
    problems += filter(None, [_misfit(key, array, wanted.get(key)) for key, array in given.items()])
    if problems:
        more = [f"and {len(problems) - SHOWN_PROBLEMS} more"] * (len(problems) > SHOWN_PROBLEMS)
        heading = f"the weights in {path} do not fit {type(layer).__name__}:"
        raise Fault("\n  ".join([heading, *problems[:SHOWN_PROBLEMS], *more]))
    by_tensor = {id(wanted[key]): array for key, array in given.items()}
    layer.set_state_dict({key: by_tensor[id(tensor)] for key, tensor in wanted.items()})


def _misfit(key: str, array: np.ndarray, tensor: Tensor | None) -> str | None:
    if tensor is None:
        return f"`{key}` is not in the model"
    if array.shape != tensor.dims:
        return f"`{key}` has shape {list(array.shape)}; the model has {list(tensor.dims)}"
    if not np.can_cast(array.dtype, tensor.np_dtype, "same_kind"):
        return f"`{key}` has dtype {array.dtype}; the model has {tensor.np_dtype}"
    return None
