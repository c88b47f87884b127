"""The detection operators as Layers."""

from __future__ import annotations

from typing import Any

from ..nn import BatchNorm2D, Conv2D, Layer, ReLU, Sequential
from ..nn.layer.conv import _ConvNd
from ..tensor.core import Tensor
from .sampling import deform_conv2d, roi_align, roi_pool


class DeformConv2D(_ConvNd):
    _rank = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, "NCHW")
        self._deformable_groups = deformable_groups
        self._create_weights(weight_attr, bias_attr)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        geometry = (self._stride, self._padding, self._dilation, self._deformable_groups, self._groups)
        return deform_conv2d(x, offset, self.weight, self.bias, *geometry, mask)


class _RegionPool(Layer):
    _shown = ("_output_size", "_spatial_scale")

    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale


class RoIAlign(_RegionPool):
    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned)


class RoIPool(_RegionPool):
    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class ConvNormActivation(Sequential):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: Any = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Any = BatchNorm2D,
        activation_layer: Any = ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        padding = (kernel_size - 1) // 2 * dilation if padding is None else padding
        has_bias = norm_layer is None if bias is None else bias
        super().__init__(
            Conv2D(
                in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias_attr=has_bias
            )
        )
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(activation_layer())
