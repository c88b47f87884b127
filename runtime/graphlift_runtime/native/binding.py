"""All that it takes to load a Program's machine code and give it its weights."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphlift_runtime.ir import Program
from graphlift_runtime.native.dense.packing import aligned_empty
from graphlift_runtime.native.loops.weight_layout import Transposed
from graphlift_runtime.native.pipeline import Plan
from graphlift_runtime.native.recipe import recipe_of
from graphlift_runtime.native.support.workspace import ALIGNMENT


@dataclass
class Binding:
    """It is kept on disk beside the code, so that a later process need not plan the Program again."""

    recipe: str
    prepare: Program
    # For each symbol that the weights define: which weight, which axis.
    sizes: list[tuple[int, int]]
    constants: list[np.ndarray]
    # Each with the position of its source among the weights and constants.
    transposes: list[tuple[int, Transposed]]
    # Of the inputs, then of the results.
    dtypes: list[str]
    is_written: list[bool]

    @staticmethod
    def of(plan: Plan) -> Binding:
        prepare, main, lowered = plan
        positions = {buffer: position for position, buffer in enumerate(lowered.bound)}
        inputs, written = lowered.inputs.tensors, set(lowered.in_place.results.values())
        return Binding(
            recipe_of(main),
            prepare,
            list(lowered.weights.symbols.values()),
            list(lowered.constants.values()),
            [(positions[copy.source], copy) for copy in lowered.transposes],
            [tensor.buffer.dtype.name for tensor in (*inputs, *lowered.body.results)],
            [position in written for position in range(len(inputs))],
        )

    def arrays(self, prepared: Iterable[np.ndarray]) -> list[np.ndarray]:
        """What the code reads on every call, given the outputs of `prepare`."""
        arrays = [
            _aligned(array, value.dtype) if value.node else np.require(array, value.dtype, ["C", "A"])
            for array, value in zip(prepared, self.prepare.outputs)
        ]
        arrays += [_aligned(array, array.dtype) for array in self.constants]
        return arrays + [_aligned(copy.of(arrays[at]), copy.source.dtype) for at, copy in self.transposes]


def _aligned(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`array`, row-major and at the start of a cache line."""
    if array.flags.c_contiguous and array.dtype == dtype and array.ctypes.data % ALIGNMENT == 0:
        return array
    aligned = aligned_empty(array.shape, dtype)
    aligned[...] = array
    return aligned
