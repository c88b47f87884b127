"""The Layers that run recurrent cells over time."""

from __future__ import annotations

from typing import Any

from ...tensor.core import Tensor
from ...tensor.joining import concat, stack
from ...tensor.math import select
from ...tensor.nests import flatten, map_structure, pack_sequence_as
from .. import functional as F
from ..functional import cells
from ..functional.axes import along, check_choice
from .container import LayerList
from .layers import Layer
from .rnn_cells import WEIGHTS, GRUCell, LSTMCell, SimpleRNNCell, packed_states
from .rnn_cells import RNNCellBase as RNNCellBase  # Paddle has the cells in this module


def _splits_its_step(cell: Any) -> bool:
    is_stock = type(cell) in (SimpleRNNCell, GRUCell, LSTMCell)
    return is_stock and not cell._forward_pre_hooks and not cell._forward_post_hooks


def rnn(
    cell: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Run `cell` over time. The state of a sequence stands still beyond its length."""
    time_axis = 0 if time_major else 1
    steps = flatten(inputs)[0].shape[time_axis]
    states = initial_states
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - time_axis)
    if not time_major:
        inputs = map_structure(lambda x: x.moveaxis(1, 0), inputs)
    is_split = _splits_its_step(cell) and not kwargs
    if is_split:
        inputs = cell._from_inputs(inputs)
        states = tuple(states) if isinstance(cell, LSTMCell) else states
        recurrence, weights = cell._recurrence()
        if sequence_length is None and cells.may_run_on_arrays(inputs, *flatten(states), *weights):
            inputs = inputs.flip(0) if is_reverse else inputs
            whole, last = cells.run_on_arrays(recurrence, inputs, flatten(states), weights, time_axis)
            return whole.flip(time_axis) if is_reverse else whole, packed_states(last)

    def advance(step: Any, states: Any) -> tuple[Any, Any]:
        time = steps - 1 - step if is_reverse else step
        if is_split:
            outputs, new_states = cell._step(inputs[time], states)
        else:
            outputs, new_states = cell(map_structure(lambda x: x[time], inputs), states, **kwargs)
        if sequence_length is not None:
            running = sequence_length > time
            new_states = map_structure(
                lambda new, old: select(along(running, 0, new.ndim), new, old), new_states, states
            )
        return outputs, new_states

    # A program holds lists of tensors, not of nests, and only its first step shows how a cell nests outputs.
    first: Any = None
    if not is_split:
        first, states = advance(0, states)
    columns = [[]] if is_split else [[output] for output in flatten(first)]
    for step in range(0 if is_split else 1, steps):
        outputs, states = advance(step, states)
        for column, output in zip(columns, flatten(outputs)):
            column.append(output)
    stacked = [stack(column, time_axis) for column in columns]
    return pack_sequence_as(first, [x.flip(time_axis) for x in stacked] if is_reverse else stacked), states


class RNN(Layer):
    def __init__(self, cell: Any, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Tensor | None = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        return rnn(
            self.cell, inputs, initial_states, sequence_length, self.time_major, self.is_reverse, **kwargs
        )


class BiRNN(Layer):
    def __init__(self, cell_fw: Any, cell_bw: Any, time_major: bool = False) -> None:
        super().__init__()
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Tensor | None = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        ahead, behind = (None, None) if initial_states is None else initial_states
        forwards, ahead = rnn(self.cell_fw, inputs, ahead, sequence_length, self.time_major, False, **kwargs)
        backwards, behind = rnn(
            self.cell_bw, inputs, behind, sequence_length, self.time_major, True, **kwargs
        )
        return map_structure(lambda a, b: concat([a, b], -1), forwards, backwards), (ahead, behind)


class RNNBase(LayerList):
    """A stack of recurrent layers. Its states are `[layers * directions, batch, size]`."""

    _shown = ("input_size", "hidden_size", "num_layers")

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        check_choice("mode", mode, "LSTM", "GRU", "RNN_TANH", "RNN_RELU")
        check_choice("direction", direction, "forward", "bidirect", "bidirectional")
        self.mode, self.input_size, self.hidden_size, self.proj_size = (
            mode,
            input_size,
            hidden_size,
            proj_size,
        )
        self.num_layers, self.time_major, self.dropout = num_layers, time_major, dropout
        self.num_directions = 1 if direction == "forward" else 2
        self.state_components = 2 if mode == "LSTM" else 1
        attrs = (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        for depth in range(num_layers):
            width = self.num_directions * (proj_size or hidden_size) if depth else input_size
            made = [self._new_cell(width, attrs) for _ in range(self.num_directions)]
            self.append(
                RNN(made[0], False, time_major) if len(made) == 1 else BiRNN(made[0], made[1], time_major)
            )
        # Checkpoints have each parameter under a flat name too. Paddle pairs the two lists by position.
        kinds = [name for name, attr in zip(WEIGHTS, attrs) if attr is not False or name.startswith("weight")]
        suffixes = ["", "_reverse"][: self.num_directions]
        names = [
            f"{kind}_l{depth}{suffix}" for depth in range(num_layers) for suffix in suffixes for kind in kinds
        ]
        for name, parameter in zip(names, self.parameters()):
            setattr(self, name, parameter)

    def _new_cell(self, input_size: int, attrs: tuple[Any, Any, Any, Any]) -> Any:
        if self.mode == "LSTM":
            return LSTMCell(input_size, self.hidden_size, *attrs, self.proj_size)
        if self.mode == "GRU":
            return GRUCell(input_size, self.hidden_size, *attrs)
        return SimpleRNNCell(input_size, self.hidden_size, self.mode.removeprefix("RNN_").lower(), *attrs)

    def flatten_parameters(self) -> None:
        """Paddle lays the weights out for cuDNN here. On a CPU there is nothing to do."""

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        final: list[Any] = []
        for depth, layer in enumerate(self):
            if depth:
                inputs = F.dropout(inputs, self.dropout, training=self.training)
            rows = range(depth * self.num_directions, (depth + 1) * self.num_directions)
            states = [self._row_of(initial_states, row) for row in rows]
            inputs, states = layer(inputs, states if self.num_directions == 2 else states[0], sequence_length)
            final.extend(states if self.num_directions == 2 else [states])
        if sequence_length is not None and not self.proj_size:  # with a projection, Paddle leaves the padding
            running = F.sequence_mask(sequence_length, inputs.shape[0 if self.time_major else 1], "bool")
            inputs = select((running.T if self.time_major else running).unsqueeze(2), inputs, 0)
        return inputs, map_structure(lambda *rows: stack(list(rows)), *final)

    def _row_of(self, states: Any, row: int) -> Any:
        if states is None:
            return None
        rows = tuple([component[row] for component in flatten(states)])
        return rows if self.state_components == 2 else rows[0]


class SimpleRNN(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        check_choice("activation", activation, "tanh", "relu")
        stacking = (num_layers, direction, time_major, dropout)
        attrs = (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        super().__init__(f"RNN_{activation.upper()}", input_size, hidden_size, *stacking, *attrs)
        self.activation = activation


class GRU(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        super().__init__("GRU", input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs)


class LSTM(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        stacking = (num_layers, direction, time_major, dropout)
        attrs = (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        super().__init__("LSTM", input_size, hidden_size, *stacking, *attrs, proj_size)
