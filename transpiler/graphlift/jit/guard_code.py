"""Compiles the guards of a trace into two Python functions.

One runs on each call, and goes on to run the Program. The other looks at all that Layers hold, and runs
only after something has changed there, so the cost of a call does not grow with the model.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphlift_runtime import RunError
from graphlift_runtime.ir import Value, symbols_in

from ..tensor.core import Tensor, default_dtype, wrap
from ..tracing.effects import changed_shadows
from ..tracing.guards import Line, Source
from ..tracing.outside import Input
from ..tracing.tracer import Tracer


class Miss:
    """An entry does not serve this call, since `guard` does not hold."""

    def __init__(self, guard: str) -> None:
        self.guard = guard


# The Program failed, and has changed nothing: the plain function must give the true outcome.
FAILED = Miss("the run succeeds")


def _listed(codes: Iterable[str]) -> str:
    return "".join(f"{code}, " for code in codes)


def _compiled(
    names: dict[str, Any], parameters: str, lines: list[Line], last: str, then: list[str]
) -> Callable[..., Any]:
    """A function that runs `lines` and `last`, and if no guard fails, `then`."""
    body = [
        f"if not ({code}): return misses[{n}]" if meaning else code for n, (code, meaning) in enumerate(lines)
    ]
    # A line that raises, as `x[3]` does once `x` is shorter, fails as the next test would.
    misses = [FAILED]
    for line in reversed(lines):
        misses.append(Miss(line.meaning) if line.meaning else misses[-1])
    misses.reverse()
    text = [f"def guarded({parameters}):", " try:", *(f"  {line}" for line in (*body, last))]
    text += [" except Exception: return misses[exc_info()[2].tb_lineno - 3]", *(f" {line}" for line in then)]
    scope = {**names, "misses": misses, "exc_info": sys.exc_info}
    exec(compile("\n".join(text), "<graphlift guards>", "exec"), scope)
    return scope.pop("guarded")


def _ids(codes: list[str]) -> str:
    return "{" + ", ".join(f"id({code})" for code in codes) + "}"


def _all_differ(codes: list[str], meaning: str) -> list[Line]:
    return [Line(f"len({_ids(codes)}) == {len(codes)}", meaning)] if len(codes) > 1 else []


def _none_among(codes: list[str], objects: str, meaning: str) -> Line:
    return Line(f"{_ids(codes)}.isdisjoint(map(id, {objects}))", meaning)


class GuardCode:
    """`weights`, `tensors` and `numbers` are where the Program's weights and inputs come from."""

    def __init__(
        self, tracer: Tracer, weights: list[Input], tensors: list[Input], numbers: dict[Value, Source]
    ) -> None:
        self._tracer, self._guards = tracer, tracer.guards
        self._tensors, self._numbers = tensors, numbers
        given = list(tracer.outside.inputs.values())
        stable = [x for x in given if x.source.stable]
        self.held = list(dict.fromkeys([*weights, *sorted(stable, key=lambda x: x.written)]))
        self.watched = sum(not x.written for x in stable)
        self._codes = {x: (x.source.code, x.array.code) for x in given}
        self._stable = self._guards.stable + [self._metadata(x) for x in self.held if not x.written]
        dtype = self._guards.constant(default_dtype())
        self._stable.append(Line(f"default_dtype() == {dtype}", "the default dtype is the same"))
        self._volatile = self._written_weights()
        self._short = {x.source.code: self._codes[x][0] for x in self.held if x.written}
        longest_first = "|".join(map(re.escape, sorted(self._short, key=len, reverse=True)))
        self._long = re.compile(rf"(?<![\w.])({longest_first})(?!\w)") if self._short else None
        if any(x.told_apart for x in stable):
            self._stable += _all_differ([x.source.code for x in stable], "no two of its weights are one")
        self._volatile += self._arguments(given) + self._distinctness(given)
        self.meanings = [line.meaning for line in (*self._volatile, *self._stable) if line.meaning]

    def _written_weights(self) -> list[Line]:
        """The Program's own writes are not announced, so these are looked at on each call."""
        lines = [Line("held = runner.tensors")] * any(x.written for x in self.held)
        for position, x in enumerate(self.held):
            if x.written:
                t, a = self._codes[x] = f"t{position}", f"a{position}"
                fetch = f"{t} = held[{position}]; {a} = ({t} if {t}._root is None else present({t}))._data"
                lines += [Line(fetch), self._metadata(x)]
        return lines

    def _shortened(self, code: str) -> str:
        """`code` with each written weight under the name that it has been fetched into."""
        return self._long.sub(lambda found: self._short[found[0]], code) if self._long else code

    def _arguments(self, given: list[Input]) -> list[Line]:
        """The trace's own lines. A tensor's rank is tested as soon as it is found, before any size."""
        by_variable = {x.array.code: x for x in given if not x.source.stable}
        lines = []
        for line in self._guards.volatile:
            code = self._shortened(line.code)
            lines.append(Line(code, line.meaning))
            if not line.meaning and (x := by_variable.get(code.partition(" = ")[0])):
                lines.append(self._metadata(x))
        return lines

    def _metadata(self, x: Input) -> Line:
        (tensor, array), shape = self._codes[x], x.value.shape
        dtype = self._guards.constant(x.value.dtype)
        tests = [f"({array}.dtype is {dtype} or {array}.dtype == {dtype})"]
        if symbols_in(shape):
            tests.append(f"{array}.ndim == {len(shape)}")
            tests += [f"{array}.shape[{axis}] == {n}" for axis, n in enumerate(shape) if isinstance(n, int)]
        else:
            tests.append(f"{array}.shape == {shape}")
        meaning = f"{x.source.label} is {x.value.type}"
        if isinstance(x.real, Tensor):
            tests.append(f"{tensor}._stop_gradient is {x.real._stop_gradient}")
            if not x.real._stop_gradient:
                tests.append(f"{tensor}._origin is {'not ' * bool(x.real._origin)}None")
                meaning += " and needs a gradient"
        return Line(" and ".join(tests), meaning)

    def _distinctness(self, given: list[Input]) -> list[Line]:
        outside, meaning = self._tracer.outside, "no two objects that it reads are one"
        lines = _all_differ([source.code for source in outside.distinct], meaning)
        passed = [x for x in given if not x.source.stable]
        if any(x.told_apart for x in passed):
            codes = [x.source.code for x in passed]
            lines += [*_all_differ(codes, meaning), _none_among(codes, "runner.tensors", meaning)]
        if outside.settings:
            if outside.distinct and (outside.appends_blindly or changed_shadows(self._tracer)):
                lines.append(_none_among([x.code for x in outside.distinct], "runner.settings", meaning))
            contents = self._guards.constant([contents for _, contents, _ in outside.settings])
            lines.append(
                Line(f"runner.settings == {contents}", "the lists that its Layers hold are the same")
            )
        return lines

    def layer_check(self) -> Callable[[], Any]:
        """Gives the `held` tensors and the Layers' lists, or a Miss. It is compiled on first use."""
        tensors = _listed(x.source.code for x in self.held)
        lists = ", ".join(source.code for source, *_ in self._tracer.outside.settings)
        arguments = (self._guards.names, "", self._stable, f"return ({tensors}), [{lists}]", list[str]())
        compiled = functools.cache(lambda: _compiled(*arguments))
        return lambda: compiled()()

    def entry(self, entry: Any, is_pure: bool, direct_result: str | None) -> Callable[..., Any]:
        """A pure entry has no effects and no gradients, so it hands arrays straight to the runner."""
        lines = [Line("if changes.count != runner.count: runner.refresh()")]
        lines += [Line("if runner.miss: return runner.miss"), *self._volatile]
        tensors, arrays = ([self._codes[x][part] for x in self._tensors] for part in (0, 1))
        for n, (value, source) in enumerate(self._numbers.items()):
            lines.append(Line(f"n{n} = array({source.code}, {self._guards.constant(value.dtype)})", ""))
            arrays.append(f"n{n}")
        sources = self._shortened(_listed(self._tracer.sources))
        then = [f"return entry.run(({_listed(tensors)}), [{_listed(arrays)}], sources)"]
        if is_pure:
            then = [f"try: results = runner.run({_listed(arrays)})", "except RunError: return FAILED"]
            then.append(f"return {direct_result or 'entry.finish(results, sources)'}")
        names = dict(
            runner=entry.runner, entry=entry, array=np.array, wrap=wrap, RunError=RunError, FAILED=FAILED
        )
        return _compiled(
            self._guards.names | names, "function, args, kwargs", lines, f"sources = ({sources})", then
        )
