"""Runs the table's cases as Programs, and compares results with Paddle's."""

import functools

import numpy as np

import graphlift
from graphlift.jit.export import trace_export
from graphlift.tensor.core import Recorder, present, setting, wrap
from graphlift_runtime.backends import compile_program
from graphlift_runtime.ir import TensorType, verify
from tests.api.table import SIZES, read_record, tensors_in

record_of = functools.cache(read_record)


def record_program(call, *types):
    """The Program for `call` and the arrays of its weights. A type is (dtype, sizes and names of sizes)."""
    recorder = Recorder()
    symbols = {}

    def dim(size):
        if isinstance(size, str) and size not in symbols:
            symbols[size] = recorder.builder.symbol(0, size).dim
        return symbols.get(size, size)

    inputs = [
        recorder.builder.input(TensorType(np.dtype(dtype), tuple(map(dim, shape)))) for dtype, shape in types
    ]
    with setting(recorder=recorder):
        outputs = [present(x)._data for x in tensors_in(graphlift, call(*map(wrap, inputs)))]
    program = recorder.builder.finish(outputs)
    verify(program)
    return program, [tensor.numpy() for tensor, _ in recorder.stand_ins.values()]


def program_of(case, symbolic):
    """The Program for a case, and the arrays of its weights."""
    sizes = {} if symbolic else SIZES[0]
    types = [(each.dtype, [sizes.get(size, size) for size in each.shape]) for each in case.inputs]
    if not case.converted:
        return record_program(functools.partial(case.call, graphlift), *types)
    case.run(graphlift)  # builds the case's Layers
    spec = [graphlift.static.InputSpec(shape, dtype) for dtype, shape in types]
    export = trace_export(lambda inputs: case.call(graphlift, *inputs), [spec])
    return export.program, [weight.numpy() for weight in export.weights]


def compiled(case, backend, symbolic):
    program, weights = program_of(case, symbolic)
    return compile_program(program, backend).bind(weights)


def assert_same(results, expected, tolerance):
    assert [(a.dtype, a.shape) for a in results] == [(a.dtype, a.shape) for a in expected]
    for position, (result, wanted) in enumerate(zip(results, expected)):
        if wanted.dtype.kind in "fc":
            np.testing.assert_allclose(result, wanted, tolerance, tolerance, err_msg=f"result {position}")
        else:
            np.testing.assert_array_equal(result, wanted, err_msg=f"result {position}")


def assert_as_recorded(case, results, sizes=SIZES[0]):
    expected = record_of(case.table)[case.name][SIZES.index(sizes)]
    assert expected, "the case gives nothing"
    assert_same(results, expected, case.tolerance)
