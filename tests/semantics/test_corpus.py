"""Each case of the corpus does in every mode what it does in PaddlePaddle's eager mode.

A case's level is the most that must work: at "default", `full_graph=True` may refuse it, and only an
"export" case is saved and loaded.
"""

import functools
import importlib
import json
from pathlib import Path

import pytest

from graphlift import jit
from tests.semantics.exported import Exported, through_onnx, through_saved_file
from tests.semantics.goldens import encode, first_difference, show

FILES = sorted((Path(__file__).parent / "cases").glob("*.py"))
CONVERTERS = {
    "eager": lambda function, input_spec=None: function,
    "default": functools.partial(jit.to_static, backend="numpy"),
    "graph": functools.partial(jit.to_static, full_graph=True),
    "export": lambda function, input_spec=None: Exported(function, input_spec, through_saved_file),
    "onnx": lambda function, input_spec=None: Exported(function, input_spec, through_onnx),
}
EXPORTS = ("export", "onnx")


def cases():
    for file in FILES:
        module = importlib.import_module(f"tests.semantics.cases.{file.stem}")
        for name, case in vars(module).items():
            for mode in CONVERTERS if hasattr(case, "scenario_level") else ():
                if mode not in EXPORTS or case.scenario_level == "export":
                    yield pytest.param(file, name, mode, id=f"{mode}-{file.stem}-{name}")


@pytest.mark.parametrize(("file", "name", "mode"), list(cases()))
def test_case(file, name, mode, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(f"tests.semantics.cases.{file.stem}")
    for key, value in list(vars(module).items()):
        monkeypatch.setattr(module, key, value)  # so that the globals which a case changes are put back
    case = getattr(module, name)
    may_refuse = mode == "graph" and case.scenario_level == "default"
    try:
        with jit.cache_scope():
            value = encode(case(CONVERTERS[mode]))
    except jit.ConversionError:
        if may_refuse:
            return
        raise
    golden = json.loads(file.with_suffix(".json").read_text())[name]["value"]
    if found := first_difference(golden, value, mode in EXPORTS):
        path, want, got = found
        assert may_refuse and got == "ConversionError", f"{path}: expected {show(want)}, got {show(got)}"
