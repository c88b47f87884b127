"""What all optimizers share: parameter groups, the rate, clipping, weight decay and saved state.

`step` is converted like user code, and each Python value that it reads is guarded. So all that changes
from step to step lives in tensors, which exist before the first step.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from graphlift_runtime.ir import FLOAT16, FLOAT32, FLOAT64

from .. import conversion
from ..autograd import no_grad
from ..nn.layer.layers import Layer
from ..regularizer import L1Decay, L2Decay, WeightDecayRegularizer
from ..tensor.core import Tensor, as_tensor, assign, wrap
from .lr import LRScheduler
from .updates import update

SCHEDULER_KEY = "LR_Scheduler"
State = tuple[Tensor, ...]


class Group(Layer):
    """Parameters that share their settings, with the state of each.

    It is a Layer that holds tuples, so a converted step hears of changes and need not look on each call.
    """

    def __init__(self, params: Iterable[Tensor], options: dict[str, Any]) -> None:
        super().__init__()
        self.params = tuple(params)
        self.rate_scale = float(options.pop("learning_rate", 1.0))
        self.grad_clip = options.pop("grad_clip")
        decay = options.pop("weight_decay")
        if not (decay is None or isinstance(decay, WeightDecayRegularizer | int | float)):
            raise TypeError(f"weight_decay must be a number, L1Decay or L2Decay, not {type(decay).__name__}")
        if not (self.grad_clip is None or callable(self.grad_clip)):
            raise TypeError("grad_clip must be a ClipGradByValue, ClipGradByNorm or ClipGradByGlobalNorm")
        self.regularizer = L2Decay(decay) if isinstance(decay, int | float) else decay
        self.settings = tuple(options.items())
        self.states: tuple[State, ...] = ()


class Optimizer:
    """A subclass gives `_rule`, from `updates.py`, and the names of the state that the rule takes."""

    _rule: ClassVar[Any]
    _slots: tuple[str, ...] = ()

    @conversion.eager_only
    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        multi_precision: bool = False,
        **settings: Any,
    ) -> None:
        if parameters is None or isinstance(parameters, Tensor | Mapping):
            raise TypeError("parameters must be a list of tensors, such as `model.parameters()`, or of dicts")
        given = list(parameters)
        defaults = {"weight_decay": weight_decay, "grad_clip": grad_clip, **settings}
        groups = given if given and isinstance(given[0], Mapping) else [{"params": given}]
        self._groups = [self._group(dict(group), defaults) for group in groups]
        self._parameter_list = [param for group in self._groups for param in group.params]
        if not self._parameter_list:
            raise ValueError("the optimizer was given no parameters")
        if len(set(self._parameter_list)) != len(self._parameter_list):
            raise ValueError("a parameter is in more than one of the optimizer's groups")
        if multi_precision and any(param.np_dtype == FLOAT16 for param in self._parameter_list):
            raise NotImplementedError("graphlift has no multi_precision: keep the parameters in float32")
        if isinstance(learning_rate, LRScheduler):
            self.set_lr_scheduler(learning_rate)
        else:
            self._learning_rate: Any = None
            self._rate = wrap(np.zeros((), FLOAT64))
            self.set_lr(learning_rate)

    def _group(self, given: dict[str, Any], defaults: dict[str, Any]) -> Group:
        params = given.pop("params")
        params = [params] if isinstance(params, Tensor) else list(params)
        if not all(isinstance(param, Tensor) for param in params):
            raise TypeError("the parameters of an optimizer must be tensors")
        if unknown := given.keys() - defaults.keys() - {"learning_rate", "name"}:
            raise TypeError(f"a parameter group of {type(self).__name__} has no setting {min(unknown)!r}")
        given.pop("name", None)
        group = Group(dict.fromkeys(params), self._options(defaults | given))
        group.states = tuple(self._state(param, dict(group.settings)) for param in group.params)
        return group

    def _state(self, param: Tensor, settings: dict[str, Any]) -> State:
        dtype = np.promote_types(param.np_dtype, FLOAT32)
        return tuple(
            wrap(np.asarray(self._first_value(slot, param, settings), dtype)) for slot in self._slots
        )

    def _options(self, options: dict[str, Any]) -> dict[str, Any]:
        """Check the options of a group, and bring them to the form that the rule takes."""
        for name, value in options.items():
            if name in ("beta1", "beta2", "rho") and not 0 <= float(value) < 1:
                raise ValueError(f"{name} must be at least 0 and below 1, not {float(value)}")
            if name in ("epsilon", "momentum") and not float(value) >= 0:
                raise ValueError(f"{name} must not be negative, but is {float(value)}")
        return options

    def _first_value(self, slot: str, param: Tensor, settings: dict[str, Any]) -> Any:
        if slot.endswith("_pow_acc"):
            return [float(settings[slot.removesuffix("_pow_acc")])]
        return np.zeros(param.shape, param.np_dtype)

    # Training

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        with no_grad():
            for group in self._groups:
                pairs = [(param, None if param.stop_gradient else param.grad) for param in group.params]
                if group.grad_clip is not None:
                    pairs = group.grad_clip(pairs)
                for (param, grad), state in zip(pairs, group.states):
                    if grad is not None:
                        update(self._rule, param, grad, self._rate, state, self._settings_for(param, group))

    def _settings_for(self, param: Tensor, group: Group) -> dict[str, Any]:
        settings = dict(group.settings)
        attributes = getattr(param, "optimize_attr", None)
        settings["rate_scale"] = group.rate_scale * (attributes["learning_rate"] if attributes else 1.0)
        regularizer = getattr(param, "regularizer", None) or group.regularizer
        if regularizer is not None:
            settings["l1" if isinstance(regularizer, L1Decay) else "l2"] = regularizer._coeff
        return settings

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make the gradients zeros or, without `set_to_zero`, `None`."""
        for group in self._groups:
            for param in group.params:
                if not param.stop_gradient:
                    param.clear_grad(set_to_zero)

    clear_gradients = zero_grad = clear_grad

    def minimize(self, loss: Tensor) -> tuple[None, list[tuple[Tensor, Tensor]]]:
        """As in Paddle's eager mode this is `step`: call `loss.backward()` first."""
        self.step()
        return None, [(param, param.grad) for param in self._parameter_list if param.grad is not None]

    # The rate

    def get_lr(self) -> float:
        return float(self._learning_rate() if callable(self._learning_rate) else self._learning_rate)

    @conversion.eager_only
    def set_lr(self, value: float) -> None:
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("this optimizer takes its rate from a scheduler, so set_lr cannot change it")
        if not isinstance(value, int | float | np.floating):
            raise TypeError(f"a learning rate must be a number or an LRScheduler, not {type(value).__name__}")
        self._learning_rate = float(value)
        assign(self._rate, as_tensor(value, FLOAT64))

    @conversion.eager_only
    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"the scheduler must be an LRScheduler, not {type(scheduler).__name__}")
        self._learning_rate, self._rate = scheduler, scheduler._rate

    # Saved state

    def _states(self) -> list[State]:
        return [state for group in self._groups for state in group.states]

    @conversion.eager_only
    def state_dict(self) -> dict[str, Any]:
        """The state of each parameter under Paddle's keys, and that of the scheduler."""
        found: dict[str, Any] = {
            f"{param.name}_{slot}_0": tensor
            for param, state in zip(self._parameter_list, self._states())
            for slot, tensor in zip(self._slots, state)
        }
        if len(found) != len(self._slots) * len(self._parameter_list):
            raise ValueError("two parameters have the same name, so their states cannot be told apart")
        if isinstance(self._learning_rate, LRScheduler):
            found[SCHEDULER_KEY] = self._learning_rate.state_dict()
        return found

    @conversion.eager_only
    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take the state from `state_dict`; if any of it does not fit, take none."""
        unused = {key: value for key, value in state_dict.items() if key != SCHEDULER_KEY}
        changes = []
        for name, state in self._matched(unused):
            for slot, tensor in zip(self._slots, state):
                key = f"{name}_{slot}_0"
                if key not in unused:
                    raise ValueError(f"the saved state has no {key!r}")
                value = as_tensor(np.array(unused.pop(key)), tensor.np_dtype)
                if value.shape != tensor.shape:
                    raise ValueError(f"{key!r} has shape {value.shape}, but {tensor.shape} is needed")
                changes.append((tensor, value))
        if unused:
            raise ValueError(f"{type(self).__name__} has no use for the saved {min(unused)!r}")
        if isinstance(self._learning_rate, LRScheduler):
            if SCHEDULER_KEY not in state_dict:
                raise ValueError("this optimizer has a scheduler, but the saved state has none")
            self._learning_rate.set_state_dict(state_dict[SCHEDULER_KEY])
        for tensor, value in changes:
            assign(tensor, value)

    load_state_dict = set_state_dict

    def _matched(self, saved: Mapping[str, Any]) -> list[tuple[str, State]]:
        """Pair the saved names with states. Names count the layers that a process has made, so those of a
        model that was built a second time differ; then the order decides."""
        if not self._slots:
            return []
        suffix = f"_{self._slots[0]}_0"
        names = [key.removesuffix(suffix) for key in saved if key.endswith(suffix)]
        own = {param.name: state for param, state in zip(self._parameter_list, self._states())}
        if own.keys() >= set(names):
            return [(name, own[name]) for name in names]
        trainable = [own[param.name] for param in self._parameter_list if not param.stop_gradient]
        for states in (self._states(), trainable):
            if len(states) == len(names):
                return list(zip(names, states))
        raise ValueError(f"the saved state is for {len(names)} parameters, but this optimizer has {len(own)}")
