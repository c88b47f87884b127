"""Each pass keeps a Program well formed, and keeps its results and its failures."""

import numpy as np
import pytest

import graphlift
from graphlift_runtime import ops
from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import TensorType, verify
from graphlift_runtime.optimize import (
    decompose,
    hoist,
    optimize,
    remove_dead,
    simplify,
    specialize,
    split_weights,
)
from tests.api.modes import record_program
from tests.fuzz.native import assert_same, outcome
from tests.fuzz.native_programs import Generator

PASSES = {
    "simplify": simplify,
    "simplify for training": lambda program: simplify(program, keep_gradients=True),
    "remove_dead": remove_dead,
    "hoist": hoist,
    "decompose": decompose,
    "optimize": optimize,
}


def results_of(program, weights, inputs):
    verify(program)
    return outcome(Interpreter(program).bind(weights), [np.array(array) for array in inputs])


def assert_same_outcome(got, expected, is_loose):
    assert type(got) is type(expected), f"expected {expected!r}, got {got!r}"
    for result, wanted, loose in zip(got, expected, is_loose) if isinstance(expected, tuple) else ():
        for pair in zip(result, wanted, strict=True) if isinstance(wanted, list) else [(result, wanted)]:
            assert_same(*pair, loose)


@pytest.mark.parametrize("seed", range(150))
@np.errstate(all="ignore")
def test_random_programs(seed):
    generator = Generator(seed)
    program = generator.program()
    is_loose = [value in generator.loose for value in program.outputs]
    weights = generator.arrays(program.weights, {})
    runs = [generator.arrays(program.inputs, generator.run_sizes()) for _ in range(2)]
    expected = [results_of(program, weights, inputs) for inputs in runs]

    prepare, main = split_weights(program)
    verify(prepare)
    variants = [(main, Interpreter(prepare).evaluate(weights))]
    variants += [(run_pass(Generator(seed).program()), weights) for run_pass in PASSES.values()]
    for changed, its_weights in variants:
        for inputs, wanted in zip(runs, expected):
            assert_same_outcome(results_of(changed, its_weights, inputs), wanted, is_loose)
    if isinstance(expected[0], tuple):
        narrowed = specialize(program, [TensorType(array.dtype, array.shape) for array in runs[0]])
        assert_same_outcome(results_of(narrowed, weights, runs[0]), expected[0], is_loose)


def op_names(program):
    return [node.op.name for node in program.body.walk() if not isinstance(node.op, ops.Constant)]


def test_repeated_constant_and_unused_work_goes():
    def call(x):
        x.sin()
        return x.exp() + x.exp() * graphlift.arange(3.0).sum()

    assert op_names(optimize(record_program(call, ("float32", ["n"]))[0])) == ["exp", "mul", "add"]


def test_unused_work_that_may_fail_stays():
    program, _ = record_program(lambda x, i: (x[i], x)[1], ("float32", ["n"]), ("int64", [2]))
    assert "gather" in op_names(optimize(program))


def test_specialising_folds_shape_arithmetic():
    program, _ = record_program(lambda x: x.reshape([-1, 2]) * (x.shape[0] // 2), ("float32", ["n"]))
    narrowed = specialize(program, [TensorType(np.dtype("float32"), (6,))])
    assert op_names(narrowed) == ["reshape", "mul"] and narrowed.outputs[0].shape == (3, 2)
