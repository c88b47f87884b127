"""Parses the values of options. A malformed one is wrong usage, and exits with status 2."""

from __future__ import annotations

import ast
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import typer

from graphlift_runtime.storage.attributes import DTYPE_NAMES
from graphlift_runtime.storage.limits import MAX_ELEMENTS, MAX_RANK

from ..tracing.spec import InputSpec
from .faults import Fault

T = TypeVar("T")
SPEC = re.compile(r"\s*(?P<name>[^:=\s]+)\s*:\s*(?P<dtype>\w+)\s*\[(?P<sizes>[^][]*)\]\s*")


def parse_specs(texts: Iterable[str] | None) -> dict[str, InputSpec]:
    return _by_name(map(_parse_spec, texts or ()), "--input")


def _parse_spec(text: str) -> tuple[str, InputSpec]:
    def malformed(problem: str) -> typer.BadParameter:
        return typer.BadParameter(f"in {text!r}, {problem}", param_hint="--input")

    if not (match := SPEC.fullmatch(text)):
        raise malformed("expected NAME:DTYPE[SIZES], such as 'x:float32[batch,3]'")
    if match["dtype"] not in DTYPE_NAMES:
        raise malformed(f"the dtype must be one of {', '.join(DTYPE_NAMES)}")
    shape: list[int | str | None] = []
    for size in map(str.strip, match["sizes"].split(",") if match["sizes"].strip() else ()):
        if size in ("?", "-1", "None"):
            shape.append(None)
        elif size.isidentifier() or (size.isdecimal() and len(size) < 19):
            shape.append(size if size.isidentifier() else int(size))
        else:
            raise malformed(f"the size {size!r} must be a whole number, a name or ?")
    if len(shape) > MAX_RANK:
        raise malformed(f"there are more than {MAX_RANK} sizes")
    if math.prod(size for size in shape if isinstance(size, int) and size) > MAX_ELEMENTS:
        raise malformed(f"there are more than {MAX_ELEMENTS:,} elements")
    return match["name"], InputSpec(shape, match["dtype"], match["name"])


def parse_arguments(texts: Iterable[str] | None) -> dict[str, Any]:
    """`--init NAME=LITERAL`."""
    hint = "write a Python literal, such as 10, [1, 2] or 'text' in quotes"
    return {name: _literal(text, "--init", hint) for name, text in _assignments(texts, "--init").items()}


def read_arrays(texts: Iterable[str] | None, option: str) -> dict[str, Any]:
    """`NAME=FILE.npy`, or `NAME=LITERAL` for a number or a short list."""
    hint = "give a .npy file, a number or a list of numbers"
    return {
        name: _read_npy(Path(text)) if text.lower().endswith(".npy") else _literal(text, option, hint)
        for name, text in _assignments(texts, option).items()
    }


def _read_npy(path: Path) -> np.ndarray:
    with open(os.path.expanduser(path), "rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except Exception as error:  # NumPy parses the header as Python, which fails in many ways
            raise Fault(f"{path} is not a .npy file of numbers: {error}") from error


def _assignments(texts: Iterable[str] | None, option: str) -> dict[str, str]:
    pairs = []
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name.strip() and equals):
            raise typer.BadParameter(f"expected NAME=VALUE, not {text!r}", param_hint=option)
        pairs.append((name.strip(), value.strip()))
    return _by_name(pairs, option)


def _literal(text: str, option: str, hint: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise typer.BadParameter(f"cannot read {text!r}: {hint}", param_hint=option) from None


def _by_name(pairs: Iterable[tuple[str, T]], option: str) -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in pairs:
        if name in found:
            raise typer.BadParameter(f"`{name}` is given twice", param_hint=option)
        found[name] = value
    return found


def check_output(output: Path, source: Path, *suffixes: str) -> None:
    if output.suffix not in suffixes:
        raise typer.BadParameter(f"the output {output} must end in {' or '.join(suffixes)}")
    if output.exists() and source.exists() and output.samefile(source):
        raise typer.BadParameter(f"the output would replace {source}; choose another name")
