"""Finds the model that a path names, in graphlift's format or in Paddle's."""

from __future__ import annotations

import os
from pathlib import Path

from .errors import ModelError
from .storage import SUFFIX, Model, read_model

PADDLE_SUFFIXES = (".json", ".pdmodel")
MODEL_SUFFIXES = (SUFFIX, *PADDLE_SUFFIXES)


def find_model(path: str | os.PathLike[str]) -> Path:
    """The file at `path`, which may lack its suffix, as the path given to `jit.save` does."""
    for suffix in ("", SUFFIX) if Path(path).suffix in MODEL_SUFFIXES else (*MODEL_SUFFIXES, ""):
        if (file := Path(os.fspath(path) + suffix)).is_file():
            return file
    raise ModelError(f"there is no saved model at {path}")


def load_model(path: str | os.PathLike[str]) -> Model:
    file = find_model(path)
    if file.suffix not in PADDLE_SUFFIXES:
        return read_model(file)
    from importlib.metadata import entry_points  # slow to import, and most processes never need it

    # The reader of Paddle's files is built on the tensor functions, which this package cannot import.
    for reader in entry_points(group="graphlift.readers", name=file.suffix[1:]):
        return reader.load()(file)
    raise ModelError(f"reading {file} needs the whole of graphlift installed, not its runtime alone")
