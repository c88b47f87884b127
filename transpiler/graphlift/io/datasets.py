"""Collections of samples."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from .samplers import shuffled

T = TypeVar("T")


class Dataset(Generic[T]):
    """Samples by position. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: int) -> T:
        raise NotImplementedError(f"{type(self).__name__} needs a method __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} needs a method __len__")


class IterableDataset(Dataset[T]):
    """A stream of samples. A subclass defines `__iter__`."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} needs a method __iter__")

    def __len__(self) -> int:
        raise TypeError(f"{type(self).__name__} is a stream, so it has no length")


class TensorDataset(Dataset[tuple[Any, ...]]):
    """The rows of several tensors or arrays, side by side."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        if len(set(map(len, tensors))) != 1:
            raise ValueError(f"the tensors must have one number of rows, not {list(map(len, tensors))}")
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[T]):
    def __init__(self, dataset: Dataset[T], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: int) -> T:
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[T]):
    """Datasets end to end."""

    def __init__(self, datasets: Iterable[Dataset[T]]) -> None:
        self.datasets = list(datasets)
        self._starts = list(itertools.accumulate(map(len, self.datasets), initial=0))

    def __getitem__(self, index: int) -> T:
        index = range(len(self))[index]
        part = bisect.bisect_right(self._starts, index) - 1
        return self.datasets[part][index - self._starts[part]]

    def __len__(self) -> int:
        return self._starts[-1]


def random_split(dataset: Dataset[T], lengths: Sequence[Any], generator: None = None) -> list[Subset[T]]:
    """Disjoint random subsets of these lengths, or of these fractions of the whole."""
    if generator is not None:
        raise NotImplementedError("random_split takes no generator: call `seed` instead")
    count = len(dataset)
    if math.isclose(sum(lengths), 1):
        floors = [math.floor(count * fraction) for fraction in lengths]
        lengths = [length + (at < count - sum(floors)) for at, length in enumerate(floors)]
    if sum(lengths) != count or min(lengths) < 0:
        raise ValueError(f"the lengths {list(lengths)} do not add up to the {count} samples of the dataset")
    order = shuffled(count)
    return [Subset(dataset, order[end - n : end]) for n, end in zip(lengths, itertools.accumulate(lengths))]
