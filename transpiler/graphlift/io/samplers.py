"""The order in which samples are read. Random orders follow `graphlift.seed`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..tensor.random import draw


def _generator() -> np.random.Generator:
    return np.random.default_rng(draw((4,)).numpy().view(np.uint32))


def shuffled(count: int) -> list[int]:
    return _generator().permutation(count).tolist()


def in_batches(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    items = iter(items)
    while (batch := list(itertools.islice(items, size))) and not (drop_last and len(batch) < size):
        yield batch


def check_batch_size(size: Any) -> None:
    if not isinstance(size, int | np.integer) or size < 1:
        raise ValueError(f"batch_size must be a positive integer, not {size!r}")


class Sampler:
    """Positions in a dataset. A subclass defines `__iter__`."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} needs a method __iter__")

    def __len__(self) -> int:
        return len(self.data_source)


class SequenceSampler(Sampler):
    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


class RandomSampler(Sampler):
    """A new random order on each pass. A `generator` is an iterator of positions to use instead."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Any = None,
    ) -> None:
        super().__init__(data_source)
        self.replacement, self._num_samples, self.generator = replacement, num_samples, generator
        if not replacement and len(self) > len(data_source):
            raise ValueError(f"cannot draw {len(self)} of {len(data_source)} samples without replacement")

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, len(self))
        return iter(_generator().choice(len(self.data_source), len(self), self.replacement).tolist())

    def __len__(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples


class SubsetRandomSampler(Sampler):
    def __init__(self, indices: Sequence[int]) -> None:
        super().__init__(indices)

    def __iter__(self) -> Iterator[int]:
        return (self.data_source[position] for position in shuffled(len(self)))


class WeightedRandomSampler(Sampler):
    """Draws each position with a chance in proportion to its weight."""

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        self.weights, self.num_samples, self.replacement = (
            np.asarray(weights, float),
            num_samples,
            replacement,
        )
        if self.weights.ndim != 1 or not 0 < self.weights.sum() < np.inf or self.weights.min() < 0:
            raise ValueError("the weights must be a vector of finite numbers, none negative and not all zero")

    def __iter__(self) -> Iterator[int]:
        chances = self.weights / self.weights.sum()
        return iter(_generator().choice(len(chances), self.num_samples, self.replacement, chances).tolist())

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler):
    """Lists of positions: from `sampler`, or else from all of `dataset`."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None) or (shuffle and sampler is not None):
            raise ValueError("give either a dataset, which may be shuffled, or a sampler")
        check_batch_size(batch_size)
        self.sampler = (
            (RandomSampler if shuffle else SequenceSampler)(dataset) if sampler is None else sampler
        )
        self.batch_size, self.drop_last = batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return (len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size
