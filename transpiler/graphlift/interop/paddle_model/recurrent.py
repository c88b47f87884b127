"""The `rnn` op: a whole stack of recurrent layers, which becomes a loop for each layer and direction."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift_runtime.ir import Dim

from ... import tensor as T
from ...nn import functional as F
from ...tensor.core import Tensor, as_tensor
from ..loops import repeat
from .table import rule

# A step takes the projections of the input and of the hidden state, then the states. It gives new states.
Step = Callable[..., list[Tensor]]


def _lstm(x: Tensor, h: Tensor, hidden: Tensor, memory: Tensor) -> list[Tensor]:
    admit, keep, new, show = T.split(x + h, 4, -1)
    memory = keep.sigmoid() * memory + admit.sigmoid() * new.tanh()
    return [show.sigmoid() * memory.tanh(), memory]


def _gru(x: Tensor, h: Tensor, hidden: Tensor) -> list[Tensor]:
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = T.split(x, 3, -1), T.split(h, 3, -1)
    new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
    return [new + (x_update + h_update).sigmoid() * (hidden - new)]


STEPS: dict[str, Step] = {
    "LSTM": _lstm,
    "GRU": _gru,
    "RNN_TANH": lambda x, h, hidden: [F.tanh(x + h)],
    "RNN_RELU": lambda x, h, hidden: [F.relu(x + h)],
}


def _over_time(
    step: Step,
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    lengths: Tensor | None,
    backwards: bool,
) -> list[Tensor]:
    """The outputs, then the last states. Beyond a sequence's length they are zero and stand still."""
    input_weight, hidden_weight, input_bias, hidden_bias = weights
    projected, steps = T.matmul(x, input_weight, transpose_y=True) + input_bias, x.dims[0]

    def advance(count: Dim, outputs: Tensor, *old: Tensor) -> list[Tensor]:
        time = steps - 1 - count if backwards else count
        new = step(projected[time], T.matmul(old[0], hidden_weight, transpose_y=True) + hidden_bias, *old)
        output = new[0]
        if lengths is not None:
            running = (lengths > as_tensor(time)).unsqueeze(1)
            output, new = T.where(running, output, 0), [T.where(running, *pair) for pair in zip(new, old)]
        outputs[time] = output
        return [outputs, *new]

    shape = (x.dims[1], hidden_weight.dims[1])
    first = [T.zeros((steps, *shape), x.dtype), *(state.expand(shape) for state in states)]
    return repeat(steps, first, advance)


@rule
def random_state(*, name: str, is_frozen: bool) -> Tensor:
    """cuDNN's, which `rnn` takes and has no use for."""
    return T.zeros([], "uint8")


@rule
def rnn(
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    lengths: Tensor | None,
    random_state: Any,
    *,
    dropout_prob: float,
    is_bidirec: bool,
    input_size: int,
    hidden_size: int,
    num_layers: int,
    mode: str,
    seed: int,
    is_test: bool,
) -> tuple[Tensor, None, list[Tensor]]:
    """`weights` has the two matrices of each cell, and after all of those the two biases of each."""
    directions, finals = 1 + is_bidirec, []
    matrices, biases = weights[: len(weights) // 2], weights[len(weights) // 2 :]
    for layer in range(num_layers):
        x = F.dropout(x, dropout_prob, training=layer > 0 and not is_test)
        outputs = []
        for cell in range(layer * directions, (layer + 1) * directions):
            own = matrices[2 * cell : 2 * cell + 2] + biases[2 * cell : 2 * cell + 2]
            first = [state[cell] for state in states]
            output, *last = _over_time(STEPS[mode], x, first, own, lengths, backwards=cell % directions == 1)
            outputs.append(output)
            finals.append(last)
        x = T.concat(outputs, -1)
    return x, None, [T.stack(rows) for rows in zip(*finals)]
