"""Losses that push scores or embeddings a margin apart."""

from __future__ import annotations

from collections.abc import Callable

from ...conversion import converted
from ...tensor.api import with_shared_keywords
from ...tensor.axes import positions
from ...tensor.core import Tensor, cast
from ...tensor.math import select
from .activation import relu
from .axes import taken
from .common import class_indices, pairwise_distance
from .loss import cross_entropy, reduced


@with_shared_keywords
def margin_ranking_loss(
    input: Tensor, other: Tensor, label: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    return reduced(relu((other - input) * label + margin), reduction)


def _by_sign(label: Tensor, if_positive: Tensor, if_negative: Tensor) -> Tensor:
    return select(label == 1, if_positive, select(label == -1, if_negative, 0))


@with_shared_keywords
def hinge_embedding_loss(
    input: Tensor, label: Tensor, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    return reduced(_by_sign(label, input, relu(margin - input)), reduction)


@with_shared_keywords
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, label: Tensor, margin: float = 0, reduction: str = "mean"
) -> Tensor:
    lengths = ((input1.square().sum(-1) + 1e-11) * (input2.square().sum(-1) + 1e-11)).sqrt()
    cosine = (input1 * input2).sum(-1) / lengths
    return reduced(_by_sign(label, 1 - cosine, relu(cosine - margin)), reduction)


@converted
def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(input, positive), distance(input, negative)
    far = far.minimum(distance(positive, negative)) if swap else far
    return reduced(relu(near - far + margin), reduction)


@with_shared_keywords
def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    def distance(a: Tensor, b: Tensor) -> Tensor:
        return pairwise_distance(a, b, p, epsilon)

    return triplet_margin_with_distance_loss(input, positive, negative, distance, margin, swap, reduction)


@with_shared_keywords
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    label = class_indices(label, input.dims[1]).reshape([-1, 1])
    shortfall = relu(margin - input.take_along_axis(label, 1) + input) ** p
    loss = select(label == positions(input.dims[1]), 0, shortfall)
    return reduced((loss if weight is None else loss * taken(weight, 0, label)).mean(1), reduction)


@with_shared_keywords
def multi_label_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    """Each row of `label` lists the right classes, up to its first negative entry."""
    listed = (label < 0).cumsum(1) == 0
    label = select(listed, label, 0).unsqueeze(2)
    is_right = ((label == positions(input.dims[1])) & listed.unsqueeze(2)).any(1, keepdim=True)
    shortfall = relu(1 - input.unsqueeze(2).take_along_axis(label, 1) + input.unsqueeze(1))
    return reduced(select(listed.unsqueeze(2) & ~is_right, shortfall, 0).sum(1).mean(1), reduction)


@with_shared_keywords
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    alike = cast(labels.reshape([-1, 1]) == labels.reshape([1, -1]), anchor.np_dtype)
    size = anchor.square().sum(1).mean() + positive.square().sum(1).mean()
    loss = cross_entropy(anchor @ positive.T, alike / alike.sum(1, keepdim=True), soft_label=True)
    return loss + size * (0.25 * l2_reg)
