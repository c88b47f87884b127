"""`install_as_paddle`, each time in a new process where another `paddle` is installed."""

import subprocess
import sys

import pytest


@pytest.fixture
def run(tmp_path):
    (tmp_path / "paddle.py").write_text("is_real = True")
    return lambda code: subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )


def test_paddle_paths_give_graphlift_modules(run):
    result = run("""
import graphlift
graphlift.install_as_paddle()
graphlift.install_as_paddle()
import paddle, paddle.nn.functional as F, paddle.tensor.manipulation
import paddle.distributed.fleet.meta_parallel as parallel
from paddle.base.param_attr import ParamAttr
from paddle.distributed.fleet.utils import recompute
from paddle.framework import core
from paddle.utils.download import get_weights_path_from_url
from graphlift.nn import functional

assert paddle is graphlift and F is functional and F.__spec__.name == "graphlift.nn.functional"
assert ParamAttr is graphlift.ParamAttr and core.Place is graphlift.tensor.place.Place
assert paddle.tensor.manipulation.gather_nd is graphlift.gather_nd
assert issubclass(parallel.RowParallelLinear, graphlift.nn.Linear)
from paddle._typing import Size2

import sys, types
sys.modules["paddle.extra"] = types.ModuleType("paddle.extra")
sys.modules["paddle.extra"].__path__ = []
try:
    import paddle.extra.missing
except ModuleNotFoundError:
    import paddle.fluid
""")
    assert result.stderr.endswith("No module named 'paddle.fluid': graphlift does not have it\n")


def test_it_refuses_once_paddle_is_imported(run):
    assert "already imported" in run("import paddle, graphlift; graphlift.install_as_paddle()").stderr


def test_importing_graphlift_installs_nothing_and_loads_little(run):
    heavy = "{'llvmlite', 'gast', 'typer', 'graphlift.nn', 'graphlift.jit'}"
    result = run(f"import sys, graphlift, paddle; print(paddle.is_real, {heavy} & set(sys.modules))")
    assert result.stdout == "True set()\n"
