"""Writes and reads `.glift` files."""

from __future__ import annotations

import dataclasses
import json
import os
from pathlib import Path

from ..errors import ModelError
from .container import read_container, write_container
from .decoding import decode_model
from .encoding import encode_model
from .model import Model
from .staging import staged

SUFFIX = ".glift"


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Replace the file at `path` atomically. A model that could not be read back is refused."""
    try:
        document, arrays = encode_model(model)
        decode_model(document, arrays)
        with staged(Path(path)) as draft:
            write_container(draft, json.dumps(document, separators=(",", ":"), allow_nan=False), arrays)
    except ValueError as error:
        raise ModelError(f"the model cannot be saved: {error}") from error


def read_model(path: str | os.PathLike[str]) -> Model:
    """The model in a file, whose weights are mapped and read-only."""
    try:
        text, arrays, checksum = read_container(Path(path))
        return dataclasses.replace(decode_model(json.loads(text), arrays), checksum=checksum)
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # an edited document can fail a lookup or a type rule in any way
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ModelError(f"{path} is damaged: {problem[:300] or type(error).__name__}") from error
