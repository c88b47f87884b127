"""Short idioms from model files, one to a program."""

import collections
import copy
import dataclasses
import functools
import itertools
import math
import numbers
import os

import graphlift as paddle
import graphlift.nn.functional as F
from graphlift import nn
from tests.programs.harness import program
from tests.programs.set_models import layer


@program("f:n,3")
def pair_helper():
    def to_pair(value):
        return (
            tuple(value) if isinstance(value, collections.abc.Iterable) else tuple(itertools.repeat(value, 2))
        )

    return lambda x: x * sum(to_pair(2)) + to_pair([1, 5])[1]


@program("f:n,3")
def number_or_tensor_argument():
    def scale(x, by):
        return x * by if isinstance(by, numbers.Number) else x * by.mean() if paddle.is_tensor(by) else x

    return lambda x: scale(scale(x, len(x)), x)


@program("f:n,3")
def switch_from_the_environment():
    return lambda x: x * 2 if os.environ.get("A_FLAG_THAT_NOBODY_SETS", "0") == "1" else x + 1


@program("f:n,3")
def dynamic_mode_is_asked():
    return lambda x: x.reshape([x.shape[0] if paddle.in_dynamic_mode() else -1, 3, 1])


@program("f:n,t")
def shape_tensor_unpacked():
    def f(x):
        n, t = paddle.shape(x)
        return x.reshape([t, n]) + paddle.full([t, 1], n, "float32")

    return f


@program("f:n,t")
def smallest_value_of_the_dtype():
    def f(x):
        mask = paddle.triu(paddle.full([x.shape[1]] * 2, paddle.finfo(x.dtype).min), 1)
        return F.softmax(x[:, None] + mask)

    return f


@program("f:n,t")
def cast_and_back():
    def f(x):
        dtype = x.dtype
        x = x.astype("float64") if dtype != paddle.float64 else x
        return (x * paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)).astype(dtype)

    return f


@program("f:n,t,2")
def broadcast_shape_built_by_hand():
    def f(x):
        scale = x.mean(list(range(1, x.ndim)))
        return x * scale.reshape((x.shape[0],) + (1,) * (x.ndim - 1))

    return f


@program("f:n,t,2")
def axes_added_until_they_match():
    def f(x):
        t = x[:, 0, 0]
        while len(t.shape) < len(x.shape):
            t = t[..., None]
        return t * x

    return f


@program("f:n,t,2")
def leading_axes_folded_and_restored():
    def f(x):
        *lead, width = x.shape
        return (x.reshape([-1, width]) @ paddle.ones([width, 3])).reshape([*lead, 3])

    return f


@program("f:n,t")
def crop_to_a_multiple():
    return lambda x: x[:, : x.shape[1] - x.shape[1] % 2].reshape([0, -1, 2])


@program("f:n,t", "f:n,u")
def padded_to_the_same_length():
    def f(a, b):
        gap = a.shape[1] - b.shape[1]
        if gap > 0:
            b = F.pad(b, [0, 0, 0, gap])
        elif gap < 0:
            a = F.pad(a, [0, 0, 0, -gap])
        return a + b

    return f


@program("f:n,t")
def centre_crop():
    def f(x):
        start = int((x.shape[1] - 2) / 2)
        return x[:, start : start + 2]

    return f


@program("f:n,t")
def split_at_computed_sizes():
    def f(x):
        head, tail = paddle.split(x, [1, x.shape[1] - 1], axis=1)
        return tail - head

    return f


@program("f:n,t")
def relative_position_buckets():
    def f(x):
        position = paddle.arange(x.shape[1])
        distance = (position[None] - position[:, None]).abs()
        far = 2 + (paddle.log(distance.astype("float32").clip(1) / 2) / math.log(4) * 2).astype("int64")
        return paddle.where(distance < 2, distance, far)

    return f


@program("f:1,h,w")
def shifted_window_mask():
    def f(x):
        mask, count = paddle.zeros_like(x), 0
        for rows in (slice(0, -2), slice(-2, -1), slice(-1, None)):
            for columns in (slice(0, -1), slice(-1, None)):
                mask[:, rows, columns] = count
                count += 1
        return paddle.roll(mask, (-1, -1), (1, 2))

    return f


@program("i:n,t")
def labels_shifted_right():
    def f(ids):
        shifted = paddle.zeros_like(ids)
        shifted[:, 1:] = ids[:, :-1].clone()
        shifted[:, 0] = 7
        shifted[shifted == 4] = 0
        return shifted

    return f


@program("f:n,t,2", "i:n,t")
def last_token_pooled():
    return lambda x, ids: x[paddle.arange(x.shape[0]), (ids != 0).sum(-1) - 1]


@program("f:n,t", "i:n")
def rows_reversed_within_their_length():
    def f(x, lengths):
        out = x.clone()
        for i, size in enumerate(lengths):
            out[i, :size] = x[i, :size].flip(0)
        return out

    return f


@program("f:n,3", "i:n")
def accuracy_at_several_ranks():
    def f(logits, labels):
        hits = logits.topk(2)[1] == labels[:, None]
        return [hits[:, :k].any(1).astype("float32").sum() * (100.0 / len(labels)) for k in (1, 2)]

    return f


@program("f:n,3", "i:n")
def dice_over_present_classes():
    def f(logits, labels):
        scores, present = 0.0, 0
        for c in range(logits.shape[1]):
            target = (labels == c).astype("float32")
            if target.sum() == 0:
                continue
            scores += (F.sigmoid(logits[:, c]) * target).sum() / target.sum()
            present += 1
        return scores / max(present, 1)

    return f


@program("f:n,3")
def reduction_picked_by_name():
    return lambda x: [getattr(paddle, how)(x) if how != "none" else x for how in ("sum", "none", "mean")]


@program("f:n,3")
def several_results_by_map():
    def multi_apply(function, *lists, **options):
        return tuple(map(list, zip(*map(functools.partial(function, **options), *lists))))

    return lambda x: multi_apply(lambda v, k, shift: (v * k, v + shift), [x, -x], [2, 3], shift=1.0)


@program("f:n,4")
def dense_block():
    def forward(self, x):
        features = [x]
        for _, block in self.blocks.named_children():
            features.append(block(paddle.concat(features, 1)))
        return paddle.concat(features[1:], 1)

    return layer(forward, blocks=nn.Sequential(nn.Linear(4, 2), nn.Linear(6, 2)))


@program("f:n,4")
def layers_wired_by_a_table():
    def forward(self, x):
        saved = []
        for source, block in zip(self.sources, self.blocks):
            if source != -1:
                x = (
                    saved[source]
                    if isinstance(source, int)
                    else sum(x if j == -1 else saved[j] for j in source)
                )
            saved.append(x := block(x))
        return x

    return layer(
        forward, sources=[-1, -1, [-1, 0], 1], blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(4)])
    )


@program("f:n,4")
def optional_sublayers():
    def forward(self, x):
        identity = x if self.down is None else self.down(x)
        for step in filter(None, (self.fc, self.norm, self.act)):
            x = step(x)
        return x + identity

    return layer(forward, down=None, fc=nn.Linear(4, 4), norm=None, act=F.relu)


@program("f:n,4")
def sequential_that_passes_more():
    class Timed(nn.Sequential):
        def forward(self, x, t):
            for block in self:
                x = block(x, t) if isinstance(block, nn.Bilinear) else block(x)
            return x

    return layer(lambda self, x: self.body(x, x[:, :2]), body=Timed(nn.Linear(4, 3), nn.Bilinear(3, 2, 2)))


@program("f:n,4")
def weights_sliced_and_tied():
    def forward(self, x):
        hidden = F.linear(x[:, :2], self.fc.weight[:2], self.fc.bias)
        return paddle.matmul(hidden, self.fc.weight, transpose_y=True)

    return layer(forward, fc=nn.Linear(4, 3))


@program("f:n,4")
def weight_normalised_layer():
    return nn.utils.weight_norm(nn.Linear(4, 3))


@program("f:n,4")
def dtype_of_the_first_parameter():
    return layer(lambda self, x: self.fc(x.astype(next(iter(self.parameters())).dtype)), fc=nn.Linear(4, 2))


@program("f:n,4")
def cached_property_of_a_helper():
    class Grid:
        @functools.cached_property
        def points(self):
            return paddle.arange(4, dtype="float32")

    def f(x):
        grid = Grid()
        return x * grid.points + grid.points

    return f


@program("f:n,4")
def output_class_over_an_ordered_dict():
    @dataclasses.dataclass
    class Result(collections.OrderedDict):
        logits: object = None
        loss: object = None

        def __post_init__(self):
            for field in dataclasses.fields(self):
                if (value := getattr(self, field.name)) is not None:
                    self[field.name] = value

    return lambda x: tuple(Result(logits=x * 2).values())


@program("f:n,4")
def options_popped_from_keywords():
    def block(x, **kwargs):
        gain, options = kwargs.pop("gain", 1.0), copy.copy(kwargs)
        assert not options.keys() - {"shift"}
        return x * gain + options.get("shift", 0)

    return lambda x: block(x, gain=2.0, shift=x.mean())


@program("f:n,4")
def branch_on_the_class_name():
    return layer(lambda self, x: self.fc(x) if "Lin" in self.fc.__class__.__name__ else x, fc=nn.Linear(4, 2))
