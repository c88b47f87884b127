"""Paddle's GPU kernels for quantised weights. Model files import them whether they use them or not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn


def _gpu_only(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(f"graphlift does not have nn.quant.{name}: it needs a GPU")

    return refuse


llm_int8_linear = _gpu_only("llm_int8_linear")
weight_dequantize = _gpu_only("weight_dequantize")
weight_only_linear = _gpu_only("weight_only_linear")
weight_quantize = _gpu_only("weight_quantize")
