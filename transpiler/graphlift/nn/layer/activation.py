"""Activation functions as Layers."""

from __future__ import annotations

from typing import Any

from ...tensor.core import Tensor
from .. import functional as F
from ..functional.activation import SELU_ALPHA, SELU_SCALE
from ..initializer import Constant
from .layers import Layer
from .spellings import also_spelt


class _Plain(Layer):
    """An activation without settings."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()


class ReLU(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class Sigmoid(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Tanh(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class Hardsigmoid(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class Hardswish(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class LogSigmoid(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


class Mish(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


class Softsign(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


class Swish(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Tanhshrink(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)


class Softmax2D(_Plain):
    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, -3)


class CELU(Layer):
    _shown = ("_alpha",)

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, self._alpha)


class ELU(Layer):
    _shown = ("_alpha",)

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)


class GELU(Layer):
    _shown = ("_approximate",)

    def __init__(self, approximate: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)


class GLU(Layer):
    _shown = ("_axis",)

    @also_spelt(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.glu(x, self._axis)


class Hardshrink(Layer):
    _shown = ("_threshold",)

    @also_spelt(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.hardshrink(x, self._threshold)


class Hardtanh(Layer):
    _shown = ("_min", "_max")

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._min, self._max = min, max

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)


class LeakyReLU(Layer):
    _shown = ("_negative_slope",)

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)


class LogSoftmax(Layer):
    _shown = ("_axis",)

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)


class Maxout(Layer):
    _shown = ("_groups", "_axis")

    def __init__(self, groups: Any, axis: int = 1, name: str | None = None) -> None:
        super().__init__()
        self._groups, self._axis = groups, axis

    def forward(self, x: Tensor) -> Tensor:
        return F.maxout(x, self._groups, self._axis)


class SELU(Layer):
    _shown = ("_scale", "_alpha")

    def __init__(self, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None) -> None:
        super().__init__()
        self._scale, self._alpha = scale, alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x, self._scale, self._alpha)


class Silu(Layer):
    _shown = ("_inplace",)

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)


class Softmax(Layer):
    _shown = ("_axis",)

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


class Softplus(Layer):
    _shown = ("_beta", "_threshold")

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__()
        self._beta, self._threshold = beta, threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)


class Softshrink(Layer):
    _shown = ("_threshold",)

    @also_spelt(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.softshrink(x, self._threshold)


class ThresholdedReLU(Layer):
    _shown = ("_threshold", "_value")

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__()
        self._threshold, self._value = threshold, value

    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, self._threshold, self._value)


class RReLU(Layer):
    _shown = ("_lower", "_upper")

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__()
        self._lower, self._upper = lower, upper

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)


class PReLU(Layer):
    _shown = ("_num_parameters", "_init")

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_parameters, self._init, self._data_format = num_parameters, init, data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)
