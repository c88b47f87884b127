"""`paddle.distributed` in a world of one process."""

from __future__ import annotations

import enum
import sys
from typing import Any

from .. import conversion, nn
from ..tensor.core import Tensor
from . import fleet
from .absent import absent, lacking

__all__ = ["fleet"]
__path__: list[str] = []
__getattr__ = lacking("distributed")
collective = communication = group = parallel = stream = sys.modules[__name__]

ReduceOp = enum.IntEnum("ReduceOp", ["SUM", "MAX", "MIN", "PROD", "AVG"], start=0)
_c_concat, _c_identity = fleet._c_concat, fleet._c_identity
_ABSENT = "_get_global_group alltoall alltoall_single new_group reduce_scatter spawn"
globals().update({name: absent(name) for name in _ABSENT.split()})


class ParallelEnv:
    rank = local_rank = device_id = dev_id = 0
    world_size = nranks = 1
    current_endpoint = ""
    trainer_endpoints = ("",)


def get_rank(group: Any = None) -> int:
    return ParallelEnv.rank


def get_world_size(group: Any = None) -> int:
    return ParallelEnv.world_size


def is_initialized() -> bool:
    return False


def barrier(*args: Any, **options: Any) -> None:
    """There is nobody to wait for, and a tensor already equals its reduction or its broadcast."""


init_parallel_env = all_reduce = broadcast = barrier


@conversion.converted
def all_gather(tensor_list: list[Tensor], tensor: Tensor, group: Any = None, sync_op: bool = True) -> None:
    tensor_list[:] = [tensor.clone()]


class DataParallel(nn.Layer):
    """Calls the Layer that it wraps, and has its state under the same keys."""

    def __init__(self, layers: nn.Layer, *args: Any, **options: Any) -> None:
        super().__init__()
        self._layers = layers

    @conversion.converted
    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        return self._layers(*inputs, **keywords)

    def state_dict(self, *args: Any, **options: Any) -> Any:
        return self._layers.state_dict(*args, **options)

    def set_state_dict(self, *args: Any, **options: Any) -> Any:
        return self._layers.set_state_dict(*args, **options)

    set_dict = load_dict = set_state_dict
