"""graphlift turns Paddle-style Python into a static Program. Its API is PaddlePaddle's."""

from __future__ import annotations

import importlib as _importlib
import importlib.util as _importlib_util
from math import e, inf, nan, pi
from typing import Any as _Any

from graphlift_runtime.version import VERSION as __version__

from . import autograd, tensor
from .autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from .interop.alias import install_as_paddle
from .interop.protocols import from_dlpack, to_dlpack
from .tensor.attribute import finfo, iinfo
from .tensor.core import DType as dtype
from .tensor.core import Size, Tensor
from .tensor.members import DTYPES_BY_NAME as _DTYPES_BY_NAME
from .tensor.place import CPUPlace, CUDAPinnedPlace, CUDAPlace, CustomPlace, IPUPlace, XPUPlace

newaxis = None

# Subpackages load on first use, and so do these: module -> its names that are also ours.
_LAZY_NAMES = {
    "framework.amp": "autocast is_autocast_enabled",
    "framework.device": "get_cuda_rng_state get_device is_compiled_with_cuda is_compiled_with_custom_device "
    "is_compiled_with_distribute is_compiled_with_rocm is_compiled_with_xpu set_device",
    "framework.distributed": "DataParallel",
    "framework.settings": "LazyGuard disable_signal_handler get_flags set_default_dtype set_flags",
    "interop.pdparams": "load save",
    "nn": "ParamAttr create_parameter",
    "static": "disable_static enable_static in_dynamic_mode",
}
_HOMES = {name: module for module, names in _LAZY_NAMES.items() for name in names.split()}
# Paddle's package -> the module that stands for it.
_PACKAGES = {
    name: f"framework.{name}"
    for name in "amp base device distributed distribution incubate metric utils version".split()
} | {
    "common_ops_import": "framework.base",
    "_typing": "framework.type_names",
    "_C_ops": "framework.kernels",
    "_legacy_C_ops": "framework.kernels",
}


def __getattr__(name: str) -> _Any:
    if name == "paddle":  # Paddle imports itself, and model files write `paddle.paddle` by mistake
        return _importlib.import_module(__name__)
    module = f"{__name__}.{_HOMES.get(name) or _PACKAGES.get(name, name)}"
    if not name.isidentifier() or name.startswith("__") or not _importlib_util.find_spec(module):
        raise AttributeError(f"graphlift does not have 'paddle.{name}'; docs/api.md lists what it has")
    loaded = _importlib.import_module(module)
    return globals().setdefault(name, getattr(loaded, name) if name in _HOMES else loaded)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_PACKAGES})


globals().update(tensor.FUNCTIONS | _DTYPES_BY_NAME)
