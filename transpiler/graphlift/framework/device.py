"""`paddle.device`, as it answers in a build for the CPU alone."""

from __future__ import annotations

import sys
from typing import Any

from ..tensor.place import CPU, IPUPlace, Place, XPUPlace, check_device
from .absent import absent, lacking

__all__ = ["IPUPlace", "XPUPlace"]
__path__: list[str] = []
__getattr__ = lacking("device")
cuda = sys.modules[__name__]


def get_device() -> str:
    return "cpu"


def set_device(device: Any) -> Place:
    check_device(device)
    return CPU


def is_compiled_with_cuda(*device_type: str) -> bool:
    return False


is_compiled_with_rocm = is_compiled_with_xpu = is_compiled_with_ipu = is_compiled_with_cuda
is_compiled_with_custom_device = is_compiled_with_distribute = is_available = is_compiled_with_cuda


def device_count() -> int:
    """Of accelerators."""
    return 0


def get_all_custom_device_type() -> list[str]:
    return []


get_available_custom_device = get_cuda_rng_state = get_all_custom_device_type


def synchronize(device: Any = None) -> None:
    """Every call has finished by the time it returns, and there is no device memory to release."""


empty_cache = synchronize
get_device_capability = absent("get_device_capability")
