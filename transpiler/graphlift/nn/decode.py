"""Generates a sequence a step at a time, by beam search or by a Decoder of the user's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..tensor.core import Tensor, default_dtype
from ..tensor.creation import arange, full, zeros, zeros_like
from ..tensor.joining import stack
from ..tensor.math import select
from ..tensor.nests import flatten, map_structure, pack_sequence_as
from . import functional as F
from .functional.axes import along


class Decoder:
    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """The first inputs, the first states, and which sequences are finished."""
        raise NotImplementedError

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Any, Tensor]:
        """The outputs, the next states, the next inputs, and which sequences are finished."""
        raise NotImplementedError

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        return outputs, final_states

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` reorders sequences, and so keeps count of the finished ones itself."""
        return False


class BeamSearchDecoder(Decoder):
    """Its tensors are `[batch, beam, ...]`; the cell sees them as `[batch * beam, ...]`."""

    kinf = 1e9

    class OutputWrapper(NamedTuple):
        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    def __init__(
        self,
        cell: Any,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[..., Any] | None = None,
        output_fn: Callable[..., Any] | None = None,
    ) -> None:
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        return x.repeat_interleave(beam_size, 0)

    @property
    def tracks_own_finished(self) -> bool:
        return True

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        return x.unflatten(0, [x.shape[0] // self.beam_size, self.beam_size])

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def _expand_to_beam_size(self, x: Tensor) -> Tensor:
        return x.unsqueeze(1).repeat_interleave(self.beam_size, 1)

    def _gather(self, x: Tensor, indices: Tensor, batch_size: Any = None) -> Tensor:
        return x[arange(x.shape[0]).unsqueeze(1), indices]

    def _embedded(self, ids: Tensor) -> Any:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Tensor]:
        shape = [flatten(initial_cell_states)[0].shape[0], self.beam_size]
        # The beams start alike, so all but the first are ruled out.
        log_probs = select(arange(self.beam_size) == 0, zeros(shape, default_dtype()), -self.kinf)
        cell_states = map_structure(self._expand_to_beam_size, initial_cell_states)
        state = self.StateWrapper(cell_states, log_probs, zeros(shape, "bool"), zeros(shape, "int64"))
        return self._embedded(full(shape, self.start_token, "int64")), state, state.finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Any, Tensor]:
        merged = map_structure(self._merge_batch_beams, (inputs, states.cell_states))
        logits, cell_states = map_structure(self._split_batch_beams, self.cell(*merged, **kwargs))
        if self.output_fn is not None:
            logits = self.output_fn(logits)
        output, state = self._beam_search_step(time, logits, cell_states, states)
        return output, state, self._embedded(output.predicted_ids), state.finished

    def _beam_search_step(self, time: Tensor, logits: Tensor, next_cell_states: Any, beam_state: Any) -> Any:
        vocabulary = logits.shape[-1]
        # A finished beam goes on with the end token alone, at no cost.
        only_end = (arange(vocabulary) != self.end_token).astype(logits.dtype) * -self.kinf
        gains = select(beam_state.finished.unsqueeze(2), only_end, F.log_softmax(logits))
        scores, choices = (beam_state.log_probs.unsqueeze(2) + gains).flatten(1).topk(self.beam_size)
        parents, tokens = choices // vocabulary, choices % vocabulary
        inherited = (next_cell_states, beam_state.finished, beam_state.lengths)
        cell_states, finished, lengths = map_structure(lambda x: self._gather(x, parents), inherited)
        lengths = lengths + (~finished).astype("int64")
        state = self.StateWrapper(cell_states, scores, finished | (tokens == self.end_token), lengths)
        return self.OutputWrapper(scores, tokens, parents), state

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        return F.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: Any = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> Any:
    """Step until all sequences are finished, or `max_step_num + 1` times. Returns outputs and states."""

    def advance(time: Any, inputs: Any, states: Any, finished: Tensor, lengths: Tensor) -> Any:
        outputs, new_states, inputs, ended = decoder.step(full([1], time, "int64"), inputs, states, **kwargs)
        if decoder.tracks_own_finished:
            return outputs, (inputs, new_states, ended, getattr(new_states, "lengths", lengths))
        finished = finished | ended
        if impute_finished:
            new_states = map_structure(
                lambda old, new: select(along(finished, 0, new.ndim), old, new), states, new_states
            )
        return outputs, (inputs, new_states, finished, lengths + (~finished).astype("int64"))

    inputs, states, finished = decoder.initialize(inits)
    # The first step shows how outputs nest; the loop then keeps a list for each of their tensors.
    first, (inputs, states, finished, lengths) = advance(
        0, inputs, states, finished, zeros_like(finished, "int64")
    )
    columns = [[output] for output in flatten(first)]
    time = 1
    while (max_step_num is None or time <= max_step_num) and not finished.all():
        outputs, (inputs, states, finished, lengths) = advance(time, inputs, states, finished, lengths)
        for column, output in zip(columns, flatten(outputs)):
            column.append(output)
        time += 1

    outputs = pack_sequence_as(first, [stack(column) for column in columns])
    outputs, states = decoder.finalize(outputs, states, lengths)
    if not output_time_major:
        outputs = map_structure(lambda x: x.moveaxis(0, 1), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
