"""The benchmark's models run wholly in native code, and give what eager mode gives."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
# A process of its own, since the workloads import `paddle`.
SCRIPT = """
from pathlib import Path
from types import SimpleNamespace
import numpy as np
import graphlift as gl
from worker import load_workload

gl.install_as_paddle()
gl.set_grad_enabled(False)
for path in sorted(Path("workloads").glob("*.py")):
    workload = load_workload(path)
    if workload.GROUP in ("control", "fusion", "dense", "further"):
        rng, sizes = np.random.default_rng(0), SimpleNamespace(**workload.SIZES["small"])
        model = workload.paddle_model(workload.weights(rng, sizes), sizes)
        inputs = [gl.to_tensor(x) for x in workload.inputs(rng, sizes)]
        converted = gl.jit.to_static(model.forward, full_graph=True)
        for got, expected in zip(*(gl.utils.flatten(f(*inputs)) for f in (converted, model)), strict=True):
            np.testing.assert_allclose(np.asarray(got), np.asarray(expected), 1e-4, 1e-4, err_msg=path.stem)
        (entry,) = converted.programs.entries
        print(path.stem, entry.runner.backend, len(entry.runner.executable.fallbacks))
"""


def test_no_workload_calls_back_to_numpy():
    pytest.importorskip("llvmlite")
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=BENCHMARKS, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = {name: rest for name, *rest in map(str.split, done.stdout.splitlines())}
    assert {"viterbi", "gru_decode", "masked_softmax", "mlp", "resnet_blocks"} < found.keys()
    assert found == {name: ["native", "0"] for name in found}
