"""A compiled Program as one step of the tape."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.backends import Run, compile_program
from graphlift_runtime.ir import INT64, Op, Program, TensorType, Value
from graphlift_runtime.optimize import Rewriter, optimize

from ...tensor.core import Tensor, context, present, setting, share, wrap
from ...tensor.core.tape import Origin, Step
from ..engine import Composite, Gradients, Relay, revived
from ..stored import own_copy
from .activity import depending_on
from .cotangents import is_list
from .replay import replay
from .split import Split, split

TRUE, FALSE = np.array(True), np.array(False)


class DifferentiableProgram:
    """Call it with a tensor for each input and weight. It gives a tensor, or a list, for each output.

    `inputs_needing` says which of those arguments need a gradient, and `outputs_needing` which outputs
    pass one on. `infer` runs the Program on the input arrays alone. Many callers never ask for a
    gradient, so it is used until one does, and only the arguments are kept.
    """

    def __init__(
        self,
        program: Program,
        backend: str | None,
        inputs_needing: Sequence[bool],
        outputs_needing: Sequence[bool],
        infer: Callable[..., tuple[Any, ...]] | None = None,
    ) -> None:
        self._seeds = sum(isinstance(node.op, ops.Seed) for node in program.body.walk())
        self._given = _SeedsAsWeights().rewrite(program) if self._seeds else program
        self._backend = backend
        self._inputs_needing = [*inputs_needing, *[False] * self._seeds]
        self.outputs_needing = list(outputs_needing)
        self._infer = None if self._seeds else infer

    def __call__(self, *arguments: Tensor) -> list[Any]:
        tensors = [x if x._root is None else present(x) for x in arguments]
        arrays = [share(x) for x in tensors]
        sources = [
            None if not needs or x._stop_gradient else x if x._origin is None else x._origin
            for x, needs in zip(tensors, self._inputs_needing)
        ]
        if self._seeds:
            arrays += [ops.Seed().kernel() for _ in range(self._seeds)]
            sources += [None] * self._seeds
        results: Sequence[Any]
        if (infer := self._infer) is not None:
            inputs = arrays[: len(self._given.inputs)]
            for position in self._given.updates.values():  # the backend may write these in place
                inputs[position] = inputs[position].copy()
            results, saved = infer(*inputs), None
        else:
            results, saved = self.forward(arrays)
        outputs = [[revived(a, None) for a in r] if type(r) is list else revived(r, None) for r in results]
        if context.grad_enabled:
            needing = list(itertools.compress(outputs, self.outputs_needing))
            lengths = [len(item) if type(item) is list else None for item in needing]
            flat = _flattened(needing)
            step = Step(_Call(self, saved, lengths), sources, arrays, [x._data for x in flat])
            for position, tensor in enumerate(flat):
                tensor._origin, tensor._stop_gradient = Origin(step, position), False
        return outputs

    @functools.cached_property
    def program(self) -> Program:
        return optimize(self._given, keep_gradients=True)

    @functools.cached_property
    def split(self) -> Split:
        return split(self.program, self._inputs_needing, self.outputs_needing)

    @functools.cached_property
    def _run_forward(self) -> Run:
        return compile_program(self.split.forward, self._backend).bind(())

    @functools.cached_property
    def run_backward(self) -> Run:
        self._infer = None
        return compile_program(self.split.backward, self._backend).bind(())

    def forward(self, arrays: Sequence[np.ndarray]) -> tuple[Sequence[Any], list[Any]]:
        """The outputs, and what the backward pass reads."""
        results = self._run_forward(*arrays)
        known = [*arrays, *results]
        return results[: len(self.outputs_needing)], [known[place] for place in self.split.saved]

    @functools.cached_property
    def feeding(self) -> list[bool]:
        """For each output that needs a gradient, whether another was computed from it."""
        outputs = list(itertools.compress(self._given.outputs, self.outputs_needing))
        return [
            is_list(value) or len(depending_on([value], self._given.body).intersection(outputs)) > 1
            for value in outputs
        ]


class _SeedsAsWeights(Rewriter):
    """A forward pass that is run again must draw the same numbers, so the caller keeps the seeds."""

    def emit(self, op: Op, *operands: Value) -> Any:
        if isinstance(op, ops.Seed):
            return self.builder.weight(TensorType(INT64, ()))
        return super().emit(op, *operands)


def _flattened(outputs: Sequence[Any]) -> list[Any]:
    return [x for item in outputs for x in (item if type(item) is list else [item])]


class _Call(Composite):
    """`lengths` has, for each output that needs a gradient, the length of the list or else `None`."""

    def __init__(
        self, owner: DifferentiableProgram, saved: list[Any] | None, lengths: list[int | None]
    ) -> None:
        self._owner, self._saved, self._lengths = owner, saved, lengths

    def pull_back(self, step: Step, grads: Gradients) -> Gradients:
        owner = self._owner
        if self._saved is None:
            reported = ops.REPORTS.set([])  # the first run has made its reports
            try:
                _, self._saved = owner.forward(step.operands)
            finally:
                ops.REPORTS.reset(reported)
        results = iter(owner.run_backward(*self._saved, *self._seeds(grads, step.results)))
        found: Gradients = [None] * len(step.sources)
        for position, has_flag in owner.split.reached.items():
            grad = next(results)
            if not has_flag or next(results):
                found[position] = wrap(grad)
        return found

    def _seeds(self, grads: Gradients, results: list[np.ndarray]) -> list[Any]:
        given = iter(zip([None if grad is None else present(grad)._data for grad in grads], results))
        seeds: list[Any] = []
        for length in self._lengths:
            if length is not None:
                items = itertools.islice(given, length)
                seeds.append([np.empty(0, out.dtype) if g is None else g.ravel() for g, out in items])
                continue
            grad, out = next(given)
            seeds.append(np.zeros_like(out) if grad is None else grad)
            if len(self._lengths) > 1:
                seeds.append(FALSE if grad is None else TRUE)
        return seeds

    def unfold(self, step: Step) -> None:
        with setting(grad_enabled=True):
            arguments = [own_copy(x) for x in map(revived, step.operands, step.sources)]
            outputs = replay(self._owner.program, arguments)
        results = _flattened(list(itertools.compress(outputs, self._owner.outputs_needing)))
        if [x.dims for x in results] != [array.shape for array in step.results]:
            raise RuntimeError("rounding sent the program down another path when it was run again, op by op")
        step.op, step.operands = Relay(), []
        step.sources = [None if x._stop_gradient else x._origin for x in results]

    def hides_uses_of(self, position: int) -> bool:
        counts = [1 if length is None else length for length in self._lengths]
        return [feeds for feeds, count in zip(self._owner.feeding, counts) for _ in range(count)][position]
