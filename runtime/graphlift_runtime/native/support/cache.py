"""Object code and bindings on disk. A cache that is read-only, full, shared or damaged only costs time."""

from __future__ import annotations

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

import llvmlite
import numpy as np

import graphlift_runtime
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.version import VERSION

_DIGEST_BYTES = hashlib.sha256().digest_size
_MOST_BYTES = 1 << 30


def cache_folder() -> Path:
    if chosen := os.environ.get("GRAPHLIFT_CACHE_DIR"):
        return Path(chosen)
    usual = {"win32": "~/AppData/Local", "darwin": "~/Library/Caches"}.get(sys.platform, "~/.cache")
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or usual)) / "graphlift"


@cache
def generator_stamp() -> str:
    """Changes whenever the code that generates code may have: with a release, or with an edit."""
    sources = sorted(Path(graphlift_runtime.__file__).parent.rglob("*.py"))
    edits = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, sources)]
    return f"{VERSION} {llvmlite.__version__} {np.__version__} {sys.version} {edits}"


def cached(target: Target, recipe: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returned for this target and recipe, in this process or an earlier one."""
    machine = astuple(replace(target, features=frozenset())), sorted(target.features)
    name = hashlib.sha256(f"{generator_stamp()} {machine} {recipe}".encode()).hexdigest()
    path = cache_folder() / name
    with suppress(OSError):
        stored = path.read_bytes()
        content = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] == _seal(name, content):
            return content
    content = make()
    partial = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            partial.write_bytes(_seal(name, content) + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        if name.startswith("00"):  # one write in 256
            prune(path.parent, _MOST_BYTES)
    return content


def prune(folder: Path, most_bytes: int) -> None:
    """Delete the entries that were read longest ago, until the others fit."""
    entries = [(path.stat(), path) for path in folder.glob("[0-9a-f]" * 2 * _DIGEST_BYTES)]
    for status, path in sorted(entries, key=lambda entry: entry[0].st_atime, reverse=True):
        if (most_bytes := most_bytes - status.st_size) < 0:
            path.unlink(missing_ok=True)


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()
