"""Rules for the first values of parameters. Calling one on a tensor overwrites the tensor."""

from __future__ import annotations

import math
import statistics
from typing import Any

import numpy as np

from ..conversion import eager_only
from ..tensor import random
from ..tensor.core import Tensor, assign, setting, wrap

Shape = tuple[int, ...]
_CONVS = [form.format(n) for form in ("conv{}d", "conv{}d_transpose", "conv_transpose{}d") for n in (1, 2, 3)]


class Initializer:
    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        raise NotImplementedError

    @eager_only
    def __call__(self, param: Tensor, block: Any = None) -> None:
        self.forward(param, block)

    def forward(self, param: Any, block: Any = None) -> None:
        values = self.values(param.dims, param.np_dtype)
        with setting(grad_enabled=False):
            assign(param, wrap(np.asarray(values, param.np_dtype, order="C")))


def _generator() -> np.random.Generator:
    """NumPy draws large arrays fastest. Its seed comes from the stream that `seed` sets."""
    return np.random.default_rng(random.randint(0, 2**24, [3]).tolist())


def _drawn_dtype(dtype: np.dtype) -> Any:
    return np.float64 if dtype == np.float64 else np.float32


def _fans(shape: Shape) -> tuple[int, int]:
    """The inputs to a unit and the outputs from one: a matrix is `[in, out]`, filters `[out, in, ...]`."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the deviation of weights that keeps a signal's size through `nonlinearity`."""
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2)), "selu": 0.75}
    if nonlinearity not in (*gains, "linear", "sigmoid", *_CONVS):
        raise ValueError(f"no gain is known for {nonlinearity!r}")
    return gains.get(nonlinearity, 1)


class Constant(Initializer):
    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        return np.full(shape, self._value, dtype)


class Assign(Initializer):
    """Gives the tensor these values, and their shape."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self._value = np.array(value)

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        return self._value.astype(dtype)


class Uniform(Initializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        if low > high:
            raise ValueError(f"low must not exceed high: {low} and {high}")
        self._low, self._high = float(low), float(high)

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        return _generator().random(shape, _drawn_dtype(dtype)) * (self._high - self._low) + self._low


class Normal(Initializer):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std_dev = float(mean), float(std)

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        return _generator().standard_normal(shape, _drawn_dtype(dtype)) * self._std_dev + self._mean


class TruncatedNormal(Normal):
    """Normal draws that lie between `a` and `b`."""

    def __init__(
        self, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, name: str | None = None
    ) -> None:
        super().__init__(mean, std)
        if not a < b:
            raise ValueError(f"a must be less than b: {a} and {b}")
        self._a, self._b = a, b

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        values = np.asarray(super().values(shape, dtype))
        outside = (values < self._a) | (values > self._b)
        if self._std_dev and outside.any():
            # Those are drawn again, through the inverse of the distribution function.
            normal = statistics.NormalDist(self._mean, self._std_dev)
            shares = _generator().uniform(normal.cdf(self._a), normal.cdf(self._b), outside.sum())
            values[outside] = [normal.inv_cdf(share) for share in shares.clip(1e-300, 1 - 1e-16).tolist()]
        return values.clip(self._a, self._b)


class _Scaled(Initializer):
    """Draws around zero, with a deviation that depends on the shape."""

    _uniform = False

    def deviation(self, fan_in: int, fan_out: int) -> float:
        raise NotImplementedError

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        deviation = self.deviation(*_fans(shape)) if math.prod(shape) else 0
        limit = deviation * math.sqrt(3)
        return (Uniform(-limit, limit) if self._uniform else Normal(0, deviation)).values(shape, dtype)


class XavierNormal(_Scaled):
    def __init__(
        self,
        fan_in: int | None = None,
        fan_out: int | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def deviation(self, fan_in: int, fan_out: int) -> float:
        return self._gain * math.sqrt(2 / ((self._fan_in or fan_in) + (self._fan_out or fan_out)))


class XavierUniform(XavierNormal):
    _uniform = True


class KaimingNormal(_Scaled):
    def __init__(
        self,
        fan_in: int | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out") or (mode == "fan_out" and fan_in is not None):
            raise ValueError(f"mode must be 'fan_in', or 'fan_out' with no fan_in given, not {mode!r}")
        self._fan_in, self._mode, self._gain = fan_in, mode, calculate_gain(nonlinearity, negative_slope)

    def deviation(self, fan_in: int, fan_out: int) -> float:
        return self._gain / math.sqrt(fan_out if self._mode == "fan_out" else self._fan_in or fan_in)


class KaimingUniform(KaimingNormal):
    _uniform = True


class Orthogonal(Initializer):
    """Orthonormal rows, or columns if those are fewer, with the axes after the first taken as one."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        if len(shape) < 2:
            raise ValueError(f"an orthogonal tensor needs two axes or more, not shape {list(shape)}")
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = np.linalg.qr(_generator().standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(np.diag(r)) * self._gain
        return (q.T if rows < columns else q).reshape(shape)


class Dirac(Initializer):
    """Filters that pass each input channel through."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self._groups = groups

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        if len(shape) not in (3, 4, 5) or shape[0] % self._groups:
            raise ValueError(f"shape {list(shape)} is not that of filters in {self._groups} groups")
        filters = np.zeros(shape, dtype)
        identity = np.eye(shape[0] // self._groups, shape[1])
        centre: Any = (..., *[width // 2 for width in shape[2:]])
        filters[centre] = np.tile(identity, (self._groups, 1))
        return filters


class Bilinear(Initializer):
    """Filters with which a transposed convolution interpolates."""

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise ValueError(f"shape {list(shape)} is not that of square filters")
        factor = math.ceil(shape[3] / 2)
        ramp = 1 - np.abs(np.arange(shape[3]) / factor - (2 * factor - 1 - factor % 2) / (2 * factor))
        return np.tile(np.outer(ramp, ramp), (*shape[:2], 1, 1))


global_initializers: dict[str, Initializer | None] = {"weight": None, "bias": None}


@eager_only
def set_global_initializer(weight_init: Initializer | None, bias_init: Initializer | None = None) -> None:
    """Use these in place of each Layer's own defaults. A `ParamAttr` still comes first."""
    global_initializers.update(weight=weight_init, bias=bias_init)
