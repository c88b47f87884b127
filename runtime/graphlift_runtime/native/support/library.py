"""Load generated code, linked to the support library and to Python's C API."""

from __future__ import annotations

import ctypes
import os
import re
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from graphlift_runtime.native.llvm import Builder, Library, compile_object, host_target, load_library
from graphlift_runtime.native.support.bridge import BRIDGE_EXPORTS, define_bridge, numpy_addresses
from graphlift_runtime.native.support.pool import POOL_EXPORTS, PoolMemory, define_pool
from graphlift_runtime.native.support.workspace import WORKSPACE_EXPORTS, define_workspace

_EXPORTS = (*POOL_EXPORTS, *WORKSPACE_EXPORTS, *BRIDGE_EXPORTS)
_METH_FASTCALL = 0x80
_loading = threading.Lock()


def load(b: Builder, exports: Iterable[str]) -> Library:
    """Compile and load the module that `b` has written."""
    code = compile_object(b.module.text(), b.target)
    return load_library(code, exports, _python_addresses(b) | support_addresses())


class _MethodDefinition(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    ]


def builtin_function(address: int, bound: tuple[Any, ...]) -> Callable[..., Any]:
    """Machine code as a built-in function, which keeps `bound` alive and is passed it as `self`."""
    definition = _MethodDefinition(b"run", address, _METH_FASTCALL, None)
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    create = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    return create(ctypes.addressof(definition), (*bound, definition), None)


def support_addresses() -> dict[str, int]:
    with _loading:
        return _load_support()


@cache
def _load_support() -> dict[str, int]:
    b = Builder(host_target())
    define_pool(b)
    define_workspace(b)
    define_bridge(b)
    pool = PoolMemory(b.target.threads)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=pool.forget_workers)
    imports = _python_addresses(b) | numpy_addresses() | {"graphlift_pool": pool.address}
    library = load_library(compile_object(b.module.text(), b.target), _EXPORTS, imports)
    # Never unloaded: the workers outlive the interpreter.
    library.detach()
    return {name: library[name] for name in _EXPORTS}


def _python_addresses(b: Builder) -> dict[str, int]:
    names = [name for name in b.module.declarations if re.match("_?Py", name)]
    return {name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0 for name in names}
