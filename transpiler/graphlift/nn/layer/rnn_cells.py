"""Recurrent cells: the Layers that take one step in time."""

from __future__ import annotations

import math
from typing import Any

from ...tensor.core import Tensor, default_dtype
from ...tensor.creation import full
from ...tensor.linalg import matmul
from ...tensor.nests import flatten
from ..functional import cells
from ..functional.axes import check_choice
from ..initializer import Constant, Uniform
from ..parameters import ParamAttr
from .layers import Layer

WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class RNNCellBase(Layer):
    """A cell is called with `(inputs, states)` and returns `(outputs, new_states)`."""

    @property
    def state_shape(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no state_shape")

    @property
    def state_dtype(self) -> Any:
        return None

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States full of `init_value`, nested like `shape`, for the batch size of `batch_ref`."""
        shape = self.state_shape if shape is None else shape
        dtype = self.state_dtype if dtype is None else dtype
        if all([isinstance(size, int) for size in shape]):
            batch = flatten(batch_ref)[0].shape[batch_dim_idx]
            return full([batch, *shape[shape[0] == -1 :]], init_value, dtype or default_dtype())
        dtypes = dtype if isinstance(dtype, list | tuple) else [dtype] * len(shape)
        states = [
            self.get_initial_states(batch_ref, *each, init_value, batch_dim_idx)
            for each in zip(shape, dtypes)
        ]
        return tuple(states) if isinstance(shape, tuple) else states


class _GatedCell(RNNCellBase):
    """Its step is split in two: the part that reads only the inputs can be done for all time at once."""

    _shown = ("input_size", "hidden_size")
    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor
    bias_hh: Tensor

    def __init__(
        self, gates: int, input_size: int, hidden_size: int, attrs: tuple[Any, ...], proj_size: int = 0
    ) -> None:
        super().__init__()
        if not 0 <= proj_size < hidden_size:
            raise ValueError(
                f"hidden_size ({hidden_size}) must be positive and above proj_size ({proj_size})"
            )
        self.input_size, self.hidden_size, self.proj_size = input_size, hidden_size, proj_size
        rows, limit = gates * hidden_size, 1 / math.sqrt(hidden_size)
        shapes = ([rows, input_size], [rows, proj_size or hidden_size], [rows], [rows])
        for name, shape, attr in zip(WEIGHTS, shapes, attrs):
            is_bias = len(shape) == 1
            if attr is False:  # Paddle keeps the parameter, as a constant
                attr = ParamAttr(initializer=Constant(0.0 if is_bias else 1.0), trainable=False)
            setattr(self, name, self.create_parameter(shape, attr, None, is_bias, Uniform(-limit, limit)))
        if proj_size:
            self.weight_ho = self.create_parameter(
                [hidden_size, proj_size], attrs[1], None, False, Uniform(-limit, limit)
            )

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    @property
    def state_dtype(self) -> Any:
        return self.weight_hh.dtype

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        return self._step(
            self._from_inputs(inputs), self.get_initial_states(inputs) if states is None else states
        )

    def _from_inputs(self, inputs: Tensor) -> Tensor:
        return matmul(inputs, self.weight_ih, False, True) + self.bias_ih

    def _recurrence(self) -> tuple[cells.Step, list[Tensor]]:
        """The rest of a step, and its weights."""
        raise NotImplementedError

    def _step(self, projected: Tensor, states: Any) -> tuple[Tensor, Any]:
        step, weights = self._recurrence()
        states = step(projected, flatten(states), *weights)
        return states[0], packed_states(states)


def packed_states(states: Any) -> Any:
    return tuple(states) if len(states) > 1 else states[0]


class SimpleRNNCell(_GatedCell):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            1, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        )
        check_choice("activation", activation, "tanh", "relu")
        self.activation = activation

    def _recurrence(self) -> tuple[cells.Step, list[Tensor]]:
        step = cells.tanh_step if self.activation == "tanh" else cells.relu_step
        return step, [self.weight_hh, self.bias_hh]


class GRUCell(_GatedCell):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            3, input_size, hidden_size, (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        )

    def _recurrence(self) -> tuple[cells.Step, list[Tensor]]:
        return cells.gru_step, [self.weight_hh, self.bias_hh]


class LSTMCell(_GatedCell):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            4,
            input_size,
            hidden_size,
            (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr),
            proj_size,
        )

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def _recurrence(self) -> tuple[cells.Step, list[Tensor]]:
        return cells.lstm_step, [self.weight_hh, self.bias_hh, *([self.weight_ho] if self.proj_size else [])]
