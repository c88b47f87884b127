"""Models that Paddle saved give what Paddle's own loader gave."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from graphlift.interop.paddle_model import read_paddle_model
from graphlift_runtime import ModelError, Predictor
from graphlift_runtime.backends import compile_program
from graphlift_runtime.errors import RunError
from graphlift_runtime.storage import read_model, write_model
from tests.api.modes import assert_same
from tests.interop.onnx_tools import through_onnx
from tests.interop.paddle_model_records import FILE, read_records

SAVED = {saved.name: saved for saved in read_records(Path(os.environ.get("GRAPHLIFT_PADDLE_MODELS", FILE)))}
PROGRAMS = [saved for name, saved in SAVED.items() if name.startswith("programs.")]
NETWORK, BRANCH = SAVED["programs.convolutional"], SAVED["programs.branch_writes_in_place"]


def interpreted(model):
    return compile_program(model.main.program, "numpy").bind(model.weights_of(model.main))


def assert_as_saved(saved, run):
    for inputs, outputs in saved.runs:
        assert_same(run(*inputs), outputs, saved.tolerance)


def edited(saved, change):
    document = json.loads(saved.program)
    change(document, document["program"]["regions"][0]["blocks"][0]["ops"])
    return replace(saved, program=json.dumps(document))


def first(operations, name):
    return next(op for op in operations if op["#"] == name)


@pytest.mark.parametrize("saved", SAVED.values(), ids=repr)
def test_results(saved, tmp_path):
    assert_as_saved(saved, interpreted(read_paddle_model(saved.write(tmp_path))))


@pytest.mark.parametrize("saved", PROGRAMS, ids=repr)
def test_conversion_to_both_formats(saved, tmp_path):
    model = read_paddle_model(saved.write(tmp_path))
    write_model(model, tmp_path / "model.glift")
    assert_as_saved(saved, interpreted(read_model(tmp_path / "model.glift")))
    assert_as_saved(saved, through_onnx(model))


def test_predictor_opens_it_by_its_prefix(tmp_path):
    predictor = Predictor(NETWORK.write(tmp_path).with_suffix(""), backend="numpy")
    assert_as_saved(NETWORK, lambda x: [predictor(x0=x)])


def test_running_statistics_are_frozen(tmp_path):
    model = read_paddle_model(NETWORK.write(tmp_path))
    assert (len(model.weights), len(model.frozen)) == (8, 2)
    assert all(name.startswith("batch_norm") for name in model.frozen)


def test_a_failed_assertion_names_its_op(tmp_path):
    def change(document, operations):
        test, summarize = (
            first(operations, "1.if")["I"][0],
            {"N": "summarize", "AT": {"#": "0.a_i64", "D": 20}},
        )
        operations.append({"#": "1.assert", "A": [summarize], "I": [test, {"%": 0}], "O": []})

    model = read_paddle_model(edited(BRANCH, change).write(tmp_path))
    assert_same(interpreted(model)(*BRANCH.runs[0][0]), BRANCH.runs[0][1], BRANCH.tolerance)
    with pytest.raises(RunError, match="an assertion of the model failed") as caught:
        interpreted(model)(np.ones((2, 3), "float32"))
    assert model.source[caught.value.location[:2]] == "assert"


def test_unknown_ops_are_all_listed(tmp_path):
    def change(document, operations):
        first(operations, "1.relu")["#"], first(operations, "1.conv2d")["#"] = "1.lu", "custom_op.mine"

    with pytest.raises(ModelError, match=r"does not have these Paddle ops: custom_op\.mine, lu$"):
        read_paddle_model(edited(NETWORK, change).write(tmp_path))


def test_state_between_calls_is_refused(tmp_path):
    def change(document, operations):
        first(operations, "1.reshape")["#"] = "1.reshape_"

    with pytest.raises(ModelError, match=r"each call changes the parameter conv2d_0\.b_0"):
        read_paddle_model(edited(NETWORK, change).write(tmp_path))


@pytest.mark.parametrize(("spelling", "number"), [("INF", np.inf), ("-INF", -np.inf), ("NaN", np.nan)])
def test_numbers_that_json_cannot_spell(spelling, number, tmp_path):
    def change(document, operations):
        (bias,) = (item for item in first(operations, "1.scale")["A"] if item["N"] == "bias")
        bias["AT"] = {"#": "0.a_f32", "VD": spelling}

    model = read_paddle_model(edited(BRANCH, change).write(tmp_path))
    np.testing.assert_array_equal(interpreted(model)(np.ones((1, 3), "float32"))[0], [[number] * 3])


@pytest.mark.parametrize("name", ["1.relu", "1.conv2d", "1.batch_norm_"])
def test_an_unknown_attribute_is_not_ignored(name, tmp_path):
    def change(document, operations):
        first(operations, name)["A"].append({"N": "boost", "AT": {"#": "0.a_f32", "D": 2.0}})

    with pytest.raises(ModelError, match=f"{name[2:]}: .*'boost'"):
        read_paddle_model(edited(NETWORK, change).write(tmp_path))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (replace(NETWORK, program=NETWORK.program[:500]), "cannot load"),
        (replace(NETWORK, program="[1]"), "not a program saved by Paddle"),
        (replace(NETWORK, program="[" * 100_000), "cannot load"),
        (edited(NETWORK, lambda document, _: document["base_code"].update(version=9)), "version 9 is newer"),
        (edited(NETWORK, lambda _, ops: ops.remove(first(ops, "1.relu"))), "missing or unknown"),
        (replace(NETWORK, parameters=b""), r"cannot read .*model\.pdiparams"),
        (replace(NETWORK, parameters=NETWORK.parameters[:-1]), "the parameter file ends before"),
        (replace(NETWORK, parameters=NETWORK.parameters + b"\0"), "holds more than"),
        (replace(NETWORK, parameters=SAVED["programs.lstm"].parameters), "but the program needs float32"),
    ],
)
def test_damaged_files(saved, message, tmp_path):
    with pytest.raises(ModelError, match=message):
        read_paddle_model(saved.write(tmp_path))


def test_inputs_converted_from_the_old_format_go_by_column(tmp_path):
    def change(document, operations):
        for column in (1, 0):
            feed = first(operations, "1.data")
            feed["#"] = "1.feed"
            feed["A"].append({"N": "col", "AT": {"#": "0.a_i32", "D": column}})

    model = read_paddle_model(edited(SAVED["programs.gru"], change).write(tmp_path))
    assert model.main.input_names == ["x1", "x0"]


def test_the_old_format_is_explained(tmp_path):
    (tmp_path / "old.pdmodel").write_bytes(b"\n\x00")
    with pytest.raises(ModelError, match="(?s)format of Paddle 2.*translate_to_pir"):
        Predictor(tmp_path / "old")
