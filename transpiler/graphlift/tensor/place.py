"""Where a tensor lives: always on the CPU."""

from __future__ import annotations

from typing import Any


class Place:
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place)

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "Place(cpu)"

    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False

    is_cuda_pinned_place = is_xpu_place = is_custom_place = is_gpu_place


class CPUPlace(Place):
    pass


class AbsentPlace(Place):
    """A device that graphlift does not run on. The class exists for `isinstance`."""

    def __init__(self, *device: Any) -> None:
        check_device(type(self).__name__)


# fmt: off
class CUDAPlace(AbsentPlace): ...
class CUDAPinnedPlace(AbsentPlace): ...
class XPUPlace(AbsentPlace): ...
class IPUPlace(AbsentPlace): ...
class CustomPlace(AbsentPlace): ...
# fmt: on


CPU = CPUPlace()


def check_device(device: Any) -> None:
    if not (device is None or isinstance(device, Place) or str(device).lower() in ("cpu", "cpu:0")):
        raise ValueError(f"graphlift runs on the CPU only, so it cannot use the device {device!r}")
