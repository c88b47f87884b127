"""The table of calls that graphlift and PaddlePaddle must agree on.

Each `cases_*.py` file beside this one has `case = Table()` and declares calls with it:

    case("add", lambda p, x, y: p.add(x, y), floats("n", 3), floats(3))

`p` is `paddle` or `graphlift`. A size given by name may be symbolic, and is recorded at each of `SIZES`.
A call gives tensors or numbers, nested in any way. `scripts/record_paddle.py` writes Paddle's results
to `records/`. This file imports neither package.
"""

import importlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent
SIZES = (
    {"b": 2, "n": 4, "m": 5, "k": 3, "d": 4, "h": 6, "w": 7, "t": 5},
    {"b": 1, "n": 3, "m": 2, "k": 4, "d": 5, "h": 9, "w": 6, "t": 3},
)


@dataclass(frozen=True)
class Input:
    """`draw(generator, shape)` gives the values."""

    shape: tuple
    dtype: str
    draw: Callable

    def array(self, generator, sizes):
        shape = tuple(sizes.get(size, size) for size in self.shape)
        return np.array(self.draw(generator, shape), self.dtype).reshape(shape)


def floats(*shape, low=-2.0, high=2.0, dtype="float32"):
    return Input(shape, dtype, lambda generator, shape: generator.uniform(low, high, shape))


def positive(*shape, dtype="float32"):
    return floats(*shape, low=0.2, high=3.0, dtype=dtype)


def ints(*shape, low=-5, high=6, dtype="int64"):
    """From `low` up to but not including `high`."""
    return Input(shape, dtype, lambda generator, shape: generator.randint(low, high, shape))


def bools(*shape):
    return ints(*shape, low=0, high=2, dtype="bool")


def given(values, dtype=None):
    """These very values: float32 and int64 unless told."""
    array = np.array(values, dtype)
    dtype = dtype or {"f": "float32", "i": "int64", "c": "complex64"}.get(array.dtype.kind, "bool")
    return Input(array.shape, dtype, lambda generator, shape: array)


@dataclass(frozen=True)
class Case:
    table: str
    name: str
    call: Callable
    inputs: tuple[Input, ...]
    # Relative, and absolute for values below 1. Integers and bools are compared exactly.
    tolerance: float = 1e-5
    # What Paddle runs in place of `call`, where it lacks the form or graphlift differs on purpose.
    oracle: Callable | None = None
    # False where the call has no gradient to check, or its inputs sit on a kink.
    smooth: bool = True
    # The least value of a named size at which a symbolic Program must do what eager mode does.
    least: int = 0
    # True where the call loops on sizes or values, so that its Program needs the tracer.
    converted: bool = False

    def __repr__(self):
        return f"{self.table}.{self.name}"

    @property
    def is_symbolic(self):
        return any(isinstance(size, str) for each in self.inputs for size in each.shape)

    @property
    def sizes(self):
        return SIZES if self.is_symbolic else SIZES[:1]

    def arrays(self, sizes=SIZES[0]):
        generator = np.random.RandomState(zlib.crc32(self.name.encode()))  # its stream never changes
        return [each.array(generator, sizes) for each in self.inputs]

    def run(self, p, sizes=SIZES[0], call=None):
        """The eager results, as a flat list of arrays."""
        results = (call or self.call)(p, *[p.to_tensor(array) for array in self.arrays(sizes)])
        return [tensor.numpy() for tensor in tensors_in(p, results)]


class Table(list):
    def __call__(self, name, call, *inputs, **options):
        assert all(name != other[0] for other in self), f"the case {name} is declared twice"
        self.append((name, call, inputs, options))


def tensors_in(p, results):
    if isinstance(results, list | tuple | dict):
        items = results.values() if isinstance(results, dict) else results
        return [tensor for item in items for tensor in tensors_in(p, item)]
    return [] if results is None else [results if isinstance(results, p.Tensor) else p.to_tensor(results)]


def table_names():
    return sorted(path.stem.removeprefix("cases_") for path in FOLDER.glob("cases_*.py"))


def cases_of(table):
    declared = importlib.import_module(f"tests.api.cases_{table}").case
    return [Case(table, name, call, inputs, **options) for name, call, inputs, options in declared]


def all_cases():
    return [case for table in table_names() for case in cases_of(table)]


# A record maps the name of a case to its arrays at each of its sizes.


def write_record(table, record):
    index = {name: [[(a.dtype.str, a.shape) for a in run] for run in runs] for name, runs in record.items()}
    values = b"".join(a.tobytes() for runs in record.values() for run in runs for a in run)
    (FOLDER / "records" / f"{table}.bin").write_bytes(
        zlib.compress(json.dumps(index).encode() + b"\n" + values, 9)
    )


def read_record(table):
    index, _, values = zlib.decompress((FOLDER / "records" / f"{table}.bin").read_bytes()).partition(b"\n")
    offset = 0

    def take(dtype, shape):
        nonlocal offset
        array = np.frombuffer(values, dtype, int(np.prod(shape)), offset).reshape(shape)
        offset += array.nbytes
        return array

    return {name: [[take(*kind) for kind in run] for run in runs] for name, runs in json.loads(index).items()}
