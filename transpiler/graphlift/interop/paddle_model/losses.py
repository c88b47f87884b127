"""The ops behind loss functions."""

from __future__ import annotations

from typing import Any

from ... import tensor as T
from ...nn import functional as F
from ...tensor.core import Tensor
from .table import rule, same_as_functions

same_as_functions(F, "log_loss nll_loss")


@rule
def bce_loss(x: Tensor, label: Tensor) -> Tensor:
    return F.binary_cross_entropy(x, label, reduction="none")


@rule
def kldiv_loss(x: Tensor, label: Tensor, *, reduction: str, log_target: bool) -> Tensor:
    return F.kl_div(x, label, reduction, log_target)


@rule
def huber_loss(x: Tensor, label: Tensor, *, delta: float) -> Tensor:
    return F.smooth_l1_loss(x, label, "none", delta)


@rule
def sigmoid_cross_entropy_with_logits(
    x: Tensor, label: Tensor, pos_weight: Any, *, normalize: bool, ignore_index: int
) -> Tensor:
    """Paddle has already mixed the labels into `pos_weight`."""
    surprise, counts = -F.log_sigmoid(x), label != ignore_index
    loss = T.where(counts, (1 - label) * x + (surprise if pos_weight is None else surprise * pos_weight), 0)
    return loss / counts.sum().astype(x.dtype).clip(1e-5) if normalize else loss


@rule
def accuracy(scores: Tensor, best: Tensor, label: Tensor) -> Tensor:
    return (best == label.reshape([-1, 1])).any(1).astype("float32").mean()


@rule
def cross_entropy_with_softmax(
    x: Tensor,
    label: Tensor,
    *,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> tuple[Tensor, Tensor]:
    loss = F.cross_entropy(x, label, None, ignore_index, "none", soft_label, axis, use_softmax)
    return F.softmax(x, axis) if use_softmax else x, loss.unsqueeze(axis) if loss.ndim < x.ndim else loss


@rule
def warpctc(
    logits: Tensor, labels: Tensor, lengths: Tensor, label_lengths: Tensor, *, blank: int, norm_by_times: bool
) -> Tensor:
    return F.ctc_loss(logits, labels, lengths, label_lengths, blank, "none", norm_by_times).unsqueeze(1)
