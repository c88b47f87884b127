"""One finished trace as a function: check the guards, run the Program, commit the effects, give the result."""

from __future__ import annotations

import collections
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift_runtime import RunError, ops
from graphlift_runtime.ir import Program, Value, symbols_in
from graphlift_runtime.optimize import optimize

from ..tensor.core import Tensor, default_dtype, setting, wrap
from ..tracing.effects import commit_write, plan_effects, plan_writes
from ..tracing.guards import Line, Source
from ..tracing.outside import Input
from ..tracing.plans import Outcome, Planner
from ..tracing.tracer import Tracer
from .runner import Runner


class Miss:
    """An entry does not serve this call, since `guard` does not hold."""

    def __init__(self, guard: str) -> None:
        self.guard = guard


# The Program failed, and has changed nothing: the plain function must give the true outcome.
FAILED = Miss("the run succeeds")
OVERLAP = Miss("no tensor that is written shares memory with another")


def used_parameters(program: Program) -> set[Value]:
    definers, nodes = program.definers(), list(program.body.walk())
    used = {value for node in nodes for value in node.inputs}
    used.update(
        program.outputs, (value for node in nodes for block in node.blocks for value in block.results)
    )
    used.update(definers[symbol] for node in nodes for symbol in node.symbols_used())
    used.update([definers[symbol] for value in used for symbol in symbols_in(value.shape)])
    return used


def _overlaps(tensors: Sequence[Any], written: Sequence[int]) -> bool:
    roots = [id(x if type(x) is np.ndarray or x._root is None else x._root) for x in tensors]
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
        self._outputs_needing = planner.needs_gradient
        self._differentiable: Any = None
        if planner.exposes_new_leaf and any(planner.needs_gradient):
            tracer.refuse(
                "bad-output", "a new leaf tensor outlives the call, with results that depend on it."
            )

        given = list(tracer.outside.inputs.values())
        if _overlaps([x.real for x in given], [n for n, x in enumerate(given) if x.written]):
            tracer.refuse("maybe-aliased", "a tensor that is written shares its memory with another input.")
        traced = tracer.builder.finish(planner.values)
        self.program = program = optimize(traced, keep_gradients=any(planner.needs_gradient))
        used = used_parameters(program)
        copies = dict(zip(traced.inputs, program.inputs))
        needed = [x for x in given if x.written or writes or copies[x.value] in used]
        weights = [x for x in needed if x.source.stable and not x.written]
        tensors = [x for x in needed if x not in weights]
        numbers = {copies[v]: source for v, source in tracer.symbols.inputs.items() if copies[v] in used}
        program.inputs = [*(copies[x.value] for x in tensors), *numbers]
        program.weights = [copies[x.value] for x in weights]
        self._written = [tensors.index(x) for x in writes]
        if not any(planner.needs_gradient):
            program.updates = {
                n: tensors.index(x)
                for n, x in enumerate(writes)
                if _is_partial_write(program.outputs[n], copies[x.value])
            }
        self._inputs_needing = [_needs_gradient(x) for x in tensors] + [False] * len(numbers)
        self._inputs_needing += map(_needs_gradient, weights)

        self.first_layer = next(map(id, tracer.outside.layers), None)
        self.owner: object = None  # entries count towards their owner's limit
        self.referents = tracer.guards.referents
        is_simple = not (writes or self._effects or self._reports or any(planner.needs_gradient))
        is_one_tensor = is_simple and isinstance(result, Tensor) and _is_plain_output(tracer, result, planner)
        text = _Text(tracer, given, weights, tensors, numbers)
        self.guards = text.meanings
        self.runner = Runner(program, backend, text.layer_check())
        self.call = text.entry(self, is_simple, is_one_tensor)

    def finish(self, results: Sequence[Any], sources: tuple[Any, ...]) -> Any:
        return self._result(Outcome([_tensors(result) for result in results], sources))

    def run(self, inputs: tuple[Any, ...], sources: tuple[Any, ...]) -> Any:
        """The general case, with effects or gradients. `inputs` are tensors and arrays."""
        if self._written and _overlaps([*inputs, *self.runner.weights], self._written):
            return OVERLAP
        reports: list[Any] = []
        token = ops.REPORTS.set(reports)
        try:
            results = self._differentiably(inputs) if any(self._outputs_needing) else self._plainly(inputs)
        except RunError:
            return FAILED
        finally:
            ops.REPORTS.reset(token)
        outcome = Outcome(results, sources)
        for position, value in zip(self._written, results):
            commit_write(inputs[position], value)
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

    def _plainly(self, inputs: tuple[Any, ...]) -> list[Any]:
        arrays = [x if type(x) is np.ndarray else x._data for x in inputs]
        for position in self.program.updates.values():
            tensor, array = inputs[position], arrays[position]
            if (
                tensor._root is not None
                or tensor._shared
                or not (array.flags.writeable and array.flags.c_contiguous)
            ):
                arrays[position] = np.array(array, order="C")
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


def _is_partial_write(output: Value, given: Value) -> bool:
    is_alike = (output.dtype, output.shape) == (given.dtype, given.shape)
    return (
        is_alike and output.node is not None and isinstance(output.node.op, ops.Write | ops.Cond | ops.While)
    )


def _is_plain_output(tracer: Tracer, result: Tensor, planner: Planner) -> bool:
    is_new = not tracer.sources and id(result) not in tracer.identities and result._stop_gradient
    return is_new and len(planner.values) == 1


class _Text:
    """Writes and compiles the two functions of an entry."""

    def __init__(
        self,
        tracer: Tracer,
        given: list[Input],
        weights: list[Input],
        tensors: list[Input],
        numbers: dict[Value, Source],
    ) -> None:
        self._tracer, self._guards, self._numbers = tracer, tracer.guards, numbers
        self._names = dict(tracer.guards.names)
        # Layers hold these. All but the weights are looked at on each call, as a write is not announced.
        self._held = weights + [x for x in given if x.source.stable and x not in weights]
        self._tensors = tensors
        volatile: list[Line] = list(self._guards.volatile)
        self._codes: dict[int, tuple[str, str]] = {}
        early: list[Line] = []
        for x in given:
            if x in weights or (x.source.stable and x not in tensors):
                self._guards.stable.append(self._metadata(x, x.source.code, x.array.code))
            elif x.source.stable:
                name = f"t{len(early)}"
                early.append(Line(f"{name} = present(runner.tensors[{self._held.index(x)}])"))
                early.append(self._metadata(x, name, f"{name}._data"))
                self._codes[id(x)] = (name, f"{name}._data")
                volatile = [line._replace(code=line.code.replace(x.source.code, name)) for line in volatile]
            else:
                self._codes[id(x)] = (x.source.code, x.array.code)
                # Right after the array is found, so that a guard on a size never sees another rank.
                position = next(
                    n for n, line in enumerate(volatile) if line.code.startswith(f"{x.array.code} = ")
                )
                volatile.insert(position + 1, self._metadata(x, x.source.code, x.array.code))
        self._volatile = early + volatile + self._distinctness()
        self._guards.check(
            Source("default_dtype()", "the default dtype", True),
            f"{{}} == {self._name(default_dtype())}",
            "{} is the same",
        )
        self.meanings = [line.meaning for line in (*self._volatile, *self._guards.stable) if line.meaning]

    def _name(self, value: Any) -> str:
        name = f"c{len(self._names)}"
        self._names[name] = value
        return name

    def _metadata(self, x: Input, tensor: str, array: str) -> Line:
        shape = x.value.shape
        tests = [f"{array}.dtype == {self._name(x.value.dtype)}"]
        if symbols_in(shape):
            fixed = [
                f"{array}.shape[{axis}] == {size}" for axis, size in enumerate(shape) if isinstance(size, int)
            ]
            tests += [f"{array}.ndim == {len(shape)}", *fixed]
        else:
            tests.append(f"{array}.shape == {shape}")
        meaning = f"{x.source.label} is {x.value.type}"
        if isinstance(x.real, Tensor):
            tests.append(f"{tensor}._stop_gradient is {x.real._stop_gradient}")
            if not x.real._stop_gradient:
                tests.append(f"{tensor}._origin is {'not ' * bool(x.real._origin)}None")
                meaning += " and needs a gradient"
        return Line(" and ".join(tests), meaning)

    def _distinctness(self) -> list[Line]:
        outside, lines = self._tracer.outside, []
        if len(outside.distinct) > 1:
            ids = ", ".join(f"id({source.code})" for source in outside.distinct)
            lines.append(
                Line(f"len({{{ids}}}) == {len(outside.distinct)}", "no two objects that it reads are one")
            )
        if outside.settings:
            contents = self._name([contents for _, contents in outside.settings])
            lines.append(
                Line(f"runner.settings == {contents}", "the lists that its Layers hold are the same")
            )
        return lines

    def _function(
        self, header: str, opening: list[str], lines: list[Line], closing: list[str]
    ) -> Callable[..., Any]:
        """A guard that raises, as `x[3]` does once `x` is shorter, fails like any other."""
        body = [
            f"if not ({code}): return {self._name(Miss(meaning))}" if meaning else code
            for code, meaning in lines
        ]
        meanings = [
            next((later.meaning for later in lines[n:] if later.meaning), "") for n in range(len(lines))
        ]
        misses = dict(enumerate(map(Miss, meanings), start=3 + len(opening)))
        lookup = self._name(lambda: misses.get(sys.exc_info()[2].tb_lineno, FAILED))  # type: ignore[union-attr]
        text = [f"def guarded({header}):", " try:", *(f"  {line}" for line in (*opening, *body, closing[0]))]
        text += [f" except Exception: return {lookup}()", *(f" {line}" for line in closing[1:])]
        self._names.update(self._guards.names)
        exec(compile("\n".join(text), "<graphlift guards>", "exec"), self._names)
        return self._names.pop("guarded")

    def layer_check(self) -> Callable[[], Any]:
        tensors = "".join(f"{x.source.code}, " for x in self._held)
        settings = ", ".join(source.code for source, _ in self._tracer.outside.settings)
        return self._function("", [], self._guards.stable, [f"return ({tensors}), [{settings}]"])

    def entry(self, entry: Entry, is_simple: bool, is_one_tensor: bool) -> Callable[..., Any]:
        names = dict(runner=entry.runner, entry=entry, array=np.array, new=object.__new__, Tensor=Tensor)
        self._names.update(names, RunError=RunError, FAILED=FAILED)
        opening = ["if changes.count != runner.count: runner.refresh()", "if runner.miss: return runner.miss"]
        inputs = [self._codes[id(x)][is_simple] for x in self._tensors]
        converted = [
            f"n{n} = array({source.code}, {self._name(value.dtype)})"
            for n, (value, source) in enumerate(self._numbers.items())
        ]
        listed = "".join(f"{code}, " for code in (*inputs, *(f"n{n}" for n in range(len(converted)))))
        closing = [
            "; ".join([*converted, f"sources = ({''.join(f'{code}, ' for code in self._tracer.sources)})"])
        ]
        if not is_simple:
            closing.append(f"return entry.run(({listed}), sources)")
        else:
            closing += [f"try: results = runner.run({listed})", "except RunError: return FAILED"]
            one_tensor = "result = new(Tensor); result._data = results[0]; return result"
            closing.append(one_tensor if is_one_tensor else "return entry.finish(results, sources)")
        return self._function("function, args, kwargs", opening, self._volatile, closing)
