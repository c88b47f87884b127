"""A finished trace as a function: check the guards, run the Program, commit its effects."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime import RunError, ops
from graphlift_runtime.ir import Value
from graphlift_runtime.optimize import optimize

from ..tensor.core import Tensor, setting, wrap
from ..tensor.core.dispatch import touch
from ..tracing.effects import commit_writes, plan_effects, plan_writes
from ..tracing.outside import Input
from ..tracing.plans import Outcome, Planner
from ..tracing.tracer import Tracer
from .guard_code import FAILED, GuardCode, Miss
from .runner import Runner

OVERLAP = Miss("no tensor that is written shares memory with another")
_ndarray = np.ndarray


def _overlaps(tensors: Sequence[Any], written: Sequence[int]) -> bool:
    roots = [id(x if type(x) is _ndarray or x._root is None else x._root) for x in tensors]
    if len(set(roots)) == len(roots):
        return False
    counts = collections.Counter(roots)
    return any(counts[roots[position]] > 1 for position in written)


class Entry:
    """`call(function, args, kwargs)` gives the function's result, or a Miss. It is made while `tracer` is
    still recording, and keeps nothing of it."""

    def __init__(self, tracer: Tracer, result: Any, backend: str) -> None:
        planner = Planner(tracer)
        writes = plan_writes(tracer, planner)
        self._effects = plan_effects(tracer, planner)
        self._result = planner.plan(result)
        self._reports = [(planner.plan(x) if needs is None else x, needs) for x, needs in tracer.reports]
        self._outputs_needing, self._needs_gradients = planner.needs_gradient, any(planner.needs_gradient)
        self._differentiable: Any = None
        if planner.exposes_new_leaf and self._needs_gradients:
            tracer.refuse(
                "bad-output", "a new leaf tensor outlives the call, with results that depend on it."
            )

        given = list(tracer.outside.inputs.values())
        if _overlaps([x.real for x in given], [n for n, x in enumerate(given) if x.written]):
            tracer.refuse("maybe-aliased", "a tensor that is written shares its memory with another input.")
        traced = tracer.builder.finish(planner.values)
        self.program = program = optimize(traced, keep_gradients=self._needs_gradients)
        used = program.used_values()
        copies = dict(zip(traced.inputs, program.inputs))
        needed = [x for x in given if x.written or writes or copies[x.value] in used]
        weights = [x for x in needed if x.source.stable and not x.written]
        tensors = [x for x in needed if x.written or not x.source.stable]
        numbers = {copies[v]: source for v, source in tracer.symbols.inputs.items() if copies[v] in used}
        program.inputs = [*(copies[x.value] for x in tensors), *numbers]
        program.weights = [copies[x.value] for x in weights]
        positions = {x: position for position, x in enumerate(tensors)}
        self._written = [positions[x] for x in writes]
        if not self._needs_gradients:
            program.updates = {
                n: position
                for n, position in enumerate(self._written)
                if program.outputs[n].node and _is_alike(program.outputs[n], program.inputs[position])
            }
        self._inputs_needing = [_needs_gradient(x) for x in tensors] + [False] * len(numbers)
        self._inputs_needing += map(_needs_gradient, weights)

        self.first_layer = next(map(id, tracer.outside.layers), None)
        self.owner: object = None  # entries count towards their owner's limit
        self.referents = tracer.guards.referents
        code = GuardCode(tracer, weights, tensors, numbers)
        self.guards = code.meanings
        self.runner = Runner(program, backend, code.layer_check(), code.watched)
        self.runner.hold(
            [x.real for x in code.held], [real for *_, real in tracer.outside.settings], tracer.started
        )
        is_pure = not (writes or self._effects or self._reports or self._needs_gradients)
        self.call = code.entry(self, is_pure, _direct_result(result, planner))

    def finish(self, results: Sequence[Any], sources: tuple[Any, ...]) -> Any:
        return self._result(Outcome([_tensors(result) for result in results], sources))

    def run(self, inputs: tuple[Any, ...], arrays: list[np.ndarray], sources: tuple[Any, ...]) -> Any:
        """The general case, with effects or gradients. `arrays` are those of `inputs`, then the numbers."""
        if self._written and _overlaps([*inputs, *self.runner.weights], self._written):
            return OVERLAP
        reports: list[Any] = []
        token = ops.REPORTS.set(reports)
        try:
            if self._needs_gradients:
                results = self._differentiably((*inputs, *arrays[len(inputs) :]))
            else:
                results = self._plainly(inputs, arrays)
            commit_writes(map(inputs.__getitem__, self._written), results)
        except RunError:
            return FAILED
        except BaseException:  # such as Ctrl-C, after the run has written in place
            for position in self.program.updates.values():
                if inputs[position]._root is None:
                    touch(inputs[position])
            raise
        finally:
            ops.REPORTS.reset(token)
        outcome = Outcome(results, sources)
        steps = [(commit, [plan(outcome) for plan in plans]) for commit, plans in self._effects]
        result = self._result(outcome)
        for commit, values in steps:
            commit(*values)
        for op, arrays in reports:
            plan, needs_gradient = self._reports[op.tag]
            is_last = needs_gradient is None
            own = outcome if is_last else Outcome(list(map(_reported, arrays, needs_gradient)), sources)
            function, arguments, keywords = plan(own)
            function(*arguments, **keywords)
        return result

    def _plainly(self, inputs: tuple[Any, ...], arrays: list[np.ndarray]) -> list[Any]:
        for position in self.program.updates.values():
            tensor = inputs[position]
            if tensor._shared or tensor._root is not None:
                arrays[position] = np.array(arrays[position], order="C")
        results, count = self.runner.run(*arrays), len(self._written)
        return [*results[:count], *map(_tensors, results[count:])]

    def _differentiably(self, inputs: tuple[Any, ...]) -> list[Any]:
        if self._differentiable is None:
            from ..autograd.programs import DifferentiableProgram  # only training pays for this import

            runner = self.runner
            self._differentiable = DifferentiableProgram(
                self.program,
                runner.backend,
                self._inputs_needing,
                self._outputs_needing,
                lambda *x: runner.run(*x),
            )
        with setting(grad_enabled=True):
            tensors = [wrap(x) if type(x) is np.ndarray else x for x in inputs]
            return list(self._differentiable(*tensors, *self.runner.weights))


def _tensors(result: Any) -> Any:
    return list(map(wrap, result)) if type(result) is list else wrap(result)


def _reported(array: np.ndarray, needs_gradient: bool) -> Tensor:
    tensor = wrap(array)
    tensor._stop_gradient = not needs_gradient
    return tensor


def _needs_gradient(given: Input) -> bool:
    return isinstance(given.real, Tensor) and not given.real._stop_gradient


def _is_alike(output: Value, given: Value) -> bool:
    return (output.dtype, output.shape) == (given.dtype, given.shape)


def _direct_result(result: Any, planner: Planner) -> str | None:
    """An expression for a result that is just the Program's outputs, in order; it is quicker than a plan."""
    parts = result if type(result) in (tuple, list) else [result]
    if [planner.plain.get(id(part)) for part in parts] != list(range(len(planner.values))):
        return None
    if any(planner.needs_gradient):
        return None
    codes = [
        f"wrap(results[{n}])" if isinstance(x, Tensor) else f"results[{n}].item()"
        for n, x in enumerate(parts)
    ]
    listed = "".join(f"{code}, " for code in codes)
    return f"({listed})" if type(result) is tuple else f"[{listed}]" if type(result) is list else codes[0]
