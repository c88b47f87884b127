"""Functions with a history: each scenario makes one, calls it, changes what is around it, and calls again."""

import collections
import enum
import heapq
import math

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn
from tests.fuzz.converter_modes import expect_same, expect_same_sharing

CONVERTED, BROKEN = [], []
converts, breaks = CONVERTED.append, BROKEN.append


def tensor(*values):
    return gl.to_tensor(np.array(values, "float32"))


def inputs():
    return [tensor(1, 2, 3), tensor(-4, -1, 0), tensor(5, -9, 2), tensor(0.5, 0.25, 7)]


def on_each_input(function, convert):
    return list(map(convert(function), inputs()))


def linear():
    layer = nn.Linear(3, 3)
    layer.weight.set_value(gl.arange(9).reshape([3, 3]).astype("float32") % 4 - 1)
    return layer


@converts
def parameters_are_filtered_by_name(convert):
    layer = linear()
    layer.weight.name = "w0"
    layer.bias.name = "b0"

    def f(x):
        return sum((p.sum() for p in layer.parameters() if not p.name.startswith("b")), x), layer.weight.name

    g = convert(f)
    seen = [g(tensor(1, 2, 3))]
    layer.weight.name = "b1"
    return seen + [g(tensor(1, 2, 3))]


@converts
def tensors_are_named(convert):
    def f(x):
        y = x + 1
        y.name = "out"
        x.name = "inp"
        return y

    x = tensor(1)
    return convert(f)(x).name, x.name


@breaks
def transposed_argument_is_written_through_a_reshape(convert):
    def f(x):
        x.reshape([-1])[0] = 9
        return x + 0

    g = convert(f)
    return [g(tensor([1, 2], [3, 4])), g(tensor([1, 2], [3, 4]).T)]


@breaks
def transposed_argument_is_written_after_a_reshape(convert):
    def f(x):
        y = x.flatten()
        x[0] = 9
        return y + 0

    g = convert(f)
    return [g(tensor([1, 2], [3, 4]).T), g(tensor([1, 2], [3, 4]))]


@converts
def transposed_result_is_reshaped(convert):
    def f(x):
        return (x + 1).T

    y = convert(f)(tensor([1, 2], [3, 4]))
    y.reshape([-1])[0] = 9
    return y


@converts
def settings_of_a_parameter_change(convert):
    layer = linear()

    def f(x):
        return x * sum(p.trainable for p in layer.parameters()), layer.weight.optimize_attr["learning_rate"]

    g = convert(f)
    seen = [g(tensor(1))]
    layer.bias.trainable = False
    layer.weight.optimize_attr["learning_rate"] = 2.0
    return seen + [g(tensor(1))]


@converts
def picked_tensor_is_a_leaf(convert):
    layer = linear()

    def f(x):
        a = layer.bias if x.sum() > 0 else layer.bias * 2
        return a.is_leaf

    return on_each_input(f, convert)


@breaks
def gradient_for_a_picked_tensor(convert):
    def f(x):
        x = x + 0
        x.stop_gradient = False
        a = x if x.sum() > 0 else x * 2
        return gl.grad((a * x).sum(), a)[0]

    return on_each_input(f, convert)


@converts
def gradient_for_the_source_of_a_picked_tensor(convert):
    def f(x):
        x = x + 0
        x.stop_gradient = False
        a = x if x.sum() > 0 else x * 2
        return gl.grad((a * x).sum(), x)[0]

    return on_each_input(f, convert)


@breaks
def tensor_becomes_a_leaf_on_one_path(convert):
    layer = linear()

    def f(x):
        a = layer(x) if x.sum() > 0 else x + 1
        a.stop_gradient = False
        return gl.grad((a * a).sum(), a)[0]

    return on_each_input(f, convert)


@converts
def gradient_is_needed_on_one_path(convert):
    layer = linear()

    def f(x):
        a = layer(x) if x.sum() > 0 else x + 1
        return a.detach() * 2 if a.stop_gradient else a.detach()

    return on_each_input(f, convert)


@breaks
def grown_list_is_the_arguments(convert):
    def total(*ts):
        return sum(ts)

    def f(x):
        items = [x]
        while items[-1].sum() < 9:
            items.append(items[-1].abs() + 1)
        return total(*items)

    return on_each_input(f, convert)


@converts
def grown_list_is_starred_in_a_display(convert):
    def f(x):
        items = []
        while x.sum() < 9:
            x = x.abs() + 1
            items.append(x)
        return gl.stack([x, *items])

    return on_each_input(f, convert)


@converts
def tuple_grows_until_a_break(convert):
    def f(x):
        hs = ()
        for _ in range(3):
            hs = hs + (x,)
            x = x * 2
            if x.sum() > 20:
                break
        return gl.stack(hs)

    return on_each_input(f, convert)


@converts
def generator_with_two_fors(convert):
    def f(x):
        return sum(a * b for a in x for b in x if a < b) + x

    return on_each_input(f, convert)


@converts
def generator_with_two_fors_is_stopped(convert):
    def f(x):
        return x * 2 if any(a + b > 6 for i, a in enumerate(x) for b in x[i + 1 :] if a > 0) else x

    return on_each_input(f, convert)


@breaks
def keys_depend_on_the_path(convert):
    def f(x):
        d = {"main": x.sum()}
        if x.max() > 2:
            d["extra"] = x.max()
        return sum(d.values()), d.get("extra", 0.0), "extra" in d

    return on_each_input(f, convert)


@breaks
def base_is_reshaped_on_a_path_not_taken(convert):
    def f(x):
        y = x + 1
        v = y[1:]
        if x.sum() > 100:
            y.reshape_([3, 1])
        return v + 1

    return on_each_input(f, convert)


@converts
def base_is_reshaped_before_a_return(convert):
    def f(x):
        y = gl.concat([x, x]).reshape([2, 3]) + 0
        v = y[1]
        if x.sum() > 100:
            y.reshape_([3, 2])
            return y.sum()
        return v.sum()

    return on_each_input(f, convert)


@converts
def array_argument_is_returned_on_one_path(convert):
    def f(x, a):
        return a if x.sum() > 0 else a + 1

    g = convert(f)
    a = np.ones(2, "float32")
    return [g(x, a) is a for x in inputs()]


@converts
def view_of_an_array_argument_is_returned(convert):
    def f(x, a):
        return a[1:]

    g = convert(f)
    a = np.ones(2, "float32")
    g(tensor(1), a)[0] = 5
    return a.tolist()


@breaks
def array_and_its_view_are_returned(convert):
    def f(x):
        a = np.zeros(3)
        return a, a[1:]

    a, b = convert(f)(tensor(1))
    b[0] = 4
    return a.tolist()


@breaks
def array_is_written_through_a_view_on_one_path(convert):
    def f(x):
        a = np.zeros(3)
        b = a[1:]
        if x.sum() > 0:
            b[0] = 1
        return float(a.sum())

    return on_each_input(f, convert)


@converts
def exception_carries_a_tensor(convert):
    class E(Exception):
        def __init__(self, a, b):
            super().__init__(a)
            self.b = b

    def f(x):
        try:
            if x.sum() > 0:
                raise E("m", x * 2)
        except E as e:
            return e.b
        return x

    return on_each_input(f, convert)


@converts
def exception_is_returned(convert):
    def f(x):
        e = ValueError("a")
        e.code = 3
        return e

    return getattr(convert(f)(tensor(1)), "code", None)


@converts
def exception_is_changed_on_one_path(convert):
    def f(x):
        e = ValueError("a")
        e.code = 3
        if x.sum() > 0:
            e.code = 4
        return e.code

    return on_each_input(f, convert)


@breaks
def order_of_keys_depends_on_the_path(convert):
    def f(x):
        d = {"a": x, "b": x * 2}
        if x.sum() > 0:
            d["a"] = d.pop("a")
        return list(d.values())[0] + 0

    return on_each_input(f, convert)


@converts
def heap_grows_on_one_path(convert):
    def f(x):
        h = [3, 5]
        if x.sum() > 0:
            heapq.heappush(h, 1)
        return h[0]

    return on_each_input(f, convert)


@converts
def finally_counts_after_an_early_return(convert):
    s = {"n": 0}

    def f(x):
        try:
            for v in x:
                if v < 0:
                    return v * 2
                s["n"] += 1
        finally:
            s["n"] += 10
        return x.sum()

    return on_each_input(f, convert), s


@converts
def closures_bind_late(convert):
    def f(x):
        fs = []
        for i in range(3):
            if x[i] > 0:
                x = x + 1
            fs.append(lambda: x * i)  # noqa: B023
        return [g() for g in fs]

    return on_each_input(f, convert)


@converts
def mutable_default_grows(convert):
    def h(x, seen=[]):  # noqa: B006
        seen.append(1)
        return x * len(seen)

    return on_each_input(lambda x: h(x), convert)


@converts
def class_of_a_layer_changes(convert):
    class A(nn.Layer):
        k = 2

        def forward(self, x):
            return x * self.k

    class B(A):
        k = 3

    a = A()
    g = convert(lambda x: a(x))
    seen = [g(tensor(1))]
    A.k = 5
    seen.append(g(tensor(1)))
    a.__class__ = B
    return seen + [g(tensor(1))]


@converts
def methods_of_a_layer_are_replaced(convert):
    class A(nn.Layer):
        def forward(self, x):
            return x * 2

    a = A()
    g = convert(lambda x: a(x))
    seen = [g(tensor(1))]
    A.forward = lambda self, x: x * 3
    seen.append(g(tensor(1)))
    A.__call__ = lambda self, x: x * 4
    return seen + [g(tensor(1))]


@converts
def list_of_a_layer_is_appended_to_as_an_argument(convert):
    a = nn.Layer()
    a.k = [1, 2]

    def f(x, items):
        items.append(3)
        return len(a.k)

    g = convert(f)
    return [g(tensor(1), [1, 2]), g(tensor(1), a.k)]


@converts
def list_of_a_layer_is_written_as_an_argument(convert):
    a = nn.Layer()
    a.k = [1, 2]

    def f(x, items):
        n = len(items)
        items[0] = n + 5
        return a.k[0]

    g = convert(f)
    return [g(tensor(1), [1, 2]), g(tensor(1), a.k)]


@converts
def argument_is_a_buffer(convert):
    a = nn.Layer()
    a.b = tensor(1, 2)

    def f(x):
        return x is a.b, x + a.b

    g = convert(f)
    return [g(tensor(1, 1)), g(a.b)]


@converts
def arguments_are_keys(convert):
    def f(x, y):
        return len({x, y}), {x: 1}.get(y, 0)

    g = convert(f)
    x = tensor(1)
    return [g(x, tensor(2)), g(x, x)]


@converts
def one_tensor_is_both_arguments(convert):
    def f(x, y):
        x.stop_gradient = False
        return y.stop_gradient

    g = convert(f)
    x = tensor(1)
    return [g(tensor(1), tensor(2)), g(x, x)]


@converts
def parameters_are_tied_later(convert):
    m = nn.Sequential(linear(), linear())
    g = convert(lambda x: x * len(m.parameters()))
    seen = [g(tensor(1))]
    m[1].weight = m[0].weight
    return seen + [g(tensor(1))]


@converts
def zeros_change_their_sign(convert):
    def f(x, items):
        return math.copysign(1, items[0])

    g = convert(f)
    return [g(tensor(1), [0.0] * 20), g(tensor(1), [-0.0] * 20)]


@converts
def nested_constants_change_their_type(convert):
    def f(x, items):
        return type(items[0][0]).__name__

    g = convert(f)
    return [g(tensor(1), [(1,)] * 20), g(tensor(1), [(1.0,)] * 20)]


@converts
def empty_ranges_differ(convert):
    def f(x, span):
        return span.start

    g = convert(f)
    return [g(tensor(1), range(0)), g(tensor(1), range(3, 3))]


@converts
def member_of_an_enum_changes(convert):
    class M(enum.Enum):
        A = 1

    M.A.gain = 2
    g = convert(lambda x: x * M.A.gain)
    seen = [g(tensor(1))]
    M.A.gain = 3
    return seen + [g(tensor(1))]


@converts
def best_so_far_starts_as_none(convert):
    def f(x):
        best = None
        for i, v in enumerate(x):
            if best is None or v > best[1]:
                best = (i, v)
        else:
            k = best[0]
        return k, best[1] + 0

    return on_each_input(f, convert)


@converts
def buffers_are_swapped(convert):
    def f(x):
        a, b = x.clone(), gl.zeros_like(x)
        while a.max() > 0.3:
            b[:] = a / 2
            a, b = b, a
        return a, b

    return on_each_input(f, convert)


@converts
def tensor_is_written_while_iterated(convert):
    def f(x):
        x = x + 0
        for i, v in enumerate(x):
            if i < 2:
                x[i + 1] += v
        return x

    return on_each_input(f, convert)


@breaks
def listed_tensors_have_attributes(convert):
    def f(x):
        items = []
        for v in x:
            if v > 0:
                y = v * 2
                y.gain = 3
                items.append(y)
        return [getattr(y, "gain", 0) for y in items]

    return on_each_input(f, convert)


@breaks
def parameter_is_in_a_grown_list(convert):
    m = linear()

    def f(x):
        items = [p for p in [m.bias, x] if x.sum() > 0]
        return [isinstance(p, type(m.bias)) for p in items]

    return on_each_input(f, convert)


@converts
def parameter_is_picked_without_gradients(convert):
    m = linear()

    def f(x):
        with gl.set_grad_enabled(False):
            y = m.bias if x.sum() > 0 else m.bias * 2
        return (y * m.bias).sum()

    seen = []
    g = convert(f)
    for x in inputs():
        m.clear_gradients()
        g(x).backward()
        seen.append(m.bias.grad + 1)
    return seen


@converts
def key_is_picked_by_a_tensor(convert):
    c = collections.Counter()

    def f(x):
        c["pos" if x.sum() > 0 else "neg"] += 1
        return x

    c.update(pos=0, neg=0)
    on_each_input(f, convert)
    return dict(c)


@converts
def window_of_earlier_arguments(convert):
    q = collections.deque(maxlen=2)

    def f(x):
        q.append(x)
        return sum(q) / len(q)

    return on_each_input(f, convert)


@converts
def generator_is_sent_tensors(convert):
    def acc():
        t = 0
        while True:
            t = t + (yield t)

    def f(x):
        g = acc()
        next(g)
        g.send(x)
        return g.send(x * 2 if x.sum() > 0 else x)

    return on_each_input(f, convert)


@converts
def open_shape_is_edited(convert):
    def f(x):
        y = x[x > 0]
        s = y.shape
        s[0] += 1
        s.append(2)
        return gl.zeros(s), y.shape == [2]

    return on_each_input(f, convert)


@converts
def string_grows_on_some_paths(convert):
    def f(x):
        s = "a"
        for v in x:
            if v > 0:
                s += "b"
        return s, len(s), s.upper()

    return on_each_input(f, convert)


@converts
def generator_with_two_fors_is_resumed(convert):
    def f(x):
        pairs = (x[i] * j for i in range(3) if i != 1 for j in (1, 2, 3))
        return next(pairs), next(pairs), list(pairs)

    return on_each_input(f, convert)


@converts
def result_needs_a_gradient_after_some_trips(convert):
    layer = linear()

    def f(x):
        for _ in range(int(x.sum()) // 7):
            x = layer(x)
        return x * 2

    return [y.stop_gradient for y in on_each_input(f, convert)]


@converts
def attribute_is_first_used_inside_a_branch(convert):
    layer = nn.Layer()

    def note(x):
        layer.notes.append(x.sum())
        layer.rows[0][0] = 9

    def f(x):
        layer.notes, layer.rows = [], [x + 1]
        if x.sum() > 0:
            note(x)
        return len(layer.notes), layer.rows

    return on_each_input(f, convert)


@converts
def dict_of_a_layer_is_written_directly(convert):
    layer = nn.Layer()
    layer.gain = 1
    state, f, seen = vars(layer), convert(lambda x: x * layer.gain), []
    for change in (lambda: None, lambda: state.update(gain=2), lambda: state.__setitem__("gain", 3)):
        change()
        seen.append(f(tensor(1)))
    return seen


@converts
def picked_view_is_reshaped_in_place(convert):
    def f(x):
        view = (x + 1)[:2]
        picked = view if x.sum() > 0 else x[:2] + 5
        view.reshape_([2, 1])
        return picked + 0

    return on_each_input(f, convert)


@converts
def slice_with_a_step_from_a_tensor_is_a_view(convert):
    def f(x, step):
        fresh = x + 1
        return x[::step], x[1:, ::step], x[1, 2::step], fresh, fresh[::step], (x * 2)[::step]

    f, x = convert(f), gl.arange(35.0).reshape([5, 7])
    return x, [f(x, gl.to_tensor(step)) for step in (1, 2, 3, 9, -1)]


def compare(scenario, full_graph):
    with jit.cache_scope():
        got = scenario(lambda f: jit.to_static(f, backend="numpy", full_graph=full_graph))
    expected = scenario(lambda f: f)
    expect_same(expected, got)
    expect_same_sharing(expected, got)


@pytest.mark.parametrize("scenario", CONVERTED)
def test_converts_whole(scenario):
    compare(scenario, full_graph=True)


@pytest.mark.parametrize("scenario", BROKEN)
def test_is_refused_or_breaks_the_graph(scenario):
    with pytest.raises(jit.ConversionError):
        compare(scenario, full_graph=True)
    compare(scenario, full_graph=False)
