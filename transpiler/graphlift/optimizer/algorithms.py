"""The optimizers, with Paddle's signatures. `use_multi_tensor` and `lazy_mode` change no result here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..tensor.core import Tensor
from . import updates
from .lr import LRScheduler
from .optimizer import Group, Optimizer

Rate = float | LRScheduler
Parameters = Iterable[Any] | None


class SGD(Optimizer):
    _rule = staticmethod(updates.sgd)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name, multi_precision)


class Momentum(Optimizer):
    _rule = staticmethod(updates.momentum)
    _slots = ("velocity",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        settings = {"momentum": momentum, "use_nesterov": bool(use_nesterov), "rescale_grad": rescale_grad}
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, name, multi_precision, **settings
        )


class Adam(Optimizer):
    _rule = staticmethod(updates.adam)
    _slots: tuple[str, ...] = ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if amsgrad:
            self._slots = (*self._slots, "moment2_max")
        settings = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, name, multi_precision, **settings
        )


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, rather than through the gradient."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._lr_ratio, self._apply_decay_param_fun = lr_ratio, apply_decay_param_fun
        shared = (learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip)
        super().__init__(*shared, multi_precision=multi_precision, amsgrad=amsgrad, name=name)

    def _options(self, options: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(decay := options["weight_decay"], int | float | Tensor):
            raise TypeError(f"the weight_decay of AdamW must be a number, not {type(decay).__name__}")
        return super()._options(options | {"weight_decay": None, "decay": decay})

    def _settings_for(self, param: Tensor, group: Group) -> dict[str, Any]:
        settings = super()._settings_for(param, group)
        if self._lr_ratio is not None:
            settings["rate_scale"] *= self._lr_ratio(param)
        if self._apply_decay_param_fun is not None and not self._apply_decay_param_fun(param.name):
            del settings["decay"]
        return settings


class Adamax(Optimizer):
    _rule = staticmethod(updates.adamax)
    _slots = ("moment", "inf_norm", "beta1_pow_acc")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        settings: Any = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name, **settings)


class RMSProp(Optimizer):
    _rule = staticmethod(updates.rmsprop)
    _slots = ("momentum", "mean_square", "mean_grad")

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        settings: Any = {"rho": rho, "epsilon": epsilon, "momentum": momentum, "centered": bool(centered)}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name, **settings)


class Adagrad(Optimizer):
    _rule = staticmethod(updates.adagrad)
    _slots = ("moment",)

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        self._first_total = initial_accumulator_value
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name, epsilon=epsilon)

    def _first_value(self, slot: str, param: Tensor, settings: dict[str, Any]) -> Any:
        return np.full(param.shape, self._first_total)


class Adadelta(Optimizer):
    _rule = staticmethod(updates.adadelta)
    _slots = ("_avg_squared_grad", "_avg_squared_update")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name, rho=rho, epsilon=epsilon)
