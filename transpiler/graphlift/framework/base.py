"""`paddle.base` and `paddle.common_ops_import`: the internal names that model files reach for."""

from __future__ import annotations

import sys
from typing import Any, TypeVar

from ..interop.pdparams import load, save
from ..nn import ParamAttr
from ..static import in_dynamic_mode
from ..tensor.attribute import get_default_dtype
from ..tensor.core import DType, Tensor, to_dtype
from ..tensor.core.dtypes import BY_NAME, PUBLIC
from ..tensor.parameter import Parameter
from ..tensor.place import CPU, CPUPlace, CUDAPinnedPlace, CUDAPlace, Place, XPUPlace
from .absent import absent, lacking
from .device import is_compiled_with_cuda, is_compiled_with_rocm, is_compiled_with_xpu
from .settings import get_flags, set_default_dtype, set_flags

__all__ = [
    "CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "ParamAttr", "XPUPlace", "get_default_dtype", "get_flags",
    "is_compiled_with_cuda", "is_compiled_with_rocm", "is_compiled_with_xpu", "load", "save",
    "set_default_dtype", "set_flags",
]  # fmt: skip
__path__: list[str] = []
__getattr__ = lacking("base")
core = data_feeder = framework = param_attr = sys.modules[__name__]

T = TypeVar("T")
EagerParamBase, Variable, in_dygraph_mode = Parameter, Tensor, in_dynamic_mode
LayerHelper = absent("LayerHelper", "it appends Paddle's own C++ ops; call the tensor functions instead")


def convert_dtype(dtype: Any) -> str:
    return "bfloat16" if dtype in ("bfloat16", BY_NAME["bfloat16"]) else to_dtype(dtype).name


def convert_np_dtype_to_dtype_(np_dtype: Any) -> DType:
    return PUBLIC[to_dtype(np_dtype)]


def _current_expected_place() -> Place:
    return CPU


def _no_check_dy2st_diff(function: T) -> T:
    return function


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    """Paddle makes these checks only while it builds a static graph of its own."""


check_dtype = check_variable_and_dtype = check_type
