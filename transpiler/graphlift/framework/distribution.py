"""`paddle.distribution`: the three distributions that models sample from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..conversion import converted
from ..tensor import random
from ..tensor.core import Tensor, promote
from ..tensor.manipulation import broadcast_tensors
from .absent import lacking

__getattr__ = lacking("distribution")
LOG_ROOT_TAU = math.log(math.tau) / 2


class Distribution:
    rsample: Any
    log_prob: Any

    @converted
    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.rsample(shape).detach()

    @converted
    def probs(self, value: Tensor) -> Tensor:
        return self.log_prob(value).exp()

    prob = probs


class Normal(Distribution):
    @converted
    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self.loc, self.scale = broadcast_tensors(promote(loc, scale, inexact=True))
        self.mean, self.variance = self.loc, self.scale**2

    @converted
    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self.scale * random.randn([*shape, *self.loc.shape], self.loc.dtype)

    @converted
    def log_prob(self, value: Tensor) -> Tensor:
        return -((value - self.loc) ** 2) / (2 * self.variance) - self.scale.log() - LOG_ROOT_TAU

    @converted
    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + LOG_ROOT_TAU)

    @converted
    def kl_divergence(self, other: Normal) -> Tensor:
        ratio = self.variance / other.variance
        return (ratio + (self.loc - other.loc) ** 2 / other.variance - 1 - ratio.log()) / 2


class Uniform(Distribution):
    @converted
    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        self.low, self.high = broadcast_tensors(promote(low, high, inexact=True))

    @converted
    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.low + (self.high - self.low) * random.rand([*shape, *self.low.shape], self.low.dtype)

    @converted
    def log_prob(self, value: Tensor) -> Tensor:
        return ((self.low < value) & (value < self.high)).astype(value.dtype).log() - self.entropy()

    @converted
    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class Categorical(Distribution):
    """As in Paddle, `probs` and `log_prob` take the logits as weights, and the rest takes their softmax."""

    @converted
    def __init__(self, logits: Any, name: str | None = None) -> None:
        (self.logits,) = promote(logits, inexact=True)

    @converted
    def _log_softmax(self) -> Tensor:
        return self.logits - self.logits.logsumexp(-1, True)

    @converted
    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        weights = self.logits.softmax(-1).expand([*shape, *self.logits.shape])
        return random.multinomial(weights).squeeze(-1)

    @converted
    def probs(self, value: Tensor) -> Tensor:
        weights = self.logits / self.logits.sum(-1, None, True)
        if weights.ndim == 1 or value.ndim == 1:
            return weights[..., value]
        return weights.take_along_axis(value, -1)

    @converted
    def log_prob(self, value: Tensor) -> Tensor:
        return self.probs(value).log()

    @converted
    def entropy(self) -> Tensor:
        return -(self.logits.softmax(-1) * self._log_softmax()).sum(-1)

    @converted
    def kl_divergence(self, other: Categorical) -> Tensor:
        return (self.logits.softmax(-1) * (self._log_softmax() - other._log_softmax())).sum(-1, None, True)


@converted
def kl_divergence(p: Any, q: Any) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError(
            f"graphlift has no divergence of {type(p).__name__} from {type(q).__name__}"
        )
    return p.kl_divergence(q)
