import numpy as np
import pytest

import graphlift as gl
from graphlift import io


class Squares(io.Dataset):
    def __getitem__(self, index):
        return {"x": np.full(2, index, "float32"), "pair": (index * index, str(index))}

    def __len__(self):
        return 5


def test_batches_keep_the_structure_of_a_sample():
    loader = io.DataLoader(Squares(), batch_size=2)
    _, second, last = loader
    assert (len(loader), second["x"].tolist(), last["x"].shape) == (3, [[2, 2], [3, 3]], [1, 2])
    assert (second["pair"][0].tolist(), second["pair"][1]) == ([4, 9], ["2", "3"])
    assert (second["x"].dtype, second["pair"][0].dtype) == (gl.float32, gl.int64)
    dropping = io.DataLoader(Squares(), batch_size=2, drop_last=True)
    assert len(dropping) == len(list(dropping)) == 2


def test_shuffling_follows_the_seed_and_changes_with_each_pass():
    loader = io.DataLoader(io.TensorDataset([gl.arange(20)]), batch_size=20, shuffle=True)

    def order():
        return next(iter(loader))[0].tolist()

    gl.seed(3)
    first, second = order(), order()
    gl.seed(3)
    assert order() == first != second and sorted(first) == list(range(20))


def test_streams_splits_and_samplers():
    class Stream(io.IterableDataset):
        def __iter__(self):
            return iter(range(5))

    assert [batch.tolist() for batch in io.DataLoader(Stream(), batch_size=3)] == [[0, 1, 2], [3, 4]]
    parts = io.random_split(range(11), [0.7, 0.3])
    assert list(map(len, parts)) == [8, 3] and sorted(io.ConcatDataset(parts)) == list(range(11))
    sampler = io.BatchSampler(sampler=io.WeightedRandomSampler([0, 1, 0], 3), batch_size=2)
    assert list(io.DataLoader("abc", batch_sampler=sampler, collate_fn="".join)) == ["bb", "b"]


def test_samples_that_cannot_be_stacked():
    with pytest.raises(ValueError, match=r"shapes \[\(1,\), \(2,\)\] cannot be stacked: give a collate_fn"):
        list(io.DataLoader([np.zeros(1), np.zeros(2)], batch_size=2))
