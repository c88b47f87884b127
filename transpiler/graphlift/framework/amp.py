"""`paddle.amp`. On a CPU Paddle turns mixed precision off, so these change nothing."""

from __future__ import annotations

import contextlib
from typing import Any, TypeVar

from .. import conversion
from ..tensor.core import Tensor
from .absent import lacking

T = TypeVar("T")
__getattr__ = lacking("amp")


class auto_cast(contextlib.nullcontext[None]):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__()

    def __call__(self, function: T) -> T:
        return function


autocast = amp_guard = fp16_guard = auto_cast


def is_float16_supported(device: Any = None) -> bool:
    return False


is_bfloat16_supported = is_autocast_enabled = is_float16_supported


def decorate(models: Any, optimizers: Any = None, level: str = "O1", *args: Any, **options: Any) -> Any:
    if level == "O2":
        raise NotImplementedError("graphlift does not have the level 'O2', which stores weights in 16 bits")
    return models if optimizers is None else (models, optimizers)


class GradScaler:
    def __init__(self, *args: Any, **options: Any) -> None:
        """Nothing is scaled, so no setting matters."""

    def is_enable(self) -> bool:
        return False

    def scale(self, var: Tensor) -> Tensor:
        return var

    @conversion.converted
    def step(self, optimizer: Any) -> None:
        optimizer.step()

    @conversion.converted
    def minimize(self, optimizer: Any, *args: Any, **options: Any) -> Any:
        return optimizer.minimize(*args, **options)

    def update(self, *args: Any) -> None:
        """There is no scale to update, undo or restore."""

    unscale_ = load_state_dict = update

    def state_dict(self) -> dict[str, Any]:
        return {}
