"""`paddle.distributed.fleet`. A layer split over one process is the plain layer."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .. import conversion, nn
from ..tensor.core import Tensor
from .absent import absent, lacking

__path__: list[str] = []
__getattr__ = lacking("distributed.fleet")
base = fleet = layers = meta_parallel = mp_layers = mp_ops = mpu = sys.modules[__name__]
parallel_layers = sequence_parallel_utils = topology = utils = sys.modules[__name__]

_ABSENT = """
    AllGatherOp ColumnSequenceParallelLinear DistributedStrategy GatherOp LayerDesc
    LocalSharedLayerDesc PipelineLayer ReduceScatterOp RowSequenceParallelLinear ScatterOp SharedLayerDesc
    all_gather get_hybrid_communicate_group init mark_as_sequence_parallel_parameter scatter
"""
globals().update({name: absent(name) for name in _ABSENT.split()})


@conversion.converted
def recompute(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool = True,
    preserve_rng_state: bool = True,
    **keywords: Any,
) -> Any:
    """The same results and gradients as in Paddle, but the activations are kept."""
    return function(*args, **keywords)


def _c_identity(tensor: Tensor, group: Any = None, skip_c_identity_dynamic: bool = False) -> Tensor:
    return tensor


_c_concat = _c_split = _mp_allreduce = _c_identity


class _RandomStates:
    """Paddle's tracker before `fleet.init`: it holds no state."""

    states_: dict[str, Any] = {}
    rng_state = absent("a random state for each process")


get_rng_state_tracker = _RandomStates


class ColumnParallelLinear(nn.Linear):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool | None = None,
        *args: Any,
        **options: Any,
    ) -> None:
        super().__init__(in_features, out_features, weight_attr, bool(has_bias))


class RowParallelLinear(nn.Linear):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool = True,
        *args: Any,
        **options: Any,
    ) -> None:
        super().__init__(in_features, out_features, weight_attr, bool(has_bias))


class VocabParallelEmbedding(nn.Embedding):
    def __init__(
        self, num_embeddings: int, embedding_dim: int, weight_attr: Any = None, *args: Any, **options: Any
    ) -> None:
        super().__init__(num_embeddings, embedding_dim, weight_attr=weight_attr)


class ParallelCrossEntropy(nn.CrossEntropyLoss):
    def __init__(self, mp_group: Any = None, name: str | None = None, ignore_index: int = -100) -> None:
        super().__init__(ignore_index=ignore_index, reduction="none")

    @conversion.converted
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return super().forward(input, label).reshape([*input.shape[:-1], 1])
