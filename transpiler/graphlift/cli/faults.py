"""What the command says, on stderr, when the user's model or files are at fault."""

from __future__ import annotations

import contextlib
import sys
import sysconfig
import traceback
from collections.abc import Iterator

from graphlift_runtime import ModelError, RunError

from ..errors import ConversionError

OWN_PACKAGES = ("graphlift", "graphlift_runtime")


class Fault(Exception):
    """Ends the command with this message and status 1."""


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextlib.contextmanager
def reporting_faults() -> Iterator[None]:
    try:
        yield
    except ConversionError as error:
        note(f"error {error}")
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except (Fault, ModelError, RunError, MemoryError) as error:
        note(f"error: {str(error) or 'out of memory'}")
    else:
        return
    sys.exit(1)


@contextlib.contextmanager
def users_code(failure: str) -> Iterator[None]:
    """Runs the model's code: what it prints stays out of the results, and what it raises is a Fault."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Fault, ConversionError):
        raise
    except (Exception, SystemExit) as error:
        raise Fault(f"{failure}: {describe_error(error)}") from error


def describe_error(error: BaseException) -> str:
    """The error and the user's line that it came from, in place of a traceback."""
    kind = type(error).__name__
    if isinstance(error, SyntaxError):
        return _at_line(f"{kind}: {error.msg}", error.filename, error.lineno, error.text)
    frames = [
        frame
        for frame, (raw, _) in zip(
            traceback.extract_tb(error.__traceback__), traceback.walk_tb(error.__traceback__)
        )
        if str(raw.f_globals.get("__name__")).partition(".")[0] not in OWN_PACKAGES
        and not frame.filename.startswith(("<", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")))
    ]
    if not frames:
        return f"{kind}: {error}"
    return _at_line(f"{kind}: {error}", frames[-1].filename, frames[-1].lineno, frames[-1].line)


def _at_line(message: str, file: str | None, line: int | None, text: str | None) -> str:
    place = f"\n  {file}:{line}" if file and line else ""
    return message + place + (f"\n      {text.strip()}" if place and text else "")
