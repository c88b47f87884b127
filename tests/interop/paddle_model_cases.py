"""Control flow, tensor arrays and parameters, as Paddle's own converter saves them. Needs Paddle."""

import numpy as np
import paddle
from paddle import nn

from tests.api.table import Table, floats, given

case = Table()
X = floats("n", 3)


def branches(p, x):
    if x.shape[0] > 3:
        y = x[:2] * 2
        if y.sum() > 100:
            y = y - 1
    else:
        y = p.concat([x, x])
    return y


def branch_writes_in_place(p, x):
    y = x + 1
    if x.shape[0] > 3:
        y[:, 1] = -np.inf
    return y


def growing_loop(p, x):
    while x.shape[0] < 9:
        total = x.sum(0, keepdim=True)
        x = p.concat([x, total])
    return x, total


def nested_loops(p, x):
    total = p.zeros([3])
    for row in range(x.shape[0]):
        for other in range(row):
            if x[other, 0] > 1.5:
                break
            total = total + x[row] * x[other]
    return total


def appended_list(p, x):
    rows = []
    for row in range(x.shape[0]):
        rows.append(x[: row + 1] * 2)
    return p.concat(rows), rows[0], rows[-1]


def edited_list(p, x):
    rows = []
    for row in range(x.shape[0]):
        rows.append(x[row])
    rows[1] = x[0] + 5
    last = rows.pop()
    return p.stack(rows), last, p.tensor.array_length(rows)


def large_and_special_constants(p, x):
    top = p.full([2], np.iinfo("int64").max - 1024, "int64")
    return top, x.astype("int64") + 2**20


for function in (
    *(branches, branch_writes_in_place, growing_loop, nested_loops, appended_list, edited_list),
    large_and_special_constants,
):
    case(function.__name__, function, X)


def layer_case(name, layer, *inputs):
    layer.eval()
    case(name, layer, *inputs)


paddle.seed(0)
layer_case(
    "convolutional",
    nn.Sequential(
        nn.Conv2D(2, 4, 3),
        nn.BatchNorm2D(4),
        nn.ReLU(),
        nn.AdaptiveAvgPool2D(2),
        nn.Flatten(),
        nn.Linear(16, 3),
    ),
    floats("b", 2, "h", "w"),
)
layer_case("attention", nn.TransformerEncoderLayer(4, 2, 6), floats("b", "t", 4))


class Recurrent(nn.Layer):
    def __init__(self, kind, **options):
        super().__init__()
        self.stack = kind(3, 2, **options)

    def forward(self, x, lengths):
        return self.stack(x), self.stack(x, sequence_length=lengths)


for name, layer in {
    "lstm": Recurrent(nn.LSTM, num_layers=2, direction="bidirect"),
    "gru": Recurrent(nn.GRU, direction="bidirect"),
    "rnn_tanh": Recurrent(nn.SimpleRNN, num_layers=2, dropout=0.5),
    "rnn_relu": Recurrent(nn.SimpleRNN, activation="relu"),
}.items():
    layer_case(name, layer, floats(2, "t", 3), given([3, 1]))
