"""Generated code's dealings with Python: arrays in and out, the GIL, callbacks and signals."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from graphlift_runtime.native.llvm import BYTES, I32, I64, Builder, Value
from graphlift_runtime.native.support.record import Record
from graphlift_runtime.native.support.recycler import LEAST_RECYCLED_BYTES, MOST_RECYCLED_BYTES
from graphlift_runtime.native.support.workspace import (
    CALLBACK,
    HELD_INPUTS,
    JOURNAL_SIZE,
    NEXT_IDLE,
    THREAD_STATE,
)

# Words of a Python object and of a NumPy array, and positions in NumPy's table of C functions.
_HEADER = object.__basicsize__ // 8
_TYPE = _HEADER - 1
ARRAY_DATA, _, ARRAY_SHAPE, _, _, _ARRAY_DTYPE, _ARRAY_FLAGS = range(_HEADER, _HEADER + 7)
_NUMPY_API = {"numpy_array_type": 2, "numpy_from_any": 69, "numpy_new": 94, "numpy_set_allocator": 304}
_CONTIGUOUS_AND_ALIGNED, _WRITEABLE, _COPIED = 0x101, 0x400, 0x20

BRIDGE_EXPORTS = tuple(
    f"graphlift_{name}" for name in ("input", "output", "lock", "unlock", "call", "poll", "close")
)


def numpy_addresses() -> dict[str, int]:
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_size_t), ctypes.py_object, ctypes.c_char_p)
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    table = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    return {name: table[position] for name, position in _NUMPY_API.items()}


def array_at(address: int, dtype: np.dtype, shape: Sequence[int]) -> np.ndarray:
    """An array over native memory, which it does not keep alive."""
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memoryview(memory))


def define_bridge(b: Builder) -> None:
    for name in ("numpy_array_type", "graphlift_recycler"):
        b.module.declarations[name] = f"@{name} = external global i64"
    _define_lock(b)
    _define_input(b)
    _define_output(b)
    _define_call(b)
    _define_close(b)


def _define_lock(b: Builder) -> None:
    """`unlock` lets the GIL go. `lock` takes it back, if it was let go."""
    with b.function("graphlift_unlock", None, [BYTES]) as (workspace,):
        Record(b, workspace)[THREAD_STATE] = b.call("PyEval_SaveThread", BYTES)
    with b.function("graphlift_lock", None, [BYTES]) as (workspace,):
        state = Record(b, workspace).pointer(THREAD_STATE)
        with b.when(state.ne(0)):
            b.call_void("PyEval_RestoreThread", state)
            Record(b, workspace)[THREAD_STATE] = 0


@contextmanager
def _locked(b: Builder, workspace: Value) -> Iterator[None]:
    was_unlocked = Record(b, workspace)[THREAD_STATE].ne(0)
    b.call_void("graphlift_lock", workspace)
    yield
    with b.when(was_unlocked):
        b.call_void("graphlift_unlock", workspace)


def _define_input(b: Builder) -> None:
    """Gives `given` as a row-major, aligned array of `dtype` that lives until the call ends, or null."""
    with b.function("graphlift_input", BYTES, [BYTES, BYTES, BYTES, I64]) as parameters:
        workspace, given, dtype, is_written = parameters
        array, null, zero = Record(b, given), b.constant(0, BYTES), b.constant(0, I32)
        with b.when(array.pointer(_TYPE).eq(b.address_of("numpy_array_type"))):
            needed = b.cast(is_written * _WRITEABLE + _CONTIGUOUS_AND_ALIGNED, I32)
            flags = b.load(b.view(array.words + _ARRAY_FLAGS, I32)) & needed
            with b.when(flags.eq(needed) & array.pointer(_ARRAY_DTYPE).eq(dtype)):
                b.ret(given)
        record = Record(b, workspace)
        with b.when(record[HELD_INPUTS].eq(0)):
            record[HELD_INPUTS] = b.call("PyList_New", BYTES, 0)
        with b.when(record[HELD_INPUTS].eq(0)):
            b.ret(null)
        b.call_void("Py_IncRef", dtype)
        wanted = b.cast(is_written * _COPIED + _CONTIGUOUS_AND_ALIGNED, I32)
        converted = b.call("numpy_from_any", BYTES, given, dtype, zero, zero, wanted, null)
        with b.when(converted.eq(0)):
            b.ret(null)
        failed = b.call("PyList_Append", I32, record.pointer(HELD_INPUTS), converted).ne(0)
        b.call_void("Py_DecRef", converted)
        b.ret(b.select(failed, null, converted))


def _define_output(b: Builder) -> None:
    """Puts a new array of `size` bytes in a tuple and gives its memory, or null."""
    parameters = [BYTES, I64, BYTES, I64, BYTES, I64]
    with b.function("graphlift_output", BYTES, parameters) as (results, position, dtype, rank, shape, size):
        null = b.constant(0, BYTES)
        usual_allocator = b.variable(null)
        with b.when((size >= LEAST_RECYCLED_BYTES) & (size <= MOST_RECYCLED_BYTES)):
            recycler = Record(b, b.address_of("graphlift_recycler")).pointer(0)
            usual_allocator.set(b.call("numpy_set_allocator", BYTES, recycler))
        b.call_void("Py_IncRef", dtype)
        described = b.address_of("numpy_array_type"), dtype, b.cast(rank, I32), shape
        array = b.call("numpy_new", BYTES, *described, null, null, b.constant(0, I32), null)
        with b.when(usual_allocator.value.ne(0)):
            b.call_void("Py_DecRef", b.call("numpy_set_allocator", BYTES, usual_allocator.value))
            b.call_void("Py_DecRef", usual_allocator.value)
        with b.when(array.eq(0), rare=True):
            b.ret(null)
        b.call("PyTuple_SetItem", I32, results, position, array)
        b.ret(Record(b, array).pointer(ARRAY_DATA))


def _define_call(b: Builder) -> None:
    """`call` hands Python the address of some words, and `poll` runs signal handlers. Zero is success."""
    with b.function("graphlift_call", I64, [BYTES, BYTES]) as (workspace, words):
        failed = b.variable(1)
        with _locked(b, workspace):
            address = b.call("PyLong_FromVoidPtr", BYTES, words)
            with b.when(address.ne(0)):
                callback, null = Record(b, workspace).pointer(CALLBACK), b.constant(0, BYTES)
                result = b.call_variadic("PyObject_CallFunctionObjArgs", BYTES, [callback], [address, null])
                failed.set(b.cast(result.eq(0), I64))
                b.call_void("Py_DecRef", result)
                b.call_void("Py_DecRef", address)
        b.ret(failed.value)
    with b.function("graphlift_poll", I64, [BYTES]) as (workspace,):
        with _locked(b, workspace):
            status = b.call("PyErr_CheckSignals", I32)
        b.ret(b.cast(status, I64))


def _define_close(b: Builder) -> None:
    """Ends a call, with the GIL held, and puts its workspace back in the list at `idle`."""
    with b.function("graphlift_close", None, [BYTES, BYTES]) as (idle, workspace):
        record, head = Record(b, workspace), Record(b, idle)
        with b.when(record[HELD_INPUTS].ne(0), rare=True):
            b.call_void("Py_DecRef", record.pointer(HELD_INPUTS))
            record[HELD_INPUTS] = 0
        record[JOURNAL_SIZE], record[NEXT_IDLE] = 0, head[0]
        head[0] = workspace
