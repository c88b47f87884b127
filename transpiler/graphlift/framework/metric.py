"""`paddle.metric`."""

from __future__ import annotations

from ..tensor.api import with_shared_keywords
from ..tensor.core import Tensor
from .absent import lacking

__getattr__ = lacking("metric")


@with_shared_keywords
def accuracy(input: Tensor, label: Tensor, k: int = 1) -> Tensor:
    """The share of rows whose label is among their `k` highest scores."""
    return (input.topk(k).indices == label.reshape([-1, 1])).any(1).astype("float32").mean()
