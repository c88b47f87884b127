"""The errors that building, loading and running a Program can raise."""

from __future__ import annotations

from pathlib import PureWindowsPath
from typing import NamedTuple


class Location(NamedTuple):
    """The line of the user's source that made an op."""

    file: str
    line: int
    function: str = ""

    @property
    def file_name(self) -> str:
        """Without its folders, after either kind of slash, and as text that can be stored."""
        return PureWindowsPath(self.file).name.encode(errors="replace").decode()

    @property
    def short(self) -> str:
        return f"{self.file_name}:{self.line}"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class ModelError(Exception):
    """A saved file is damaged or too new, or an input does not fit the saved spec."""


class RunError(RuntimeError):
    """A running Program failed: a `raise`, an index out of range, or shapes that do not fit."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message
