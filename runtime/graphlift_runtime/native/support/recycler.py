"""A NumPy allocator for large results, which keeps the memory of a few dropped ones for the next call.

The C library hands such blocks back to the system, and touching fresh pages takes several times as long
as most kernels do. NumPy calls an allocator with the GIL held, and that guards the list of blocks.
"""

from __future__ import annotations

import ctypes

from graphlift_runtime.native.llvm import BYTES, I32, I64, Builder, Library
from graphlift_runtime.native.support.record import Record, lasting_memory
from graphlift_runtime.native.support.workspace import CAPACITY, allocate_aligned, free_aligned

LEAST_RECYCLED_BYTES, MOST_RECYCLED_BYTES = 32 << 10, 32 << 20
_MOST_KEPT_BYTES = 64 << 20
RECYCLER_EXPORTS = ("recycler_malloc", "recycler_calloc", "recycler_realloc", "recycler_free")

# The words of the allocator's context. A block that it keeps also starts with `_NEXT`.
_NEXT, _KEPT_BYTES = range(2)


class _Handler(ctypes.Structure):
    """NumPy's `PyDataMem_Handler`, followed by its context."""

    _fields_ = [
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context", ctypes.c_void_p),
        ("functions", ctypes.c_void_p * len(RECYCLER_EXPORTS)),
        ("state", ctypes.c_int64 * 2),
        ("capsule_name", ctypes.c_char * 16),
    ]


def recycler_capsule(library: Library) -> int:
    """The address of the object that `PyDataMem_SetHandler` takes. It is never freed."""
    handler = _Handler.from_address(lasting_memory(ctypes.sizeof(_Handler)))
    address = ctypes.addressof(handler)
    handler.name, handler.version, handler.capsule_name = b"graphlift", 1, b"mem_handler"
    handler.context = address + _Handler.state.offset
    handler.functions[:] = [library[name] for name in RECYCLER_EXPORTS]
    create = ctypes.PYFUNCTYPE(*[ctypes.c_void_p] * 4)(("PyCapsule_New", ctypes.pythonapi))
    return create(address, address + _Handler.capsule_name.offset, None)


def define_recycler(b: Builder) -> None:
    _define_malloc(b)
    _define_free(b)
    with b.function("recycler_calloc", BYTES, [BYTES, I64, I64]) as (context, count, size):
        memory = b.call("recycler_malloc", BYTES, context, count * size)
        with b.when(memory.ne(0)):
            b.call("memset", BYTES, memory, b.constant(0, I32), count * size)
        b.ret(memory)
    with b.function("recycler_realloc", BYTES, [BYTES, BYTES, I64]) as (context, old, size):
        memory = b.call("recycler_malloc", BYTES, context, size)
        with b.when(memory.ne(0) & old.ne(0)):
            b.copy(memory, old, b.minimum(size, Record(b, old)[CAPACITY]))
            free_aligned(b, old)
        b.ret(memory)


def _define_malloc(b: Builder) -> None:
    """Takes the block dropped last among those that fit well, since it is likeliest to be in cache."""
    with b.function("recycler_malloc", BYTES, [BYTES, I64]) as (context, size):
        state, link = Record(b, context), b.variable(context)
        with b.repeat() as leave_if:
            previous = Record(b, link.value)
            block = previous.pointer(_NEXT)
            leave_if(block.eq(0))
            capacity, following = Record(b, block)[CAPACITY], Record(b, block)[_NEXT]
            fits = (size <= capacity) & (capacity <= size + size // 4)
            # The oldest block of a full list makes way for the size that is wanted now.
            makes_way = following.eq(0) & (state[_KEPT_BYTES] + size > _MOST_KEPT_BYTES)
            with b.when(fits | makes_way):
                previous[_NEXT] = following
                state[_KEPT_BYTES] -= capacity
                with b.when(fits):
                    b.ret(block)
                free_aligned(b, block)
            leave_if(following.eq(0))
            link.set(block)
        b.ret(allocate_aligned(b, b.maximum(size, 8)))


def _define_free(b: Builder) -> None:
    with b.function("recycler_free", None, [BYTES, BYTES, I64]) as (context, memory, _), b.when(memory.ne(0)):
        state, capacity = Record(b, context), Record(b, memory)[CAPACITY]
        with b.when(state[_KEPT_BYTES] + capacity > _MOST_KEPT_BYTES):
            free_aligned(b, memory)
            b.ret()
        Record(b, memory)[_NEXT], state[_NEXT] = state[_NEXT], memory
        state[_KEPT_BYTES] += capacity
