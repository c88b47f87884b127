"""Faults that users of dynamic-to-static compilers have reported in public.

Each case is an original, small program of the same kind as one report. The
expected answer is what the unconverted program gives.
"""

import numpy as np

import graphlift as paddle
import graphlift.nn.functional as F
from graphlift.static import InputSpec
from tests.semantics.scenario import attempt, scenario, t


def ramp(*shape, scale=0.25):
    """A fixed float32 array with values of both signs."""
    count = int(np.prod(shape))
    values = (np.arange(count) * 7 % 11 - 5) * scale
    return values.reshape(shape).astype("float32")


def linear(n_in, n_out, scale=0.25):
    layer = paddle.nn.Linear(n_in, n_out)
    layer.weight.set_value(ramp(n_in, n_out, scale=scale))
    layer.bias.set_value(ramp(n_out, scale=0.125))
    return layer


def leaf(values):
    x = t(values)
    x.stop_gradient = False
    return x


# Sizes that are only known when the program runs.


@scenario(level="export")
def reshape_with_several_unknown_sizes(convert):
    class Tokens(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.project = linear(2, 3)

        def forward(self, image):
            n, c, h, w = image.shape
            tokens = image.reshape([n, c, -1]).transpose([0, 2, 1])
            mixed = self.project(tokens.reshape([n * h * w, c]))
            return mixed.reshape([n, h, w, -1])

    g = convert(Tokens(), input_spec=[InputSpec([None, 2, None, None], "float32")])
    return [g(t(ramp(1, 2, 2, 3))), g(t(ramp(3, 2, 1, 2))), g(t(ramp(2, 2, 1, 1)))]


@scenario(level="export")
def pad_to_window_only_when_needed(convert):
    def f(image):
        h, w = image.shape[2], image.shape[3]
        below, right = (3 - h % 3) % 3, (3 - w % 3) % 3
        if below > 0 or right > 0:
            image = F.pad(image, [0, right, 0, below], value=-1.0)
        centred = image - image.mean()
        return centred[:, :, :h, :w]

    g = convert(f, input_spec=[InputSpec([1, 1, None, None], "float32")])
    return [g(t(ramp(1, 1, 3, 3))), g(t(ramp(1, 1, 2, 3))), g(t(ramp(1, 1, 4, 5)))]


@scenario(level="export")
def threshold_leaves_no_candidates(convert):
    def f(spans, scores):
        keep = paddle.nonzero(scores > 0.5).reshape([-1])
        if keep.shape[0] == 0:
            return paddle.full([1, 2], -1.0)
        chosen = paddle.gather(spans, keep)
        return chosen / chosen.abs().max()

    g = convert(f, input_spec=[InputSpec([None, 2], "float32"), InputSpec([None], "float32")])
    return [
        g(t(ramp(3, 2)), t([0.9, 0.1, 0.7])),
        g(t(ramp(3, 2)), t([0.2, 0.1, 0.3])),
        g(t(ramp(1, 2)), t([0.6])),
    ]


# Lists and other state carried through a loop of unknown length.


@scenario(level="export")
def list_read_from_the_end_while_it_grows(convert):
    def f(signal):
        history = {"smooth": []}
        for position, sample in enumerate(signal):
            if position >= 2:
                sample = sample + 0.5 * history["smooth"][-2]
            history["smooth"].append(sample)
        return paddle.stack(history["smooth"])

    g = convert(f, input_spec=[InputSpec([None, 2], "float32")])
    return [g(t(ramp(5, 2))), g(t(ramp(1, 2))), g(t(ramp(3, 2)))]


@scenario(level="export")
def strided_writes_per_sample_then_stack(convert):
    def f(points, extent):
        rows = []
        for k in range(len(extent)):
            row = points[k] * 4.0
            row[:, 0::2] = paddle.minimum(row[:, 0::2], extent[k][0])
            row[:, 1::2] = row[:, 1::2] / extent[k][1]
            rows.append(row)
        return paddle.stack(rows)

    g = convert(
        f,
        input_spec=[InputSpec([None, 2, 4], "float32"), InputSpec([None, 2], "float32")],
    )
    return [
        g(t(ramp(1, 2, 4)), t([[1.0, 2.0]])),
        g(t(ramp(3, 2, 4)), t([[1.0, 2.0], [0.0, 4.0], [3.0, 0.5]])),
    ]


@scenario(level="export")
def loop_memory_starts_as_none(convert):
    def f(x):
        previous = None
        while x.abs().sum() < 20:
            if previous is None:
                step = x * 0.5
            else:
                step = x * 0.5 + previous
            previous = step
            x = x + step
        return x

    g = convert(f)
    return [g(t([1.0, 2.0])), g(t([9.0, 9.0])), g(t([30.0, 1.0]))]


@scenario(level="export")
def decoder_stops_on_token_or_length(convert):
    class Decoder(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            follows = np.eye(6, dtype="float32")[[0, 2, 3, 0, 5, 4]]
            self.scores = paddle.nn.Embedding(6, 6)
            self.scores.weight.set_value(follows)

        def forward(self, ids):
            while ids.shape[1] < 6:
                token = self.scores(ids[:, -1]).argmax(axis=-1, keepdim=True)
                ids = paddle.concat([ids, token], axis=1)
                if (token == 0).all():
                    break
            return ids

    g = convert(Decoder(), input_spec=[InputSpec([None, None], "int64")])
    prompts = [[[1]], [[4]], [[1, 3], [1, 2]], [[1, 1, 1, 1, 1, 1]]]
    return [g(t(np.array(p, "int64"))) for p in prompts]


# Branches.


@scenario(level="export")
def and_does_not_run_its_right_side(convert):
    def f(x):
        marks = paddle.zeros([2])

        def mark_and_test():
            marks[1] = 7.0
            return x.max() > 3

        if x.min() > 0 and mark_and_test():
            x = x * 10
        return x + marks

    g = convert(f)
    return [g(t([-1.0, 5.0])), g(t([1.0, 2.0])), g(t([1.0, 5.0]))]


@scenario(level="graph")
def raise_only_for_bad_values(convert):
    def f(spread):
        if (spread <= 0).any():
            raise ValueError("spread must be positive")
        return paddle.log(spread)

    g = convert(f)
    return [attempt(g, t(v)) for v in ([1.0, 2.0], [1.0, -2.0], [4.0, 0.5])]


@scenario(level="export")
def sublayer_chosen_by_a_tensor(convert):
    class Router(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.experts = paddle.nn.LayerList([linear(3, 2, scale) for scale in (0.25, -0.5, 1.0)])

        def forward(self, x):
            choice = int(x.sum(axis=0).argmax())
            return self.experts[choice](x)

    g = convert(Router(), input_spec=[InputSpec([None, 3], "float32")])
    return [g(t([[3.0, 1.0, 0.0]])), g(t([[0.0, 1.0, 2.0]])), g(t([[0.0, 4.0, 2.0]]))]


# Writes in place.


@scenario(level="export")
def views_see_a_later_write_to_their_base(convert):
    def f(x):
        grid = x * 2
        flat = grid.reshape([-1])
        last_row = grid[2]
        grid[2, 0] = -50.0
        return flat + 0, last_row.sum()

    g = convert(f)
    return [g(t(ramp(3, 2))), g(t(ramp(3, 2, scale=1.0)))]


@scenario(level="graph")
def in_place_method_reaches_the_caller(convert):
    def f(total, batch):
        total.add_(batch.sum(axis=0))
        total.clip_(-2.0, 2.0)
        return total * 10

    g = convert(f)
    total = t([0.5, -0.5])
    seen = []
    for batch in ([[1.0, 0.25]], [[3.0, 0.5]], [[-1.0, -9.0]]):
        seen.append(g(total, t(batch)))
        seen.append(total.clone())
    return seen


# Gradients.


@scenario(level="graph")
def three_forwards_then_one_backward(convert):
    class Tower(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.dense = linear(2, 2)

        def forward(self, x):
            return paddle.tanh(self.dense(x))

    tower = Tower()
    g = convert(tower)
    anchor, near, far = g(t([[1.0, 0.0]])), g(t([[0.5, 0.5]])), g(t([[-2.0, 1.0]]))
    loss = (3 * far * anchor).sum() - (near * anchor).sum()
    loss.backward()
    return [loss, tower.dense.weight.grad, tower.dense.bias.grad]


@scenario(level="graph")
def second_derivative_taken_by_the_caller(convert):
    def f(x):
        return (paddle.sin(x) * x).sum()

    g = convert(f)
    seen = []
    for values in ([0.5, 1.0], [-2.0, 3.0]):
        x = leaf(values)
        (slope,) = paddle.grad(g(x), x, create_graph=True)
        (curvature,) = paddle.grad(slope.sum(), x)
        seen += [slope, curvature]
    return seen


@scenario(level="graph")
def gradient_through_a_loop_run_to_convergence(convert):
    def f(a):
        root = a * 0.5 + 0.5
        while (root * root - a).abs().max() > 0.01:
            root = 0.5 * (root + a / root)
        return root

    g = convert(f)
    seen = []
    for values in ([2.0, 9.0], [1.0, 1.0], [100.0, 0.25]):
        a = leaf(values)
        root = g(a)
        root.sum().backward()
        seen += [root, a.grad]
    return seen


# Python state and Python code around the tensors.


@scenario(level="graph")
def setting_changed_between_calls(convert):
    class Settings:
        gain = 2.0
        centre = False

    settings = Settings()

    def f(x):
        if settings.centre:
            x = x - x.mean()
        return x * settings.gain

    g = convert(f)
    seen = [g(t([1.0, 3.0]))]
    settings.gain = 5.0
    seen.append(g(t([1.0, 3.0])))
    settings.centre = True
    seen.append(g(t([1.0, 3.0])))
    return seen


@scenario(level="graph")
def buffer_assigned_in_a_sublayer(convert):
    class Peak(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("highest", paddle.ones([1]))

        def forward(self, x):
            top = x.abs().max().reshape([1])
            if top > self.highest:
                self.highest = top
            return x / self.highest

    class Meter(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.peak = Peak()

        def forward(self, x):
            return self.peak(x) + 1

    meter = Meter()
    g = convert(meter)
    seen = [g(t(v)) for v in ([0.5, 0.25], [4.0, -8.0], [2.0, 1.0])]
    return [seen, meter.peak.highest]


@scenario(level="default")
def numpy_step_in_the_middle_of_a_model(convert):
    class Edges(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.before = linear(2, 4)
            self.after = linear(3, 1)

        def forward(self, x):
            hidden = self.before(x)
            jumps = np.diff(np.sort(hidden.numpy(), axis=1), axis=1)
            if jumps.max() > 2:
                jumps = np.sqrt(jumps)
            return self.after(paddle.to_tensor(jumps))

    g = convert(Edges())
    return [g(t([[0.5, 0.25]])), g(t([[6.0, -9.0]])), g(t([[-0.75, 0.125]]))]


@scenario(level="export")
def function_whose_source_is_not_on_disk(convert):
    namespace = {"paddle": paddle}
    source = "def f(x):\n    return paddle.tanh(x) * x.sum()\n"
    exec(compile(source, "<frozen application>", "exec"), namespace)
    g = convert(namespace["f"], input_spec=[InputSpec([None], "float32")])
    return [g(t([1.0, 2.0])), g(t([-1.0, 0.5, 0.25]))]


# What the caller gets back.


@scenario(level="export")
def named_outputs_keep_their_names(convert):
    class Head(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.dense = linear(2, 3)

        def forward(self, x):
            logits = self.dense(x)
            return {"score": logits.max(axis=1), "label": logits.argmax(axis=1)}

    g = convert(Head(), input_spec=[InputSpec([None, 2], "float32")])
    first, second = g(t([[1.0, 2.0]])), g(t([[-3.0, 0.5], [0.0, -1.0]]))
    return [first["score"], first["label"], second["score"], second["label"]]
