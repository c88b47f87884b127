"""Layers and the functions behind them, under Paddle's names."""

from ..tensor.parameter import Parameter
from . import functional, initializer, layer
from .layer import *
from .parameters import ParamAttr, create_parameter
