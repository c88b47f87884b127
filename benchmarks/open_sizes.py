"""One program for every size: how often it is traced, and its time against a program for fixed shapes.

python benchmarks/open_sizes.py
"""

import time
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
from worker import load_workload

import graphlift as gl
from graphlift import jit
from graphlift.static import InputSpec

WORKLOADS = Path(__file__).resolve().parent / "workloads"
# workload -> (the spec, 20 shapes, the shapes that are timed)
CASES = {
    "resnet18": (
        [None, 3, None, None],
        [(1 + n % 3, 3, 33 + 5 * n, 120 - 3 * n) for n in range(20)],
        [(1, 3, 224, 224), (4, 3, 97, 131)],
    ),
    "encoder_layer": (
        [None, None, 256],
        [(1 + n % 3, 1 + 7 * n, 256) for n in range(20)],
        [(1, 64, 256), (4, 131, 256)],
    ),
}


def build(name):
    workload = load_workload(WORKLOADS / f"{name}.py")
    sizes = SimpleNamespace(**workload.SIZES["small"])
    return workload.paddle_model(workload.weights(np.random.default_rng(0), sizes), sizes)


def seconds(model, x):
    start = time.perf_counter()
    model(x)
    return time.perf_counter() - start


if __name__ == "__main__":
    gl.install_as_paddle()
    gl.set_grad_enabled(False)
    for name, (spec, shapes, timed) in CASES.items():
        with jit.cache_scope() as cache:
            open_ = jit.to_static(build(name), [InputSpec(spec)], full_graph=True)
            for shape in shapes:
                open_(gl.randn(shape))
            print(f"{name}: {len(shapes)} sizes, {cache.translations} trace")
            for shape in timed:
                fixed, x = jit.to_static(build(name), full_graph=True), gl.randn(shape)
                pairs = [(seconds(open_, x), seconds(fixed, x)) for _ in range(40)]
                ours, theirs = map(median, zip(*pairs))
                print(
                    f"  {list(shape)}: {ours * 1e3:.2f} ms, {ours / theirs:.2f}x the time with fixed shapes"
                )
