"""Normalisation Layers."""

from __future__ import annotations

import math
from typing import Any

from graphlift_runtime.ir import FLOAT16, FLOAT32

from ...conversion import eager_only
from ...tensor.core import Tensor, default_dtype, to_dtype
from .. import functional as F
from ..functional.axes import is_channels_last
from ..functional.norm import spectral_normalize
from ..initializer import Constant, Normal
from ..parameters import ParamAttr
from .layers import Layer
from .spellings import also_spelt


def _scale_and_shift(layer: Layer, size: int, weight_attr: Any, bias_attr: Any, dtype: Any = None) -> Any:
    weight = layer.create_parameter([size], weight_attr, dtype, default_initializer=Constant(1.0))
    return weight, layer.create_parameter([size], bias_attr, dtype, is_bias=True)


def _check_rank(layer: Any, x: Tensor) -> None:
    if layer._ranks and x.ndim not in layer._ranks:
        ranks = " or ".join([str(rank) for rank in layer._ranks])
        raise ValueError(f"{type(layer).__name__} takes an input of rank {ranks}, not {x.ndim}")


class _BatchNormBase(Layer):
    _ranks: tuple[int, ...] = ()
    _default_format = "NCHW"
    _shown = ("_num_features", "_momentum", "_epsilon")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._weight_attr, self._bias_attr, self._name = weight_attr, bias_attr, name
        self._data_format, self._use_global_stats = data_format or self._default_format, use_global_stats
        _create_batch_state(
            self, weight_attr, default_dtype(), name and f"{name}_mean", name and f"{name}_variance"
        )

    def forward(self, input: Tensor) -> Tensor:
        _check_rank(self, input)
        return _batch_norm(self, input, self._data_format, self._use_global_stats)


def _create_batch_state(layer: Any, weight_attr: Any, dtype: Any, mean_name: Any, variance_name: Any) -> None:
    dtype = FLOAT32 if to_dtype(dtype) == FLOAT16 else to_dtype(dtype)
    layer._dtype, size = dtype.name, layer._num_features
    layer.weight, layer.bias = _scale_and_shift(layer, size, weight_attr, layer._bias_attr, dtype)
    layer._mean = layer.create_parameter([size], ParamAttr(mean_name, Constant(0.0), trainable=False), dtype)
    layer._variance = layer.create_parameter(
        [size], ParamAttr(variance_name, Constant(1.0), trainable=False), dtype
    )


def _batch_norm(layer: Any, x: Tensor, data_format: str, use_global_stats: bool | None) -> Tensor:
    state = (layer._mean, layer._variance, layer.weight, layer.bias)
    return F.batch_norm(
        x, *state, layer.training, layer._momentum, layer._epsilon, data_format, use_global_stats
    )


class BatchNorm1D(_BatchNormBase):
    _ranks, _default_format = (2, 3), "NCL"


class BatchNorm2D(_BatchNormBase):
    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    _ranks, _default_format = (5,), "NCDHW"


class SyncBatchNorm(_BatchNormBase):
    """In one process, this is plain batch normalisation."""

    @classmethod
    @eager_only
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """`layer` with each batch norm replaced by a SyncBatchNorm that shares its state."""
        if isinstance(layer, _BatchNormBase):
            options = (layer._momentum, layer._epsilon, False, False, layer._data_format)
            synced = cls(layer._num_features, *options).train(layer.training)
            for name in ("weight", "bias", "_mean", "_variance"):
                setattr(synced, name, getattr(layer, name))
            synced._parameters.move_to_end("_mean")
            synced._parameters.move_to_end("_variance")
            return synced
        for name, child in layer.named_children():
            layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer


class BatchNorm(Layer):
    """Batch normalisation for an input of any rank, followed by the activation named `act`."""

    _shown = ("_num_features", "_momentum", "_epsilon", "_act")

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: Any = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__()
        self._num_features, self._momentum, self._epsilon = num_channels, momentum, epsilon
        self._param_attr, self._bias_attr, self._act = param_attr, bias_attr, act
        self._data_layout, self._is_test, self.training = data_layout, is_test, not is_test
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        _create_batch_state(self, param_attr, dtype, moving_mean_name, moving_variance_name)

    def forward(self, input: Tensor) -> Tensor:
        is_frozen = self._use_global_stats or not (self.training or self._trainable_statistics)
        out = _batch_norm(self, input, self._data_layout, is_frozen)
        # This Layer takes the names of Paddle's kernels, such as `hard_swish`.
        return out if self._act is None else getattr(F, self._act.replace("hard_", "hard"))(out)


class _InstanceNormBase(Layer):
    _ranks: tuple[int, ...] = ()
    _shown = ("_num_features", "_epsilon")

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.scale, self.bias = _scale_and_shift(self, num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        _check_rank(self, input)
        return F.instance_norm(
            input, None, None, self.scale, self.bias, eps=self._epsilon, data_format=self._data_format
        )


class InstanceNorm1D(_InstanceNormBase):
    _ranks = (2, 3)


class InstanceNorm2D(_InstanceNormBase):
    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    _ranks = (5,)


class LayerNorm(Layer):
    _shown = ("_normalized_shape", "_epsilon")

    @also_spelt(eps="epsilon")
    def __init__(
        self,
        normalized_shape: Any,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        is_sequence = isinstance(normalized_shape, list | tuple)
        self._normalized_shape = list(normalized_shape) if is_sequence else [normalized_shape]
        self._epsilon = epsilon
        self._weight_attr = weight_attr if elementwise_affine else False
        self._bias_attr = bias_attr if elementwise_affine and bias else False
        size = math.prod(self._normalized_shape)
        self.weight, self.bias = _scale_and_shift(self, size, self._weight_attr, self._bias_attr, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)


class GroupNorm(Layer):
    _shown = ("_num_groups", "_num_channels", "_epsilon")

    @also_spelt(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self._num_groups, self._num_channels, self._epsilon = num_groups, num_channels, epsilon
        self._data_format = "NHWC" if is_channels_last(data_format) else "NCHW"
        self._weight_attr = weight_attr if affine else False
        self._bias_attr = bias_attr if affine else False
        self.weight, self.bias = _scale_and_shift(
            self, num_channels, self._weight_attr, self._bias_attr, dtype
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format)


class LocalResponseNorm(Layer):
    _shown = ("size", "alpha", "beta", "k")

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k, self.data_format = size, alpha, beta, k, data_format

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k, self.data_format)


class SpectralNorm(Layer):
    """Divides a weight by an estimate of its largest singular value."""

    def __init__(
        self,
        weight_shape: Any,
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._weight_shape, self._dim, self._power_iters, self._epsilon = (
            list(weight_shape),
            dim,
            power_iters,
            eps,
        )
        rows, attr = weight_shape[dim], ParamAttr(initializer=Normal(), trainable=False)
        self.weight_u = self.create_parameter([rows], attr, dtype)
        self.weight_v = self.create_parameter([math.prod(weight_shape) // rows], attr, dtype)

    def forward(self, x: Tensor) -> Tensor:
        return spectral_normalize(
            x, self.weight_u, self.weight_v, self._dim, self._power_iters, self._epsilon
        )[0]
