"""For every op, what its type rule says is what its kernel gives, at any size."""

import itertools

import numpy as np
import pytest

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.ir import OPS, ListType, dims, map_dims
from tests.runtime.op_samples import SAMPLES, SYMBOLS

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample[0].name)


def sizes_to_try(rng):
    pairs = [*itertools.product((0, 1, 2), repeat=2), *rng.integers(0, 9, (8, 2)).tolist(), (6, 6)]
    return [dict(zip(SYMBOLS, pair)) for pair in pairs]


def draw(rng, type, sizes):
    shape = [rng.integers(3) if dim is None else dims.substitute(dim, sizes) for dim in type.shape]
    if isinstance(type, ListType):
        return [rng.random(shape).astype(type.dtype) for _ in range(3)]
    if type.data:
        return np.array([dims.substitute(item, sizes) for item in type.data], type.dtype).reshape(shape)
    if type.dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5 if shape else True)
    if type.dtype.kind in "iu":
        return rng.integers(1, 5, shape).astype(type.dtype)
    values = np.asarray(rng.standard_normal(shape), type.dtype)
    is_square = type.dtype == np.float64 and type.rank == 3
    return values @ values.mT + np.eye(shape[-1]) if is_square else values


def run_checked(node, operands, sizes):
    """The kernel's results, after comparing each with its type. Fresh symbols are added to `sizes`."""
    op = map_dims(node.op, lambda dim: dims.substitute(dim, sizes))
    results = op.kernel(*operands)
    results = results if isinstance(results, tuple) else (results,)
    for value, result in zip(node.outputs, results, strict=True):
        for symbol, axis in value.bare_symbols():
            if symbol in node.defines:
                sizes[symbol] = int(result) if axis is None else result.shape[axis]
                assert sizes[symbol] >= symbol.low
        for array in result if isinstance(result, list) else [result]:
            assert array.dtype == value.dtype and array.ndim == value.ndim
            for dim, size in zip(value.shape, array.shape):
                assert dim is None or dims.substitute(dim, sizes) == size, (value, sizes)
        for position, item in enumerate(getattr(value.type, "data", None) or ()):
            assert item is None or dims.substitute(item, sizes) == result.flat[position], (value, sizes)
    return results


def evaluate(program, arrays, sizes):
    """The outputs, or `None` if the sizes fail a requirement."""
    known, sizes = dict(zip(program.inputs, arrays)), dict(sizes)
    for node in program.body.nodes:
        if not all(requirement.relation.holds(sizes) for requirement in node.requires):
            return None
        with np.errstate(all="ignore"):
            known.update(zip(node.outputs, run_checked(node, [known[x] for x in node.inputs], sizes)))
    return [known[value] for value in program.outputs]


def build(sample, decomposed=False):
    op, *types = sample
    builder = Builder()
    inputs = [builder.input(type) for type in types]
    results = op.decompose(builder.emit, *inputs) if decomposed else builder.emit(op, *inputs)
    return builder.finish(results if isinstance(results, tuple) else [results])


def test_every_op_has_a_sample():
    assert {type(op) for op, *_ in SAMPLES} == set(OPS.values()) - {ops.Cond, ops.While}


@each_sample
def test_inferred_type_and_data(sample):
    rng, program = np.random.default_rng(0), build(sample)
    outcomes = [
        evaluate(program, [draw(rng, t, sizes) for t in sample[1:]], sizes) for sizes in sizes_to_try(rng)
    ]
    assert any(outcome is not None for outcome in outcomes)


@pytest.mark.parametrize(
    "sample", [s for s in SAMPLES if hasattr(s[0], "decompose")], ids=lambda s: s[0].name
)
def test_decomposition_equals_kernel(sample):
    rng, whole, parts = np.random.default_rng(1), build(sample), build(sample, decomposed=True)
    assert [x.type for x in parts.outputs] == [x.type for x in whole.outputs]
    for sizes in sizes_to_try(rng):
        arrays = [draw(rng, type, sizes) for type in sample[1:]]
        expected, results = evaluate(whole, arrays, sizes), evaluate(parts, arrays, sizes)
        assert (results is None) == (expected is None)
        for result, wanted in zip(results or (), expected or ()):
            tolerance = 0 if isinstance(sample[0], ops.Uniform) else 8 * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(result, wanted, tolerance, tolerance)


@pytest.mark.parametrize("sample", [s for s in SAMPLES if hasattr(s[0], "update")], ids=lambda s: s[0].name)
def test_only_update_writes_to_its_operand(sample):
    rng, sizes = np.random.default_rng(2), dict(zip(SYMBOLS, (5, 3)))
    op = map_dims(sample[0], lambda dim: dims.substitute(dim, sizes))
    target, *others = [draw(rng, type, sizes) for type in sample[1:]]
    before = target.copy()
    expected = op.kernel(target, *others)
    np.testing.assert_equal(target, before)
    assert op.update(target, *others) is target
    np.testing.assert_equal(target, expected)
