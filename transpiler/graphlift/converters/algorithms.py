"""Builtins that loop or compare, in plain Python, so that they are converted like the user's code."""

from __future__ import annotations

from typing import Any

from ..conversion import converted

NOTHING: Any = type("Nothing", (), {})


@converted
def total(iterable: Any, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


@converted
def any_true(iterable: Any) -> bool:
    found = False
    for item in iterable:
        if item:
            found = True
            break
    return found


@converted
def all_true(iterable: Any) -> bool:
    return not any_true(not item for item in iterable)


@converted
def extreme(iterable: Any, is_max: bool, key: Any = None, default: Any = NOTHING) -> Any:
    best = best_rank = NOTHING
    for item in iterable:
        rank = item if key is None else key(item)
        if best is NOTHING:
            best, best_rank = item, rank
        elif rank > best_rank if is_max else rank < best_rank:
            best, best_rank = item, rank
    if best is not NOTHING:
        return best
    if default is NOTHING:
        raise ValueError("min() or max() of an empty sequence")
    return default


@converted
def reduce(function: Any, iterable: Any, result: Any = NOTHING) -> Any:
    for item in iterable:
        result = item if result is NOTHING else function(result, item)
    if result is NOTHING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return result


@converted
def first(iterable: Any, default: Any = NOTHING) -> Any:
    for item in iterable:
        return item
    if default is NOTHING:
        raise StopIteration
    return default


@converted
def extend(target: Any, iterable: Any) -> Any:
    for item in iterable:
        target.append(item)
    return target


@converted
def repeat(items: Any, count: Any) -> list[Any]:
    return [item for _ in range(count) for item in items]


@converted
def take(items: Any, start: Any, count: Any, step: int) -> list[Any]:
    return [items[start + position * step] for position in range(count)]


@converted
def position_of(items: Any, wanted: Any) -> int:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError("the value is not in the sequence")


@converted
def contains(items: Any, wanted: Any) -> bool:
    return any_true(item == wanted for item in items)


@converted
def look_up(mapping: Any, wanted: Any, default: Any = NOTHING) -> Any:
    for key, value in mapping.items():
        if key == wanted:
            return value
    if default is NOTHING:
        raise KeyError(wanted)
    return default


@converted
def same_items(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all_true(x is y or x == y for x, y in zip(a, b))


@converted
def comes_before(a: Any, b: Any, or_equal: bool) -> Any:
    for x, y in zip(a, b):
        if x != y:
            return x < y
    return len(a) <= len(b) if or_equal else len(a) < len(b)


@converted
def sort(items: list[Any], key: Any = None, reverse: bool = False) -> list[Any]:
    """A stable sort of a short list by a fixed sequence of exchanges."""
    pairs = [(item if key is None else key(item), item) for item in items]
    count = len(pairs)
    for left in [left for end in range(1, count) for left in range(end - 1, -1, -1)]:
        a, b = pairs[left], pairs[left + 1]
        if a[0] < b[0] if reverse else b[0] < a[0]:
            pairs[left], pairs[left + 1] = b, a
    return [item for _, item in pairs]


@converted
def count_elements(counts: Any, iterable: Any) -> None:
    for item in iterable:
        counts[item] = counts.get(item, 0) + 1


@converted
def to_list(tensor: Any) -> Any:
    return [row.tolist() for row in tensor] if tensor.ndim else tensor.item()


@converted
def unbind(tensor: Any, axis: int) -> list[Any]:
    return [tensor[(slice(None),) * axis + (position,)] for position in range(tensor.shape[axis])]


@converted
def greatest_common_divisor(*numbers: Any) -> Any:
    a = 0
    for b in numbers:
        while b:
            a, b = b, a % b
    return abs(a)
