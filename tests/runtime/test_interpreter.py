import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import FLOAT32, TensorType


def test_results_are_written_over_dead_values_only():
    b = Builder()
    x = b.input(TensorType(FLOAT32, (100, 200)))
    negated = b.emit(ops.Neg(), x)
    flat, kept = b.emit(ops.Reshape((20000,)), negated), b.emit(ops.Transpose((1, 0)), negated)
    doubled = b.emit(ops.Add(), flat, flat)
    run = Interpreter(b.finish([b.emit(ops.Abs(), b.emit(ops.Reshape((200, 100)), doubled)), kept])).bind()
    given = np.ones((100, 200), "float32")
    assert [result.mean() for result in (*run(given), given)] == [2, -1, 1]
