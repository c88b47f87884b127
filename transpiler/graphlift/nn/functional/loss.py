"""Losses that compare predictions with labels."""

from __future__ import annotations

import math
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import equal

from ...tensor.api import with_shared_keywords
from ...tensor.axes import to_axis
from ...tensor.core import Tensor, apply, as_tensor, cast, require, to_dim
from ...tensor.math import select
from .activation import log_sigmoid, log_softmax, sigmoid, softmax
from .axes import along, check_choice, taken
from .common import class_indices, label_smooth, one_hot


def reduced(loss: Tensor, reduction: str) -> Tensor:
    check_choice("reduction", reduction, "mean", "sum", "none")
    return loss if reduction == "none" else loss.sum() if reduction == "sum" else loss.mean()


def _weighted(loss: Tensor, weight: Tensor | None) -> Tensor:
    return loss if weight is None else loss * weight


def _weighted_mean(loss: Tensor, weights: Tensor) -> Tensor:
    total = cast(weights, loss.np_dtype).sum()
    return loss.sum() / select(total == 0, 1, total)


# Regression


@with_shared_keywords
def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    return (input - label).square()


@with_shared_keywords
def mse_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    return reduced(square_error_cost(input, label), reduction)


@with_shared_keywords
def l1_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    return reduced((input - label).abs(), reduction)


@with_shared_keywords
def smooth_l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", delta: float = 1.0, is_huber: bool = True
) -> Tensor:
    error = (input - label).abs()
    huber = select(error <= delta, error * error * 0.5, (error - 0.5 * delta) * delta)
    return reduced(huber if is_huber else huber / delta, reduction)


@with_shared_keywords
def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
) -> Tensor:
    loss = input.exp() - label * input if log_input else input - label * (input + epsilon).log()
    if full:  # Stirling's approximation of log(label!)
        count = label.clip(1)
        loss = loss + select(label > 1, count * count.log() - count + 0.5 * (math.tau * count).log(), 0)
    return reduced(loss, reduction)


@with_shared_keywords
def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
) -> Tensor:
    require(equal(to_dim((variance < 0).sum()), 0), "a variance is negative")
    variance = variance.unsqueeze(-1) if variance.ndim < input.ndim else variance
    variance = apply(ops.WithGradientOf(), variance.clip(epsilon), variance)
    loss = (variance.log() + square_error_cost(input, label) / variance) * 0.5
    return reduced(loss + 0.5 * math.log(math.tau) if full else loss, reduction)


@with_shared_keywords
def kl_div(input: Tensor, label: Tensor, reduction: str = "mean", log_target: bool = False) -> Tensor:
    """`input` holds log-probabilities."""
    if log_target:
        loss = label.exp() * (label - input)
    else:
        loss = select(label <= 0, 0, label * (select(label <= 0, 1, label).log() - input))
    if reduction == "batchmean":
        return loss.sum() / as_tensor(input.dims[0] if input.ndim else 1, loss.np_dtype)
    return reduced(loss, reduction)


# Two classes


@with_shared_keywords
def log_loss(input: Tensor, label: Tensor, epsilon: float = 0.0001) -> Tensor:
    return -label * (input + epsilon).log() - (1 - label) * (1 - input + epsilon).log()


def _bounded_log(probability: Tensor) -> Tensor:
    """No less than -100, and with a finite gradient at 0."""
    is_zero = probability == 0
    return select(is_zero, -100, select(is_zero, 1, probability).log().clip(-100))


@with_shared_keywords
def binary_cross_entropy(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    require(equal(to_dim(((input < 0) | (input > 1)).sum()), 0), "a probability is not between 0 and 1")
    loss = (label - 1) * _bounded_log(1 - input) - label * _bounded_log(input)
    return reduced(_weighted(loss, weight), reduction)


@with_shared_keywords
def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    surprise = -log_sigmoid(logit)
    loss = (1 - label) * logit + (
        surprise if pos_weight is None else surprise * (label * (pos_weight - 1) + 1)
    )
    return reduced(_weighted(select(label == -100, 0, loss), weight), reduction)  # Paddle skips that label


@with_shared_keywords
def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
) -> Tensor:
    predicted = sigmoid(logit)
    miss = predicted * (1 - label) + (1 - predicted) * label
    balance = alpha * label + (1 - alpha) * (1 - label)
    loss = binary_cross_entropy_with_logits(logit, label, reduction="none") * balance * miss**gamma
    return reduced(loss if normalizer is None else loss / normalizer, reduction)


@with_shared_keywords
def soft_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    return reduced(-log_sigmoid(input * cast(label, input.np_dtype)), reduction)


@with_shared_keywords
def multi_label_soft_margin_loss(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    return reduced(binary_cross_entropy_with_logits(input, label, weight, "none").mean(-1), reduction)


# Many classes


def _surprise(
    log_probs: Tensor, label: Tensor, axis: int, ignore_index: int, weight: Any
) -> tuple[Tensor, Tensor]:
    """The weighted negative log-probability of each label, and its weight. `label` has size 1 on `axis`."""
    message = f"the labels {list(label.dims)} do not fit the input {list(log_probs.dims)}"
    require(equal(label.ndim, log_probs.ndim), message)
    for at, (given, size) in enumerate(zip(label.dims, log_probs.dims)):
        require(equal(given, 1 if at == axis else size), message)
    counts = label != ignore_index
    classes = class_indices(select(counts, label, 0), log_probs.dims[axis])
    weights = select(counts, 1 if weight is None else taken(weight, 0, classes), 0)
    return select(counts, -log_probs.take_along_axis(classes, axis), 0) * weights, weights


@with_shared_keywords
def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    column = label.unsqueeze(1) if label.ndim < input.ndim else label
    loss, weights = _surprise(input, column, 1, ignore_index, weight)
    return _weighted_mean(loss, weights) if reduction == "mean" else reduced(loss.squeeze(1), reduction)


@with_shared_keywords
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
) -> Tensor:
    """As in Paddle, an unweighted mean leaves out ignored labels only if `ignore_index` is not negative."""
    axis, has_class_axis = to_axis(axis, input.ndim), label.ndim == input.ndim
    log_probs = log_softmax(input, axis) if use_softmax else input.log()
    if label_smoothing > 0:
        spread = label.moveaxis(axis, -1) if has_class_axis else one_hot(label, input.dims[axis])
        label = label_smooth(spread, epsilon=label_smoothing).moveaxis(-1, axis)
        soft_label = has_class_axis = True
    if soft_label:
        label = cast(label, log_probs.np_dtype)
        loss = -select(label == 0, 0, label * log_probs).sum(axis, keepdim=True)
        weights = (
            None if weight is None else (label * along(weight, axis, input.ndim)).sum(axis, keepdim=True)
        )
        loss = _weighted(loss, weights)
    else:
        column = label if has_class_axis else label.unsqueeze(axis)
        loss, weights = _surprise(log_probs, column, axis, ignore_index, weight)
    if reduction == "mean" and weights is not None and (weight is not None or ignore_index >= 0):
        return _weighted_mean(loss, weights)
    return reduced(loss if has_class_axis else loss.squeeze(axis), reduction)


@with_shared_keywords
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    label = label.unsqueeze(axis) if label.ndim < logits.ndim else label
    loss = cross_entropy(logits, label, None, ignore_index, "none", soft_label, axis)
    return (loss, softmax(logits, axis)) if return_softmax else loss


@with_shared_keywords
def dice_loss(input: Tensor, label: Tensor, epsilon: float = 1e-05) -> Tensor:
    truth, axes = one_hot(label.squeeze(-1), input.dims[-1]), list(range(1, input.ndim))
    return (1 - 2 * (input * truth).sum(axes) / ((input + truth).sum(axes) + epsilon)).mean()
