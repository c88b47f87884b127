"""QR by Householder's reflections, with LAPACK's signs, in float64, of each of a stack of matrices.

All three matrices are transposed, so that a reflection is a dot product and a subtraction along rows. Their
rows come in whole `GROUP`s and their columns in whole vectors.
"""

from __future__ import annotations

from graphlift_runtime.native.kernel import Call
from graphlift_runtime.native.llvm import F64, Builder, Index, Value
from graphlift_runtime.native.loops.tiling import THREADED_WORK
from graphlift_runtime.native.support.pool import parallel_for

GROUP = 4


def emit_qr(call: Call, rank: int) -> None:
    """Gives R, Q, and `rank` mirrors: each is the `u` of a reflection `1 - u u'`."""
    b, (given,), (r, q, mirrors) = call.b, call.inputs, call.outputs
    (count, rows, length), lanes = r.dims, b.lanes(F64)
    is_large = count * rows * rank * length > THREADED_WORK
    with parallel_for(b, count, is_large) as (number, _):
        b.copy(r.at(number), given.at(number), rows * length)
        with b.loop(0, rows, GROUP) as top, b.loop(0, b.least(top + GROUP, rank)) as k:
            with b.when(b.compare("ge", k, top)):
                _make_mirror(b, r.at(number, k), k, length, mirrors.at(number, k))
            _reflect(b, r.at(number, top), k, length, mirrors.at(number, k))
    groups = q.dims[1] // GROUP
    with parallel_for(b, count * groups, is_large) as (item, _):
        number, top = item // groups, item % groups * GROUP
        with b.loop(top, top + GROUP) as row, b.loop(0, length, lanes) as at:
            b.store(q.at(number, row, at), b.cast((b.iota(lanes) + at).eq(row), F64))
        needed = b.least(top + GROUP, rank)
        with b.loop(0, needed) as step:
            k = needed - 1 - step
            _reflect(b, q.at(number, top), k, length, mirrors.at(number, k))


def _make_mirror(b: Builder, row: Value, k: Index, length: Index, mirror: Value) -> None:
    """The one that clears `row` beyond element `k`. Where that is clear already, it is zero."""
    lanes, first = b.lanes(F64), b.load(row + k)
    squares = b.variable(0.0, F64.vector(lanes))

    def tail(at: Index) -> Value:
        return b.select(b.iota(lanes) + at > k, b.load(row + at, lanes), 0.0)

    with b.loop(k - k % lanes, length, lanes) as at:
        squares.set(b.fma(tail(at), tail(at), squares.value))
    rest = b.reduce(squares.value)
    norm = b.intrinsic("copysign", b.intrinsic("sqrt", b.fma(first, first, rest)), first)
    scale = b.select(rest.eq(0.0), 0.0, 1.0 / b.intrinsic("sqrt", norm * (first + norm)))
    with b.loop(k - k % lanes, length, lanes) as at:
        b.store(mirror + at, scale * b.select((b.iota(lanes) + at).eq(k), first + norm, tail(at)))


def _reflect(b: Builder, group: Value, k: Index, length: Index, mirror: Value) -> None:
    lanes, rows = b.lanes(F64), [group + n * length for n in range(GROUP)]
    dots = [b.variable(0.0, F64.vector(lanes)) for _ in rows]
    with b.loop(k - k % lanes, length, lanes) as at:
        vector = b.load(mirror + at, lanes)
        for row, dot in zip(rows, dots):
            dot.set(b.fma(vector, b.load(row + at, lanes), dot.value))
    factors = [-b.reduce(dot.value) for dot in dots]
    with b.loop(k - k % lanes, length, lanes) as at:
        vector = b.load(mirror + at, lanes)
        for row, factor in zip(rows, factors):
            b.store(row + at, b.fma(factor, vector, b.load(row + at, lanes)))
