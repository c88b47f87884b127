"""What a compiled Program promises besides its values: safety, errors, memory, threads and fusion."""

import hashlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from graphlift_runtime import native, ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.errors import Location, RunError
from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import FLOAT32, INT64, ListType, TensorType
from graphlift_runtime.native.emit.entry import emit_entry
from graphlift_runtime.native.llvm import Builder as CodeBuilder
from graphlift_runtime.native.llvm import compile_object, host_target
from graphlift_runtime.native.llvm.target import standard_targets
from graphlift_runtime.native.loops.nest import Nest
from graphlift_runtime.native.loops.steps import Take, Tiled
from graphlift_runtime.native.pipeline import plan_program
from graphlift_runtime.optimize import optimize
from tests.fuzz.native import check
from tests.fuzz.native_programs import Generator

HERE = Location("model.py", 7)


def program_of(function, *shapes):
    """A shape is that of a float32 input, in which a name is a symbol, or else a whole type."""
    b, symbols = Builder(), {}
    b.location = HERE

    def dim(size):
        return symbols.setdefault(size, b.symbol().dim) if isinstance(size, str) else size

    types = [TensorType(FLOAT32, tuple(map(dim, s))) if isinstance(s, list) else s for s in shapes]
    return b.finish(function(b, *map(b.input, types)))


def compiled(function, *shapes):
    return native.compile_program(program_of(function, *shapes)).bind([])


def steps_of(function, *shapes):
    return plan_program(program_of(function, *shapes), host_target())[2].body.steps


def softmax_of_square(b, x):
    return [b.emit(ops.Softmax(1), b.emit(ops.Mul(), x, x))]


def counted_loop(b, trips, first, step):
    """`step(counter, *values)` gives the next values."""
    first = [b.constant(0, INT64), *first]
    body = b.loop_body([value.type for value in first])
    with b.inside(body):
        counter = b.emit(ops.Bind(), body.params[0]).type.data[0]
        following = b.emit(ops.DimValue(counter + 1))
        body.results = [b.emit(ops.Less(), following, trips), following, *step(counter, *body.params[1:])]
    return b.loop(b.constant(True), first, body)[1:]


INTEGER = TensorType(INT64, ())


@pytest.mark.parametrize("first_seed", range(0, 100, 10))
def test_random_programs_agree_with_the_interpreter(first_seed):
    assert sum(map(check, range(first_seed, first_seed + 10))) >= 10


@pytest.mark.parametrize("name", standard_targets())
def test_random_programs_compile_for_every_family_of_vector_instructions(name):
    target = standard_targets()[name]
    for seed in range(10):
        with np.errstate(all="ignore"):
            program = optimize(Generator(seed).program())
        b = CodeBuilder(target)
        emit_entry(b, plan_program(program, target)[2], is_timed=seed == 0)
        assert compile_object(b.module.text(), target).startswith(b"\x7fELF")


def test_results_are_fresh_and_nothing_leaks():
    run = compiled(lambda b, x: [x, *[b.emit(ops.Neg(), x)] * 2], ["n"])
    x = np.arange(6, dtype="float32")[::2]
    first, second = run(x), run(x + 1)
    arrays = [x, *first, *second]
    assert not any(np.shares_memory(a, b) for at, a in enumerate(arrays) for b in arrays[:at])
    np.testing.assert_array_equal(first, [[0, 2, 4], [0, -2, -4], [0, -2, -4]])
    before = sys.getrefcount(x), sys.getrefcount(FLOAT32), sys.getallocatedblocks()
    for _ in range(2000):
        run(x)
    assert (sys.getrefcount(x), sys.getrefcount(FLOAT32)) == before[:2]
    assert sys.getallocatedblocks() - before[2] < 100
    with pytest.raises(TypeError, match="takes 1 arrays"):
        run(x, x)


def test_large_results_reuse_only_memory_that_was_dropped():
    run, x = compiled(lambda b, x: [b.emit(ops.Neg(), x)], ["n"]), np.arange(10**5, dtype="float32")
    (first,), (second,) = run(x), run(x + 1)
    address, view = first.ctypes.data, second[5:]
    del first, second
    (third,), (fourth,) = run(x + 2), run(x + 3)
    assert third.ctypes.data == address and (view[0], third[0], fourth[0]) == (-6, -2, -3)
    third.resize(2 * 10**7, refcheck=False)
    assert third[10**5 - 1 : 10**5 + 1].tolist() == [-(10**5) - 1, 0]
    held = [run(np.ones(size, "float32"))[0] for size in range(10**6, 10**7, 2 * 10**6)]
    while held:
        assert (held.pop() == -1).all()


@pytest.mark.parametrize(
    "body, number, message",
    [
        (lambda b, x, n: b.emit(ops.Gather(), x, n), -4, "index -4 is out of range for axis 0 of size 3"),
        (lambda b, x, n: b.emit(ops.FloorDiv(), n, n), 0, "integer division by zero"),
        (lambda b, x, n: b.emit(ops.Bind(1), n), 0, "0 must be at least 1"),
        (lambda b, x, n: b.emit(ops.DimValue(symbol(b, n) * 4)), 2**62, "does not fit in 64 bits"),
        (lambda b, x, n: b.emit(ops.Slice((symbol(b, n),)), x), 3, r"index 3 is out of range .* \[3\]"),
        (
            lambda b, x, n: b.emit(ops.Cumulate(0), b.emit(ops.Iota(symbol(b, n)))),
            2**58,
            "not enough memory",
        ),
    ],
)
def test_a_failure_names_its_cause_and_line(body, number, message):
    run = compiled(lambda b, x, n: [body(b, x, n)], [3], INTEGER)
    with pytest.raises(RunError, match=message) as failure:
        run(np.zeros(3, "float32"), np.array(number))
    assert failure.value.location == HERE
    assert len(run(np.zeros(3, "float32"), np.array(1))) == 1


def symbol(b, value):
    return b.emit(ops.Bind(), value).type.data[0]


def test_an_op_without_native_code_calls_back_and_is_listed():
    program = program_of(
        lambda b, x: [b.emit(ops.Abs(), b.emit(ops.Sqrt(), b.emit(ops.Complex(), x, x)))], ["n"]
    )
    executable = native.compile_program(program)
    assert [node.op.name for node in executable.fallbacks] == ["sqrt"]
    np.testing.assert_allclose(executable.bind([])(np.float32([1, -2]))[0], [2**0.25, 8**0.25], rtol=1e-6)


def test_ragged_lists_come_in_and_go_out():
    run = compiled(
        lambda b, items, x: [b.emit(ops.ListAppend(), items, x)], ListType(FLOAT32, (None,)), ["n"]
    )
    (items,) = run([np.float32([1, 2]), np.float32([])], np.float32([3]))
    assert [item.tolist() for item in items] == [[1, 2], [], [3]]


def test_an_update_writes_the_input_in_place_unless_the_run_fails():
    def write(b, cache, row, later):
        cache = b.emit(ops.SetValue((symbol(b, row), ops.Span(1, 2))), cache, b.constant(7, FLOAT32))
        return [cache, b.emit(ops.Gather(), cache, later)]

    program = program_of(write, [3, 4], INTEGER, INTEGER)
    program.updates = {0: 0}
    run, cache = native.compile_program(program).bind([]), np.zeros((3, 4), "float32")
    with pytest.raises(RunError):
        run(cache, np.array(1), np.array(3))
    assert not cache.any()
    result, row = run(cache, np.array(1), np.array(1))
    assert result is cache and row.tolist() == [0, 7, 7, 0] and cache.sum() == 14
    cache.flags.writeable = False
    assert run(cache, np.array(0), np.array(0))[0].sum() == 28 and cache.sum() == 14


def test_a_write_in_a_loop_costs_the_slice():
    """Copying the tensor on every trip would move four terabytes."""

    def fill(b, trips):
        def step(counter, x):
            previous = b.emit(ops.Slice((counter - 1,)), x)
            value = b.emit(ops.Add(), previous, b.constant(1, FLOAT32))
            return [b.emit(ops.SetValue((counter,)), x, value)]

        return counted_loop(b, trips, [b.emit(ops.Expand((10**6,)), b.constant(0, FLOAT32))], step)

    np.testing.assert_array_equal(compiled(fill, INTEGER)(np.array(10**6))[0], np.arange(1, 10**6 + 1))


def test_a_write_stays_behind_the_reads_of_the_old_value():
    def body(b, x):
        x = b.emit(ops.Neg(), x)
        return [
            b.emit(ops.Sum((0,)), x),
            b.emit(ops.SetValue((3, ops.Span(0, 9))), x, b.constant(1, FLOAT32)),
        ]

    steps = steps_of(body, [50, 9])
    (position,) = [position for position, step in enumerate(steps) if isinstance(step, Take)]
    assert not any(steps[position].old in step.read for step in steps[position + 1 :])


def test_a_signal_stops_an_endless_loop_which_has_let_go_of_the_gil():
    run = compiled(
        lambda b, trips: counted_loop(b, trips, [trips], lambda _, x: [b.emit(ops.Neg(), x)]), INTEGER
    )
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run(np.array(2**62))
    assert run(np.array(3)) == (-3,)


def test_concurrent_calls_and_a_forked_child_get_right_results():
    program = program_of(softmax_of_square, ["rows", 300])
    run, reference = native.compile_program(program).bind([]), Interpreter(program).bind([])

    def agrees(seed):
        x = np.random.default_rng(seed).normal(size=(100 + seed, 300)).astype("float32")
        return all(np.allclose(run(x)[0], expected, rtol=1e-5) for expected in reference(x) * 20)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(agrees, range(8)))
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not agrees(9)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            child.start()
        child.join(30)
        assert child.exitcode == 0


def test_a_warm_cache_writes_no_code_and_tells_programs_apart(tmp_path, monkeypatch):
    def scaled(factor):
        def body(b, x, n):
            return [b.emit(ops.Mul(), b.emit(ops.Gather(), x, n), b.constant(factor, FLOAT32))]

        return compiled(body, [3], INTEGER)

    monkeypatch.setenv("GRAPHLIFT_CACHE_DIR", str(tmp_path))
    x = np.ones(3, "float32")
    assert [str(scaled(factor)(x, np.array(0))[0]) for factor in (0.0, -0.0, 2)] == ["0.0", "-0.0", "2.0"]
    with monkeypatch.context() as patch:
        patch.setattr("graphlift_runtime.native.pipeline.plan_program", None)
        run = scaled(2)
        assert run(x, np.array(0)) == (2,)
    with pytest.raises(RunError, match="model.py:7: index 5 is out of range"):
        run(x, np.array(5))


def test_a_warm_cache_tells_constant_arrays_apart():
    for values in ([1, 2, 3], [1, 2, 4]):
        run = compiled(lambda b, x: [b.emit(ops.Add(), x, b.constant(np.float32(values)))], [3])  # noqa: B023
        assert run(np.zeros(3, "float32"))[0].tolist() == values


def code_digest(seeds, target):
    digest = hashlib.sha256()
    for seed in seeds:
        with np.errstate(all="ignore"):
            plan = plan_program(optimize(Generator(seed).program()), target)
        b = CodeBuilder(target)
        plan.write(b, is_timed=False)
        digest.update((plan.binding(target).recipe + b.module.text()).encode())
    return digest.hexdigest()


def test_every_process_writes_the_same_code():
    """Cached code is paired with handlers that a later process numbers anew."""
    script = f"from {__name__} import *; print(code_digest(range(40), host_target()))"
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == code_digest(range(40), host_target())


def test_a_very_long_chain_compiles():
    def chain(b, x):
        for step in range(3000):
            x = b.emit(ops.Neg(), x) if step % 3 else b.emit(ops.Add(), x, b.constant(1, FLOAT32))
        return [x]

    assert compiled(chain, ["n"])(np.float32([0, 5]))[0].tolist() == [1000, 1005]


def test_signed_zeros_come_out_as_in_numpy():
    def body(b, x):
        return [
            b.emit(ops.Sum((1,)), x),
            b.emit(ops.Maximum(), x, b.constant(0, FLOAT32)),
            b.emit(ops.Tanh(), x),
        ]

    results = compiled(body, [1, 1])(np.float32([[-0.0]]))
    assert [str(result.item()) for result in results] == ["0.0", "0.0", "-0.0"]


def test_a_long_sum_stays_accurate():
    run = compiled(lambda b, x: [b.emit(ops.Sum((0,)), x)], ["n"])
    np.testing.assert_allclose(run(np.full(10**7, 0.1, "float32"))[0], 1e6, rtol=2e-6)


def test_a_chain_with_two_results_and_a_reduction_is_one_loop():
    def chain(b, x, y):
        shared = b.emit(ops.Exp(), b.emit(ops.Add(), b.emit(ops.Reshape((30, 20)), x), y))
        return [b.emit(ops.Neg(), shared), b.emit(ops.Max((1,)), shared)]

    (nest,) = steps_of(chain, [20, 30], [20])
    assert isinstance(nest, Nest) and [write.reduction for write in nest.writes] == ["max", None]


def test_softmax_keeps_its_intermediates_in_one_tile():
    (step,) = steps_of(softmax_of_square, ["rows", 1000])
    assert isinstance(step, Tiled) and len(step.written) == 1 and step.rows == 2


def test_the_profile_charges_the_line_that_does_the_work():
    def two_lines(b, small, large):
        light = b.emit(ops.Neg(), small)
        b.location = HERE._replace(line=8)
        return [light, b.emit(ops.Tanh(), large)]

    executable = native.compile_program(program_of(two_lines, [4], [50_000]))
    seconds = executable.profile([], [np.ones(4, "float32"), np.ones(50_000, "float32")])
    assert sorted(location.line for location in seconds) == [7, 8] and min(seconds.values()) > 0


def test_a_whole_input_is_replaced_in_place_only_after_the_last_check():
    def decay(b, early, late, flipped, index):
        halved = b.emit(ops.Mul(), early, b.constant(0.5, FLOAT32))
        picked = b.emit(ops.Gather(), halved, index)
        turned = b.emit(ops.Neg(), b.emit(ops.Transpose((1, 0)), flipped))
        return [halved, b.emit(ops.Add(), late, picked), turned]

    program = program_of(decay, [40, 40], [40, 40], [40, 40], INTEGER)
    program.updates = {0: 0, 1: 1, 2: 2}
    run = native.compile_program(program).bind([])
    first = np.arange(1600, dtype="float32").reshape(40, 40)
    inputs = [first.copy() for _ in range(3)]
    with pytest.raises(RunError):
        run(*inputs, np.array(40))
    np.testing.assert_array_equal(inputs, [first] * 3)
    results = run(*inputs, np.array(1))
    np.testing.assert_array_equal(results, [first / 2, first + first[1] / 2, -first.T])
    assert results[1] is inputs[1] and results[2] is not inputs[2]


def test_results_are_the_same_whether_or_not_a_call_uses_threads():
    """A short program tries both ways in its first calls."""
    program = program_of(lambda b, x: [b.emit(ops.Sum((0,)), b.emit(ops.Exp(), x))], [1000, 100])
    executable = native.compile_program(program, replace(host_target(), threads=2))
    run, x = executable.bind([]), np.random.default_rng(0).random((1000, 100), "float32")
    results, ways = [], set()
    for _ in range(12):
        results.append(run(x)[0].tobytes())
        ways.add(int(executable._code.pacing[1]))
    assert ways == {0, 1} and len(set(results)) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int16", "uint8", "bool"])
def test_long_rows_sort_stably_however_their_keys_are_spread(dtype):
    b, rng = Builder(), np.random.default_rng(0)
    x = b.input(TensorType(np.dtype(dtype), (b.symbol().dim,)))
    run = native.compile_program(b.finish([b.emit(ops.Argsort(0, x.shape[0]), x)])).bind([])
    for length in (300, 70_001):
        even, few = rng.integers(-(2**62), 2**62, length), rng.integers(0, 3, length)
        clustered = (few << 50) + rng.integers(0, 1000, length)
        for keys in (even, few, clustered, few * 0, rng.normal(0, 50, length)):
            keys = keys.astype(dtype)
            np.testing.assert_array_equal(run(keys)[0], np.argsort(keys, kind="stable"))


def test_long_copies_are_whole():
    def body(b, x):
        return [x, b.emit(ops.SetValue((0,)), x, b.constant(-1, FLOAT32))]

    x = np.arange(300_001, dtype="float32")
    same, changed = compiled(body, ["n"])(x)
    np.testing.assert_array_equal([same, changed], [x, [-1, *x[1:]]])
