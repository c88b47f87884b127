"""`graphlift run`: a model's outputs as named arrays."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from graphlift_runtime.storage import distinct_names, leaves, staged


def flattened(outputs: dict[str, Any]) -> dict[str, np.ndarray]:
    """The items of a list are `name.0`, `name.1` and so on."""
    found = list(leaves(outputs))
    names = distinct_names(".".join(map(str, path)) for path, _ in found)
    return {name: array for name, (_, array) in zip(names, found)}


def write_npz(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Not `np.savez`, which takes an output called `file` for its own argument."""
    with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
