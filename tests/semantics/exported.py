"""Stands in for a converted function with the program that comes back from a file."""

import os
import re
import tempfile

import numpy as np

import graphlift as paddle

UNNAMED_OUTPUT = re.compile(r"out\d+")


def through_saved_file(static, path):
    paddle.jit.save(static, path)
    return paddle.jit.load(path)


def through_onnx(static, path):
    import onnxruntime

    paddle.onnx.export(static, path)
    model = onnxruntime.InferenceSession(path + ".onnx", providers=["CPUExecutionProvider"])
    inputs, outputs = ([item.name for item in items] for items in (model.get_inputs(), model.get_outputs()))

    def call(*tensors):
        try:
            arrays = model.run(None, {name: np.asarray(x.numpy()) for name, x in zip(inputs, tensors)})
        except Exception as error:
            raise RuntimeError(str(error)) from error
        results = [paddle.to_tensor(array) for array in arrays]
        if not all(UNNAMED_OUTPUT.fullmatch(name) for name in outputs):
            return dict(zip(outputs, results))
        return results[0] if len(results) == 1 else results

    return call


class Exported:
    """Saves and loads the function on its first call; the loaded program serves every call."""

    def __init__(self, function, input_spec, round_trip):
        self._function = function
        self._round_trip = round_trip
        self._input_spec = input_spec
        self._loaded = None
        self._constants = None

    def __getattr__(self, name):
        return getattr(self._function, name)

    def __call__(self, *args):
        tensors, constants = [], []

        def describe(arg):
            if isinstance(arg, paddle.Tensor):
                tensors.append(arg)
                return paddle.static.InputSpec(list(arg.shape), arg.dtype)
            if isinstance(arg, (list, tuple)):
                return type(arg)(describe(item) for item in arg)
            constants.append(arg)
            return arg

        derived = [describe(arg) for arg in args]
        if self._loaded is None:
            spec = derived if self._input_spec is None else self._input_spec
            static = paddle.jit.to_static(self._function, input_spec=spec, full_graph=True)
            path = os.path.join(tempfile.mkdtemp(dir=os.getcwd()), "program")
            self._loaded, self._constants = self._round_trip(static, path), constants
        if constants != self._constants:
            raise ValueError("an export-level case may not vary its non-tensor arguments")
        return self._loaded(*tensors)
