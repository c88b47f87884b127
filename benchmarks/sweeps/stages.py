"""Times each stage of the pipeline as a model grows deeper and wider."""

import os
import runpy
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def model_source(depth: int, width: int) -> str:
    steps = "".join(
        f"        x = gl.tanh(self.layers[{n}](x))\n        if x.sum() > {n}:\n            x = x * 0.5\n"
        for n in range(depth)
    )
    return (
        "import graphlift as gl\n\nclass Net(gl.nn.Layer):\n"
        "    def __init__(self):\n        super().__init__()\n"
        f"        self.layers = gl.nn.LayerList([gl.nn.Linear({width}, {width}) for _ in range({depth})])\n\n"
        f"    def forward(self, x):\n{steps}        return x\n"
    )


def stage_times(depth: int, width: int, folder: Path) -> dict[str, float]:
    from graphlift import jit, passes, static
    from graphlift.jit.save import to_model
    from graphlift_runtime import storage
    from graphlift_runtime.backends import compile_program

    source, saved = folder / f"net_{depth}_{width}.py", folder / f"net_{depth}_{width}.glift"
    source.write_text(model_source(depth, width))
    net, times = runpy.run_path(str(source))["Net"](), {}

    def timed(stage: str, function: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        result = function()
        times[stage] = time.perf_counter() - start
        return result

    timed("convert", lambda: passes.convert(type(net).forward.__code__))
    model = timed("trace", lambda: to_model(net, [static.InputSpec([None, width])]))
    program = model.main.program
    executable = timed("compile", lambda: compile_program(program))
    timed("bind", lambda: executable.bind([model.weights[weight.name] for weight in program.weights]))
    timed("save", lambda: storage.write_model(model, saved))
    timed("load", lambda: jit.load(saved))
    return times


def compare_stages() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GRAPHLIFT_CACHE_DIR"] = folder
        stage_times(2, 8, Path(folder))  # pays for the imports
        cases = {"usual": (24, 256), "10x depth": (240, 256), "10x weights": (24, 810)}
        found = {name: stage_times(*case, Path(folder)) for name, case in cases.items()}
    print(f"{'seconds':10}" + "".join(f"{name:>14}" for name in found))
    for stage in found["usual"]:
        print(f"{stage:10}" + "".join(f"{times[stage]:14.3f}" for times in found.values()))
