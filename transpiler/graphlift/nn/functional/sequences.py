"""Functions that loop over time."""

from __future__ import annotations

from graphlift_runtime import ops
from graphlift_runtime.ir import INT64

from ...conversion import converted
from ...tensor.axes import positions
from ...tensor.core import Tensor, apply, cast
from ...tensor.creation import full
from ...tensor.joining import stack
from ...tensor.math import select
from .loss import reduced
from .padding import pad_last_axes

# The log of a probability of zero. It is finite so that gradients through dead paths are zero, not NaN.
IMPOSSIBLE = -1e30


@converted
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The whole sequence that ends in each beam, from `[time, batch, beam]` tokens and back-pointers."""
    paths = ids.clone()
    beams = positions(ids.dims[2]).expand_as(ids[0])
    for time in range(ids.shape[0] - 1, -1, -1):
        paths[time] = ids[time].take_along_axis(beams, 1)
        beams = cast(parents[time].take_along_axis(beams, 1), INT64)
    return paths


def _shifted(x: Tensor, places: int, fill: float) -> Tensor:
    return pad_last_axes(x, [(places, -places)], fill)


@converted
def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """As in Paddle, `log_probs` holds logits: `[time, batch, classes]`."""
    labels = select(positions(labels.dims[1]) < label_lengths.unsqueeze(1), cast(labels, INT64), blank)
    # A path goes through the labels with a blank around each, and may skip one between unlike labels.
    states = pad_last_axes(stack([labels, labels * 0 + blank], 2).flatten(1), [(1, 0)], blank)
    may_skip = (states != blank) & (states != _shifted(states, 2, blank))
    emissions = log_probs - log_probs.logsumexp(-1, keepdim=True)
    start = full(states.shape, IMPOSSIBLE, emissions.dtype)
    paths = select(positions(states.dims[1]) == 0, 0, start)
    for time in range(log_probs.shape[0]):
        skipping = select(may_skip, _shifted(paths, 2, IMPOSSIBLE), IMPOSSIBLE)
        arriving = stack([paths, _shifted(paths, 1, IMPOSSIBLE), skipping]).logsumexp(0)
        extended = arriving + emissions[time].take_along_axis(states, 1)
        paths = select((input_lengths > time).unsqueeze(1), extended, paths)
    beyond = positions(states.dims[1]) - 2 * label_lengths.unsqueeze(1)
    loss = -select((beyond == 0) | (beyond == -1), paths, IMPOSSIBLE).logsumexp(1)
    loss = select(loss < -IMPOSSIBLE / 2, loss, 0.0 if zero_infinity else float("inf"))
    if norm_by_times:
        loss = apply(ops.WithGradientOf(), loss, loss / input_lengths)
    return reduced(loss / label_lengths if reduction == "mean" else loss, reduction)
