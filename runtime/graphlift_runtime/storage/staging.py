"""Writes a file so that a failure, a kill or a full disk leaves the old one whole."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a path to write in place of `path`. On success, it and its siblings move there.

    They take the permissions of the file that they replace, so a private model stays private.
    """
    with _folder_beside(path) as folder:
        yield Path(folder, path.name)
        # The main file goes last, so that it never names a sibling that is not there yet.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
            if path.exists():
                shutil.copymode(path, file)
            file.replace(path.with_name(file.name))


def _folder_beside(path: Path) -> tempfile.TemporaryDirectory[str]:
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "it is a folder", str(path))
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "it is a device or a pipe, which cannot be replaced", str(path))
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".graphlift-", dir=path.parent)
    except OSError as error:  # it names the temporary folder, which means nothing to the user
        raise OSError(error.errno, error.strerror, str(path)) from None
