"""The LLVM toolkit on its own: vectors, elementary functions, sharing, the cache and the pool."""

import ctypes
import math as python_math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphlift_runtime.native.llvm import (
    F32,
    I64,
    Builder,
    Type,
    compile_object,
    host_target,
    math,
    pointer_to,
)
from graphlift_runtime.native.llvm.target import runnable_targets, standard_targets
from graphlift_runtime.native.support.cache import cached, prune
from graphlift_runtime.native.support.library import load
from graphlift_runtime.native.support.pool import parallel_for

every_width = pytest.mark.parametrize("target", runnable_targets(), ids=lambda target: target.cpu)


def write(target, body):
    b = Builder(target)
    with b.function("run", None, [pointer_to(F32), pointer_to(F32), I64]) as parameters:
        body(b, *parameters)
    return b


def build(target, body):
    b = write(target, body)
    library = load(b.module.text(), target, lambda: b, ["run"])
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    return lambda x, out, count: signature(library["run"])(x.ctypes.data, out.ctypes.data, count)


def mapping(function, load_stride=1, store_stride=1, known_count=None):
    def body(b, x, out, count):
        lanes = b.lanes(F32)

        def vector(i, mask):
            loaded = b.load(x + i * load_stride, lanes, mask, load_stride)
            b.store(out + i * store_stride, function(loaded), mask, store_stride)

        b.vector_loop(known_count or count, lanes, vector)

    return body


EXACT = {
    **{name: getattr(np, name) for name in "exp expm1 log log1p tanh sin cos tan power fmod".split()},
    **{"asin": np.arcsin, "acos": np.arccos, "atan2": np.arctan2, "erf": np.vectorize(python_math.erf)},
    "hypot": np.hypot,
}


@every_width
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", EXACT)
def test_elementary_functions_are_within_a_few_units(target, dtype, name):
    rng, info, arity = (
        np.random.default_rng(0),
        np.finfo(dtype),
        1 + (name in ("power", "fmod", "atan2", "hypot")),
    )
    special = [
        0.0,
        np.inf,
        np.nan,
        0.5,
        1,
        2,
        3,
        info.smallest_subnormal,
        info.max,
        88.72,
        103.9,
        709.7,
        745,
        1e4,
    ]
    pairs = np.reshape(np.meshgrid(*[np.array([*special, *np.negative(special)], dtype)] * 2), (2, -1))
    any_bits = np.frombuffer(rng.bytes(10000 * info.dtype.itemsize), dtype).reshape(2, -1)
    any_bits = np.where(np.isnan(any_bits), np.nan, any_bits)  # no signalling NaNs
    bases = rng.uniform(0.5, 2, 5000)
    vast_powers = [bases, rng.uniform(-1, 1, 5000) * np.log(info.max) / np.log(bases)]
    x = np.concatenate([pairs, any_bits, vast_powers, rng.normal(0, 3, (2, 9000))], 1, dtype=dtype)
    out, element = np.empty_like(x[0]), Type.of(dtype)

    def body(b, x, out, count):
        def vector(i, mask):
            operands = [
                b.load(b.view(x, element) + i + n * count, b.lanes(element), mask) for n in range(arity)
            ]
            b.store(b.view(out, element) + i, getattr(math, name)(*operands), mask)

        b.vector_loop(count, b.lanes(element), vector)

    build(target, body)(x, out, len(out))
    with np.errstate(all="ignore"):
        expected = EXACT[name](*x[:arity].astype("float64")).astype(dtype)
    np.testing.assert_allclose(out, expected, rtol=4 * info.eps, atol=2 * info.smallest_subnormal)
    assert (np.signbit(out) == np.signbit(expected))[expected == 0].all()


@every_width
@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("load_stride, store_stride", [(1, 1), (2, 3), (4, 2), (7, 5), (0, 1), (-1, 1)])
def test_strided_vectors_touch_only_their_lanes(target, known, load_stride, store_stride):
    count = 35
    x, out = np.arange(400, dtype="float32"), np.zeros(400, "float32")
    body = mapping(lambda v: v + 1.0, load_stride, store_stride, count if known else None)
    build(target, body)(x[50:], out, count)
    expected = np.zeros_like(out)
    expected[np.arange(count) * store_stride] = 51 + np.arange(count) * load_stride
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", standard_targets())
def test_every_family_of_vector_instructions_compiles(name):
    target = standard_targets()[name]
    b = write(target, mapping(lambda v: math.erf(math.log(math.tanh(math.exp(v)))), 2, 3))
    assert compile_object(b.module.text(), target).startswith(b"\x7fELF")


def test_identical_kernels_are_compiled_once():
    def body(b, x, out, count):
        for source, destination in ((x, out), (out, x)):
            with b.outlined():
                mapping(math.exp)(b, source, destination, count)

    assert write(host_target(), body).module.text().count("define internal") == 1


def test_parallel_items_run_once_each_under_concurrent_callers():
    def body(b, x, out, count):
        with parallel_for(b, count) as (item, _):
            b.store(out + item, b.load(out + item) + b.load(x + item))

    run = build(host_target(), body)

    def caller(count):
        x, out = np.ones(count, "float32"), np.zeros(count, "float32")
        for _ in range(300):
            run(x, out, count)
        return (out == 300).all()

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(caller, [0, 1, 2, 3, 9, 1000, 50000]))


def test_cache_survives_damage_and_an_unwritable_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHLIFT_CACHE_DIR", str(tmp_path))
    assert cached(host_target(), "key", lambda: b"first") == b"first"
    assert cached(host_target(), "key", lambda: b"second") == b"first"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached(host_target(), "key", lambda: b"third") == b"third"
    monkeypatch.setenv("GRAPHLIFT_CACHE_DIR", str(entry / "below a file"))
    assert cached(host_target(), "key", lambda: b"fourth") == b"fourth"


def test_pruning_keeps_what_was_read_last_and_what_is_not_an_entry(tmp_path):
    paths = [tmp_path / name for name in ("a" * 64, "b" * 64, "c" * 64, "notes")]
    for path, read_at in zip(paths, (2000, 1000, 3000, 0)):
        path.write_bytes(b"12345")
        os.utime(path, (read_at, read_at))
    prune(tmp_path, 10)
    assert [path.exists() for path in paths] == [True, False, True, True]
