"""Python's own features, as model code uses them."""

import abc
import collections
import contextlib
import copy
import dataclasses
import functools
import inspect
import itertools
import logging
import operator
import re
import types
import typing
import warnings

import graphlift as paddle
from tests.programs.harness import program

logger = logging.getLogger(__name__)


class State(typing.NamedTuple):
    mean: paddle.Tensor
    count_: int

    def updated(self, x):
        return State(self.mean + (x - self.mean) / (self.count_ + 1), self.count_ + 1)


@program("f:n,2")
def named_tuple_with_a_method():
    def f(x):
        state = State(paddle.zeros([2]), 0)
        for row in x:
            state = state.updated(row)
        return state.mean, state.count_

    return f


@program("f:n,2")
def cache_object_with_methods():
    class Cache:
        def __init__(self):
            self.rows = []

        def __len__(self):
            return len(self.rows)

        def __getitem__(self, position):
            return self.rows[position]

        def add(self, row):
            self.rows.append(row)

    def f(x):
        cache = Cache()
        for row in x:
            cache.add(row + cache[-1] if cache else row)
        return cache[len(cache) - 1]

    return f


@program("f:n", "f:n")
def operators_of_a_user_class():
    class Dual:
        __slots__ = ("value", "slope")

        def __init__(self, value, slope):
            self.value, self.slope = value, slope

        def __mul__(self, other):
            return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

        def __radd__(self, number):
            return Dual(self.value + number, self.slope)

        def __abs__(self):
            return self if self.value.sum() > 0 else Dual(-self.value, -self.slope)

    def f(x, y):
        result = abs(1 + Dual(x, y) * Dual(y, x))
        return result.value, result.slope

    return f


@program("f:n")
def frozen_dataclass_replaced():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        gain: float = 2.0
        shift: object = 0

    settings = Settings()

    def f(x):
        local = dataclasses.replace(settings, shift=x.mean())
        return x * local.gain + local.shift + (settings == Settings())

    return f


@program("f:n")
def abstract_base_and_registry():
    class Transform(abc.ABC):
        known = {}

        def __init_subclass__(cls):
            Transform.known[cls.__name__.lower()] = cls

        @abc.abstractmethod
        def __call__(self, x): ...

    class Flip(Transform):
        def __call__(self, x):
            return x.flip(0) if x[0] > x[-1] else x

    return lambda x: Transform.known["flip"]()(x)


@program("f:n")
def itertools_over_scales():
    def f(x):
        pairs = itertools.product((1, 2), (0.5, 1.5))
        parts = list(itertools.chain.from_iterable((x * a, x + b) for a, b in pairs))
        sums = list(itertools.accumulate(itertools.islice(parts, 4)))
        return sums[-1], [a - b for a, b in itertools.pairwise(sums)]

    return f


@program("f:n")
def defaultdict_of_lists():
    def f(x):
        groups = collections.defaultdict(list)
        for i in range(4):
            groups["even" if i % 2 == 0 else "odd"].append(x * i)
        return {name: paddle.stack(items).mean(0) for name, items in sorted(groups.items())}

    return f


@program("f:5,2")
def bounded_deque():
    def f(x):
        window = collections.deque(maxlen=2)
        for row in x:
            window.append(row)
        return paddle.stack(list(window))

    return f


@program("f:n")
def counter_and_regular_expression():
    layout = "conv3-relu-conv5-relu"

    def f(x):
        counts = collections.Counter(re.sub(r"\d", "", name) for name in layout.split("-"))
        return x * counts["conv"] + int(re.match(r"conv(\d)", layout).group(1))

    return f


@program("f:n")
def keyword_arguments_filtered_by_signature():
    def scale(x, gain=1.0):
        return x * gain

    def f(x):
        options = dict(gain=3.0, unused=True)
        accepted = inspect.signature(scale).parameters
        return scale(x, **{name: value for name, value in options.items() if name in accepted})

    return f


@program("f:n")
def configuration_copied_then_changed():
    defaults = {"head": {"gain": 2.0}, "sizes": [1, 2]}

    def f(x):
        config = copy.deepcopy(defaults)
        config["head"]["gain"] *= config["sizes"].pop()
        return x * config["head"]["gain"] + len(defaults["sizes"])

    return f


@program("f:n")
def namespace_as_loop_state():
    def f(x):
        state = types.SimpleNamespace(x=x, steps=0)
        while state.x.abs().max() > 0.1:
            state.x, state.steps = state.x / 2, state.steps + 1
        return state.x, state.steps

    return f


@program("f:n")
def flag_restored_by_a_context_manager():
    settings = types.SimpleNamespace(exact=False)

    @contextlib.contextmanager
    def exact():
        before, settings.exact = settings.exact, True
        try:
            yield
        finally:
            settings.exact = before

    def act(x):
        return x.tanh() if settings.exact else x.clip(-1, 1)

    def f(x):
        with exact(), contextlib.nullcontext():
            y = act(x)
        return y + act(x)

    return f


@program("f:n")
def exit_stack():
    def f(x):
        with contextlib.ExitStack() as stack:
            stack.enter_context(paddle.no_grad())
            return x * 2 if x.sum() > 0 else x

    return f


@program("f:n")
def optional_import():
    def f(x):
        from math import pi

        try:
            import a_package_that_nobody_has  # noqa: F401
        except ImportError:
            x = x + 1
        return x * pi

    return f


@program("f:n", export=False)
def progress_is_printed():
    def f(x):
        for step in range(3):
            x = x / 2
            if x.abs().max() < 0.4:
                print(f"step {step}: small ({x.abs().max().item():.2f}), shape {x.shape}")
        print("mean %.3f" % float(x.mean()), "of {}".format(len(x)), sep=" | ")  # noqa: UP031, UP032
        return x

    return f


@program("f:n")
def logging_and_warnings():
    def f(x):
        logger.debug("got %s values", len(x))
        if x.max() > 100:
            warnings.warn(f"large input: {x.max()}", stacklevel=2)
        return x + 1

    return f


@program("f:n,3")
def checks_with_messages():
    def f(x):
        assert x.ndim == 2 and x.shape[1] == 3, f"bad shape {x.shape}"
        if not isinstance(x, (paddle.Tensor, list)) or x.dtype not in (paddle.float32, paddle.float64):
            raise TypeError(type(x).__name__)
        if len(x) > 100:
            raise ValueError(f"{len(x)} rows are too many")
        return x.sum(1)

    return f


@program("f:n")
def nested_structures_mapped():
    def apply(function, tree):
        if isinstance(tree, dict):
            return {key: apply(function, value) for key, value in tree.items()}
        if isinstance(tree, list | tuple):
            return type(tree)(apply(function, item) for item in tree)
        return function(tree)

    return lambda x: apply(lambda v: v if v.sum() > 0 else -v, {"a": [x, x * 2], "b": (x - 1,)})


@program("f:n")
def library_map_structure():
    return lambda x: paddle.utils.map_structure(lambda v: v * 2 if v.sum() > 0 else v, [x, {"k": -x}])


@program("f:n")
def single_dispatch_by_hand():
    handlers = {int: lambda x, v: x + v, str: lambda x, v: x * len(v)}

    def f(x):
        for value in (1, "abc"):
            x = handlers[type(value)](x, value)
        return functools.reduce(operator.add, map(operator.itemgetter(0), [(x, 1), (x * 2, 2)]))

    return f


@program("f:n")
def generator_pipeline():
    def scaled(x):
        yield x
        yield from (x * k for k in (2, 3))

    def f(x):
        first, *rest = scaled(x)
        return first + next(iter(rest)), sum(scaled(x))

    return f


@program("f:n")
def first_match_with_next():
    def f(x):
        return next((i for i, value in enumerate(x) if value > 0.5), -1)

    return f


@program("f:n")
def match_on_a_class():
    @dataclasses.dataclass
    class Scale:
        gain: float

    def f(x):
        for step in (Scale(2.0), "negate", {"add": 1}):
            match step:
                case Scale(gain) if x.sum() > 0:
                    x = x * gain
                case "negate":
                    x = -x
                case {"add": amount}:
                    x = x + amount
        return x

    return f


@program("f:n")
def class_defined_inside():
    def f(x):
        class Meter:
            total = 0

            def add(self, value):
                self.total = self.total + value

        meter = Meter()
        for value in x:
            meter.add(value)
        return meter.total

    return f


@program("f:n")
def decorator_defined_inside():
    def f(x):
        def twice(function):
            @functools.wraps(function)
            def wrapper(v):
                return function(function(v))

            return wrapper

        @twice
        def shrink(v):
            return v / 2 if v.abs().max() > 1 else v

        return shrink(x)

    return f


@program("f:n")
def activation_chosen_by_a_tensor():
    def f(x):
        act = paddle.tanh if x.mean() > 0 else (lambda v: v * 0.1)
        return act(x)

    return f


@program("f:n")
def best_so_far_as_a_dict():
    def f(x):
        best = {"score": -1e9, "index": -1}
        for index, score in enumerate(x):
            if score > best["score"]:
                best = {"score": score, "index": index}
        return best["index"]

    return f


@program("f:n", export=False)
def metrics_kept_in_a_global_dict():
    metrics = {"batches": 0, "total": 0.0}

    def f(x):
        metrics["batches"] += 1
        metrics["total"] += x.sum().item()
        return metrics["total"] / metrics["batches"]

    return f


@program("f:n", export=False)
def label_text_is_returned():
    names = ["low", "middle", "high"]
    return lambda x: (names[int(x.argmax()) % 3], f"{float(x.max()):.1f}")


@program("f:n", export=False)
def variable_length_python_result():
    return lambda x: [int(i) for i in paddle.nonzero(x > 0).flatten()]


@program("f:n", export=False)
def tensor_to_list():
    return lambda x: sum(x.tolist()) + len(x.tolist())


@program("f:n")
def property_with_a_setter():
    class Clamp:
        def __init__(self):
            self._value = None

        @property
        def value(self):
            return self._value

        @value.setter
        def value(self, given):
            self._value = given if given < 1 else paddle.ones([])

    def f(x):
        clamp = Clamp()
        clamp.value = x.max()
        return clamp.value

    return f


@program("f:n,2")
def transposed_with_zip():
    def f(x):
        pairs = [(x * k, x.sum() + k) for k in range(3)]
        tensors, sums = map(list, zip(*pairs))
        del pairs
        return paddle.stack(tensors), paddle.stack(sums), dict(zip("ab", sums))["b"]

    return f
