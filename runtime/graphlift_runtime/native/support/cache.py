"""Object code on disk. A cache that is read-only, full, shared or damaged only costs time."""

from __future__ import annotations

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import numpy as np

import graphlift_runtime
from graphlift_runtime.version import VERSION

_DIGEST_BYTES = hashlib.sha256().digest_size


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


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returned for `key`, in this process or an earlier one."""
    name = hashlib.sha256(key.encode()).hexdigest()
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
    return content


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()
