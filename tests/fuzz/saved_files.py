"""Load mutated model files whose checksum is right, and run those that load.

    python -m tests.fuzz.saved_files COUNT [FIRST_SEED]

Loading may raise only `ModelError`, and running only that, `RunError` or `MemoryError`. The command
needs POSIX: it caps memory and CPU time, and goes on in a new process after a crash.
"""

import collections
import contextlib
import functools
import io
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import traceback
import zlib
from pathlib import Path

import numpy as np

from graphlift_runtime import ModelError, Predictor, RunError
from graphlift_runtime.ir import OPS
from graphlift_runtime.optimize import optimize
from graphlift_runtime.storage import Method, Model, read_model, write_model
from tests.fuzz.native_programs import Generator

SAMPLES = sorted((Path(__file__).parents[1] / "storage" / "version1").glob("*.glift"))
RANDOM_MODELS = 150
MEMORY_CAP, LOAD_SECONDS, RUN_SECONDS = 4 << 30, 20, 2
# By the clock, so it allows for a busy machine. It ends a process that no longer answers signals.
HANG_SECONDS = 600
EDGES = [0, 1, -1, 2, 3, 7, 64, 255, 2**31 - 1, 2**31, 2**32, 2**40, 2**62, 2**63 - 1, -(2**63), 2**64]
ODDITIES = [None, True, False, "", "x", "\ud800", 0.5, "nan", [], [[]], {}, {"slot": 0}, "float64", "bool"]


def random_model(seed):
    """A Model of random ops, and inputs that it was made for."""
    with np.errstate(all="ignore"):
        generator = Generator(seed)
        program = optimize(generator.program(), keep_gradients=True)
        weights = generator.arrays(program.weights, {})
        inputs = generator.arrays(program.inputs, generator.run_sizes())
    program.updates = {}
    for number, value in enumerate([*program.inputs, *program.weights]):
        value.name = f"v{number}"
    arrays = {value.name: array for value, array in zip(program.weights, weights)}
    return Model({"forward": Method.flat(program)}, arrays), inputs


def split(content):
    """A file's table, with its document parsed, and its data."""
    length = int.from_bytes(content[:8], "little")
    table = json.loads(content[8 : 8 + length])
    table["__metadata__"]["model"] = json.loads(table["__metadata__"]["model"])
    return table, bytearray(content[8 + length :])


def join(table, data):
    with contextlib.suppress(KeyError, TypeError):
        table["__metadata__"]["model"] = json.dumps(table["__metadata__"]["model"])
    header = json.dumps(table).encode()
    header += b" " * (-len(header) % 8)
    return sealed(len(header).to_bytes(8, "little") + header + data)


def sealed(content):
    return bytes(content[:-4]) + zlib.crc32(content[:-4]).to_bytes(4, "little")


def places(item):
    """Each (container, key) below `item`."""
    if isinstance(item, dict | list):
        for key in item if isinstance(item, dict) else range(len(item)):
            yield item, key
            yield from places(item[key])


def edit(root, rng):
    """Mostly keeps the kind of what it changes, since that gets furthest into the loader."""
    everywhere = list(places(root))
    within_attributes = [
        place for at, key in everywhere if key in ("attributes", "shape") for place in places(at[key])
    ]
    container, key = rng.choice(within_attributes if within_attributes and rng.random() < 0.4 else everywhere)
    old = container[key]
    alike = [at[k] for at, k in everywhere if type(at[k]) is type(old) and (k == key or isinstance(key, int))]
    match rng.choice(["near"] * 5 + ["alike"] * 3 + ["odd", "drop"]):
        case "near" if key == "op":
            container[key] = rng.choice(list(OPS))
        case "near" if isinstance(old, bool):
            container[key] = not old
        case "near" if isinstance(old, int):
            container[key] = rng.choice([old + 1, old - 1, old * 2, -old, rng.choice(EDGES)])
        case "near" if isinstance(old, str) and isinstance(key, int):
            container[key] = {rng.choice(["add", "mul", "floordiv", "mod"]): [old, rng.choice([old, *EDGES])]}
        case "near" if isinstance(old, list) and old:
            old.insert(rng.randrange(len(old)), old.pop() if rng.random() < 0.5 else rng.choice(old))
        case "odd":
            container[key] = json.loads(json.dumps(rng.choice(ODDITIES + EDGES)))
        case "drop":
            del container[key]
        case _:
            container[key] = json.loads(json.dumps(rng.choice(alike)))


def mutate(content, rng):
    table, data = split(content)
    match rng.choice(["document"] * 15 + ["table", "data", "data", "bytes", "cut"]):
        case "document":
            for _ in range(rng.choice([1, 1, 1, 2, 4])):
                edit(table["__metadata__"]["model"], rng)
        case "table":
            document, table["__metadata__"]["model"] = table["__metadata__"]["model"], None
            metadata = table["__metadata__"]
            edit(table, rng)
            metadata["model"] = document
        case "data":
            for _ in range(rng.choice([1, 8, 64])):
                data[-1 - rng.randrange(min(len(data), 400))] = rng.choice([0, 1, 127, 128, 255])
        case "bytes":
            flipped = bytearray(content)
            flipped[rng.randrange(len(content) - len(data))] ^= 1 << rng.randrange(8)
            return sealed(flipped)
        case "cut":
            return sealed(content[: rng.randrange(len(content))])
    return join(table, data)


@functools.cache
def original(number):
    if number >= RANDOM_MODELS:
        return SAMPLES[number % len(SAMPLES)].read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        write_model(random_model(number)[0], Path(folder, "model.glift"))
        return Path(folder, "model.glift").read_bytes()


def fitting_inputs(method, rng):
    sizes = collections.defaultdict(lambda: rng.choice([0, 1, 2, 3, 4, 8, 17]))
    shapes = [[d if isinstance(d, int) else sizes[d] for d in value.shape] for value in method.program.inputs]
    draw = np.random.default_rng(0).uniform
    return [draw(-1, 3, shape).astype(value.dtype) for value, shape in zip(method.program.inputs, shapes)]


class OutOfTime(BaseException):
    pass


def check(seed, folder, backends=("numpy", "native"), allow=lambda seconds: None):
    """What became of one mutant: "refused", "ran", "failed" or "slow". Any other end raises."""
    rng = random.Random(seed)
    path = Path(folder, f"{seed}.glift")
    path.write_bytes(mutate(original(rng.randrange(RANDOM_MODELS + 50)), rng))
    try:
        allow(LOAD_SECONDS)
        model, predictors = read_model(path), [Predictor(path, backend) for backend in backends]
    except ModelError:
        return "refused"
    outcome = "ran"
    for name, method in model.methods.items():
        for predictor in predictors:
            try:
                allow(RUN_SECONDS)  # an edited loop may rightly never end, but it must stop when told to
                with contextlib.redirect_stdout(io.StringIO()):
                    predictor.methods[name](*fitting_inputs(method, rng))
            except (ModelError, RunError, MemoryError):
                outcome = "failed"
            except OutOfTime:
                outcome = "slow"
    return outcome


def work(seeds, pipe):
    import resource

    def interrupt(*_):
        raise OutOfTime

    def allow(seconds):
        signal.setitimer(signal.ITIMER_PROF, seconds)

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGPROF, interrupt)
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcome = check(seed, folder, allow=allow)
            except BaseException:
                outcome = "FAULT"
                print(f"seed {seed}\n{traceback.format_exc(limit=-4)}", flush=True)
            allow(0)
        pipe.send(outcome)


def main(count, first_seed=0):
    outcomes = collections.Counter()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GRAPHLIFT_CACHE_DIR"] = cache
        while seeds := range(first_seed + outcomes.total(), first_seed + count):
            ours, theirs = multiprocessing.Pipe()
            worker = multiprocessing.Process(target=work, args=(seeds, theirs))
            worker.start()
            theirs.close()
            for seed in seeds:
                try:
                    outcome = ours.recv() if ours.poll(HANG_SECONDS) else "HANG"
                except EOFError:
                    outcome = "CRASH"
                outcomes[outcome] += 1
                if outcome in ("HANG", "CRASH"):
                    print(f"seed {seed}: {outcome}", flush=True)
                    break
            worker.kill()
            worker.join()
    print(dict(outcomes))
    return any(outcome.isupper() for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
