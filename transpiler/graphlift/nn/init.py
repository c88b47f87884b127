"""The initializers as functions that overwrite a tensor, in PyTorch's manner."""

from __future__ import annotations

import numpy as np

from ..tensor.core import Tensor
from . import initializer as rules
from .initializer import calculate_gain as calculate_gain


def _filled(tensor: Tensor, rule: rules.Initializer) -> Tensor:
    rule(tensor)
    return tensor


def constant_(tensor: Tensor, val: float) -> Tensor:
    return _filled(tensor, rules.Constant(val))


def ones_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 1.0)


def zeros_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 0.0)


def eye_(tensor: Tensor) -> Tensor:
    rows, columns = tensor.shape
    return _filled(tensor, rules.Assign(np.eye(rows, columns)))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    return _filled(tensor, rules.Dirac(groups))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    return _filled(tensor, rules.Uniform(a, b))


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    return _filled(tensor, rules.Normal(mean, std))


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Tensor:
    return _filled(tensor, rules.TruncatedNormal(mean, std, a, b))


def orthogonal_(tensor: Tensor, gain: float = 1) -> Tensor:
    return _filled(tensor, rules.Orthogonal(gain))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: int | None = None, fan_out: int | None = None
) -> Tensor:
    return _filled(tensor, rules.XavierUniform(fan_in, fan_out, gain))


def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: int | None = None, fan_out: int | None = None
) -> Tensor:
    return _filled(tensor, rules.XavierNormal(fan_in, fan_out, gain))


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    return _filled(tensor, rules.KaimingUniform(None, a, nonlinearity, mode))


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    return _filled(tensor, rules.KaimingNormal(None, a, nonlinearity, mode))
