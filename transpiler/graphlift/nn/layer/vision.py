"""Layers that pad, resize or rearrange images."""

from __future__ import annotations

from typing import Any

from ...tensor.core import Tensor
from .. import functional as F
from .layers import Layer
from .spellings import also_spelt


class _Pad(Layer):
    _rank: int
    _shown = ("padding", "_mode", "value")

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.padding = [padding] * (2 * self._rank) if isinstance(padding, int) else padding
        self._mode, self.value, self._data_format = mode, value, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.pad(x, self.padding, self._mode, self.value, self._data_format)


class _ConstantPad(_Pad):
    def __init__(
        self, padding: Any, value: float, data_format: str | None = None, name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)


class _PadInMode(_Pad):
    def __init__(self, padding: Any, data_format: str | None = None, name: str | None = None) -> None:
        super().__init__(padding, self._mode, 0.0, data_format)


class Pad1D(_Pad):
    _rank = 1


class Pad2D(_Pad):
    _rank = 2


class Pad3D(_Pad):
    _rank = 3


class ConstantPad1D(_ConstantPad):
    _rank = 1


class ConstantPad2D(_ConstantPad):
    _rank = 2


class ConstantPad3D(_ConstantPad):
    _rank = 3


class ZeroPad1D(_PadInMode):
    _rank, _mode = 1, "constant"


class ZeroPad2D(_PadInMode):
    _rank, _mode = 2, "constant"


class ZeroPad3D(_PadInMode):
    _rank, _mode = 3, "constant"


class ReflectionPad1D(_PadInMode):
    _rank, _mode = 1, "reflect"


class ReflectionPad2D(_PadInMode):
    _rank, _mode = 2, "reflect"


class ReflectionPad3D(_PadInMode):
    _rank, _mode = 3, "reflect"


class ReplicationPad1D(_PadInMode):
    _rank, _mode = 1, "replicate"


class ReplicationPad2D(_PadInMode):
    _rank, _mode = 2, "replicate"


class ReplicationPad3D(_PadInMode):
    _rank, _mode = 3, "replicate"


class CircularPad1D(_PadInMode):
    _rank, _mode = 1, "circular"


class CircularPad2D(_PadInMode):
    _rank, _mode = 2, "circular"


class CircularPad3D(_PadInMode):
    _rank, _mode = 3, "circular"


class Upsample(Layer):
    _shown = ("size", "scale_factor", "mode", "align_corners", "align_mode", "recompute_scale_factor")

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.align_mode, self.data_format = align_corners, align_mode, data_format
        self.recompute_scale_factor = recompute_scale_factor

    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.align_mode,
            self.data_format,
            self.recompute_scale_factor,
        )


class UpsamplingNearest2D(Upsample):
    def __init__(
        self, size: Any = None, scale_factor: Any = None, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(size, scale_factor, "nearest", False, data_format=data_format)


class UpsamplingBilinear2D(Upsample):
    def __init__(
        self, size: Any = None, scale_factor: Any = None, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True, data_format=data_format)


class PixelShuffle(Layer):
    _shown = ("_upscale_factor",)

    def __init__(self, upscale_factor: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self._upscale_factor, self._data_format = upscale_factor, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(x, self._upscale_factor, self._data_format)


class PixelUnshuffle(Layer):
    _shown = ("_downscale_factor",)

    def __init__(self, downscale_factor: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self._downscale_factor, self._data_format = downscale_factor, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_unshuffle(x, self._downscale_factor, self._data_format)


class ChannelShuffle(Layer):
    _shown = ("_groups",)

    def __init__(self, groups: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self._groups, self._data_format = groups, data_format

    def forward(self, x: Tensor) -> Tensor:
        return F.channel_shuffle(x, self._groups, self._data_format)


class Unfold(Layer):
    _shown = ("kernel_sizes", "dilations", "paddings", "strides")

    def __init__(
        self,
        kernel_sizes: Any,
        dilations: Any = 1,
        paddings: Any = 0,
        strides: Any = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.kernel_sizes, self.dilations, self.paddings = kernel_sizes, dilations, paddings
        self.strides = strides

    def forward(self, x: Tensor) -> Tensor:
        return F.unfold(x, self.kernel_sizes, self.strides, self.paddings, self.dilations)


class Fold(Layer):
    _shown = ("output_sizes", "kernel_sizes", "dilations", "paddings", "strides")

    @also_spelt(
        output_size="output_sizes",
        kernel_size="kernel_sizes",
        stride="strides",
        padding="paddings",
        dilation="dilations",
    )
    def __init__(
        self,
        output_sizes: Any,
        kernel_sizes: Any,
        dilations: Any = 1,
        paddings: Any = 0,
        strides: Any = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.output_sizes, self.kernel_sizes, self.dilations = output_sizes, kernel_sizes, dilations
        self.paddings, self.strides = paddings, strides

    def forward(self, x: Tensor) -> Tensor:
        return F.fold(x, self.output_sizes, self.kernel_sizes, self.strides, self.paddings, self.dilations)
