"""Runs the user's model eagerly, on the flat inputs of its Program."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from graphlift_runtime.storage import Method, Slot, leaves, map_leaves

from ..jit import enable_to_static
from ..tensor.core import Tensor, as_tensor, setting
from ..tracing.spec import InputSpec
from .targets import Target


class PlainModel:
    def __init__(self, target: Target, method: Method) -> None:
        self._target = target
        self._order = [leaf.index for _, leaf in leaves(method.inputs) if isinstance(leaf, Slot)]

    def __call__(self, inputs: list[np.ndarray]) -> Any:
        """The result, with arrays for its tensors."""
        tensors = (as_tensor(inputs[index]) for index in self._order)
        arguments = map_leaves(
            self._target.input_spec,
            lambda leaf: next(tensors) if isinstance(leaf, InputSpec | Tensor) else leaf,
        )
        enable_to_static(False)
        try:
            with setting(grad_enabled=False):
                result = self._target.callable(*arguments)
        finally:
            enable_to_static(True)
        return map_leaves(result, _as_exported)


def _as_exported(leaf: Any) -> Any:
    if dataclasses.is_dataclass(leaf):
        fields = {field.name: getattr(leaf, field.name) for field in dataclasses.fields(leaf)}
        return map_leaves(fields, _as_exported)
    return leaf.numpy() if isinstance(leaf, Tensor) else leaf
