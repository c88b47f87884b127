"""graphlift turns Paddle-style Python into a static Program. Its API is PaddlePaddle's."""

from __future__ import annotations

import importlib as _importlib
import importlib.util as _importlib_util
from math import e, inf, nan, pi
from typing import Any as _Any

from graphlift_runtime.version import VERSION as __version__

from . import tensor
from .interop.alias import install_as_paddle
from .tensor.attribute import finfo, iinfo
from .tensor.core import DType as dtype
from .tensor.core import Size, Tensor
from .tensor.core.dtypes import BY_NAME as _DTYPES
from .tensor.members import SHORT_DTYPE_NAMES as _SHORT_DTYPE_NAMES
from .tensor.place import CPUPlace, CUDAPinnedPlace, CUDAPlace, CustomPlace, IPUPlace, XPUPlace

newaxis = None

# Subpackages load on first use, and so do these names of theirs.
_LAZY_NAMES = {
    "autograd": "enable_grad grad is_grad_enabled no_grad set_grad_enabled",
    "nn": "ParamAttr create_parameter",
    "static": "disable_static enable_static in_dynamic_mode",
}
_HOMES = {name: module for module, names in _LAZY_NAMES.items() for name in names.split()}


def __getattr__(name: str) -> _Any:
    if name in _HOMES:
        globals()[name] = getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
    if name.isidentifier() and _importlib_util.find_spec(f"{__name__}.{name}"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"graphlift does not have 'paddle.{name}'; docs/api.md lists what it has")


globals().update(
    tensor.FUNCTIONS | _DTYPES | {short: _DTYPES[name] for short, name in _SHORT_DTYPE_NAMES.items()}
)
