"""Files in format version 1, with the plain models' results. Every release must run them as they are."""

from pathlib import Path

import numpy as np
import pytest

from graphlift_runtime import Predictor
from graphlift_runtime.ir import OPS
from graphlift_runtime.storage import read_model

FILES = sorted(Path(__file__).with_name("version1").glob("*.glift"))


def test_every_op_is_in_a_file():
    """An op's name and fields are part of the format. A new op gets a new file; the others never change."""
    methods = [method for path in FILES for method in read_model(path).methods.values()]
    assert {node.op.name for method in methods for node in method.program.body.walk()} == set(OPS)


def entries(arrays, prefix):
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_version_1_file_gives_its_results(path, backend):
    with np.load(path.with_suffix(".npz")) as file:
        recorded = dict(file)
    for method, compiled in Predictor(path, backend).methods.items():
        got = {}
        for key, result in compiled.run(**entries(recorded, f"{method}/in/")).items():
            got |= (
                {f"{key}/{i}": x for i, x in enumerate(result)} if isinstance(result, list) else {key: result}
            )
        expected = entries(recorded, f"{method}/out/")
        assert got.keys() == expected.keys()
        for key, array in expected.items():
            np.testing.assert_allclose(got[key], array, rtol=1e-5, atol=1e-6, strict=True, err_msg=key)
