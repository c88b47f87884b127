"""`graphlift export`: write a model, and keep the file only if it gives the original's results."""

from __future__ import annotations

import contextlib
import functools
import gc
import io
import linecache
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from graphlift_runtime import Predictor, RunError, ops
from graphlift_runtime.errors import Location
from graphlift_runtime.storage import Model, staged, write_model

from .comparison import differences
from .divergence import first_differing_line
from .faults import Fault, note
from .samples import Reference, Sample, take_samples

ONNX_SUFFIX = ".onnx"
SAMPLE_COUNT = 3
Reloaded = Callable[[list[np.ndarray]], list[Any]]


def export_model(model: Model, output: Path, reference: Reference | None, example: dict[str, Any]) -> None:
    """Without a `reference`, nothing is compared."""
    method = model.main
    samples = take_samples(method, reference, example, SAMPLE_COUNT) if reference else []
    is_random = any(isinstance(node.op, ops.Seed) for node in method.program.body.walk())
    with staged(output) as draft:
        write = _write_onnx if output.suffix == ONNX_SUFFIX else _write_glift
        _check(model, write(model, draft), samples, None if is_random else reference)
        gc.collect()  # lets go of the draft: Windows cannot rename a file that is mapped
    if samples:
        sizes = "; ".join(dict.fromkeys(sample.describe(method) for sample in samples))
        if is_random:
            note(
                f"checked: it runs on {sizes}, but it draws random numbers, so its results were not compared"
            )
        else:
            note(f"checked: the same results as the original on {sizes}")


def _check(model: Model, reloaded: Reloaded, samples: list[Sample], reference: Reference | None) -> None:
    for sample in samples:
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                outputs = reloaded([array.copy() for array in sample.inputs])
        except RunError as error:
            raise Fault(f"on {sample.describe(model.main)}, only the exported model fails: {error}") from None
        if reference:
            _compare(model, outputs, sample, reference)


def _write_glift(model: Model, path: Path) -> Reloaded:
    write_model(model, path)
    predictor = functools.cache(lambda: Predictor(path))
    return lambda inputs: list(predictor().run(*inputs).values())


def _write_onnx(model: Model, path: Path) -> Reloaded:
    try:
        import onnxruntime

        from ..interop.onnx import write_onnx
    except ModuleNotFoundError as error:
        raise Fault(f"ONNX export needs {error.name}: pip install 'graphlift[onnx]'") from None
    write_onnx(model, path)
    session = functools.cache(lambda: onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]))

    def run(inputs: list[np.ndarray]) -> list[Any]:
        try:
            names = [given.name for given in session().get_inputs()]
            return session().run(None, dict(zip(names, inputs)))
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise RunError(f"ONNX Runtime says: {error}") from error

    return run


def _compare(model: Model, outputs: list[Any], sample: Sample, reference: Reference) -> None:
    method = model.main
    for index, problem in differences(method.outputs, outputs, sample.expected):
        subject = "the result" if index is None else f"output `{method.output_names[index]}`"
        lines = [
            "the exported model differs from the original, so no file was written.",
            f"  On {sample.describe(method)}, {subject} {problem}.",
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            location = first_differing_line(model, lambda: reference(sample.inputs), sample.inputs)
        if location:
            lines.append(f"  The first line that differs is {_quoted(location)}")
        elif index is not None and (node := method.program.outputs[index].node) and node.location:
            lines.append(f"  That output is made at {_quoted(node.location)}")
        raise Fault("\n".join(lines))


def _quoted(location: Location) -> str:
    return f"{location}:\n      {linecache.getline(location.file, location.line).strip()}"
