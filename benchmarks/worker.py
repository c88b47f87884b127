"""The child process of run.py: prepares reference data or times one runner, reporting JSON lines."""

import gc
import importlib.util
import json
import os
import pickle
import sys
import traceback
import zlib
from contextlib import closing
from pathlib import Path
from statistics import median
from time import perf_counter
from types import SimpleNamespace

import numpy as np
from runners import RUNNERS, SERVED_FROM_FILE, to_numpy, torch_feed
from training import TRAINERS, torch_step

FRAMEWORKS = ("graphlift", "paddle", "torch", "jax", "onnxruntime")
TIMED_SETS = 4
TOLERANCE = 1e-4
PROBE_SECONDS, STEADY_SECONDS, SAMPLE_SECONDS = 0.04, 0.3, 0.002


class WrongOutput(Exception):
    pass


def load_workload(path):
    name = f"workload_{Path(path).stem}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class Case:
    """A workload at one size: weights, input sets and the reference outputs of each set."""

    def __init__(self, module, dims, weights):
        self.module, self.dims, self.weights = module, dims, weights
        self.inputs, self.expected = [], []
        self.path = None

    def build(self, factory):
        return getattr(self.module, factory)(self.weights, SimpleNamespace(**self.dims))

    # Arrays are stored as plain bytes because the two interpreters may have different NumPy versions.
    def save(self, path):
        def pack(arrays):
            return [(a.tobytes(), a.dtype.name, a.shape) for a in arrays]

        groups = [pack(g) for g in (self.weights.values(), *self.inputs, *self.expected)]
        Path(path).write_bytes(pickle.dumps((self.dims, list(self.weights), groups), protocol=4))

    @classmethod
    def load(cls, module, path):
        dims, names, groups = pickle.loads(Path(path).read_bytes())
        weights, *sets = [[np.frombuffer(b, t).reshape(s).copy() for b, t, s in g] for g in groups]
        case = cls(module, dims, dict(zip(names, weights)))
        case.inputs, case.expected = sets[: len(sets) // 2], sets[len(sets) // 2 :]
        case.path = path
        return case


def mismatch(got, expected, floats=True):
    if len(got) != len(expected):
        return f"{len(got)} outputs, expected {len(expected)}"
    for i, (a, b) in enumerate(zip(got, expected)):
        if a.shape != b.shape and not (a.size == 1 and b.ndim == 0):
            return f"output {i} has shape {a.shape}, expected {b.shape}"
        if b.dtype.kind != "f":
            if not np.all(a == b):
                return f"output {i} differs in {np.sum(a != b)} of {b.size} integers"
        elif a.dtype != b.dtype:
            return f"output {i} is {a.dtype}, expected {b.dtype}"
        elif floats and not np.allclose(a, b, rtol=TOLERANCE, atol=TOLERANCE * np.sqrt(np.mean(b * b))):
            return f"output {i} is off by up to {np.abs(a - b).max():.3g}"
    return None


def is_borderline(case, arrays, expected, rng):
    """True when jittering the weights and inputs, in either direction, changes a shape or an integer."""
    jitter = getattr(case.module, "JITTER", 1e-5)
    values = [*case.weights.values(), *arrays]
    for _ in range(2):
        noise = [jitter * (1 + rng.standard_normal(v.shape)) for v in values]
        for sign in (1, -1):
            moved = [
                (v * (1 + sign * n)).astype(v.dtype) if v.dtype.kind == "f" else v
                for v, n in zip(values, noise)
            ]
            model = Case(case.module, case.dims, dict(zip(case.weights, moved))).build("torch_model")
            if mismatch(to_numpy(model(*torch_feed(moved[len(case.weights) :]))), expected, floats=False):
                return True
    return False


def prepare(cell):
    import torch

    torch.set_num_threads(1)
    module = load_workload(cell["path"])
    rng = np.random.default_rng([cell["seed"], zlib.crc32(cell["name"].encode())])
    dims = dict(module.SIZES[cell["size"]])
    if cell["seed"]:
        for name in module.NUDGE:
            dims[name] = (dims[name] | 1) + 2 * int(rng.integers(-1, 2))
    case = Case(module, dims, module.weights(rng, SimpleNamespace(**dims)))
    model = torch_step(case).call if module.GROUP == "training" else case.build("torch_model")
    for _ in range(200):
        arrays = module.inputs(rng, SimpleNamespace(**dims))
        expected = to_numpy(model(*torch_feed(arrays)))
        if not all(np.isfinite(e).all() for e in expected):
            raise ValueError("the reference output is not finite")
        if module.GROUP != "control" or not is_borderline(case, arrays, expected, rng):
            case.inputs.append(arrays)
            case.expected.append(expected)
        if len(case.inputs) > TIMED_SETS:
            case.save(cell["data"])
            return {"status": "ok", "dims": dims}
    raise ValueError("too many input sets are borderline")


def check(deployment, feeds, expected):
    """Outputs are read only after every call is made, so a buffer shared between calls is caught."""
    if deployment.reuses_outputs:
        results = (deployment.call(*feed) for feed in feeds)
    else:
        results = [deployment.call(*feed) for feed in feeds]
    for outputs, want in zip(results, expected):
        problem = mismatch(deployment.fetch(outputs), want)
        if problem:
            raise WrongOutput(problem)


def seconds_per_call(call, feeds, duration, min_samples):
    def sample(rounds):
        batch = feeds * rounds
        start = perf_counter()
        for feed in batch:
            call(*feed)
        return (perf_counter() - start) / len(batch)

    gc.disable()
    try:
        end = perf_counter() + duration
        samples = [sample(1)]
        rounds = max(1, int(SAMPLE_SECONDS / (samples[0] * len(feeds))))
        while len(samples) < min_samples or perf_counter() < end:
            samples.append(sample(rounds))
        return median(samples)
    finally:
        gc.enable()


def deferred_seconds(deployment, feeds, seconds):
    """Work that a call leaves until its outputs are read: the first read's excess over the second."""
    excess = []
    for feed in feeds * 2:
        outputs = deployment.call(*feed)
        start = perf_counter()
        deployment.fetch(outputs)
        middle = perf_counter()
        deployment.fetch(outputs)
        excess.append(2 * middle - start - perf_counter())
    return median(excess) if median(excess) > max(2e-6, seconds) else 0.0


def time_variant(runner, case, build, to_beat):
    start = perf_counter()
    deployment = build()
    deployment.fetch(deployment.call(*deployment.feed(case.inputs[0])))
    first_call = perf_counter() - start

    feeds = [deployment.feed(arrays) for arrays in case.inputs]
    timed = feeds[:TIMED_SETS]
    # Each training step changes the weights, so the losses are checked once, in the order of the reference.
    is_training = case.module.GROUP == "training"
    check(deployment, *((feeds[1:], case.expected[1:]) if is_training else (timed, case.expected)))
    if to_beat:
        probe = seconds_per_call(deployment.call, timed, PROBE_SECONDS, 1)
        if probe > 0.97 * to_beat:
            return first_call, None
    seconds = seconds_per_call(deployment.call, timed, STEADY_SECONDS, 3)
    if runner.startswith("graphlift"):
        seconds += deferred_seconds(deployment, timed, seconds)
    if not is_training:
        check(deployment, feeds, case.expected)
    elif not deployment.fetch(deployment.call(*feeds[0]))[0] < case.expected[0][0]:
        raise WrongOutput("the loss has not fallen")
    return first_call, seconds


def failure(error):
    traceback.print_exc()
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    message = " ".join(lines if len(lines) < 4 else [lines[0], "...", *lines[-2:]])
    if isinstance(error, WrongOutput):
        return {"status": "wrong", "reason": message}
    return {"status": "error", "reason": f"{type(error).__name__}: {message}"[:400]}


def variants_of(runner, case):
    return (TRAINERS[runner] if case.module.GROUP == "training" else RUNNERS[runner][1])(case)


def measure(runner, cell, report):
    """Reports after every variant, so that a crash in a later variant keeps the earlier ones."""
    case = Case.load(load_workload(cell["path"]), cell["data"])
    if case.module.GROUP == "training" and runner not in TRAINERS:
        return {"status": "absent", "reason": "this runner does not train"}
    result, notes, best = {}, {}, None
    with closing(variants_of(runner, case)) as variants:
        for label, build in variants:
            try:
                first_call, seconds = time_variant(runner, case, build, best)
            except Exception as error:
                problem = failure(error)
                notes[label] = problem["reason"]
                result = result or problem
            else:
                notes[label] = seconds * 1e6 if seconds else "slower"
                if seconds and (best is None or seconds < best):
                    best = seconds
                    first_call = result.get("first_call_s", first_call)
                    result = {
                        "status": "ok",
                        "us": seconds * 1e6,
                        "first_call_s": first_call,
                        "variant": label,
                    }
            report({**result, "variants": notes}, final=False)
    return {**result, "variants": notes}


def resident_mb(field):
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def weigh(runner, cell):
    """The most memory that importing, deploying and calling one variant adds to NumPy and the case's data."""
    case = Case.load(load_workload(cell["path"]), cell["data"])
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = resident_mb("VmRSS")
    if runner not in SERVED_FROM_FILE:
        RUNNERS[runner][0]()
    with closing(variants_of(runner, case)) as variants:
        deployment = next(build for label, build in variants if label == cell["weigh"])()
        for arrays in case.inputs:
            deployment.fetch(deployment.call(*deployment.feed(arrays)))
    return {"status": "ok", "peak_mb": resident_mb("VmHWM") - before}


def main():
    runner, cells = sys.argv[1], json.loads(sys.argv[2])
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(result, final=True):
        channel.write(json.dumps({"result": result, "final": final}) + "\n")

    if "weigh" in cells[0]:
        report(weigh(runner, cells[0]))
        return
    try:
        RUNNERS["torch-eager" if runner == "reference" else runner][0]()
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name in FRAMEWORKS
        result = {"status": "absent", "reason": str(error)} if missing else failure(error)
        for _ in cells:
            report(result)
        return
    gc.freeze()
    for cell in cells:
        try:
            report(prepare(cell) if runner == "reference" else measure(runner, cell, report))
        except Exception as error:
            report(failure(error))


if __name__ == "__main__":
    main()
