"""Writes a Model as ONNX. Importing a module of mappings fills its part of `table.MAPPINGS`."""

from . import arithmetic, control, dense, indexing, layout, reductions
from .write import write_onnx
