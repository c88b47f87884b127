"""Whether a short Program should use the thread pool at all, which it finds out by trying both ways.

Handing data from core to core costs several times more where they share no cache, and a virtual
machine moves its cores about. No result depends on the number of threads, so the choice is free.
"""

from __future__ import annotations

from graphlift_runtime.native.llvm import BOOL, BYTES, I64, Builder
from graphlift_runtime.native.support.record import Record

# A Program's record, in which zeros begin a trial. Ticks and work are of a shared call, then of a lone one.
_CALLS, _IS_ALONE, _NEXT_TRIAL, _TICKS, _WORK = 0, 1, 2, 3, 5
PACING_WORDS = 7
PACING_EXPORTS = ("graphlift_is_alone", "graphlift_note_call")

# A trial makes this many calls each way. The first ones only move the data to where it will be used.
_TRIAL_CALLS, _SETTLING_CALLS = 4, 2
# How many lone calls would fit between two trials: after a close result, and after a clear one.
_SHORT_REST, _LONG_REST = 128, 1024
# A longer call always gains from threads, and would make a slow trial.
_MOST_LONE_WORK = 1 << 24


def define_pacing(b: Builder) -> None:
    with b.function("graphlift_is_alone", BOOL, [BYTES]) as (address,):
        b.ret(Record(b, address)[_IS_ALONE].ne(0))
    with b.function("graphlift_note_call", None, [BYTES, I64, I64]) as (address, start, work):
        record, now = Record(b, address), b.clock()
        calls, way, ticks = record[_CALLS], record[_IS_ALONE], now - start
        is_resting = calls.eq(2 * _TRIAL_CALLS)
        has_grown = way.ne(0) & (work > 2 * record[_WORK])
        with b.when((work > _MOST_LONE_WORK) | has_grown | is_resting & (now > record[_NEXT_TRIAL])):
            record[_CALLS] = record[_IS_ALONE] = 0
            b.ret()
        with b.when(is_resting):
            b.ret()
        with b.when((calls % _TRIAL_CALLS <= _SETTLING_CALLS) | (ticks < record[_TICKS + way])):
            record[_TICKS + way], record[_WORK + way] = ticks, work
        record[_CALLS], record[_IS_ALONE] = calls + 1, b.cast(calls + 1 >= _TRIAL_CALLS, I64)
        with b.when(calls.eq(2 * _TRIAL_CALLS - 1)):
            shared, alone = record[_TICKS], record[_TICKS + 1]
            # Sizes may change from call to call, so a lone call must have done no less in its time.
            record[_IS_ALONE] = b.cast((alone < shared) & (record[_WORK + 1] >= record[_WORK]), I64)
            record[_NEXT_TRIAL] = now + alone * b.select(2 * alone > 3 * shared, _LONG_REST, _SHORT_REST)
