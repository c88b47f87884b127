"""Native factorisations give what NumPy's do, for awkward matrices too."""

import numpy as np
import pytest

from graphlift_runtime import native, ops
from graphlift_runtime.errors import RunError
from tests.native.dense.harness import Model, every_target

SIDES = [1, 3, 8, 21]


def definite(model, *shape):
    root = model.random(shape)
    return root @ root.swapaxes(-1, -2) + np.eye(shape[-1], dtype=model.dtype)


@every_target
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_square_matrices(target, dtype, monkeypatch):
    model, results, inputs = Model(dtype), [], []
    for side in SIDES:
        a, b, c = model.input("n", side, side), model.input(side, 11), model.input(side, side)
        results += [
            model.emit(ops.Solve(), a, b),
            *model.emit(ops.Slogdet(), a),
            model.emit(ops.Cholesky(), c),
        ]
        unread = np.triu(np.full((side, side), np.nan, dtype), 1)
        inputs += [
            model.random((3, side, side)),
            model.random((side, 11)),
            definite(model, side, side) + unread,
        ]
    model.finish(*results).check(inputs, [x[:0] if x.ndim == 3 else x for x in inputs], target=target)
    monkeypatch.setattr("graphlift_runtime.native.executable._Code.dispatch", None)
    native.compile_program(model.program, target).bind([])(*inputs)


@every_target
@pytest.mark.parametrize("complete", [False, True])
def test_qr_has_lapacks_signs(target, complete):
    model = Model("float64")
    shapes = [(1, 1), (2, 5, 5), (19, 6), (6, 19), (2, 70, 70)]
    model.finish(*(x for shape in shapes for x in model.emit(ops.Qr(complete), model.input(*shape))))
    model.check({}, [np.triu(x) for x in model.inputs()[:4]] + model.inputs()[4:], target=target)


@pytest.mark.parametrize("op", [ops.Cholesky(), ops.Slogdet(), ops.Solve(), ops.Qr()], ids=lambda op: op.name)
def test_doubtful_matrices_fare_as_in_numpy(op):
    model = Model("float64")
    x = model.input(2, 2)
    operands = 2 if op == ops.Solve() else 1
    results = model.emit(op, *[x] * operands)
    model.finish(*(results if isinstance(results, tuple) else [results]))
    run = native.compile_program(model.program).bind([])
    for rows in (
        [[1, 2], [2, 4]],
        [[0, 0], [0, 1]],
        [[1, 0], [np.nan, 1]],
        [[np.inf, 0], [0, 1]],
        [[-1, 0], [0, 1]],
    ):
        matrix = np.float64(rows)
        try:
            with np.errstate(all="ignore"):
                expected = op.kernel(*[matrix] * operands)
        except np.linalg.LinAlgError as error:
            with pytest.raises(RunError, match=str(error)):
                run(matrix)
        else:
            np.testing.assert_array_equal(
                run(matrix), expected if isinstance(expected, tuple) else [expected]
            )
