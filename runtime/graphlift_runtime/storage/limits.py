"""What a saved file may hold at most, and the checks that its readers share."""

from __future__ import annotations

from typing import Any, TypeVar

T = TypeVar("T")

MAX_HEADER_BYTES = 32 << 20
MAX_OPS = 200_000
MAX_NESTING = 100
MAX_RANK = 32
MAX_ELEMENTS = 1 << 40
# Steps of symbolic arithmetic (see `dims.limit_work`): for a file, and more for each of its ops.
DIM_WORK, DIM_WORK_PER_OP = 2_000_000, 1_000


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def within(count: int, limit: int, what: str) -> None:
    expect(count <= limit, f"it has {count:,} {what}; the limit is {limit:,}")


def exactly(kind: type[T], item: Any) -> T:
    """`item`, which must be of this very type: JSON's `true` is no integer here."""
    if type(item) is not kind:
        raise ValueError(f"expected {kind.__name__}, found {type(item).__name__}")
    if isinstance(item, int):
        expect(-(2**63) <= item < 2**63, "an integer does not fit in 64 bits")
    if isinstance(item, str):
        item.encode()  # JSON can spell half of a surrogate pair, which nothing can print
    return item


def position(item: Any, count: int) -> int:
    expect(0 <= exactly(int, item) < count, f"the index {item} is out of range")
    return item
