"""Serving: arguments, their checks, threads and pickling."""

import concurrent.futures
import pickle
import subprocess
import sys

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn
from graphlift.static import InputSpec
from graphlift_runtime import ModelError, Predictor, RunError


def lookup(table, keys, scale=2, extra=None):
    rows = table[keys["ids"]] * scale
    return {"rows": rows, "more": (rows + keys["bias"], None)}


TABLE, IDS, BIAS = np.float32([1, 2, 3]), np.int32([2, 0]), np.float32([10, 20])
KEYS = {"ids": IDS, "bias": BIAS}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "lookup"
    keys = {"ids": InputSpec(["n"], "int32", "ids"), "bias": InputSpec(["n"], "float32", "bias")}
    jit.save(lookup, path, [InputSpec([3]), keys, 2, None])
    return path


@pytest.fixture(scope="module", params=["native", "numpy"])
def predictor(path, request):
    return Predictor(path, request.param)


@pytest.mark.parametrize(
    "args, kwargs",
    [
        ((TABLE, KEYS), {}),
        ((TABLE, KEYS, 2, None), {}),
        ((TABLE, IDS, BIAS), {}),
        ((), {"keys": KEYS, "table": TABLE, "scale": 2}),
        ((TABLE,), {"bias": BIAS, "ids": IDS}),
        (([1, 2, 3],), {"ids": [2, 0], "bias": [10.0, 20.0]}),
        ((TABLE.astype(">f8"), IDS.astype(np.uint64), BIAS.repeat(2)[::2]), {}),
    ],
)
def test_each_way_to_pass_the_inputs(predictor, args, kwargs):
    result = predictor(*args, **kwargs)
    np.testing.assert_array_equal(result["rows"], np.float32([6, 2]), strict=True)
    assert result["more"][0].tolist() == [16, 22] and result["more"][1] is None


def test_outputs_by_name(predictor):
    assert predictor.input_names == ["table", "ids", "bias"]
    assert {k: v.tolist() for k, v in predictor.run(TABLE, KEYS).items()} == {
        "rows": [6, 2],
        "more.0": [16, 22],
    }


@pytest.mark.parametrize(
    "args, kwargs, message",
    [
        ((TABLE[:2], IDS, BIAS), {}, r"`table` has shape \[2\]; the model takes \[3\]"),
        ((TABLE, IDS[None], BIAS), {}, r"`ids` has shape \[1, 2\]; the model takes \[n\]"),
        ((TABLE, IDS, TABLE), {}, "makes `n` 3, but `ids` makes it 2"),
        ((TABLE, BIAS, BIAS), {}, "`ids` has dtype float32; the model takes int32"),
        ((TABLE, IDS, IDS), {}, "`bias` has dtype int32; the model takes float32"),
        ((TABLE, np.int64([2**32, 0]), BIAS), {}, "holds 4294967296"),
        ((TABLE, IDS, np.float64([1e300, 0])), {}, r"holds 1e\+300"),
        (([1, [2], 3], KEYS), {}, "`table` is not an array"),
        (("abc", KEYS), {}, "`table` has dtype str"),
        ((TABLE,), {"ids": IDS}, "no value for `bias`"),
        ((TABLE, KEYS), {"ids": IDS}, "`ids` is given twice"),
        ((TABLE, KEYS), {"mask": IDS}, "no input `mask`"),
        ((TABLE, KEYS, 3), {}, "`scale` was fixed at 2"),
        ((TABLE, KEYS), {"extra": BIAS}, "`extra` was fixed at None"),
        ((TABLE, KEYS, BIAS), {}, "too many arguments"),
        ((TABLE, [IDS, BIAS]), {}, "must be a dict"),
    ],
)
def test_an_input_that_does_not_fit(predictor, args, kwargs, message):
    with pytest.raises(ModelError, match=message):
        predictor(*args, **kwargs)


def test_a_run_time_error_names_the_models_line(predictor):
    with pytest.raises(RunError, match=f"^test_predictor.py:{lookup.__code__.co_firstlineno + 1}: .*index"):
        predictor(TABLE, np.int32([3, 0]), BIAS)


def test_threads_share_one_predictor(predictor):
    def call(n):
        return predictor(TABLE, np.full(n, n % 3, np.int32), np.full(n, n, np.float32))["more"][0].tolist()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(300))) == [[2 * (n % 3 + 1) + n] * n for n in range(300)]


def test_a_pickle_reopens_the_same_file_or_says_that_it_changed(tmp_path):
    jit.save(lambda x: x + 1, tmp_path / "f", [InputSpec([])])
    pickled = pickle.dumps(Predictor(tmp_path / "f", "numpy"))
    assert pickle.loads(pickled)(1.0) == 2
    jit.save(lambda x: x + 2, tmp_path / "f", [InputSpec([])])
    with pytest.raises(ModelError, match="has changed"):
        pickle.loads(pickled)


class Codec(nn.Layer):
    def __init__(self):
        super().__init__()
        self.basis = nn.Linear(4, 2, bias_attr=False)

    @jit.to_static(input_spec=[InputSpec([None, 4])])
    def encode(self, x):
        return self.basis(x)

    @jit.to_static(input_spec=[InputSpec([None, 2])])
    def decode(self, code):
        return gl.matmul(code, self.basis.weight, transpose_y=True)


def test_methods_share_one_set_of_weights(tmp_path):
    codec, x = Codec(), np.eye(4, dtype=np.float32)
    jit.save(codec, tmp_path / "codec")
    predictor, loaded, basis = (
        Predictor(tmp_path / "codec"),
        jit.load(tmp_path / "codec"),
        codec.basis.weight.numpy(),
    )
    np.testing.assert_allclose(predictor.decode(predictor.encode(x)), basis @ basis.T, atol=1e-6)
    np.testing.assert_allclose(loaded.decode(loaded.encode(x)).numpy(), basis @ basis.T, atol=1e-6)
    assert list(loaded.state_dict()) == ["basis.weight"]
    with pytest.raises(AttributeError, match="it has encode, decode"):
        predictor.score(x)


def test_serving_needs_numpy_alone(path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["graphlift", "llvmlite", "safetensors", "gast", "astor", "typer", "rich"]))
from graphlift_runtime import Predictor
predictor = Predictor(sys.argv[1])
print(predictor.backend, predictor([1, 2, 3], ids=[1], bias=[0])["rows"])
"""
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "numpy [4.]\n"
