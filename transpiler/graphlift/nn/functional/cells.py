"""One step of each built-in recurrent cell, from inputs that are already projected.

A step takes tensors or, where nothing records it, their bare arrays. A small step does so little that
eager mode would otherwise spend its time on making tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Op

from ...tensor.core import Tensor, apply, context, present, wrap
from .activation import relu
from .axes import chunks

# From the projected inputs, the states and the recurrent weights to the new states, the output first.
Step = Callable[..., tuple[Any, ...]]
SIGMOID, TANH = ops.Sigmoid(), ops.Tanh()


def _of(op: Op, x: Any) -> Any:
    return apply(op, x) if isinstance(x, Tensor) else op.kernel(x)


def _gates(x: Any, count: int) -> list[Any]:
    if isinstance(x, Tensor):
        return chunks(x, count)
    size = x.shape[-1] // count
    return [x[..., start : start + size] for start in range(0, count * size, size)]


def tanh_step(projected: Any, states: Sequence[Any], weight: Any, bias: Any) -> tuple[Any, ...]:
    return (_of(TANH, projected + (states[0] @ weight.T + bias)),)


def relu_step(projected: Any, states: Sequence[Any], weight: Any, bias: Any) -> tuple[Any, ...]:
    total = projected + (states[0] @ weight.T + bias)
    return (relu(total) if isinstance(total, Tensor) else np.maximum(total, 0),)


def gru_step(projected: Any, states: Sequence[Any], weight: Any, bias: Any) -> tuple[Any, ...]:
    (hidden,) = states
    x_reset, x_update, x_new = _gates(projected, 3)
    h_reset, h_update, h_new = _gates(hidden @ weight.T + bias, 3)
    new = _of(TANH, x_new + _of(SIGMOID, x_reset + h_reset) * h_new)
    return (new + _of(SIGMOID, x_update + h_update) * (hidden - new),)


def lstm_step(
    projected: Any, states: Sequence[Any], weight: Any, bias: Any, projection: Any = None
) -> tuple[Any, ...]:
    hidden, memory = states
    admit, keep, new, show = _gates(projected + (hidden @ weight.T + bias), 4)
    memory = _of(SIGMOID, keep) * memory + _of(SIGMOID, admit) * _of(TANH, new)
    hidden = _of(SIGMOID, show) * _of(TANH, memory)
    return hidden if projection is None else hidden @ projection, memory


def may_run_on_arrays(projected: Tensor, *others: Tensor) -> bool:
    """Whether there are steps to take, in one dtype, with no program or tape to record them."""
    return (
        context.recorder is None
        and projected.dims[0] != 0
        and all(x.np_dtype == projected.np_dtype for x in others)
        and (not context.grad_enabled or all(present(x).stop_gradient for x in (projected, *others)))
    )


def run_on_arrays(
    step: Step, projected: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor], time_axis: int
) -> tuple[Tensor, list[Tensor]]:
    """The outputs of all steps along `time_axis`, and the last states. `projected` has time first."""
    carried: Sequence[np.ndarray] = [present(x)._data for x in states]
    arrays, outputs = [present(x)._data for x in weights], []
    with np.errstate(all="ignore"):
        for inputs in present(projected)._data:
            carried = step(inputs, carried, *arrays)
            outputs.append(carried[0])
    return wrap(np.stack(outputs, time_axis)), [wrap(state) for state in carried]
