"""Learning-rate schedules. Each `step` puts the new rate in a tensor that the optimizer reads."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from graphlift_runtime.ir import FLOAT64

from .. import conversion
from ..tensor.core import as_tensor, assign, wrap


class LRScheduler:
    """A subclass computes the rate in `get_lr`, from `base_lr` and `last_epoch`."""

    keys: Sequence[str] = ("last_epoch", "last_lr")

    def __init__(self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False) -> None:
        self._start(learning_rate, last_epoch, verbose)
        self.step()

    def _start(self, learning_rate: float, last_epoch: int, verbose: bool) -> None:
        if not isinstance(learning_rate, int | float | np.floating):
            raise TypeError(f"the learning rate must be a number, not {type(learning_rate).__name__}")
        _expect(learning_rate >= 0, f"the learning rate must not be negative, but is {learning_rate}")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = last_epoch, verbose

    @property
    def last_lr(self) -> float:
        return self._last_lr

    @last_lr.setter
    def last_lr(self, rate: float) -> None:
        if not hasattr(self, "_rate"):
            self._rate = wrap(np.zeros((), FLOAT64))
        assign(self._rate, as_tensor(rate, FLOAT64))
        self._last_lr = rate

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError(f"{type(self).__name__} needs a method get_lr")

    @conversion.eager_only
    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._announce(self.get_lr())

    def _announce(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} has the learning rate {rate}.")

    def state_keys(self) -> None:
        """A subclass with more state sets `keys` here."""

    def state_dict(self) -> dict[str, Any]:
        self.state_keys()
        return {key: getattr(self, key) for key in self.keys}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.state_keys()
        for key in self.keys:
            _expect(key in state_dict, f"the saved state of {type(self).__name__} has no {key!r}")
        for key in self.keys:
            setattr(self, key, state_dict[key])

    set_dict = set_state_dict


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def _linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


class _Schedule(LRScheduler):
    """A dataclass whose fields are its arguments, in Paddle's order. Those in `POSITIVE` are checked."""

    POSITIVE: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name in self.POSITIVE:
            _expect(getattr(self, name) > 0, f"{name} must be above 0, not {getattr(self, name)}")
        super().__init__(self._first_rate(), self.last_epoch, self.verbose)

    def _first_rate(self) -> float:
        return vars(self)["learning_rate"]


@dataclass(eq=False)
class NoamDecay(_Schedule):
    """Rises for `warmup_steps`, then falls with the inverse square root of the epoch."""

    d_model: int
    warmup_steps: int
    learning_rate: float = 1.0
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("d_model", "warmup_steps")

    def get_lr(self) -> float:
        rising, falling = self.last_epoch * self.warmup_steps**-1.5, max(self.last_epoch, 1) ** -0.5
        return self.base_lr * self.d_model**-0.5 * min(rising, falling)


@dataclass(eq=False)
class PiecewiseDecay(_Schedule):
    """Moves to the next of `values` at each of `boundaries`."""

    boundaries: Sequence[int]
    values: Sequence[float]
    last_epoch: int = -1
    verbose: bool = False

    def _first_rate(self) -> float:
        _expect(len(self.values) > len(self.boundaries), "there must be one value more than boundaries")
        return self.values[0]

    def get_lr(self) -> float:
        pieces = zip(self.boundaries, self.values)
        return next((value for end, value in pieces if self.last_epoch < end), self.values[-1])


@dataclass(eq=False)
class ExponentialDecay(_Schedule):
    learning_rate: float
    gamma: float
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("gamma",)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class NaturalExpDecay(ExponentialDecay):
    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(ExponentialDecay):
    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


@dataclass(eq=False)
class PolynomialDecay(_Schedule):
    """Falls to `end_lr` over `decay_steps`; with `cycle`, over the next multiple of them."""

    learning_rate: float
    decay_steps: int
    end_lr: float = 0.0001
    power: float = 1.0
    cycle: bool = False
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("decay_steps", "power")

    def get_lr(self) -> float:
        rounds = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - self.last_epoch / (self.decay_steps * rounds), 0)
        return _linear(self.end_lr, self.base_lr, left**self.power)


@dataclass(eq=False)
class LinearWarmup(_Schedule):
    """Rises from `start_lr` to `end_lr`, then follows `learning_rate`, a number or another schedule."""

    learning_rate: float | LRScheduler
    warmup_steps: int
    start_lr: float
    end_lr: float
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("warmup_steps",)
    INNER_KEY = "LinearWarmup_LR"

    def _first_rate(self) -> float:
        return self.start_lr

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return _linear(self.start_lr, self.end_lr, self.last_epoch / self.warmup_steps)
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        inner = self.learning_rate
        return super().state_dict() | (
            {self.INNER_KEY: inner.state_dict()} if isinstance(inner, LRScheduler) else {}
        )

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict.get(self.INNER_KEY, {}))
        super().set_state_dict(state_dict)


@dataclass(eq=False)
class StepDecay(_Schedule):
    """Multiplies by `gamma` after each `step_size` epochs."""

    learning_rate: float
    step_size: int
    gamma: float = 0.1
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("step_size",)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


@dataclass(eq=False)
class MultiStepDecay(_Schedule):
    """Multiplies by `gamma` at each of `milestones`."""

    learning_rate: float
    milestones: Sequence[int]
    gamma: float = 0.1
    last_epoch: int = -1
    verbose: bool = False

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect_right(sorted(self.milestones), self.last_epoch)


@dataclass(eq=False)
class LambdaDecay(_Schedule):
    """The first rate times `lr_lambda(epoch)`."""

    learning_rate: float
    lr_lambda: Callable[[int], float]
    last_epoch: int = -1
    verbose: bool = False

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(LambdaDecay):
    """The last rate times `lr_lambda(epoch)`."""

    def get_lr(self) -> float:
        return math.prod(map(self.lr_lambda, range(1, self.last_epoch + 1)), start=self.base_lr)


@dataclass(eq=False)
class LinearLR(_Schedule):
    """Scales the rate by a factor that goes from `start_factor` to `end_factor` over `total_steps`."""

    learning_rate: float
    total_steps: int
    start_factor: float = 1 / 3
    end_factor: float = 1.0
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("total_steps", "start_factor")

    def get_lr(self) -> float:
        progress = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * _linear(self.start_factor, self.end_factor, progress)


@dataclass(eq=False)
class CosineAnnealingDecay(_Schedule):
    """Falls along a cosine to `eta_min` at `T_max`, and then rises again."""

    learning_rate: float
    T_max: int
    eta_min: float = 0
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("T_max",)

    def get_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


@dataclass(eq=False)
class CosineAnnealingWarmRestarts(_Schedule):
    """Falls along a cosine for `T_0` epochs, then starts over for `T_mult` times as many, and so on."""

    learning_rate: float
    T_0: int
    T_mult: int = 1
    eta_min: float = 0
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("T_0", "T_mult")

    def get_lr(self) -> float:
        epoch, period = self.last_epoch, self.T_0
        while self.T_mult > 1 and epoch >= period:
            epoch, period = epoch - period, period * self.T_mult
        return _cosine(self.base_lr, self.eta_min, epoch % period / period)


@dataclass(eq=False)
class OneCycleLR(_Schedule):
    """Rises to `max_learning_rate` for `phase_pct` of the steps, and falls to `end_learning_rate`."""

    max_learning_rate: float
    total_steps: int
    divide_factor: float = 25.0
    end_learning_rate: float = 0.0001
    phase_pct: float = 0.3
    anneal_strategy: str = "cos"
    three_phase: bool = False
    last_epoch: int = -1
    verbose: bool = False
    POSITIVE = ("total_steps", "divide_factor")

    def _first_rate(self) -> float:
        _expect(self.anneal_strategy in ("cos", "linear"), "anneal_strategy must be 'cos' or 'linear'")
        most = 0.5 if self.three_phase else 1
        _expect(0 <= self.phase_pct < most, f"phase_pct must be at least 0 and below {most}")
        return self.max_learning_rate / self.divide_factor

    def get_lr(self) -> float:
        _expect(self.last_epoch <= self.total_steps, f"the schedule ends after {self.total_steps} steps")
        peak = self.phase_pct * self.total_steps - 1
        corners = [(0.0, self.base_lr), (peak, self.max_learning_rate)]
        corners += [(2 * peak, self.base_lr)] * self.three_phase
        corners.append((self.total_steps - 1, self.end_learning_rate))
        while len(corners) > 2 and (self.last_epoch > corners[1][0] or corners[1][0] == corners[0][0]):
            del corners[0]
        (start, first), (end, last) = corners[:2]
        anneal = _cosine if self.anneal_strategy == "cos" else _linear
        return anneal(first, last, (self.last_epoch - start) / (end - start))


@dataclass(eq=False)
class ReduceOnPlateau(LRScheduler):
    """Multiplies by `factor` once the metric has not improved for more than `patience` epochs."""

    learning_rate: float
    mode: str = "min"
    factor: float = 0.1
    patience: int = 10
    threshold: float = 1e-4
    threshold_mode: str = "rel"
    cooldown: int = 0
    min_lr: float = 0
    epsilon: float = 1e-8
    verbose: bool = False
    keys = ("cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr")

    def __post_init__(self) -> None:
        _expect(self.mode in ("min", "max"), "mode must be 'min' or 'max'")
        _expect(self.threshold_mode in ("rel", "abs"), "threshold_mode must be 'rel' or 'abs'")
        _expect(self.factor < 1, f"factor must be below 1, not {self.factor}")
        self._start(self.learning_rate, 0, self.verbose)
        self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None

    @conversion.eager_only
    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        metric = np.asarray(metrics).item()
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self._improves(metric):
            self.best, self.num_bad_epochs = metric, 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            if self.last_lr - (lower := max(self.last_lr * self.factor, self.min_lr)) > self.epsilon:
                self._announce(lower)

    def _improves(self, metric: float) -> bool:
        if self.best is None:
            return True
        margin = self.threshold * (self.best if self.threshold_mode == "rel" else 1)
        return metric < self.best - margin if self.mode == "min" else metric > self.best + margin
