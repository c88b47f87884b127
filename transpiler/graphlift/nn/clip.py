"""Gradient clipping: objects for an optimizer's `grad_clip`, and functions that clip in place."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from graphlift_runtime.ir import FLOAT16, FLOAT32

from .. import conversion
from ..autograd import no_grad
from ..tensor.core import Tensor, as_tensor, assign, cast

Pairs = Sequence[tuple[Any, Tensor | None]]


class ClipGradBase:
    @conversion.converted
    def __call__(self, params_grads: Pairs) -> Pairs:
        """The pairs of a parameter and its gradient, clipped where the parameter has `need_clip`."""
        chosen = [grad is not None and getattr(param, "need_clip", True) for param, grad in params_grads]
        if not any(chosen):
            return params_grads
        with no_grad():
            clipped = self._clip([grad for (_, grad), wanted in zip(params_grads, chosen) if wanted])
        return [(p, clipped.pop(0) if wanted else grad) for (p, grad), wanted in zip(params_grads, chosen)]

    def _clip(self, grads: list[Any]) -> list[Tensor]:
        raise NotImplementedError


class ClipGradByValue(ClipGradBase):
    """Keeps each element between `min` (by default `-max`) and `max`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = float(max), float(-max if min is None else min)
        if self.min > self.max:
            raise ValueError(f"the lower bound {self.min} is above the upper bound {self.max}")

    @conversion.converted
    def _clip(self, grads: list[Any]) -> list[Tensor]:
        return [grad.clip(self.min, self.max) for grad in grads]


class ClipGradByNorm(ClipGradBase):
    """Scales each gradient down to a norm of at most `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    @conversion.converted
    def _clip(self, grads: list[Any]) -> list[Tensor]:
        return [_within_norm([grad], self.clip_norm)[0] for grad in grads]


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales all gradients by one factor, so that their joint norm is at most `clip_norm`."""

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm, self.group_name = float(clip_norm), group_name

    @conversion.converted
    def _clip(self, grads: list[Any]) -> list[Tensor]:
        return _within_norm(grads, self.clip_norm)


def _joint_norm(grads: Sequence[Tensor], order: float) -> Tensor:
    parts = [cast(grad, FLOAT32) if grad.np_dtype == FLOAT16 else grad for grad in grads]
    if order == math.inf:
        return as_tensor([part.abs().max() for part in parts]).max()
    if order == 0:
        return as_tensor([(part != 0).any().astype(part.dtype) for part in parts]).sum()
    total: Any = sum((part * part if order == 2 else part.abs() ** order).sum() for part in parts)
    return total.sqrt() if order == 2 else total ** (1 / order)


def _within_norm(grads: Sequence[Tensor], limit: float) -> list[Tensor]:
    scale = limit / _joint_norm(grads, 2).clip(min=limit)
    return [grad * cast(scale, grad.np_dtype) for grad in grads]


@conversion.converted
def _gradients_of(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [param.grad for param in listed if param.grad is not None]


@conversion.converted
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients in place to a joint norm of at most `max_norm`. Gives the norm that they had."""
    grads = _gradients_of(parameters)
    if not grads:
        return as_tensor(0.0)
    with no_grad():
        norm = _joint_norm(grads, float(norm_type))
        if error_if_nonfinite and not norm.isfinite():
            raise RuntimeError("the norm of the gradients is not finite, so they cannot be clipped")
        scale = (max_norm / (norm + 1e-6)).clip(max=1.0)
        for grad in grads:
            assign(grad, grad * cast(scale, grad.np_dtype))
    return norm


@conversion.converted
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Keep each element of the gradients between `-clip_value` and `clip_value`, in place."""
    with no_grad():
        for grad in _gradients_of(parameters):
            assign(grad, grad.clip(-clip_value, clip_value))
