"""Layers and the functions behind them, under Paddle's names."""

from typing import Any as _Any

from ..tensor.parameter import Parameter
from . import decode, functional, init, initializer, layer, quant, utils
from .clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from .decode import BeamSearchDecoder, dynamic_decode
from .layer import *
from .layer import loss
from .parameters import ParamAttr, create_parameter

# PyTorch's spellings, which Paddle has too.
Module, ModuleList, ModuleDict, SiLU = layer.Layer, layer.LayerList, layer.LayerDict, layer.Silu
HuberLoss = layer.SmoothL1Loss
_FAMILIES = (
    "Conv",
    "AdaptiveMaxPool",
    "LPPool",
    "ConstantPad",
    "CircularPad",
    "ReflectionPad",
    "ReplicationPad",
)
globals().update({f"{name[:-1]}d": kind for name, kind in vars(layer).items() if name[:-2] in _FAMILIES})


def __getattr__(name: str) -> _Any:
    raise AttributeError(f"graphlift does not have 'paddle.nn.{name}'; docs/api.md lists what it has")
