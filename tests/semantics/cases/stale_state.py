"""Something the function reads changes between two calls."""

import numpy as np

import graphlift as paddle
from tests.semantics.scenario import scenario, t

GAIN = 2.0
OFFSET = None


def activation(x):
    return x * 2


def amplify(x):
    return x * GAIN


class Affine(paddle.nn.Layer):
    def __init__(self, weight):
        super().__init__()
        self.linear = paddle.nn.Linear(2, 1)
        self.linear.weight.set_value(t(weight))
        self.linear.bias.set_value(t([0.5]))

    def forward(self, x):
        return self.linear(x)


@scenario(level="graph")
def global_number(convert):
    global GAIN

    def f(x):
        return x * GAIN

    g = convert(f)
    results = []
    for GAIN in (2.0, 5.0, 2.0):
        results.append(g(t([1.0])))
    return results


@scenario(level="graph")
def global_read_by_a_callee_in_a_branch(convert):
    global GAIN

    def f(x):
        if x.sum() > 0:
            return amplify(x)
        return x

    g = convert(f)
    results = [g(t([-1.0])), g(t([1.0]))]
    GAIN = 7.0
    return results + [g(t([1.0]))]


@scenario(level="graph")
def global_tensor_rebound_then_written(convert):
    global OFFSET

    def f(x):
        return x + OFFSET

    g = convert(f)
    OFFSET = t([1.0, 2.0])
    results = [g(t([0.0, 0.0]))]
    OFFSET = t([10.0, 20.0])
    results.append(g(t([0.0, 0.0])))
    OFFSET[0] = -1.0
    return results + [g(t([0.0, 0.0]))]


@scenario(level="graph")
def global_function_replaced(convert):
    global activation

    def f(x):
        return activation(x) + 1

    g = convert(f)
    before = g(t([-3.0]))
    activation = paddle.abs
    return [before, g(t([-3.0]))]


@scenario(level="graph")
def closure_cell(convert):
    repeats = 1

    def f(x):
        for _ in range(repeats):
            x = x * 2
        return x

    g = convert(f)
    results = []
    for repeats in (1, 3, 0):
        results.append(g(t([1.0])))
    return results


@scenario(level="graph")
def closures_sharing_one_code_object(convert):
    def make(k):
        def f(x):
            return x * k

        return f

    double, triple = convert(make(2.0)), convert(make(3.0))
    return [double(t([1.0])), triple(t([1.0])), double(t([2.0]))]


@scenario(level="graph")
def attribute_of_an_argument(convert):
    class Options:
        def __init__(self, gain):
            self.gain = gain

    def f(x, options):
        return x * options.gain

    g = convert(f)
    options = Options(2.0)
    results = [g(t([1.0]), options)]
    options.gain = 3.0
    return results + [g(t([1.0]), options), g(t([1.0]), Options(4.0))]


@scenario(level="graph")
def class_attribute_then_shadowed(convert):
    class Options:
        gain = 2.0

    options = Options()

    def f(x):
        return x * options.gain

    g = convert(f)
    results = [g(t([1.0]))]
    Options.gain = 3.0
    results.append(g(t([1.0])))
    options.gain = 4.0
    return results + [g(t([1.0]))]


@scenario(level="graph")
def list_item_and_length(convert):
    coefficients = [1.0, 2.0]

    def f(x):
        y = paddle.zeros_like(x)
        for c in coefficients:
            y = y * x + c
        return y

    g = convert(f)
    results = [g(t([10.0]))]
    coefficients[0] = 5.0
    results.append(g(t([10.0])))
    coefficients.append(7.0)
    return results + [g(t([10.0]))]


@scenario(level="graph")
def dict_entry_changed_added_and_removed(convert):
    config = {"model": {"gain": 2.0}}

    def f(x):
        return x * config["model"]["gain"] + config.get("bias", 0.0)

    g = convert(f)
    results = [g(t([1.0]))]
    config["model"]["gain"] = 3.0
    results.append(g(t([1.0])))
    config["bias"] = 10.0
    results.append(g(t([1.0])))
    del config["bias"]
    return results + [g(t([1.0]))]


@scenario(level="graph")
def default_argument_mutated_and_replaced(convert):
    gains = [2.0]

    def f(x, gains=gains):
        return x * gains[0]

    g = convert(f)
    results = [g(t([1.0]))]
    gains[0] = 3.0
    results.append(g(t([1.0])))
    f.__defaults__ = ([4.0],)
    return results + [g(t([1.0]))]


@scenario(level="graph")
def numpy_array_written_in_place(convert):
    weights = np.array([1.0, 2.0], "float32")

    def f(x):
        return x * paddle.to_tensor(weights)

    g = convert(f)
    before = g(t([1.0, 1.0]))
    weights[1] = -8.0
    return [before, g(t([1.0, 1.0]))]


@scenario(level="graph")
def equal_python_arguments_of_different_types(convert):
    def f(x, k):
        return x * k, type(k).__name__

    g = convert(f)
    return [g(t([3]), k) for k in (1, 1.0, 2, 2.0)]


@scenario(level="graph")
def python_arguments_with_equal_hashes(convert):
    def f(x, axis):
        return x.sum(axis=axis)

    g = convert(f)
    return [g(t([[1.0, 2.0], [30.0, 40.0]]), axis) for axis in (-1, -2, -1)]


@scenario(level="graph")
def dtype_and_rank_of_the_input(convert):
    def f(x):
        if x.dtype == paddle.int64:
            return x // 2
        return x / 2 + x.ndim

    g = convert(f)
    return [g(t([5])), g(t([5.0])), g(t([5.0], "float64")), g(t([[5.0]])), g(t(5.0))]


@scenario(level="graph")
def training_flag_of_a_sublayer(convert):
    class Inner(paddle.nn.Layer):
        def forward(self, x):
            return x * 2 if self.training else x

    class Outer(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.inner = Inner()

        def forward(self, x):
            return self.inner(x) + (10 if self.training else 0)

    net = Outer()
    g = convert(net)
    results = [g(t([1.0]))]
    for switch in (net.inner.eval, net.eval, net.train):
        switch()
        results.append(g(t([1.0])))
    return results


@scenario(level="graph")
def parameter_value_changed(convert):
    net = Affine([[1.0], [2.0]])
    g = convert(net)
    results = [g(t([[1.0, 1.0]]))]
    net.linear.weight.set_value(t([[10.0], [20.0]]))
    results.append(g(t([[1.0, 1.0]])))
    net.set_state_dict(Affine([[-1.0], [-3.0]]).state_dict())
    return results + [g(t([[1.0, 1.0]]))]


@scenario(level="graph")
def sublayer_replaced(convert):
    net = Affine([[1.0], [2.0]])
    g = convert(net)
    before = g(t([[1.0, 1.0]]))
    net.linear = Affine([[5.0], [6.0]]).linear
    return [before, g(t([[1.0, 1.0]]))]
