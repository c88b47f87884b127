"""Compare ONNX Runtime with the interpreter on random Programs.

python -m tests.fuzz.onnx_export COUNT [FIRST_SEED]
"""

import sys
import traceback

import numpy as np

from graphlift_runtime.errors import RunError
from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.optimize import optimize
from tests.fuzz.native_programs import Generator
from tests.interop.onnx_tools import RUN_FAILURES, model_of, through_onnx

ROUNDING = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-11}


def check(seed):
    """Gives how many of the program's runs succeeded, the rest having failed on both sides."""
    with np.errstate(all="ignore"):
        generator = Generator(seed)
        program = optimize(generator.program())
        weights = generator.arrays(program.weights, {})
        runs = [generator.arrays(program.inputs, generator.run_sizes()) for _ in range(3)]
    program.updates.clear()
    reference, run = Interpreter(program).bind(weights), through_onnx(model_of(program, weights))
    return sum(compare(reference, run, [np.array(x, order="C") for x in inputs]) for inputs in runs)


def compare(reference, run, inputs):
    try:
        expected = reference(*inputs)
    except RunError as error:
        try:
            run(*inputs)
        except RUN_FAILURES:
            return False
        raise AssertionError(f"ONNX Runtime gave a result in place of {error!r}") from None
    for result, wanted in zip(run(*inputs), expected, strict=True):
        for got, array in (
            zip(result, wanted, strict=True) if isinstance(wanted, list) else [(result, wanted)]
        ):
            assert (got.dtype, got.shape) == (array.dtype, array.shape)
            if tolerance := ROUNDING.get(array.dtype.name):
                np.testing.assert_allclose(got, array, rtol=tolerance, atol=tolerance / 10)
            else:
                np.testing.assert_array_equal(got, array)
    return True


def main(count, first_seed=0):
    failures = succeeded = 0
    for seed in range(first_seed, first_seed + count):
        print(f"seed {seed}", end="\r", file=sys.stderr, flush=True)
        try:
            succeeded += check(seed)
        except Exception:
            failures += 1
            print(f"seed {seed} failed\n{traceback.format_exc(limit=-3)}", flush=True)
    print(f"{count} programs, {succeeded} runs with results, {failures} failures")
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
