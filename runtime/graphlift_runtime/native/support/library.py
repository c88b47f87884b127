"""Load generated code, linked to the support library and to Python's C API."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from graphlift_runtime.native.llvm import Builder, Library, Target, compile_object, host_target, load_library
from graphlift_runtime.native.support.bridge import BRIDGE_EXPORTS, define_bridge, numpy_addresses
from graphlift_runtime.native.support.cache import cached
from graphlift_runtime.native.support.pacing import PACING_EXPORTS, define_pacing
from graphlift_runtime.native.support.pool import POOL_EXPORTS, PoolMemory, define_pool
from graphlift_runtime.native.support.record import lasting_memory
from graphlift_runtime.native.support.recycler import RECYCLER_EXPORTS, define_recycler, recycler_capsule
from graphlift_runtime.native.support.workspace import WORKSPACE_EXPORTS, define_workspace

_EXPORTS = (*POOL_EXPORTS, *PACING_EXPORTS, *WORKSPACE_EXPORTS, *BRIDGE_EXPORTS, *RECYCLER_EXPORTS)
_METH_FASTCALL = 0x80
_loading = threading.Lock()


def load(recipe: str, target: Target, write: Callable[[], Builder], exports: Iterable[str]) -> Library:
    """Load the module that `write` gives. `recipe` must determine it: on a warm cache it is never written."""
    return _linked(recipe, target, write, exports, support_addresses())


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
    target = host_target()
    pool = PoolMemory(target.threads)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=pool.forget_workers)
    recycler = ctypes.c_void_p.from_address(lasting_memory(8))
    imports = numpy_addresses() | {
        "graphlift_pool": pool.address,
        "graphlift_recycler": ctypes.addressof(recycler),
    }
    library = _linked("support", target, _write_support, _EXPORTS, imports)
    recycler.value = recycler_capsule(library)
    # Never unloaded: workers and arrays may outlive the interpreter.
    library.detach()
    return {name: library[name] for name in _EXPORTS}


def _write_support() -> Builder:
    b = Builder(host_target())
    define_pool(b)
    define_pacing(b)
    define_workspace(b)
    define_bridge(b)
    define_recycler(b)
    return b


def _linked(
    recipe: str, target: Target, write: Callable[[], Builder], exports: Iterable[str], imports: dict[str, int]
) -> Library:
    def make() -> bytes:
        """A line with the functions that it needs from Python, then the object code."""
        module = write().module
        needed = " ".join(name for name in module.declarations if name.startswith("Py"))
        return f"{needed}\n".encode() + compile_object(module.text(), target)

    needed, _, code = cached(target, recipe, make).partition(b"\n")
    python = {
        name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0
        for name in needed.decode().split()
    }
    return load_library(code, exports, imports | python)
