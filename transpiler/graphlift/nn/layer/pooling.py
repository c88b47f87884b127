"""Pooling Layers."""

from __future__ import annotations

from typing import Any

from ...tensor.core import Tensor
from ..functional.adaptive_pooling import adaptive_avg_pool, adaptive_max_pool, fractional_max_pool
from ..functional.pooling import avg_pool, lp_pool, max_pool, max_unpool
from .layers import Layer
from .spellings import also_spelt


class _Pool(Layer):
    """The subclasses for each rank set `_rank`. A `data_format` says only where the channels are."""

    _rank: int


class _Sliding(_Pool):
    _shown = ("ksize", "stride", "padding")

    def __init__(self, kernel_size: Any, stride: Any, padding: Any, data_format: str) -> None:
        super().__init__()
        self.ksize, self.stride, self.padding, self.data_format = kernel_size, stride, padding, data_format

    @property
    def kernel_size(self) -> Any:
        return self.ksize


class _MaxPool(_Sliding):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format)
        self.return_mask, self.ceil_mode = return_mask, ceil_mode

    def forward(self, x: Tensor) -> Any:
        return max_pool(
            self._rank,
            x,
            self.ksize,
            self.stride,
            self.padding,
            self.return_mask,
            self.ceil_mode,
            self.data_format,
        )


class _AvgPool(_Sliding):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format)
        self.ceil_mode, self.exclusive, self.divisor = ceil_mode, exclusive, divisor_override

    def forward(self, x: Tensor) -> Tensor:
        options = (self.ceil_mode, self.exclusive, self.divisor, self.data_format)
        return avg_pool(self._rank, x, self.ksize, self.stride, self.padding, *options)


class _LPPool(_Sliding):
    def __init__(
        self,
        norm_type: float,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format)
        self.norm_type, self.ceil_mode = float(norm_type), ceil_mode

    def forward(self, x: Tensor) -> Tensor:
        return lp_pool(
            self._rank,
            x,
            self.norm_type,
            self.ksize,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.data_format,
        )


class _MaxUnPool(_Sliding):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCHW",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format)
        self.output_size = output_size

    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return max_unpool(
            self._rank, x, indices, self.ksize, self.stride, self.padding, self.data_format, self.output_size
        )


class _Adaptive(_Pool):
    _shown = ("_output_size",)
    _output_size: Any

    @property
    def output_size(self) -> Any:
        return self._output_size


class _AdaptiveAvgPool(_Adaptive):
    def __init__(self, output_size: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self._output_size, self._data_format = output_size, data_format

    def forward(self, x: Tensor) -> Tensor:
        return adaptive_avg_pool(self._rank, x, self._output_size, self._data_format)


class _AdaptiveMaxPool(_Adaptive):
    @also_spelt(return_indices="return_mask")
    def __init__(self, output_size: Any, return_mask: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._output_size, self._return_mask = output_size, return_mask

    def forward(self, x: Tensor) -> Any:
        return adaptive_max_pool(self._rank, x, self._output_size, self._return_mask)


class _FractionalMaxPool(_AdaptiveMaxPool):
    def __init__(
        self,
        output_size: Any,
        kernel_size: Any = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(output_size, return_mask)
        self._kernel_size, self._random_u = kernel_size, random_u

    def forward(self, x: Tensor) -> Any:
        return fractional_max_pool(
            self._rank, x, self._output_size, self._kernel_size, self._random_u, self._return_mask
        )


class AvgPool1D(_AvgPool):
    _rank = 1

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, exclusive)


class AvgPool2D(_AvgPool):
    _rank = 2


class AvgPool3D(_AvgPool):
    _rank = 3


class MaxPool1D(_MaxPool):
    _rank = 1


class MaxPool2D(_MaxPool):
    _rank = 2


class MaxPool3D(_MaxPool):
    _rank = 3


class LPPool1D(_LPPool):
    _rank = 1


class LPPool2D(_LPPool):
    _rank = 2


class MaxUnPool1D(_MaxUnPool):
    _rank = 1


class MaxUnPool2D(_MaxUnPool):
    _rank = 2


class MaxUnPool3D(_MaxUnPool):
    _rank = 3


class AdaptiveAvgPool1D(_AdaptiveAvgPool):
    _rank = 1


class AdaptiveAvgPool2D(_AdaptiveAvgPool):
    _rank = 2


class AdaptiveAvgPool3D(_AdaptiveAvgPool):
    _rank = 3


class AdaptiveMaxPool1D(_AdaptiveMaxPool):
    _rank = 1


class AdaptiveMaxPool2D(_AdaptiveMaxPool):
    _rank = 2


class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    _rank = 3


class FractionalMaxPool2D(_FractionalMaxPool):
    _rank = 2


class FractionalMaxPool3D(_FractionalMaxPool):
    _rank = 3
