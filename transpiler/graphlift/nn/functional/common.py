"""Linear maps, table look-ups, and functions of labels and lengths."""

from __future__ import annotations

from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64, Dim, dims

from ...tensor import linalg
from ...tensor.api import with_shared_keywords
from ...tensor.axes import positions, reshaped
from ...tensor.core import Tensor, apply, as_tensor, cast, default_dtype, setting, to_dim, to_dtype, write
from ...tensor.math import select
from .axes import filled, permuted, taken


@with_shared_keywords
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`, for a weight of shape `[inputs, outputs]`."""
    out = linalg.matmul(x, weight)
    return out if bias is None else out + bias


@with_shared_keywords
def bilinear(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    out = permuted((linalg.matmul(x1, weight) * x2).sum(-1), 1, 0)
    return out if bias is None else out + bias


def class_indices(x: Tensor, count: Dim) -> Tensor:
    """`x` as int64 indices of which a negative one is out of range, rather than counted from the end."""
    if x.np_dtype.kind not in "iu":
        raise TypeError(f"ids and labels must be integers, not {x.np_dtype}")
    x = cast(x, INT64)
    return select(x < 0, x - as_tensor(count), x)


@with_shared_keywords
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """The rows of `weight` that `x` names, and zeros for `padding_idx`. Gradients are always dense."""
    ids = class_indices(x, weight.dims[0])
    if max_norm:
        with setting(grad_enabled=False):
            rows = taken(weight, 0, ids)
            norms = linalg.norm(rows, norm_type, -1, keepdim=True)
            write(
                weight, ops.Scatter(), select(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows), ids
            )
    out = taken(weight, 0, ids)
    if scale_grad_by_freq:
        one = as_tensor(1, weight.np_dtype)
        counts = apply(ops.Scatter(0, "add"), filled((weight.dims[0], 1), 0, weight), one, ids)
        out = apply(ops.WithGradientOf(), out, out / taken(counts, 0, ids))
    if padding_idx is None:
        return out
    padding = as_tensor(weight.dims[0] + padding_idx if padding_idx < 0 else padding_idx)
    return select((ids == padding).unsqueeze(-1), 0, out)


@with_shared_keywords
def one_hot(x: Tensor, num_classes: Any = -1) -> Tensor:
    count = to_dim(num_classes)
    count = to_dim(x.max()) + 1 if count == -1 else count
    classes = positions(count)
    labels = taken(classes, 0, class_indices(x, count))  # the look-up fails for a label out of range
    return cast(labels.unsqueeze(-1) == classes, default_dtype())


@with_shared_keywords
def label_smooth(label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1) -> Tensor:
    if not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon must lie between 0 and 1, not {epsilon}")
    prior = (
        1 / label.shape[-1] if prior_dist is None else reshaped(prior_dist, [dims.product(prior_dist.dims)])
    )
    return label * (1 - epsilon) + prior * epsilon


@with_shared_keywords
def sequence_mask(x: Tensor, maxlen: Any = None, dtype: Any = "int64") -> Tensor:
    """For each length in `x`, that many ones and then zeros."""
    return cast(positions(to_dim(x.max() if maxlen is None else maxlen)) < x.unsqueeze(-1), to_dtype(dtype))


@with_shared_keywords
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    x1, x2 = x1 + filled(x2.dims, 0, x1), x2 + filled(x1.dims, 0, x2)
    return (x1 * x2).sum(axis) / ((x1 * x1).sum(axis) * (x2 * x2).sum(axis)).clip(eps * eps).sqrt()


@with_shared_keywords
def pairwise_distance(
    x: Tensor, y: Tensor, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False
) -> Tensor:
    return linalg.norm(x - y + epsilon, p, -1, keepdim=keepdim)
