"""The tensor that a Layer learns."""

from __future__ import annotations

from typing import Any

import numpy as np

from .core import Tensor, as_tensor, default_dtype, setting, share, to_dims, to_dtype


class Parameter(Tensor):
    """`Parameter(tensor)` starts from those values; `Parameter(shape, dtype)` from zeros."""

    persistable = True
    regularizer: Any = None
    need_clip = True
    do_model_average: bool | None = None
    is_distributed = False
    # Model files pass this to initializers, which have no use for it.
    block = None

    def __init__(self, data: Any = None, dtype: Any = None, *, shape: Any = None, **attributes: Any) -> None:
        if isinstance(dtype, bool):
            dtype, attributes["trainable"] = None, dtype
        with setting(recorder=None):
            if isinstance(data, Tensor | np.ndarray):
                self._data, self._shared = share(as_tensor(data, dtype and to_dtype(dtype))), True
            else:
                sizes: Any = to_dims(next(given for given in (shape, data, 0) if given is not None))
                self._data = np.zeros(sizes, default_dtype() if dtype is None else to_dtype(dtype))
        self._stop_gradient = not attributes.pop("trainable", attributes.pop("requires_grad", True))
        self.optimize_attr = {"learning_rate": 1.0}
        for name, value in attributes.items():
            if value is not None:
                setattr(self, name, value)

    @classmethod
    def from_tensor(cls, tensor: Tensor, **attributes: Any) -> Parameter:
        return cls(tensor, **attributes)

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient = not trainable

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
