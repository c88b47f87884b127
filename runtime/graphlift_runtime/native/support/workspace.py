"""The memory of one call in progress. A call leaves it for the next, so a steady run allocates nothing.

A workspace is a record that ends in slots. A slot holds a block of memory and its capacity. The compiler
gives each buffer a slot that no live buffer has, and a block grows when a buffer does not fit.
"""

from __future__ import annotations

from graphlift_runtime.native.llvm import BYTES, I64, U64, Builder, Value
from graphlift_runtime.native.support.record import Record

SLOT_MEMORY, SLOT_CAPACITY, SLOT_WORDS = range(3)
NEXT_IDLE, SLOT_COUNT, THREAD_STATE, CALLBACK, HELD_INPUTS, JOURNAL_SIZE, _JOURNAL = range(7)
FIRST_SLOT = _JOURNAL + SLOT_WORDS
ALIGNMENT = 64
# The words in front of aligned memory.
_BLOCK, CAPACITY = -1, -2

WORKSPACE_EXPORTS = tuple(
    f"graphlift_{name}" for name in ("open", "reserve", "remember", "roll_back", "discard")
)


def define_workspace(b: Builder) -> None:
    _define_open(b)
    _define_reserve(b)
    _define_journal(b)
    _define_discard(b)


def _define_open(b: Builder) -> None:
    """Takes a workspace from the list at `idle`, or makes one. The GIL guards the list."""
    with b.function("graphlift_open", BYTES, [BYTES, I64]) as (idle, slots):
        head = Record(b, idle)
        workspace = head.pointer(0)
        with b.when(workspace.ne(0)):
            head[0] = Record(b, workspace)[NEXT_IDLE]
            b.ret(workspace)
        workspace = b.call("calloc", BYTES, FIRST_SLOT + slots * SLOT_WORDS, 8)
        with b.when(workspace.ne(0)):
            Record(b, workspace)[SLOT_COUNT] = slots
        b.ret(workspace)


def _define_reserve(b: Builder) -> None:
    """Gives the slot's memory, of at least `size` bytes and with its first `kept` intact, or null."""
    with b.function("graphlift_reserve", BYTES, [BYTES, I64, I64]) as (address, size, kept):
        slot, null = Record(b, address), b.constant(0, BYTES)
        old = slot.pointer(SLOT_MEMORY)
        with b.when(b.cast(size, U64) < b.cast(slot[SLOT_CAPACITY], U64)):
            b.ret(old)
        with b.when(b.cast(size, U64) > 1 << 60):
            b.ret(null)
        # Room to spare makes steady growth cost a constant time for each byte.
        capacity = b.maximum(size + 1, slot[SLOT_CAPACITY] * 3 // 2)
        memory = allocate_aligned(b, capacity)
        with b.when(memory.eq(0)):
            b.ret(null)
        with b.when(old.ne(0)):
            b.copy(memory, old, kept)
            free_aligned(b, old)
        slot[SLOT_MEMORY], slot[SLOT_CAPACITY] = memory, capacity
        b.ret(memory)


def _define_journal(b: Builder) -> None:
    """`remember` adds some bytes, their address and their count to the journal, or gives null."""
    with b.function("graphlift_remember", BYTES, [BYTES, BYTES, I64]) as (workspace, address, count):
        record = Record(b, workspace)
        start = record[JOURNAL_SIZE]
        end = start + _in_words(count) + 16
        journal = b.call("graphlift_reserve", BYTES, record.words + _JOURNAL, end, start)
        with b.when(journal.ne(0)):
            b.copy(journal + start, address, count)
            entry = Record(b, journal + end)
            entry[-2], entry[-1], record[JOURNAL_SIZE] = address, count, end
        b.ret(journal)
    with b.function("graphlift_roll_back", None, [BYTES]) as (workspace,), b.repeat() as leave_if:
        record = Record(b, workspace)
        leave_if(record[JOURNAL_SIZE].eq(0))
        journal = record.pointer(_JOURNAL + SLOT_MEMORY)
        entry = Record(b, journal + record[JOURNAL_SIZE])
        record[JOURNAL_SIZE] -= _in_words(entry[-1]) + 16
        b.copy(entry.pointer(-2), journal + record[JOURNAL_SIZE], entry[-1])


def _in_words(count: Value) -> Value:
    return count + 7 & -8


def _define_discard(b: Builder) -> None:
    """Frees every workspace in the list at `idle`. The journal is the slot before the first."""
    with b.function("graphlift_discard", None, [BYTES]) as (idle,), b.repeat() as leave_if:
        head = Record(b, idle)
        leave_if(head[0].eq(0))
        workspace = Record(b, head.pointer(0))
        head[0] = workspace[NEXT_IDLE]
        with b.loop(-1, workspace[SLOT_COUNT]) as slot:
            memory = workspace.pointer(FIRST_SLOT + slot * SLOT_WORDS + SLOT_MEMORY)
            with b.when(memory.ne(0)):
                free_aligned(b, memory)
        b.call_void("free", workspace.words)


def allocate_aligned(b: Builder, capacity: Value) -> Value:
    """Memory at the start of a cache line, or null."""
    block = b.call("malloc", BYTES, capacity + 2 * ALIGNMENT)
    memory = block + (2 * ALIGNMENT - b.bitcast(block, I64) % ALIGNMENT)
    with b.when(block.ne(0)):
        Record(b, memory)[_BLOCK], Record(b, memory)[CAPACITY] = block, capacity
    return b.select(block.eq(0), block, memory)


def free_aligned(b: Builder, memory: Value) -> None:
    b.call_void("free", Record(b, memory).pointer(_BLOCK))
