"""`Predictor` as a server uses it: the first result of a new process, and many calls from threads.

    python benchmarks/serving.py

It needs the `onnx` and `examples` extras, and Linux for the memory figures.
"""

import concurrent.futures
import mmap
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import graphlift as gl
from graphlift.static import InputSpec
from graphlift_runtime import Predictor

EXAMPLES = Path(__file__).parents[1] / "examples"
STARTS, THREADS, CALLS, STAGES = 9, 8, 100_000, 5
FIRST_RESULT = """
import time
start = time.perf_counter()
import sys, numpy
images = numpy.ones((1, 3, 224, 224), "float32")
{}
print(time.perf_counter() - start)
"""
RUNNERS = {
    "graphlift": "from graphlift_runtime import Predictor; Predictor(sys.argv[1] + '.glift')(images)",
    "onnxruntime": "from onnxruntime import InferenceSession\n"
    "InferenceSession(sys.argv[1] + '.onnx').run(None, {'images': images})",
}


def first_results(folder):
    example = runpy.run_path(str(EXAMPLES / "resnet18.py"))
    model, path = example["pretrained"](), f"{folder}/resnet18"
    # Installed packages have their bytecode cached; a checkout may not.
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": f"{folder}/bytecode", "PYTHONDONTWRITEBYTECODE": ""}
    for spec in ([InputSpec([1, 3, 224, 224])], example["INPUT_SPEC"]):
        gl.jit.save(model, path, spec)
        gl.onnx.export(model, path, spec)
        seconds = {name: [] for name in RUNNERS}
        for _ in range(1 + STARTS):  # the first start fills the caches
            for name, code in RUNNERS.items():
                command = [sys.executable, "-c", FIRST_RESULT.format(code), path]
                seconds[name].append(float(subprocess.check_output(command, env=environment)))
        medians = ", ".join(f"{name} {statistics.median(t[1:]) * 1e3:.0f} ms" for name, t in seconds.items())
        print(f"first ResNet-18 result for {list(spec[0].shape)}, imports included: {medians}")


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


def many_calls(folder):
    model = runpy.run_path(str(EXAMPLES / "decoder.py"))["Decoder"]()
    gl.jit.save(model, f"{folder}/decoder", [InputSpec([None, 4])])
    predictor, rng = Predictor(f"{folder}/decoder"), np.random.default_rng(0)
    inputs = [rng.normal(size=(1 + n % 16, 4)).astype("float32") for n in range(64)]
    expected = [model(gl.to_tensor(x))["tokens"].numpy() for x in inputs]

    def count_wrong(thread):
        picks = [(thread * 7 + n) % len(inputs) for n in range(CALLS // THREADS // STAGES)]
        return sum(not np.array_equal(predictor(inputs[n])["tokens"], expected[n]) for n in picks)

    wrong, memory = 0, []
    with concurrent.futures.ThreadPoolExecutor(THREADS) as pool:
        for _ in range(STAGES):
            wrong += sum(pool.map(count_wrong, range(THREADS)))
            memory.append(f"{resident_megabytes():.1f}")
    print(f"{CALLS:,} calls from {THREADS} threads: {wrong} wrong; resident MB by stage: {', '.join(memory)}")
    return wrong


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        first_results(folder)
        sys.exit(many_calls(folder) > 0)
