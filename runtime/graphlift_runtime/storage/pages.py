"""Keeps mapped weights out of the process's memory once they have been packed."""

from __future__ import annotations

import mmap
import weakref
from collections.abc import Iterator, Sequence

import numpy as np


def on_loan(arrays: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """The same arrays. When one that is mapped from a file is dropped, the pages read so far are given back.

    That loses nothing: a page that is wanted again is mapped again.
    """
    pages = next((_Pages(mapping) for mapping in map(_mapping_of, arrays) if mapping), None)
    for array in arrays:
        yield pages.lend(array) if pages and array.size and _mapping_of(array) is pages.mapping else array


def _mapping_of(array: np.ndarray) -> mmap.mmap | None:
    owner = array.base if isinstance(array.base, np.ndarray) else array
    mapping = getattr(owner.base, "obj", None)
    return mapping if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") else None


class _Pages:
    def __init__(self, mapping: mmap.mmap) -> None:
        self.mapping, self._origin, self._reached = mapping, np.frombuffer(mapping, np.uint8).ctypes.data, 0
        mapping.madvise(mmap.MADV_DONTNEED)  # the checksum has read them all

    def lend(self, array: np.ndarray) -> np.ndarray:
        loan, start = np.asarray(array.data), array.ctypes.data - self._origin  # its views hold `loan`
        weakref.finalize(loan, self._give_back, start, start + array.nbytes).atexit = False
        return loan

    def _give_back(self, start: int, end: int) -> None:
        start = min(start, self._reached) // mmap.PAGESIZE * mmap.PAGESIZE
        self._reached = max(self._reached, end)
        self.mapping.madvise(mmap.MADV_DONTNEED, start, end - start)
