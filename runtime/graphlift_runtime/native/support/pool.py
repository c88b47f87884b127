"""The thread pool.

A job is a range of items, cut into chunks. Each thread starts on its own share of the chunks, so that
the same data meets the same cache on every call, and then takes what is left of the others' shares.
The caller never waits for a worker that has not begun. If one that has begun loses its core and holds
the job up, callers work alone for a while, so a busy machine costs little more than the speed-up.
Workers spin for a moment after a job and then sleep. A caller that finds the pool in use works alone.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from graphlift_runtime.native.llvm import BYTES, I32, I64, Builder, Index, Value, Variable
from graphlift_runtime.native.support.record import Record, lasting_memory

# Fields that different threads write lie on different cache lines.
_LINE = 16
_STATE, _TASK, _ENVIRONMENT, _COUNT, _CHUNKS, _THREADS = range(6)
_IN_USE, _STARTED, _ALONE_UNTIL = range(_LINE, _LINE + 3)
_MEMBERS = 2 * _LINE
_NEXT_CHUNK, _ASLEEP, _WAKE_LOCK, _NUMBER = 0, _LINE, _LINE + 1, _LINE + 2
_MEMBER_WORDS = 2 * _LINE

# The state is a job's serial number, whether workers may still join it, and how many are in it.
_SERIAL, _OPEN, _JOINED = 1 << 32, 1 << 31, (1 << 31) - 1

_CHUNKS_PER_THREAD = 4
# A spin takes some tens of nanoseconds.
_WORKER_PATIENCE, _CALLER_PATIENCE, _SPINS_BETWEEN_YIELDS, _SPINS_BEFORE_SLEEP = 256, 1024, 64, 4096
# How many times as long as they were held up callers then work alone.
_ALONE_FACTOR = 4

_COPIED_AT_ONCE = 128 << 10

POOL_EXPORTS = ("graphlift_parallel", "graphlift_copy")


@contextmanager
def parallel_for(b: Builder, count: Index, worthwhile: bool | Value = True) -> Iterator[tuple[Index, Index]]:
    """Run the body for each item of `range(count)`, on several threads if `worthwhile`.

    Gives the item and the thread's number, which is below `target.threads`.
    """
    if worthwhile is False or b.target.threads == 1 or (isinstance(count, int) and count <= 1):
        with b.loop(0, count) as item:
            yield item, 0
        return
    with b.closure([I64, I64, I64]) as task:
        begin, end, thread = task.parameters
        with b.loop(begin, end, nonempty=True) as item:
            yield item, thread
    allowed = _allowed_threads(b)
    threads = allowed if worthwhile is True else b.select(b.value(worthwhile), allowed, 1)
    b.call_void("graphlift_parallel", task.function, task.environment, count, threads)


def _allowed_threads(b: Builder) -> Index:
    return b.target.threads if b.threads is None else b.threads


def shared_copy(b: Builder, destination: Value, source: Value, count: Index) -> None:
    """`b.copy`, on several threads if it is long."""
    assert source.type.pointee
    size = count * source.type.pointee.size
    if isinstance(size, int) and size <= 2 * _COPIED_AT_ONCE:
        b.copy(destination, source, count)
    else:
        b.call_void("graphlift_copy", destination, source, size, _allowed_threads(b))


class PoolMemory:
    """The pool's words. Zeros are a pool whose workers have yet to start."""

    def __init__(self, threads: int) -> None:
        size = 8 * (_MEMBERS + threads * _MEMBER_WORDS)
        start = lasting_memory(size + 8 * _LINE)
        self.address, self._size = start + -start % (8 * _LINE), size

    def forget_workers(self) -> None:
        """For the child of a fork, which has none."""
        ctypes.memset(self.address, 0, self._size)


def define_pool(b: Builder) -> None:
    b.module.declarations["graphlift_pool"] = "@graphlift_pool = external global i64"
    _define_take_chunks(b)
    _define_worker(b)
    _define_parallel(b)
    _define_copy(b)


def _pool(b: Builder) -> Record:
    return Record(b, b.address_of("graphlift_pool"))


def _member(pool: Record, thread: Index) -> Record:
    return Record(pool.b, pool.words + (_MEMBERS + thread * _MEMBER_WORDS))


def _run_task(b: Builder, task: Value, environment: Value, begin: Index, end: Index, thread: Index) -> None:
    arguments = environment, b.value(begin), b.value(end), b.value(thread)
    b.statement(f"call void {task.name}({{}}, {{}}, {{}}, {{}})", *arguments)


def _pause(b: Builder, spins: Variable, patience: int) -> None:
    """Wait a moment. Past `patience` spins, offer the core now and then: the other side may need it."""
    if b.target.is_x86:
        b.call_void("llvm.x86.sse2.pause")
    elif "neon" in b.target.features:
        b.call_void("llvm.aarch64.isb", b.constant(15, I32))
    spins.set(spins.value + 1)
    with b.when((spins.value >= patience) & (spins.value % _SPINS_BETWEEN_YIELDS).eq(0), rare=True):
        b.call("SwitchToThread" if "windows" in b.target.triple else "sched_yield", I32)


def _held_lock(b: Builder) -> Value:
    lock = b.call("PyThread_allocate_lock", BYTES)
    b.call("PyThread_acquire_lock", I32, lock, b.constant(1, I32))
    return lock


def _define_take_chunks(b: Builder) -> None:
    with b.function("take_chunks", None, [I64]) as (thread,):
        pool = _pool(b)
        count, chunks, threads = pool[_COUNT], pool[_CHUNKS], pool[_THREADS]
        with b.loop(0, b.select(thread < threads, threads, 0)) as turn, b.repeat() as leave_if:
            owner = (thread + turn) % threads
            counter = _member(pool, owner).words + _NEXT_CHUNK
            end = (owner + 1) * chunks // threads
            leave_if(b.load_atomic(counter) >= end)
            chunk = b.atomic("add", counter, 1)
            leave_if(chunk >= end)
            items = chunk * count // chunks, (chunk + 1) * count // chunks
            _run_task(b, pool.pointer(_TASK), pool.pointer(_ENVIRONMENT), *items, thread)


def _define_worker(b: Builder) -> None:
    with b.function("worker", None, [BYTES]) as (address,):
        pool, member = _pool(b), Record(b, address)
        state, thread = pool.words + _STATE, member[_NUMBER]
        last_job, spins = b.variable(0), b.variable(0)
        with b.repeat():
            job = b.load_atomic(state)
            is_new = (job // _SERIAL).ne(last_job.value)
            with b.when(is_new):
                joined = b.atomic("add", state, 1)
                with b.when((joined & _OPEN).ne(0)):
                    b.call_void("take_chunks", thread)
                b.atomic("sub", state, 1)
                last_job.set(joined // _SERIAL)
                spins.set(0)
            _pause(b, spins, _WORKER_PATIENCE)
            with b.when(spins.value > _SPINS_BEFORE_SLEEP):
                # A job that opens just now goes unseen, and its caller does the work. The next wakes us.
                b.atomic("xchg", member.words + _ASLEEP, 1)
                b.call("PyThread_acquire_lock", I32, member.pointer(_WAKE_LOCK), b.constant(1, I32))
                spins.set(0)


def _define_parallel(b: Builder) -> None:
    with b.function("graphlift_parallel", None, [BYTES, BYTES, I64, I64]) as (
        task,
        environment,
        count,
        wanted,
    ):
        pool = _pool(b)
        threads = b.minimum(b.minimum(wanted, b.target.threads), count)
        start = b.clock()
        is_shared = (threads > 1) & (start >= b.load_atomic(pool.words + _ALONE_UNTIL))
        with b.when(is_shared), b.when(b.atomic("xchg", pool.words + _IN_USE, 1).eq(0)):
            with b.when(pool[_STARTED].eq(0), rare=True):
                _start_workers(b, pool)
            chunks = b.minimum(count, threads * _CHUNKS_PER_THREAD)
            with b.loop(0, threads) as thread:
                _member(pool, thread)[_NEXT_CHUNK] = thread * chunks // threads
            pool[_TASK], pool[_ENVIRONMENT] = task, environment
            pool[_COUNT], pool[_CHUNKS], pool[_THREADS] = count, chunks, threads
            b.atomic("add", pool.words + _STATE, _SERIAL + _OPEN)
            _wake_workers(b, pool, threads)
            b.call_void("take_chunks", 0)
            b.atomic("sub", pool.words + _STATE, _OPEN)
            _wait_for_workers(b, pool, start)
            b.store_atomic(pool.words + _IN_USE, 0)
            b.ret()
        with b.when(count > 0):
            _run_task(b, task, environment, 0, count, 0)


def _define_copy(b: Builder) -> None:
    with b.function("graphlift_copy", None, [BYTES, BYTES, I64, I64]) as (destination, source, size, threads):
        with b.when(size <= 2 * _COPIED_AT_ONCE):
            b.copy(destination, source, size)
            b.ret()
        with parallel_for(b, (size + _COPIED_AT_ONCE - 1) // _COPIED_AT_ONCE, threads > 1) as (piece, _):
            start = piece * _COPIED_AT_ONCE
            b.copy(destination + start, source + start, b.least(size - start, _COPIED_AT_ONCE))


def _start_workers(b: Builder, pool: Record) -> None:
    pool[_STARTED] = 1
    with b.loop(1, b.target.threads) as thread:
        member = _member(pool, thread)
        member[_NUMBER], member[_WAKE_LOCK] = thread, _held_lock(b)
        b.call("PyThread_start_new_thread", I64, b.address_of("worker"), member.words)


def _wake_workers(b: Builder, pool: Record, threads: Value) -> None:
    with b.loop(1, threads) as thread:
        member = _member(pool, thread)
        with b.when(b.load_atomic(member.words + _ASLEEP).ne(0), rare=True):
            b.store_atomic(member.words + _ASLEEP, 0)
            b.call_void("PyThread_release_lock", member.pointer(_WAKE_LOCK))


def _wait_for_workers(b: Builder, pool: Record, start: Value) -> None:
    spins, finished = b.variable(0), b.clock()
    with b.repeat() as leave_if:
        leave_if((b.load_atomic(pool.words + _STATE) & _JOINED).eq(0))
        _pause(b, spins, _CALLER_PATIENCE)
    with b.when(spins.value > _CALLER_PATIENCE, rare=True):
        now = b.clock()
        with b.when(now - finished > finished - start):
            b.store_atomic(pool.words + _ALONE_UNTIL, now + _ALONE_FACTOR * (now - finished))
