"""Compare native code with the interpreter on random Programs.

python -m tests.fuzz.native COUNT [FIRST_SEED]
"""

import sys
import traceback
from dataclasses import replace

import numpy as np

from graphlift_runtime.errors import RunError
from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import verify
from graphlift_runtime.optimize import optimize
from tests.fuzz.dense_programs import DenseGenerator
from tests.fuzz.native_programs import Generator

ROUNDING = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-11}


def check(seed):
    """Gives how many of the program's runs succeeded, the rest having failed in both backends."""
    # Here, so that the comparisons below also serve tests that run without llvmlite.
    from graphlift_runtime import native
    from graphlift_runtime.native.llvm.target import runnable_targets

    with np.errstate(all="ignore"):
        generator = (Generator if seed % 5 else DenseGenerator)(seed)
        program = generator.program()
        is_loose = [value in generator.loose for value in program.outputs]
        program = optimize(program)
        verify(program)
        target = replace(generator.pick(runnable_targets()), threads=generator.pick([1, 2]))
        if generator.chance(0.5):  # small caches bring out the blocking
            target = replace(target, l1_bytes=4 << 10, l2_bytes=64 << 10)
        weights = generator.arrays(program.weights, {})
        runs = [generator.arrays(program.inputs, generator.run_sizes()) for _ in range(3)]
    reference, run = Interpreter(program).bind(weights), native.compile_program(program, target).bind(weights)
    return sum(compare(program, reference, run, inputs, is_loose, not seed % 5) for inputs in runs)


def compare(program, reference, run, inputs, is_loose, has_sums):
    before = [np.array(array) for array in inputs]
    expected, got = outcome(reference, [np.array(array) for array in inputs]), outcome(run, inputs)
    has_failed = isinstance(expected, RunError)
    assert isinstance(got, RunError) == has_failed, f"expected {expected!r}, got {got!r}"
    for position, (array, original) in enumerate(zip(inputs, before)):
        if has_failed or position not in program.updates.values():
            assert_same(array, original, is_loose=False)
    if has_failed:
        return False
    for position, (result, wanted) in enumerate(zip(got, expected, strict=True)):
        pairs = zip(result, wanted, strict=True) if isinstance(wanted, list) else [(result, wanted)]
        for array, wanted_array in pairs:
            assert_same(array, wanted_array, is_loose[position], has_sums)
            others = [x for at, x in enumerate(inputs) if at != program.updates.get(position)]
            others += [x for x in got[:position] if not isinstance(x, list)]
            assert not any(np.may_share_memory(array, other) for other in others)
    return True


def outcome(run, inputs):
    try:
        return run(*inputs)
    except RunError as error:
        return error


def assert_same(got, expected, is_loose, has_sums=False):
    """The rounding of a long sum is relative to its terms, for which the largest result stands."""
    assert isinstance(got, np.ndarray) and (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if is_loose and expected.dtype.kind == "f":
        tolerance = ROUNDING[expected.dtype.name]
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1) if has_sums else 0.1
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * scale)
        return
    np.testing.assert_array_equal(got, expected)
    if expected.dtype.kind == "f":
        assert (np.signbit(got) == np.signbit(expected))[expected == 0].all(), "the sign of a zero differs"


def main(count, first_seed=0):
    failures = succeeded = 0
    for seed in range(first_seed, first_seed + count):
        if sys.stderr.isatty():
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
