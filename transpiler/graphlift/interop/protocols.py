"""Tensors with NumPy, DLPack, `copy` and `pickle`. Values always cross as copies."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .. import conversion
from ..tensor.core import Tensor, context, share
from ..tensor.creation import to_tensor

DLPACK_CPU = (1, 0)
_copies = itertools.count()


def _array(x: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    if copy is False:
        raise ValueError("a tensor cannot become an array without a copy")
    return np.asarray(x.numpy(), dtype)


@conversion.eager_only
def to_dlpack(x: Tensor, **options: Any) -> Any:
    return x.numpy().__dlpack__(**options)


class _Capsule:
    """NumPy takes an object that gives a capsule, where Paddle also takes the capsule itself."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule


@conversion.eager_only
def from_dlpack(dlpack: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    if copy is False:
        raise ValueError("a tensor cannot be made from DLPack without a copy")
    source: Any = dlpack if hasattr(dlpack, "__dlpack__") else _Capsule(dlpack)
    return to_tensor(np.from_dlpack(source), place=device)


def _attributes(x: Tensor) -> dict[str, Any]:
    """What a copy keeps besides the values: no history, hooks or gradient."""
    public = {name: value for name, value in vars(x).items() if not name.startswith("_")}
    return public | {"_stop_gradient": x.stop_gradient}


def _restore(kind: type[Tensor], array: np.ndarray, attributes: dict[str, Any]) -> Tensor:
    tensor = object.__new__(kind)
    vars(tensor).update(attributes, _data=array, _shared=True)
    return tensor


def _reduce(x: Tensor) -> tuple[Any, ...]:
    return _restore, (type(x), x.numpy(), _attributes(x) | {"_name": x.name})


def _deepcopy(x: Tensor, memo: dict[int, Any] | None = None) -> Tensor:
    if context.recorder:
        return to_tensor(x, stop_gradient=x.stop_gradient)
    attributes = {
        name: dict(value) if type(value) is dict else value for name, value in _attributes(x).items()
    }
    return _restore(type(x), share(x), attributes | {"_name": f"{x.name}_deepcopy_{next(_copies)}"})


for _name, _method in {
    "__array__": _array,
    "__dlpack__": to_dlpack,
    "__dlpack_device__": lambda x: DLPACK_CPU,
    "__reduce__": _reduce,
    "__copy__": _deepcopy,
    "__deepcopy__": _deepcopy,
}.items():
    setattr(Tensor, _name, _method)
