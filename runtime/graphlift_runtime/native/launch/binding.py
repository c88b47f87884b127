"""All that it takes to load a Program's machine code and give it its weights."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphlift_runtime.native.launch.layouts import aligned
from graphlift_runtime.native.launch.preparing import Share

ENTRY = "entry"


@dataclass
class Binding:
    """It is kept on disk beside the code, so that a later process need not plan the Program again."""

    recipe: str
    shares: list[Share]
    # For each symbol that the weights define: which weight, which axis.
    sizes: list[tuple[int, int]]
    constants: list[np.ndarray]
    # For each matrix that is also kept transposed: its position among those, its columns, and the copy's.
    transposes: list[tuple[int, int, int]]
    # Of the inputs, then of the results.
    dtypes: list[str]
    is_written: list[bool]

    def arrays(self, prepared: Iterable[np.ndarray]) -> list[np.ndarray]:
        """What the code reads on every call, given the results of the shares."""
        arrays = [*prepared, *(aligned(array, array.dtype) for array in self.constants)]
        for position, columns, pitch in self.transposes:
            matrix = arrays[position].reshape(-1, columns).T
            arrays.append(aligned(np.pad(matrix, [(0, 0), (0, pitch - matrix.shape[1])]), matrix.dtype))
        return arrays
