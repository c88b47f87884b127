"""Writes a file so that a failure, a kill or a full disk leaves the old one whole."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a path to write in place of `path`. On success, it and its siblings move there."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".graphlift-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        # The main file goes last, so that it never names a sibling that is not there yet.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
            file.replace(path.with_name(file.name))
