"""Reads a dataset in batches of tensors."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import conversion
from ..tensor.core import Tensor, as_tensor
from .datasets import IterableDataset
from .samplers import BatchSampler, check_batch_size, in_batches


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack samples field by field, through lists, tuples and dicts."""
    first = batch[0]
    if isinstance(first, Tensor | np.ndarray | numbers.Number | np.bool_):
        if len(shapes := {tuple(np.shape(sample)) for sample in batch}) > 1:
            raise ValueError(f"samples of shapes {sorted(shapes)} cannot be stacked: give a collate_fn")
        return as_tensor(list(batch)) if isinstance(first, Tensor) else np.array(batch)
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(set(map(len, batch))) > 1:
            raise ValueError("the samples of a batch have different numbers of fields: give a collate_fn")
        return [default_collate_fn(field) for field in zip(*batch)]
    raise TypeError(f"cannot make a batch of {type(first).__name__}: give a collate_fn")


def _as_tensors(batch: Any) -> Any:
    if isinstance(batch, np.ndarray):
        return as_tensor(batch)
    if isinstance(batch, Mapping):
        return {key: _as_tensors(value) for key, value in batch.items()}
    return [_as_tensors(item) for item in batch] if isinstance(batch, list | tuple) else batch


def get_worker_info() -> None:
    """There are no worker processes."""


class DataLoader:
    """With `batch_size=None` each sample is a batch. The options for workers and buffers change nothing."""

    def __init__(
        self,
        dataset: Any,
        feed_list: None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: int = 0,
        worker_init_fn: Any = None,
        persistent_workers: bool = False,
    ) -> None:
        if feed_list is not None or not return_list:
            raise NotImplementedError("graphlift's DataLoader has no feed_list and no return_list=False")
        if batch_sampler is not None and (batch_size != 1 or shuffle or drop_last):
            raise ValueError("a batch_sampler decides batch_size, shuffle and drop_last: leave them out")
        is_stream = isinstance(dataset, IterableDataset)
        if is_stream and (shuffle or batch_sampler is not None):
            raise ValueError(
                "an IterableDataset gives its own order, so it takes no shuffle or batch_sampler"
            )
        if batch_size is not None:
            check_batch_size(batch_size)
        if batch_sampler is None and not is_stream:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size or 1, drop_last)
        self.dataset, self.batch_sampler, self.collate_fn = dataset, batch_sampler, collate_fn
        self.batch_size, self.drop_last = batch_size, drop_last

    def __len__(self) -> int:
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    @conversion.eager_only
    def __iter__(self) -> Iterator[Any]:
        if self.batch_sampler is None:
            batches = in_batches(self.dataset, self.batch_size or 1, self.drop_last)
        else:
            batches = ([self.dataset[index] for index in indices] for indices in self.batch_sampler)
        return map(self._collated, batches)

    __call__ = __iter__

    def _collated(self, samples: list[Any]) -> Any:
        if self.batch_size is None:
            return _as_tensors(self.collate_fn(samples[0]) if self.collate_fn else samples[0])
        return _as_tensors((self.collate_fn or default_collate_fn)(samples))
