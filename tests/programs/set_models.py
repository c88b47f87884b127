"""Layers and decoding loops."""

import collections
import dataclasses
import enum
import functools
import math

import numpy as np

import graphlift as paddle
import graphlift.nn.functional as F
from graphlift import nn
from tests.programs.harness import program


def layer(forward, **members):
    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            for name, member in members.items():
                setattr(self, name, member)

    Net.forward = forward
    return Net()


@program("f:n,4")
def early_exit_ensemble():
    def forward(self, x):
        for block, head in zip(self.blocks, self.heads):
            x = F.relu(block(x))
            logits = head(x)
            if F.softmax(logits).max() > 0.6:
                break
        return logits

    return layer(
        forward,
        blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(3)]),
        heads=nn.LayerList([nn.Linear(4, 3) for _ in range(3)]),
    )


@program("f:n,4")
def mixture_of_experts():
    def forward(self, x):
        weights, picks = paddle.topk(F.softmax(self.gate(x)), 2)
        out = paddle.zeros_like(x)
        for e, expert in enumerate(self.experts):
            rows, slots = paddle.nonzero(picks == e, as_tuple=True)
            rows, slots = rows.flatten(), slots.flatten()
            if rows.numel() == 0:
                continue
            out[rows] += expert(x[rows]) * weights[rows, slots].unsqueeze(-1)
        return out

    return layer(forward, gate=nn.Linear(4, 3), experts=nn.LayerList([nn.Linear(4, 4) for _ in range(3)]))


@program("f:n,4")
def adaptive_computation_time():
    def forward(self, x):
        halted = paddle.zeros([x.shape[0], 1])
        total, steps = 0, 0
        while (halted < 0.99).any() and steps < 8:
            x = paddle.tanh(self.cell(x))
            p = paddle.minimum(F.sigmoid(self.halt(x)), 1 - halted)
            halted += p
            total = total + p * x
            steps += 1
        return total, steps

    return layer(forward, cell=nn.Linear(4, 4), halt=nn.Linear(4, 1))


@program("i:n,t")
def kv_cache_as_list_of_tuples():
    def forward(self, ids):
        caches = [None] * len(self.layers)
        token, outs = ids, []
        for _ in range(4):
            x = self.embed(token)
            new = []
            for block, cache in zip(self.layers, caches):
                k, v = block(x).chunk(2, axis=-1)
                if cache is not None:
                    k, v = paddle.concat([cache[0], k], 1), paddle.concat([cache[1], v], 1)
                new.append((k, v))
                x = F.softmax(x @ k.transpose([0, 2, 1])) @ v
            caches = new
            token = x[:, -1].argmax(-1, keepdim=True)
            outs.append(token)
            if (token == 0).all():
                break
        return paddle.concat(outs, 1)

    return layer(forward, embed=nn.Embedding(5, 4), layers=nn.LayerList([nn.Linear(4, 8) for _ in range(2)]))


@program("f:n,t,3")
def lstm_cell_with_none_state():
    def forward(self, x):
        state, outputs = None, []
        for t in range(x.shape[1]):
            h, state = self.cell(x[:, t], state)
            outputs.append(h)
        return paddle.stack(outputs, axis=1), state[1]

    return layer(forward, cell=nn.LSTMCell(3, 4))


@program("f:n,t,3")
def bidirectional_by_reversed():
    def forward(self, x):
        steps = paddle.unbind(x.transpose([1, 0, 2])[:2])
        h, backward = None, []
        for step in reversed(steps):
            _, h = self.cell(step, h)
            backward.insert(0, h)
        return paddle.stack(backward)

    return layer(forward, cell=nn.GRUCell(3, 4))


@program("f:n,2,h,w")
def feature_pyramid():
    def forward(self, x):
        features = collections.OrderedDict()
        for name, conv in self.stages.items():
            x = conv(x)
            features[name] = x
        levels = list(features.values())[::-1]
        for i in range(1, len(levels)):
            levels[i] = levels[i] + F.interpolate(levels[i - 1], size=levels[i].shape[2:])
        return levels[::-1]

    return layer(forward, stages=nn.LayerDict({f"s{i}": nn.Conv2D(2, 2, 3, 2, 1) for i in range(3)}))


@program("f:n,2,h,w")
def same_padding_by_ceil():
    def forward(self, x):
        h, w = x.shape[-2:]
        ph = max((math.ceil(h / 2) - 1) * 2 + 3 - h, 0)
        pw = max((int(np.ceil(w / 2)) - 1) * 2 + 3 - w, 0)
        if ph or pw:
            x = F.pad(x, [pw // 2, pw - pw // 2, ph // 2, ph - ph // 2])
        return self.conv(x)

    return layer(forward, conv=nn.Conv2D(2, 3, 3, 2))


@program("f:n,4")
def sublayers_by_getattr():
    def forward(self, x):
        for i in range(2):
            x = getattr(self, f"fc{i}")(x)
            if hasattr(self, "norm%d" % i):  # noqa: UP031
                x = getattr(self, "norm{}".format(i))(x)  # noqa: UP032
        return getattr(F, self.act)(x)

    return layer(forward, fc0=nn.Linear(4, 4), fc1=nn.Linear(4, 4), norm1=nn.LayerNorm(4), act="gelu")


@program("f:n,4")
def layer_made_in_forward():
    return layer(
        lambda self, x: nn.Softmax(axis=-1)(nn.Sequential(nn.ReLU(), self.fc)(x)), fc=nn.Linear(4, 2)
    )


@program("f:n,4")
def weight_penalty_over_parameters():
    def forward(self, x):
        penalty = sum(p.square().sum() for name, p in self.named_parameters() if "bias" not in name)
        return self.body(x).mean() + 0.1 * penalty

    return layer(forward, body=nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 1)))


@program("f:n,4")
def forward_hooks():
    net = layer(lambda self, x: self.fc(x), fc=nn.Linear(4, 2))
    net.fc.register_forward_pre_hook(lambda _, inputs: inputs[0] * 2)
    net.fc.register_forward_post_hook(lambda _, inputs, out: out if out.sum() > 0 else -out)
    return net


@program("f:n,t,4")
def lazily_built_table():
    def forward(self, x):
        if self.table is None:
            self.table = paddle.sin(paddle.arange(32, dtype="float32")).reshape([8, 4])
        return x + self.table[: x.shape[1]]

    return layer(forward, table=None)


@program("f:n,4")
def config_as_attribute_dict():
    class Config(dict):
        def __getattr__(self, name):
            try:
                return self[name]
            except KeyError:
                raise AttributeError(name) from None

    def forward(self, x):
        return x * self.config.scale + getattr(self.config, "shift", 1.0) + self.config.get("other", 0)

    return layer(forward, config=Config(scale=2.0))


class Pooling(enum.Enum):
    MEAN = "mean"
    MAX = "max"


@program("f:n,t,4", "b:n,t")
def enum_picks_the_pooling():
    def forward(self, x, mask):
        mask = mask.unsqueeze(-1).astype(x.dtype)
        if Pooling(self.kind) is Pooling.MEAN:
            return (x * mask).sum(1) / mask.sum(1).clip(min=1)
        return x.max(1)

    return layer(forward, kind="mean")


@dataclasses.dataclass
class Output:
    logits: object
    hidden: object = None
    extras: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.extras.append(self.logits.mean())


@program("f:n,4")
def dataclass_with_post_init():
    def forward(self, x):
        out = Output(logits=self.fc(x))
        return out.logits, out.extras[0]

    return layer(forward, fc=nn.Linear(4, 2))


@program("f:n,4", export=False)
def running_average_buffer():
    def forward(self, x):
        self.calls += 1
        self.average = 0.9 * self.average + 0.1 * x.mean(0)
        return (x - self.average) / min(self.calls, 3)

    return layer(forward, calls=0, average=paddle.zeros([4]))


@program("f:n,4", export=False)
def dropout_and_batch_norm_in_training():
    return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1D(4), nn.Dropout(0.5))


@program("f:n,4", export=False)
def stochastic_depth():
    def forward(self, x):
        for block in self.blocks:
            if self.training and paddle.rand([]) < 0.5:
                continue
            x = x + block(x)
        return x

    return layer(forward, blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(3)]))


@program("f:n,4", export=False)
def history_kept_on_the_layer():
    def forward(self, x):
        self.history.append(float(x.mean()))
        return x * 2

    return layer(forward, history=[])


@program("f:n,4", export=False)
def memory_queue_with_pointer():
    def forward(self, x):
        pointer = int(self.pointer)
        self.queue[pointer] = x[0]
        self.pointer[0] = (pointer + 1) % 3
        return x @ self.queue.t()

    return layer(forward, queue=paddle.zeros([3, 4]), pointer=paddle.zeros([1], "int64"))


@program("f:n,4")
def diffusion_sampler():
    def forward(self, x):
        for t in reversed(range(len(self.betas))):
            noise = self.net(x)
            x = (x - self.betas[t] * noise) / math.sqrt(1 - self.betas[t])
        return x

    return layer(forward, net=nn.Linear(4, 4), betas=np.linspace(1e-3, 0.05, 40).tolist())


@program("f:n,4")
def numpy_schedule_on_the_layer():
    def forward(self, x):
        for alpha in np.cumprod(1 - self.betas)[::2]:
            x = x * float(alpha)
        return x + paddle.to_tensor(self.betas[:4], dtype="float32")

    return layer(forward, betas=np.linspace(0.1, 0.2, 6))


@program("f:n,4")
def runge_kutta():
    def forward(self, y):
        t, dt = 0.0, 0.25
        while t < 1.0:
            k1 = self.f(y)
            k2 = self.f(y + dt * k1)
            error = float((k2 - k1).abs().max()) * dt
            if error > 0.1 and dt > 0.05:
                dt /= 2
                continue
            y, t = y + dt * (k1 + k2) / 2, t + dt
        return y

    return layer(forward, f=nn.Sequential(nn.Linear(4, 4), nn.Tanh()))


@program("f:n,t,4")
def sliding_window_attention():
    def forward(self, x):
        n, t, d = x.shape
        pad = (-t) % 2
        x = F.pad(x, [0, pad], data_format="NLC")
        windows = x.reshape([n, (t + pad) // 2, 2, d])
        scores = paddle.einsum("nwid,nwjd->nwij", windows, windows) / d**0.5
        return (F.softmax(scores) @ windows).reshape([n, -1, d])[:, :t]

    return layer(forward)


@program("f:n,t,4")
def positional_table_grows_when_needed():
    def forward(self, x):
        table = self.table
        if x.shape[1] > table.shape[0]:
            table = F.interpolate(table.t()[None], size=[x.shape[1]], mode="linear", data_format="NCW")[0].t()
        return x + table[: x.shape[1]]

    return layer(forward, table=paddle.randn([4, 4]))


@program("i:1,t")
def sampling_with_penalties():
    def forward(self, ids):
        while ids.shape[1] < 8:
            logits = self.head(self.embed(ids).mean(1))
            for seen in ids[0]:
                logits[0, seen] = logits[0, seen] - 1.0
            kept = paddle.topk(logits, 3).values[:, -1:]
            logits = paddle.where(logits < kept, paddle.full_like(logits, -float("inf")), logits)
            ids = paddle.concat([ids, logits.argmax(-1, keepdim=True)], axis=1)
        return ids

    return layer(forward, embed=nn.Embedding(5, 4), head=nn.Linear(4, 5))


@program("f:1,4")
def beam_search_with_gather():
    def forward(self, h):
        h, scores = h.tile([2, 1]), paddle.to_tensor([0.0, -1e4])
        sequences = paddle.zeros([2, 0], "int64")
        for _ in range(5):
            total = (scores[:, None] + F.log_softmax(self.out(h))).flatten()
            scores, best = total.topk(2)
            beam, token = best // 5, best % 5
            sequences = paddle.concat([sequences[beam], token[:, None]], 1)
            h = paddle.tanh(h[beam] + self.embed(token))
            if paddle.all(token == 0):
                break
        return sequences, scores

    return layer(forward, out=nn.Linear(4, 5), embed=nn.Embedding(5, 4))


@program("f:n,4")
def checkpoint_style_wrapper():
    def run(function, *args, **kwargs):
        return function(*args, **kwargs)

    def forward(self, x):
        def custom(module):
            return lambda *inputs: module(*inputs) * 2

        for block in self.blocks[:2]:
            x = run(custom(block), x)
        return functools.reduce(lambda y, block: block(y), self.blocks[2:], x)

    return layer(forward, blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(4)]))


@program("f:n,4")
def no_grad_decorated_method():
    class Net(nn.Layer):
        @staticmethod
        @paddle.no_grad()
        def threshold(x):
            return x.mean() if x.mean() > 0 else x.min()

        @classmethod
        def gain(cls):
            return len(cls.__name__)

        def forward(self, x):
            return (x - self.threshold(x)) * self.gain()

    return Net()


@program("f:n,4")
def nested_converted_functions():
    class Net(nn.Layer):
        @paddle.jit.to_static
        def encode(self, x):
            return x * 2 if x.sum() > 0 else x

        def forward(self, x):
            return self.encode(x) + 1

    return Net()


@program("f:n,4")
def router_by_dictionary():
    def forward(self, x):
        name = "wide" if x.std() > 1 else "narrow"
        return self.heads[name](x)

    return layer(forward, heads=nn.LayerDict({"wide": nn.Linear(4, 2), "narrow": nn.Linear(4, 2)}))


@program("f:n,4", "i:")
def depth_given_as_a_tensor():
    def forward(self, x, depth):
        for i, block in enumerate(self.blocks):
            if i >= depth:
                return x
            x = block(x)
        return x * 2

    return layer(forward, blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(3)]))


@program("f:n,4", "i:")
def layers_cycled_in_a_tensor_loop():
    def forward(self, x, steps):
        for i in range(steps):
            x = self.blocks[i % 2](x)
        return x

    return layer(forward, blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(2)]))


@program("f:n,4")
def many_layers_by_index():
    def forward(self, x):
        for i in range(len(self.blocks)):
            x = x + 0.1 * paddle.tanh(self.norms[i](self.blocks[i](x)))
        return x

    return layer(
        forward,
        blocks=nn.LayerList([nn.Linear(4, 4) for _ in range(20)]),
        norms=nn.LayerList([nn.LayerNorm(4) for _ in range(20)]),
    )


@program("f:n,t,4")
def sizes_left_on_a_sublayer():
    class Block(nn.Layer):
        length = None

        def forward(self, x):
            return x.reshape([-1, self.length, 4]).sum(1)

    def forward(self, x):
        self.block.length = x.shape[1]
        return self.block(x.flatten(0, 1))

    return layer(forward, block=Block())
