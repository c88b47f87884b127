"""The methods and properties of Tensor that have no function of the same name."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift_runtime import ops

from .. import conversion
from . import creation, manipulation
from .api import with_shared_keywords
from .core import DType, Tensor, apply, as_tensor, assign, cast, present, setting, share, to_dtype, view
from .core.dtypes import BY_NAME
from .place import CPU, Place, check_device

SHORT_DTYPE_NAMES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
DTYPES_BY_NAME = BY_NAME | {short: BY_NAME[name] for short, name in SHORT_DTYPE_NAMES.items()}
_numbers = itertools.count()


class Members:
    """Copied onto Tensor, which `core` defines without knowing the functions."""

    def __init__(
        self: Any, value: Any = (), *sizes: int, dtype: Any = None, place: Any = None, **attributes: Any
    ) -> None:
        check_device(place or attributes.pop("device", None))
        if type(value) is int:
            value = creation.zeros([value, *sizes], dtype)
        elif dtype is None and isinstance(value, list | tuple):
            dtype = "float32"
        self._data, self._shared = share(creation.to_tensor(value, dtype)), True
        for name, given in attributes.items():
            setattr(self, name, given)

    @property
    def name(self: Any) -> str:
        if "_name" not in vars(self):
            self._name = f"generated_tensor_{next(_numbers)}"
        return self._name

    @name.setter
    def name(self: Any, name: str) -> None:
        self._name = name

    # Shape and layout

    def dim(self: Any) -> int:
        return self.ndim

    ndimension = dim

    def element_size(self: Any) -> int:
        return self.np_dtype.itemsize

    itemsize = property(element_size)

    @property
    def T(self: Any) -> Tensor:
        return manipulation.permute(self, list(range(self.ndim))[::-1])

    mT = property(manipulation.matrix_transpose)
    repeat = manipulation.tile

    def is_contiguous(self: Any) -> bool:
        return self._contiguous

    def contiguous(self: Any) -> Tensor:
        return self if self._contiguous else creation.clone(self)

    @conversion.eager_only
    def data_ptr(self: Any) -> int:
        return present(self)._data.ctypes.data

    # dtype and device

    def astype(self: Any, dtype: Any) -> Tensor:
        return cast(self, to_dtype(dtype))

    def type_as(self: Any, other: Tensor) -> Tensor:
        return cast(self, other.np_dtype)

    def to(
        self: Any,
        *targets: Any,
        device: Any = None,
        dtype: Any = None,
        other: Any = None,
        blocking: bool | None = None,
        non_blocking: bool = False,
        copy: bool = False,
    ) -> Tensor:
        for target in (*targets, other):
            if isinstance(target, Tensor):
                dtype = target.np_dtype
            elif isinstance(target, DType | np.dtype | type) or (
                isinstance(target, str) and target in BY_NAME
            ):
                dtype = target
            elif not isinstance(target, bool):
                check_device(target)
        check_device(device)
        result = self if dtype is None else cast(self, to_dtype(dtype))
        return creation.clone(result) if copy else result

    @property
    def place(self: Any) -> Place:
        return CPU

    device = "cpu"
    is_cuda = False

    def is_dist(self: Any) -> bool:
        return False

    is_sparse = is_dist

    def cpu(self: Any) -> Tensor:
        return self

    pin_memory = value = get_tensor = cpu

    def cuda(self: Any, *device: Any, **options: Any) -> None:
        check_device("gpu")

    # Values

    def detach(self: Any) -> Tensor:
        return view(self, ops.WithGradientOf(), True)

    def detach_(self: Any) -> Tensor:
        self.stop_gradient = True
        return self

    def set_value(self: Any, value: Any) -> None:
        """Replace the values, unseen by gradients. The shape must stay."""
        with setting(grad_enabled=False):
            value = as_tensor(value, self.np_dtype)
            if value.dims != self.dims:
                value = apply(ops.Conform(self.dims), value)
            assign(self, value)

    @property
    def requires_grad(self: Any) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self: Any, wanted: bool) -> None:
        self.stop_gradient = not wanted

    def requires_grad_(self: Any, requires_grad: bool = True) -> Tensor:
        self.stop_gradient = not requires_grad
        return self

    @property
    def data(self: Any) -> Tensor:
        return self.detach()

    @data.setter
    def data(self: Any, value: Tensor) -> None:
        with setting(grad_enabled=False):
            assign(self, value)

    @with_shared_keywords
    def new_full(self: Any, size: Any, fill_value: Any, *, dtype: Any = None) -> Tensor:
        return creation.full(size, fill_value, creation.dtype_or(dtype, self.np_dtype))

    @with_shared_keywords
    def new_zeros(self: Any, *sizes: Any, shape: Any = None, dtype: Any = None) -> Tensor:
        return creation.zeros(*sizes, shape=shape, dtype=creation.dtype_or(dtype, self.np_dtype))

    @with_shared_keywords
    def new_ones(self: Any, *sizes: Any, shape: Any = None, dtype: Any = None) -> Tensor:
        return creation.ones(*sizes, shape=shape, dtype=creation.dtype_or(dtype, self.np_dtype))

    new_empty = new_zeros


def _converter(dtype: DType) -> Callable[[Tensor], Tensor]:
    return lambda x: cast(x, to_dtype(dtype))


def attach() -> None:
    for name, member in vars(Members).items():
        if name == "__init__" or not name.startswith("__"):
            setattr(Tensor, name, member)
    for name, dtype in (DTYPES_BY_NAME | {"byte": BY_NAME["uint8"], "char": BY_NAME["int8"]}).items():
        setattr(Tensor, name, _converter(dtype))
