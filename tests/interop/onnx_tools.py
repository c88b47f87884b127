"""Runs Programs in ONNX Runtime."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_state

from graphlift.interop.onnx import write_onnx
from graphlift_runtime.storage import Method, Model

# Python 3.10 gets no release after 1.23, which has the faults that docs/interop.md lists.
IS_OLD = tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 32)
RUN_FAILURES = (runtime_state.Fail, runtime_state.InvalidArgument, runtime_state.RuntimeException)


def model_of(program, weights=()):
    for prefix, values in (("x", program.inputs), ("w", program.weights)):
        for position, value in enumerate(values):
            value.name = value.name or f"{prefix}{position}"
    arrays = {value.name: array for value, array in zip(program.weights, weights)}
    return Model({"forward": Method.flat(program)}, arrays)


def open_onnx(path):
    """A function from the file's inputs, in order, to its outputs."""
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [item.name for item in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def through_onnx(model):
    with tempfile.TemporaryDirectory() as folder:
        write_onnx(model, path := Path(folder, "model.onnx"))
        return open_onnx(path)
