"""Reads the inference models that Paddle 3 saves. Each module of ops fills its part of `table.RULES`."""

from . import arithmetic, arrays, creation, detection, indexing, layers, linalg, losses, recurrent, shapes
from .reader import read_paddle_model
