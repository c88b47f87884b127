"""Convolution Layers. The 1-D, 2-D and 3-D ones differ in rank, and in Paddle's order of arguments."""

from __future__ import annotations

import math
from typing import Any

from ...tensor.core import Tensor
from ..functional.axes import check_choice, is_channels_last
from ..functional.conv import conv, conv_transpose
from ..functional.padding import pad
from ..functional.windows import per_axis
from ..initializer import Normal
from .layers import Layer

FORMATS = {1: "NCL", 2: "NCHW", 3: "NCDHW"}


class _ConvNd(Layer):
    _rank: int
    _shown = ("_in_channels", "_out_channels", "_kernel_size", "_stride", "_padding", "_dilation", "_groups")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        groups: int,
        data_format: str | None,
    ) -> None:
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(f"{in_channels} and {out_channels} channels do not split into {groups} groups")
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = list(per_axis(kernel_size, self._rank, "kernel_size"))
        self._stride = list(per_axis(stride, self._rank, "stride"))
        self._dilation = list(per_axis(dilation, self._rank, "dilation"))
        self._padding = padding
        self._data_format = data_format or FORMATS[self._rank]
        self._channel_dim = self._rank + 1 if is_channels_last(self._data_format) else 1

    def _create_weights(
        self, weight_attr: Any, bias_attr: Any, dtype: Any = None, transposed: bool = False
    ) -> None:
        if weight_attr is False:
            raise ValueError("a convolution needs a weight: weight_attr cannot be False")
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        inputs, outputs, window = self._in_channels, self._out_channels, self._kernel_size
        channels = [inputs, outputs // self._groups] if transposed else [outputs, inputs // self._groups]
        initializer = None if transposed else Normal(0.0, math.sqrt(2 / max(math.prod(window) * inputs, 1)))
        self.weight = self.create_parameter(channels + window, weight_attr, dtype, False, initializer)
        self.bias = self.create_parameter([outputs], bias_attr, dtype, is_bias=True)


class _Conv(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
        *,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format
        )
        check_choice("padding_mode", padding_mode, "zeros", "reflect", "replicate", "circular")
        if padding_mode != "zeros" and not isinstance(padding, int):
            raise TypeError(f"with padding_mode={padding_mode!r} the padding must be one int, not {padding}")
        self._padding_mode = padding_mode
        self._create_weights(weight_attr, bias_attr if bias else False, dtype)

    def forward(self, x: Tensor) -> Tensor:
        padding, layout = self._padding, self._data_format
        if self._padding_mode != "zeros":
            x, padding = pad(x, [padding] * (2 * self._rank), self._padding_mode, data_format=layout), 0
        return conv(
            self._rank, x, self.weight, self.bias, self._stride, padding, self._dilation, self._groups, layout
        )


class Conv1D(_Conv):
    _rank = 1


class Conv2D(_Conv):
    _rank = 2


class Conv3D(_Conv):
    _rank = 3


class _ConvTranspose(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format
        )
        self.output_padding = output_padding
        self._create_weights(weight_attr, bias_attr, transposed=True)

    def forward(self, x: Tensor, output_size: Any = None) -> Tensor:
        return conv_transpose(
            self._rank,
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            self.output_padding if output_size is None else 0,
            self._dilation,
            self._groups,
            output_size,
            self._data_format,
        )


class Conv1DTranspose(_ConvTranspose):
    _rank = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        geometry = (kernel_size, stride, padding, output_padding, dilation)
        super().__init__(in_channels, out_channels, *geometry, groups, weight_attr, bias_attr, data_format)


class Conv2DTranspose(_ConvTranspose):
    _rank = 2


class Conv3DTranspose(_ConvTranspose):
    _rank = 3
