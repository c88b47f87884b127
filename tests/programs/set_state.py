"""Training-time code, and state that lives across calls."""

import collections
import dataclasses
import math

import numpy as np

import graphlift as paddle
import graphlift.nn.functional as F
from graphlift import nn
from tests.programs.harness import program
from tests.programs.set_models import layer

STEP = 0


def stateful(*shapes):
    return program(*shapes, export=False)


@stateful("f:n,4")
def moving_average_of_weights():
    def forward(self, x):
        for online, target in zip(self.online.parameters(), self.target.parameters()):
            target.set_value(0.9 * target + 0.1 * online)
        return self.target(x)

    return layer(forward, online=nn.Linear(4, 2), target=nn.Linear(4, 2))


@stateful("f:n,4")
def observer_of_the_range():
    def forward(self, x):
        if self.low is None:
            self.low, self.high = x.min(), x.max()
        else:
            self.low, self.high = paddle.minimum(self.low, x.min()), paddle.maximum(self.high, x.max())
        return paddle.round(x / ((self.high - self.low) / 15))

    return layer(forward, low=None, high=None)


@stateful("f:n,4")
def initialised_from_the_first_batch():
    def forward(self, x):
        if not self.ready:
            self.shift.set_value(-x.mean(0))
            self.ready.fill_(1)
        return x + self.shift

    return layer(forward, shift=paddle.create_parameter([4], "float32"), ready=paddle.zeros([], "int64"))


@stateful("f:1,t,4")
def hidden_state_kept_between_calls():
    def forward(self, x):
        out, state = self.rnn(x, getattr(self, "state", None))
        self.state = state.detach()
        return out

    return layer(forward, rnn=nn.GRU(4, 3))


@stateful("f:1,4")
def cache_that_grows_between_calls():
    def forward(self, x):
        self.keys = x if self.keys is None else paddle.concat([self.keys, x])
        return F.softmax(x @ self.keys.t())

    return layer(forward, keys=None)


@stateful("f:n,4")
def spectral_norm_in_training():
    return nn.utils.spectral_norm(nn.Linear(4, 3))


@stateful("f:n")
def warm_up_by_a_global_step():
    global STEP
    STEP = 0

    def f(x):
        global STEP
        STEP += 1
        return x * (STEP / 3 if STEP < 3 else 0.5 * (1 + math.cos(STEP / 10)))

    return f


@stateful("f:n")
def loss_scale_that_adapts():
    @dataclasses.dataclass
    class Scaler:
        scale: float = 8.0
        good: int = 0

    scaler = Scaler()

    def f(x):
        if (x * scaler.scale).abs().max() > 10:
            scaler.scale, scaler.good = scaler.scale / 2, 0
        else:
            scaler.good += 1
        return scaler.scale, scaler.good

    return f


@stateful("f:n")
def early_stopping():
    class Stopper:
        best, waited = math.inf, 0

        def __call__(self, loss):
            if loss < self.best:
                self.best, self.waited = loss, 0
                return False
            self.waited += 1
            return self.waited >= 2

    stopper = Stopper()
    return lambda x: (stopper(x.mean().item()), stopper.waited)


@stateful("f:n")
def average_meter():
    class Meter:
        def __init__(self):
            self.total = self.count = 0

        def update(self, value, n=1):
            self.total += value * n
            self.count += n

        @property
        def average(self):
            return self.total / max(self.count, 1)

    meters = collections.defaultdict(Meter)

    def f(x):
        meters["loss"].update(float(x.mean()), len(x))
        return round(meters["loss"].average * 100)

    return f


@stateful("i:n", "i:n")
def confusion_matrix():
    matrix = paddle.zeros([5, 5], "int64")

    def f(labels, guesses):
        for label, guess in zip(labels, guesses):
            matrix[label, guess] += 1
        return matrix.diag().sum() / matrix.sum()

    return f


@stateful("f:3")
def window_of_recent_values():
    recent = collections.deque(maxlen=2)

    def f(x):
        recent.append(x)
        return paddle.stack(tuple(recent)).mean(0)

    return f


@stateful("f:n,4")
def features_caught_by_a_hook():
    caught = {}
    net = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2))
    net[0].register_forward_post_hook(lambda _, inputs, out: caught.__setitem__("first", out))
    return lambda x: (net(x), caught.pop("first"))


@stateful("f:n,4")
def auxiliary_loss_left_on_a_sublayer():
    class Gate(nn.Layer):
        def forward(self, x):
            self.loss = x.var() if x.mean() > 0 else x.mean()
            return x

    def forward(self, x):
        x = self.gates(x)
        return x, sum(m.loss for m in self.sublayers() if hasattr(m, "loss"))

    return layer(forward, gates=nn.Sequential(Gate(), nn.Tanh(), Gate()))


@stateful("f:n,4")
def mixup():
    def f(x):
        weight = paddle.rand([]).item()
        return weight * x + (1 - weight) * x[paddle.randperm(len(x))]

    return f


@stateful("f:n,6")
def random_time_masks():
    def f(x):
        for row in x:
            width = int(paddle.randint(0, 3, []))
            start = int(paddle.randint(0, 4, []))
            row[start : start + width] = 0
        return x

    return f


@stateful("f:n,t,3")
def scheduled_sampling():
    def forward(self, targets):
        x, outs = targets[:, 0], []
        for t in range(1, targets.shape[1]):
            outs.append(self.step(x))
            x = targets[:, t] if paddle.rand([1]) < 0.5 else outs[-1].detach()
        return paddle.stack(outs, 1)

    return layer(forward, step=nn.Linear(3, 3))


@stateful("f:n")
def rejection_sampling():
    def f(x):
        tries = 1
        while (noise := paddle.randn(x.shape)).abs().max() > 1.5:
            tries += 1
        return x + noise, tries

    return f


@stateful("f:n,4")
def sampled_action():
    def forward(self, x):
        chances = F.softmax(self.policy(x))
        return paddle.multinomial(chances) if self.training else chances.argmax(-1)

    return layer(forward, policy=nn.Linear(4, 3))


@stateful("f:n,2")
def codebook_restarts():
    def forward(self, x):
        used = F.one_hot(paddle.cdist(x, self.book).argmin(1), 3).sum(0)
        self.usage.scale_(0.5).add_(used)
        dead = self.usage < 0.4
        if dead.any():
            self.book[dead] = x[0]
        return self.book.clone()

    return layer(forward, book=paddle.randn([3, 2]), usage=paddle.ones([3]))


@stateful("f:n,4")
def batch_dictionary_filled_in():
    def stage(batch):
        batch.setdefault("scale", 2.0)
        batch["y"] = batch.pop("x") * batch["scale"]

    def f(x):
        batch = {"x": x, "meta": {"rows": len(x)}}
        stage(batch)
        return batch

    return f


@stateful("f:n,4")
def mode_switched_for_a_moment():
    def forward(self, x):
        self.body.eval()
        clean = self.body(x)
        self.body.train()
        return clean - self.body(x)

    return layer(forward, body=nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5)))


@stateful("f:n,2")
def masks_cached_by_size():
    cache = {}

    def f(x):
        n = len(x)
        key = min(n, 3)
        if "base" not in cache:
            cache["base"] = paddle.tril(paddle.ones([3, 3]))
        return cache["base"][:key, :key] @ x[:key]

    return f


@stateful("f:n")
def warned_only_once():
    seen = set()

    def f(x):
        if "short" not in seen:
            seen.add("short")
            print("first call with", x.ndim, "axes")
        return x

    return f


@stateful("f:n,4")
def instances_counted_on_the_class():
    class Counted(nn.Layer):
        calls = 0

        def forward(self, x):
            type(self).calls += 1
            return x * Counted.calls

    return nn.Sequential(Counted(), Counted())


@stateful("f:n,4")
def detections_as_dictionaries():
    def f(rows):
        return [{"score": float(row[0]), "box": row[1:]} for row in rows if row[0] > 0]

    return f


@stateful("f:n")
def none_when_nothing_is_found():
    def f(x):
        found = paddle.nonzero(x > 1)
        return None if not len(found) else (found[0, 0].item(), "hit")

    return f


@stateful("f:n,3")
def numpy_result():
    return lambda x: (F.softmax(x).numpy(), x.numpy().argmax(axis=1).astype(np.int32))


@stateful("f:n")
def errors_collected_by_a_handler():
    def parse(option):
        return {"double": 2.0}[option]

    def f(x):
        notes = []
        for option in ("double", "triple"):
            try:
                x = x * parse(option)
            except KeyError as error:
                notes.append(f"unknown {error}")
            finally:
                notes.append(option.upper())
        return x, notes

    return f


@stateful("f:n")
def status_text_chosen_by_a_tensor():
    def f(x):
        status = "ok"
        for value in x:
            if value > 1:
                status = "high"
            elif value < -1 and status == "ok":
                status = "low"
        return status, "status: " + status

    return f


@stateful("f:n,2")
def tracks_as_objects():
    class Track:
        def __init__(self, position):
            self.position, self.age = position, 0

    tracks = [Track(paddle.zeros([2])), Track(paddle.ones([2]))]

    def f(points):
        for track in tracks:
            distance = (points - track.position).norm(axis=1)
            if distance.min() < 1:
                track.position, track.age = points[distance.argmin()] * 1, 0
            else:
                track.age += 1
        return [track.age for track in tracks]

    return f


@stateful("f:n,4")
def gradient_penalty():
    def forward(self, x):
        with paddle.enable_grad():
            x = x.detach()
            x.stop_gradient = False
            (slope,) = paddle.grad(self.critic(x).sum(), x)
        return (slope.norm(axis=1) - 1).square().mean()

    return layer(forward, critic=nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 1)))


@stateful("f:n,4")
def adversarial_steps():
    def forward(self, x):
        for _ in range(3):
            with paddle.enable_grad():
                x = x.detach()
                x.stop_gradient = False
                slope = paddle.grad([self.net(x).square().sum()], [x])[0]
            x = x + 0.1 * slope.sign()
        return x

    return layer(forward, net=nn.Linear(4, 2))
