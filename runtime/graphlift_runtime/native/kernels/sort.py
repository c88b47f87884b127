"""Stable argsort of rows of unsigned keys: by insertion for the first few, else by counting or by radix."""

from __future__ import annotations

from collections.abc import Callable

from graphlift_runtime.ir import dims
from graphlift_runtime.native.kernel import Call
from graphlift_runtime.native.kernels.radix import radix_sort
from graphlift_runtime.native.llvm import I32, I64, Builder, Index, Value
from graphlift_runtime.native.loops.tiling import THREADED_WORK
from graphlift_runtime.native.support.pool import parallel_for

_MOST_RANKED_VECTORS = 16


def sort_key(descending: bool, x: Value) -> Value:
    """An unsigned integer that sorts as `x` should: both zeros alike, and NaN above all."""
    b, unsigned = x.builder, x.type.stored.element.as_kind("u")
    top = 1 << unsigned.bits - 1
    if x.type.kind == "f":
        bits = b.bitcast(x + 0.0, x.type.as_kind("i"))
        key = b.cast(b.select(x.is_nan(), -1, bits ^ ((bits >> unsigned.bits - 1) | top)), unsigned)
    else:
        key = b.cast(x, unsigned) ^ (top if x.type.kind == "i" else 0)
    return ~key if descending else key


def emit_argsort(call: Call) -> None:
    b, (keys,), (result,) = call.b, call.inputs, call.outputs
    shape, axis = call.node.inputs[0].shape, call.node.op.axis
    rows, length, count = (
        call.dim(dims.product((*shape[:axis], *shape[axis + 1 :]))),
        keys.dims[-1],
        result.dims[-1],
    )
    element = keys.pointer.type.pointee
    assert element
    threads = 1 if len(shape) == 1 else b.target.threads
    spare_keys, spare_order = (call.scratch(type, 2 * threads * shape[axis]) for type in (element, I64))
    with parallel_for(b, rows, rows * length > THREADED_WORK // 64) as (row, thread):
        given, order = keys.pointer + row * length, result.pointer + row * count
        own_keys, own_order = spare_keys + thread * 2 * length, spare_order + thread * 2 * length

        def sort_all() -> None:
            _choose(
                b,
                length <= _MOST_RANKED_VECTORS * b.lanes(I32),
                lambda: _rank_each(b, given, length, own_order),
                lambda: radix_sort(b, given, length, own_keys, own_order),
            )
            b.copy(order, own_order, count)

        few = count * count <= 2 * length
        _choose(b, few, lambda: _insert_each(b, given, length, own_keys, order, count), sort_all)


def _choose(
    b: Builder, condition: bool | Value, if_true: Callable[[], None], if_false: Callable[[], None]
) -> None:
    if isinstance(condition, Value):
        b.either(condition, if_true, if_false)
    else:
        (if_true if condition else if_false)()


def _rank_each(b: Builder, given: Value, length: Index, order: Value) -> None:
    """A key's place is the number of keys that go before it, which vectors count without a branch."""
    lanes = b.lanes(I32)
    places = b.stack(I32, lanes)
    with b.loop(0, length, lanes) as start:
        keys = b.load(given + start, lanes, b.first_lanes(length - start, lanes))
        positions, place = b.iota(lanes, I32) + b.cast(b.value(start), I32), b.variable(0, I32.vector(lanes))
        with b.loop(0, length) as other:
            key = b.load(given + other)
            goes_before = (key < keys) | key.eq(keys) & (b.cast(b.value(other), I32) < positions)
            place.set(b.select(goes_before, place.value + 1, place.value))
        b.store(places, place.value)
        with b.loop(0, b.least(length - start, lanes)) as lane:
            b.store(order + b.cast(b.load(places + lane), I64), b.value(start + lane))


def _insert_each(b: Builder, given: Value, length: Index, best: Value, order: Value, count: Index) -> None:
    """Keep the least `count` keys sorted in `best`. Most of a long row is turned away a vector at a time."""
    lanes = b.lanes(I32)
    with b.loop(0, length, lanes) as start:
        wanted = b.variable(1)
        with b.when(b.compare("ge", start, count) & b.compare("le", start + lanes, length)):
            wanted.set(b.cast(b.bits(b.load(given + start, lanes) < b.load(best + (count - 1))), I64))
        with b.when(wanted.value.ne(0)):
            _insert(b, given, start, b.least(start + lanes, length), best, order, count)


def _insert(
    b: Builder, given: Value, start: Index, stop: Index, best: Value, order: Value, count: Index
) -> None:
    with b.loop(start, stop) as position:
        key, hole = b.load(given + position), b.variable(b.least(position, count))
        with b.repeat() as leave_if:
            leave_if(hole.value.eq(0))
            before = b.load(best + (hole.value - 1))
            leave_if(before <= key)
            with b.when(hole.value < count):
                b.store(best + hole.value, before)
                b.store(order + hole.value, b.load(order + (hole.value - 1)))
            hole.set(hole.value - 1)
        with b.when(hole.value < count):
            b.store(best + hole.value, key)
            b.store(order + hole.value, b.value(position))
