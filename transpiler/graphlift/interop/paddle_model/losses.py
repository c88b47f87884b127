"""The ops behind loss functions."""

from __future__ import annotations

from typing import Any

from ...nn import functional as F
from ...tensor.core import Tensor
from .table import rule, same_as_functions, unsupported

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
    unsupported(not normalize and ignore_index == -100, "normalize, or an ignore_index other than -100,")
    return F.binary_cross_entropy_with_logits(x, label, None, "none", pos_weight)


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
