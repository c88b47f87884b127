"""Runs one program as plain Python and converted, through the same calls, and compares all that shows."""

import contextlib
import functools
import io
import itertools
import linecache
import random
import re
import tempfile
import traceback
import types
from typing import NamedTuple
from unittest import mock

import numpy as np

import graphlift as gl
from graphlift import jit
from graphlift.static import InputSpec
from graphlift.tensor.core import root_of
from graphlift_runtime import RunError
from tests.fuzz.converter_programs import PRELUDE

CALLS = 4
SPEC = [InputSpec([None, 3], "float32"), InputSpec([3], "float32"), InputSpec([], "int64")]
_file_numbers = itertools.count()


class Verdict(NamedTuple):
    kind: str
    detail: str = ""

    @property
    def is_fault(self):
        return self.kind != "converted" and not self.kind.startswith("refused")


class Fault(Exception):
    """Its arguments are those of a Verdict."""


@functools.lru_cache(maxsize=4)
def _compiled(text):
    """The code of a file. Its text is put where `inspect` looks, as a notebook does."""
    name = f"<generated {next(_file_numbers)}>"
    linecache.cache[name] = (len(text), None, text.splitlines(True), name)
    return compile(text, name, "exec", dont_inherit=True)


class World:
    """One copy of a program with all its outside state. Equal seeds give equal calls and changes."""

    def __init__(self, source, seed, trains=False):
        self.module = types.ModuleType(__name__)
        for text in (PRELUDE, source):
            exec(_compiled(text), vars(self.module))
        self.net, self.random, self.trains = self.module.Net(), random.Random(seed), trains
        self.net.weight.stop_gradient = not trains
        self.leaves = [self.net.weight]
        self.rows, self.n = self.random.randint(1, 3), self.random.randint(0, 3)
        self.items = [self.tensor(3), self.tensor(3)]

    def tensor(self, *shape):
        values = [self.random.randint(-3, 4) for _ in range(int(np.prod(shape)))]
        return gl.to_tensor(np.array(values, "float32").reshape(shape))

    def arguments(self):
        x, v = self.tensor(self.rows, 3), self.tensor(3)
        if self.trains:
            x.stop_gradient = v.stop_gradient = False
            self.leaves += [x, v]
            x, v = x * 1, v * 1  # a leaf could not be written
        return x, v, gl.to_tensor(self.random.randint(0, 3)), self.n, self.items

    def change(self):
        """Change one thing that the program may read, as its caller might between calls."""
        net, module, digit, vector = self.net, self.module, self.random.randint(0, 3), self.tensor(3)
        changes = [
            lambda: None,
            lambda: setattr(self, "rows", self.rows % 4 + 1),
            lambda: setattr(self, "rows", digit),
            lambda: setattr(self, "n", digit),
            lambda: (setattr(module, "LEVEL", digit), setattr(net, "count", digit)),
            lambda: (setattr(module, "TABLE", vector), net.eval()),
            lambda: (net.weight.set_value(vector), net.buffer.set_value(-vector)),
            lambda: (setattr(net, "state", vector), setattr(net, "memo", None)),
            lambda: (module.SHARED.put(vector), module.HISTORY.clear()),
            lambda: self.items.append(vector),
        ]
        self.random.choice(changes)()

    def state(self):
        net, module = self.net, self.module
        held = {name: getattr(net, name) for name in ("weight", "buffer", "state", "count", "memo")}
        return held | {name: getattr(module, name) for name in ("LEVEL", "TABLE", "HISTORY", "SHARED")}

    def call(self, function):
        """All that one call shows."""
        arguments, printed, result, raised = self.arguments(), io.StringIO(), None, None
        with contextlib.redirect_stdout(printed):
            try:
                result = function(*arguments)
            except jit.ConversionError:
                raise
            except Exception as error:
                raised = error
        # A zero's sign is lost by rewrites that rounding allows, and it shifts the columns.
        text = re.sub(r"-(?=0\.)| ", "", printed.getvalue())
        text = "handled" * ("handled" in text) if self.trains else text
        state = {"arguments": arguments, **self.state()}
        return {"raised": _failure(raised), "result": result, "state": state, "printed": text}


def _failure(error):
    # A block that has become a function sees an unbound local as an unbound free variable.
    return error and ("NameError" if isinstance(error, NameError) else f"{type(error).__name__}: {error}")


def leaves(x, path=""):
    """`(path, value)` for each tensor, number and string, and the outline of each container."""
    x = vars(x) if type(x).__name__ == "Box" else x
    if not isinstance(x, list | tuple | dict):
        yield path, x
        return
    parts = x if isinstance(x, dict) else dict(enumerate(x))
    yield path, f"{type(x).__name__} of {list(parts)}"
    for key, part in parts.items():
        yield from leaves(part, f"{path}[{key!r}]")


def expect_same(expected, got, kind="wrong"):
    for (path, want), (_, have) in zip(leaves(expected), leaves(got)):
        if not _is_same(want, have):
            raise Fault(kind, f"{path} is {_shown(have)}, not {_shown(want)}")


def _is_same(want, have):
    if isinstance(want, gl.Tensor) and isinstance(have, gl.Tensor):
        return want.dtype == have.dtype and np.array_equal(want.numpy(), have.numpy())
    if isinstance(have, gl.Tensor):  # a number on one path and a tensor on another comes back as a tensor
        return isinstance(want, int | float) and have.ndim == 0 and have.item() == want
    return type(want) is type(have) and want == have


def _shown(x):
    return f"{x.dtype} {x.tolist()}" if isinstance(x, gl.Tensor) else repr(x)


def _tensors(x):
    return [leaf for _, leaf in leaves(x) if isinstance(leaf, gl.Tensor)]


@contextlib.contextmanager
def _failed_runs():
    """Collects the failures of Programs, which callers do not see, as the plain function then runs."""
    failures, initialize = [], RunError.__init__

    def collect(error, *arguments, **keywords):
        initialize(error, *arguments, **keywords)
        failures.append(error)

    with mock.patch.object(RunError, "__init__", collect):
        yield failures


def _gradients(world, result):
    results = [x for x in _tensors(result) if x.ndim and not x.stop_gradient]
    for leaf in world.leaves:
        leaf.clear_grad()
    if results:
        sum((x * gl.arange(1, x.shape[-1] + 1).astype("float32")).sum() for x in results).backward(
            retain_graph=True
        )
    return [gl.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in world.leaves]


def _mutable_parts(x, path=""):
    parts = vars(x) if type(x).__name__ == "Box" else dict(enumerate(x)) if type(x) in (list, tuple) else x
    if isinstance(parts, gl.Tensor | dict) and type(x) is not tuple:
        yield path, x
    for key, part in parts.items() if isinstance(parts, dict) else ():
        yield from _mutable_parts(part, f"{path}[{key!r}]")


def _sharing(x):
    """For each pair of paths at which a write to one object would reach the other, whether they are one."""
    parts = [(path, y, root_of(y) if isinstance(y, gl.Tensor) else y) for path, y in _mutable_parts(x)]
    return {(a[0], b[0]): a[1] is b[1] for a, b in itertools.combinations(parts, 2) if a[2] is b[2]}


def expect_same_sharing(expected, got):
    words = {True: "one object", False: "views of one tensor", None: "apart"}
    wanted, found = _sharing(expected), _sharing(got)
    for pair in wanted | found:
        if (want := wanted.get(pair)) != (have := found.get(pair)):
            raise Fault("wrong sharing", f"{pair} are {words[have]}, not {words[want]}")


def compare_calls(source, seed, backend="numpy", has_breaks=False, trains=False):
    plain, world = World(source, seed, trains), World(source, seed, trains)
    if has_breaks:
        world.module.pause = jit.graph_break
    spec = SPEC if seed // 7 % 2 else None
    converted = jit.to_static(world.net.forward, spec, backend=backend, full_graph=not has_breaks)
    earlier = []
    for _ in range(CALLS):
        expected = plain.call(plain.net.forward)
        with _failed_runs() as failures:
            got = world.call(converted)
        expect_same(expected, got)
        expect_same_sharing(expected, got)
        if failures and not expected["raised"] and "handled" not in expected["printed"]:
            raise Fault("fallback", str(failures[0]))
        if trains:
            wanted = _gradients(plain, expected["result"])
            expect_same(wanted, _gradients(world, got["result"]), "wrong gradient")
        results = zip(leaves(expected["result"]), leaves(got["result"]))
        earlier += [(a, b, root_of(a)._version) for (_, a), (_, b) in results if isinstance(a, gl.Tensor)]
        for want, have, version in earlier:
            if root_of(want)._version == version:
                expect_same(want, have, "overwritten result")
        plain.change(), world.change()


def _through_file(function, spec, path):
    jit.save(function, path, spec)
    return jit.load(path, backend="numpy")


def _through_onnx(function, spec, path):
    import onnxruntime

    gl.onnx.export(function, path, spec)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(f"{path}.onnx", options)
    names = [given.name for given in session.get_inputs()]
    return lambda x, v, t, n, items: session.run(
        None, dict(zip(names, [y.numpy() for y in (x, v, t, *items)]))
    )


def _numbers(result):
    """The arrays of a result, which is all that an export keeps of it; of a dataclass, its fields'."""
    kept = [x for path, x in leaves(result) if "extra" not in path]
    found = [x for x in kept if isinstance(x, gl.Tensor | np.ndarray | int | float)]
    return [x.numpy() if isinstance(x, gl.Tensor) else x for x in found]


def _agree(wanted, got):
    """A Python number may come back broadcast, to the shape of the tensor that another path gives."""
    return len(wanted) == len(got) and all(
        np.array_equal(a, b) if isinstance(a, np.ndarray) else np.size(b) and np.all(b == a)
        for a, b in zip(wanted, got)
    )


def compare_export(source, seed, round_trip):
    """Each call starts from the first state, which is what an export freezes."""

    def call(number, function=None):
        world = World(source, seed)
        world.random, world.rows = random.Random(f"{seed} {number}"), number + 1
        world.net.eval()
        return world.call(function or world.net)

    world, outcomes = World(source, seed), [call(number) for number in range(CALLS)]
    with tempfile.TemporaryDirectory() as folder:
        try:
            loaded = round_trip(world.net, [*SPEC, world.n, [SPEC[1]] * 2], f"{folder}/net")
        except Exception:
            if all(expected["raised"] for expected in outcomes):
                return  # a function that raises on every path raises in the export too
            raise
        for number, expected in enumerate(outcomes):
            got = call(number, loaded)
            # An export fails on a path that gives None in place of a tensor.
            may_fail = expected["raised"] or any(x is None for _, x in leaves(expected["result"]))
            if got["raised"] and not may_fail:
                raise Fault("fallback", got["raised"])
            wanted = expected["raised"] or _numbers(expected["result"])
            if not got["raised"] and (expected["raised"] or not _agree(wanted, _numbers(got["result"]))):
                raise Fault("wrong", f"{_numbers(got['result'])}, not {wanted}")


MODES = {
    "interpreter": compare_calls,
    "native": functools.partial(compare_calls, backend="native"),
    "breaks": functools.partial(compare_calls, has_breaks=True),
    "gradients": functools.partial(compare_calls, trains=True),
    "file": functools.partial(compare_export, round_trip=_through_file),
    "onnx": functools.partial(compare_export, round_trip=_through_onnx),
}


def judge(source, seed, mode):
    try:
        with jit.cache_scope():
            MODES[mode](source, seed)
    except Fault as fault:
        return Verdict(*fault.args)
    except jit.ConversionError as error:
        if error.__cause__:  # the trace raised what the plain function does not
            return _crash(error.__cause__)
        return Verdict(f"refused ({error.code})", error.cause)
    except Exception as error:
        return _crash(error)
    return Verdict("converted")


def _crash(error):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Verdict(f"crash ({type(error).__name__})", f"{error} at {frame.filename}:{frame.lineno}")
