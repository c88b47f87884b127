"""Rewrites a Program until each of its ops has a mapping, or lists those that cannot have one."""

from __future__ import annotations

from collections.abc import Iterator

from graphlift_runtime import ops
from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Op, Program
from graphlift_runtime.optimize import decompose, optimize

from ...errors import ConversionError
from .complex_numbers import Splitter, can_split, is_complex
from .factorisations import Factoriser
from .table import needs_decomposing

NO_MAPPING: dict[type[Op], str] = {
    ops.Report: "ONNX cannot print",
    **dict.fromkeys((ops.Svd, ops.Eigh), "only the values export, since the vectors' signs would differ"),
}
AS_PAIRS = "ONNX Runtime has no complex tensors: use as_real and as_complex at the edges"


def prepare(program: Program) -> Program:
    program = Factoriser().rewrite(optimize(program))
    found: dict[tuple[Location | None, str], dict[str, None]] = {}
    for location, name, reason in _obstacles(program):
        found.setdefault((location, reason), {})[name] = None
    if found:
        lines = [
            f"{f'{place}: ' if place else ''}{', '.join(names)} ({why})"
            for (place, why), names in found.items()
        ]
        raise ConversionError("no-onnx-op", "\n".join(lines), next(iter(found))[0])
    return optimize(decompose(Splitter().rewrite(program), needs_decomposing))


def _obstacles(program: Program) -> Iterator[tuple[Location | None, str, str]]:
    for node in program.body.walk():
        if type(node.op) in NO_MAPPING:
            yield node.location, node.op.name, NO_MAPPING[type(node.op)]
        elif is_complex(node) and not can_split(node.op):
            yield node.location, node.op.name, "products along an axis do not export for complex numbers"
    if not program.outputs:
        yield None, "the result", "an ONNX model must give a tensor"
    for value in program.inputs:
        if value.dtype.kind == "c":
            yield None, f"the input {value.name}", AS_PAIRS
    for value in program.outputs:
        if value.dtype.kind == "c":
            yield value.node.location if value.node else None, "an output", AS_PAIRS
