"""Load generated code, linked to the support library and to Python's C API."""

from __future__ import annotations

import ctypes
import os
import re
import threading
from collections.abc import Iterable
from functools import cache

from graphlift_runtime.native.llvm import Builder, Library, compile_object, host_target, load_library
from graphlift_runtime.native.support.pool import POOL_EXPORTS, PoolMemory, define_pool

_loading = threading.Lock()


def load(b: Builder, exports: Iterable[str]) -> Library:
    """Compile and load the module that `b` has written."""
    code = compile_object(b.module.text(), b.target)
    with _loading:
        support = _support_addresses()
    return load_library(code, exports, _python_addresses(b) | support)


@cache
def _support_addresses() -> dict[str, int]:
    b = Builder(host_target())
    define_pool(b)
    pool = PoolMemory(b.target.threads)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=pool.forget_workers)
    imports = _python_addresses(b) | {"graphlift_pool": pool.address}
    library = load_library(compile_object(b.module.text(), b.target), POOL_EXPORTS, imports)
    # Never unloaded: the workers outlive the interpreter.
    library.detach()
    return {name: library[name] for name in POOL_EXPORTS}


def _python_addresses(b: Builder) -> dict[str, int]:
    names = [name for name in b.module.declarations if re.match("_?Py", name)]
    return {name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0 for name in names}
