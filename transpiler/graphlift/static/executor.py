"""Runs a static Program."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from graphlift_runtime import ir
from graphlift_runtime.optimize import optimize
from graphlift_runtime.rebinding import RebindingRun
from graphlift_runtime.signature import Signature
from graphlift_runtime.storage import Method

from ..tensor.core import Tensor, assign, setting, share, wrap
from .program import Program, default_main_program


class Executor:
    """Compiles a Program once for each list of tensors that is fetched from it."""

    def __init__(self, place: Any = None) -> None:
        self._compiled: weakref.WeakKeyDictionary[Program, dict[Any, Any]] = weakref.WeakKeyDictionary()

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Sequence[Tensor] | Tensor | None = None,
        return_numpy: bool = True,
    ) -> list[Any]:
        """The values of `fetch_list`. Writes to parameters and buffers take effect."""
        program = program or default_main_program()
        recorder = program.recorder
        fetches = [fetch_list] if isinstance(fetch_list, Tensor) else list(fetch_list or ())
        if not all(isinstance(fetch, Tensor) for fetch in fetches):
            raise TypeError("fetch_list takes the Program's tensors")
        with setting(recorder=recorder):
            outputs = [fetch._present()._data for fetch in fetches]
        written = [pair for pair in recorder.stand_ins.values() if pair[1]._data.node]
        outputs += [stand_in._data for _, stand_in in written]
        if not outputs and not recorder.builder.program.body.nodes:
            return []

        compiled = self._compiled.setdefault(program, {})
        key = (len(recorder.builder.program.body.nodes), *outputs)
        if key not in compiled:
            compiled[key] = _compile(program.giving(outputs))
        signature, run, unused = compiled[key]
        with setting(recorder=None, grad_enabled=False):
            inputs = signature.arrays((), {k: v for k, v in (feed or {}).items() if k not in unused})
            weights = [
                share(tensor) for tensor in list(recorder.captured.values())[: len(run.program.weights)]
            ]
            results = run(weights, inputs)
            for (tensor, _), array in zip(written, results[len(fetches) :]):
                assign(tensor, wrap(array))
        return [array if return_numpy else wrap(array) for array in results[: len(fetches)]]


def _compile(program: ir.Program) -> tuple[Signature, RebindingRun, set[str | None]]:
    """Also gives the names of the inputs that these outputs do not need, which may go unfed."""
    try:
        ir.verify(program)
    except ir.InvalidProgram:
        raise ValueError(
            "a tensor belongs to another Program, or to a branch or loop that has ended"
        ) from None
    program = optimize(program)
    unused = set(program.inputs) - program.used_values()
    program.inputs = [value for value in program.inputs if value not in unused]
    return Signature(Method.flat(program)), RebindingRun(program), {value.name for value in unused}
