"""Stable sorting of unsigned keys, with their positions, a digit at a time."""

from __future__ import annotations

from typing import NamedTuple

from graphlift_runtime.native.llvm import BOOL, I64, Builder, Index, Value

_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS
# A row this long is first split by its leading digit, so that the other passes stay in cache.
_LONG_ROW = 1 << 16
# Keys that agree in this many more bits than their count has are few, if the keys are spread evenly.
_SPARE_BITS = 2


class _Row(NamedTuple):
    keys: Value
    order: Value

    def at(self, position: Index) -> _Row:
        return _Row(self.keys + position, self.order + position)


def radix_sort(b: Builder, given: Value, length: Index, keys: Value, order: Value) -> None:
    """`keys` and `order` have room for twice `length`. The first half of `order` ends up sorted."""
    row, ends, is_long = _Row(keys, order), b.stack(I64, _DIGITS), b.compare("ge", length, _LONG_ROW)
    spare = row.at(length)
    with b.loop(0, length) as position:
        b.store(b.select(is_long, spare.order, order) + position, b.value(position))

    def split() -> None:
        shift = b.greatest(_varying_bits(b, given, length) - _DIGIT_BITS, 0)
        _distribute(b, _Row(given, spare.order), row, length, shift, ends)

    def keep_whole() -> None:
        b.copy(keys, given, length)
        b.store(ends, b.value(length))

    b.either(is_long, split, keep_whole)
    start = b.variable(0)
    with b.loop(0, b.select(is_long, _DIGITS, 1)) as digit:
        end = b.load(ends + digit)
        with b.when(end - start.value > 1):
            _sort_part(b, row.at(start.value), spare, end - start.value)
        start.set(end)


def _bit_length(b: Builder, x: Value) -> Value:
    return 64 - b.intrinsic("ctlz", b.cast(x, I64), b.constant(False, BOOL))


def _varying_bits(b: Builder, keys: Value, length: Index) -> Value:
    """Above this many bits, all the keys agree."""
    first, lanes = b.load(keys), b.lanes(I64)
    varying = b.variable(0, first.type.vector(lanes))

    def note(at: Index, mask: Value | None) -> None:
        differing = b.load(keys + at, lanes, mask) ^ first
        varying.set(varying.value | (differing if mask is None else b.select(mask, differing, 0)))

    b.vector_loop(length, lanes, note)
    return _bit_length(b, b.reduce(varying.value, Value.__or__))


def _sort_part(b: Builder, row: _Row, spare: _Row, length: Value) -> None:
    """The leading digits of wide keys mostly decide, and a few exchanges then settle the rest."""
    highest, counts = _varying_bits(b, row.keys, length), b.stack(I64, _DIGITS)
    deciding = (_bit_length(b, length) + _SPARE_BITS + _DIGIT_BITS - 1) // _DIGIT_BITS * _DIGIT_BITS
    first_try = b.select(highest > 32, b.greatest(highest - deciding, 0), 0)
    lowest = b.variable(first_try)
    with b.repeat() as leave_if:
        is_swapped = b.variable(False, BOOL)
        with b.loop(lowest.value, highest, _DIGIT_BITS) as shift:
            source, target = (
                _Row(*(b.select(is_swapped.value, *pair) for pair in zip(*rows)))
                for rows in ((spare, row), (row, spare))
            )
            _distribute(b, source, target, length, shift, counts)
            is_swapped.set(~is_swapped.value)
        with b.when(is_swapped.value):
            for own, other in zip(row, spare):
                b.copy(own, other, length)
        leave_if(lowest.value.eq(0))
        leave_if(_settle(b, row, length))
        # Floats spend their leading bits on the exponent.
        lowest.set(b.select(lowest.value.eq(first_try), b.greatest(first_try - 2 * _DIGIT_BITS, 0), 0))


def _distribute(b: Builder, source: _Row, target: _Row, length: Index, shift: Index, counts: Value) -> None:
    """Sort by one digit. `counts` is left with the end of each digit's keys."""

    def counter(key: Value) -> Value:
        return counts + (b.cast(key, I64) >> shift & _DIGITS - 1)

    with b.loop(0, _DIGITS, 8) as digit:
        b.store(counts + digit, b.constant(0, I64.vector(8)))
    with b.loop(0, length) as position:
        slot = counter(b.load(source.keys + position))
        b.store(slot, b.load(slot) + 1)
    start = b.variable(0)
    with b.loop(0, _DIGITS) as digit:
        members = b.load(counts + digit)
        b.store(counts + digit, start.value)
        start.set(start.value + members)
    with b.loop(0, length) as position:
        key = b.load(source.keys + position)
        place = b.load(counter(key))
        b.store(counter(key), place + 1)
        b.store(target.keys + place, key)
        b.store(target.order + place, b.load(source.order + position))


def _settle(b: Builder, row: _Row, length: Index) -> Value:
    """Sort by insertion, and say whether that took few enough moves to finish."""
    (keys, order), moves = row, b.variable(length)
    with b.loop(1, length) as position:
        key, hole = b.load(keys + position), b.variable(position)
        with b.when(key < b.load(keys + (position - 1)), rare=True):
            source = b.load(order + position)
            with b.repeat() as leave_if:
                leave_if(hole.value.eq(0) | (moves.value < 0))
                leave_if((before := b.load(keys + (hole.value - 1))) <= key)
                b.store(keys + hole.value, before)
                b.store(order + hole.value, b.load(order + (hole.value - 1)))
                hole.set(hole.value - 1)
                moves.set(moves.value - 1)
            b.store(keys + hole.value, key)
            b.store(order + hole.value, source)
    return moves.value >= 0
