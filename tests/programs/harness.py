"""Runs a small program in every mode, beside its plain self."""

import contextlib
import copy
import io

import numpy as np

import graphlift as paddle
from graphlift import jit
from graphlift.jit import cache
from graphlift.static import InputSpec
from tests.semantics.goldens import encode, first_difference, show


def program(*shapes, export=True):
    """Mark `make()`, which builds a function or Layer. Each shape describes one argument.

    A shape is a string such as "f:n,3": `f` floats, `i` ints below 5 or `b` bools, and sizes, where a
    name takes another value on each call. Without `export` the program has side effects or Python results.
    """

    def mark(make):
        make.shapes, make.export = shapes, export
        return make

    return mark


def _parsed(shape):
    kind, _, sizes = shape.partition(":")
    dtype = {"f": "float32", "i": "int64", "b": "bool"}[kind]
    return dtype, [int(size) if size.isdigit() else size for size in sizes.split(",") if size]


def arguments(shapes, seed):
    rng, named = np.random.default_rng(seed), {}
    arrays = []
    for dtype, sizes in map(_parsed, shapes):
        shape = [n if isinstance(n, int) else named.setdefault(n, int(rng.integers(2, 7))) for n in sizes]
        drawn = {
            "float32": rng.normal(size=shape),
            "int64": rng.integers(0, 5, shape),
            "bool": rng.random(shape) > 0.4,
        }
        arrays.append(np.asarray(drawn[dtype], dtype))
    return arrays


def observe(function, shapes, with_effects=True, calls=4):
    seen = []
    for seed in range(calls):
        paddle.seed(seed)
        given = [paddle.to_tensor(array) for array in arguments(shapes, seed)]
        with contextlib.redirect_stdout(io.StringIO()) as out, paddle.no_grad():
            result = function(*given)
        seen.append(copy.deepcopy(encode([result, given, out.getvalue()] if with_effects else result)))
    return seen


def build(make):
    paddle.seed(7)
    made = make()
    return made.eval() if isinstance(made, paddle.nn.Layer) and make.export else made


def check(make, mode, folder):
    """`mode` is "native", "spec" (open sizes, on the interpreter) or "export"."""
    spec = [InputSpec(sizes, dtype) for dtype, sizes in map(_parsed, make.shapes)]
    expected = observe(build(make), make.shapes, mode != "export")
    with jit.cache_scope(), no_fallback():
        if mode == "export":
            jit.save(build(make), folder / "program", spec)
            converted = jit.load(folder / "program", backend="numpy")
        else:
            backend = "native" if mode == "native" else "numpy"
            converted = jit.to_static(
                build(make), spec if mode == "spec" else None, backend=backend, full_graph=True
            )
        got = observe(converted, make.shapes, mode != "export")
    if found := first_difference(expected, got, mode == "export"):
        raise AssertionError(f"{found[0]}: expected {show(found[1])}, got {show(found[2])}")


@contextlib.contextmanager
def no_fallback():
    """A run that fails is repeated as plain Python, which would hide a Program that fails wrongly."""
    plain = cache.run_plainly

    def refuse(*arguments):
        raise AssertionError("the program failed, and the plain function ran in its place")

    cache.run_plainly = refuse
    try:
        yield
    finally:
        cache.run_plainly = plain
