"""Training runs that graphlift and Paddle both make. Each function takes the framework's module.

To record Paddle's results again, run this file with a Python that has Paddle.
"""

import json
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_name("paddle_results.json")
STEPS = 20


def mlp(paddle):
    nn = paddle.nn
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 4))
    rate = paddle.optimizer.lr.CosineAnnealingDecay(0.01, STEPS)
    return model, paddle.optimizer.Adam(rate, parameters=model.parameters()), lambda rng: [normal(rng, 12, 8)]


def cnn(paddle):
    nn = paddle.nn
    model = nn.Sequential(
        *(nn.Conv2D(2, 6, 3, padding=1), nn.BatchNorm2D(6), nn.ReLU(), nn.MaxPool2D(2)),
        *(nn.Conv2D(6, 8, 3, stride=2, padding=1), nn.BatchNorm2D(8), nn.ReLU()),
        *(nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(8, 4)),
    )
    optimizer = paddle.optimizer.Momentum(0.05, parameters=model.parameters(), weight_decay=1e-3)
    return model, optimizer, lambda rng: [normal(rng, 12, 2, 8, 8)]


def gru(paddle):
    class Reader(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.embed, self.cell = paddle.nn.Embedding(10, 6), paddle.nn.GRUCell(6, 8)
            self.head = paddle.nn.Linear(8, 4)

        def forward(self, tokens, lengths):
            x, state = self.embed(tokens), paddle.zeros([12, 8])
            for t in range(lengths.max()):
                state = paddle.where((lengths > t).unsqueeze(1), self.cell(x[:, t], state)[0], state)
            return self.head(state)

    model, clip = Reader(), paddle.nn.ClipGradByGlobalNorm(0.5)
    optimizer = paddle.optimizer.RMSProp(0.01, parameters=model.parameters(), grad_clip=clip)
    return (
        model,
        optimizer,
        lambda rng: [rng.integers(0, 10, (12, 9)), rng.integers(1, rng.integers(2, 10), 12)],
    )


def transformer(paddle):
    nn = paddle.nn
    model = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0), nn.Flatten(), nn.Linear(40, 4))
    rate = paddle.optimizer.lr.LinearWarmup(0.01, 5, 0.001, 0.01)
    return (
        model,
        paddle.optimizer.AdamW(rate, parameters=model.parameters()),
        lambda rng: [normal(rng, 12, 5, 8)],
    )


MODELS = {build.__name__: build for build in (mlp, cnn, gru, transformer)}


def normal(rng, *shape):
    return rng.standard_normal(shape).astype("float32")


class Training:
    """One of `MODELS`, from seeded weights and on seeded batches."""

    def __init__(self, paddle, name):
        self.paddle, rng = paddle, np.random.default_rng(0)
        self.model, self.optimizer, inputs = MODELS[name](paddle)
        for _, param in sorted(self.model.named_parameters()):
            if not param.stop_gradient:
                param.set_value(0.4 * normal(rng, *param.shape))
        self.batches = [[rng.integers(0, 4, 12), *inputs(rng)] for _ in range(4)]

    def step(self, labels, *inputs):
        loss = self.paddle.nn.functional.cross_entropy(self.model(*inputs), labels)
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        return loss

    def losses(self, step, start=0, stop=STEPS):
        found = []
        for at in range(start, stop):
            found.append(float(step(*map(self.paddle.to_tensor, self.batches[at % len(self.batches)]))))
            if not isinstance(self.optimizer._learning_rate, float):
                self.optimizer._learning_rate.step()
        return found


def optimizers(paddle):
    """Each takes two parameters."""
    kinds, nn, decay = paddle.optimizer, paddle.nn, paddle.regularizer
    return {
        "sgd_l1": lambda p: kinds.SGD(0.1, p, decay.L1Decay(0.1)),
        "sgd_clip_value": lambda p: kinds.SGD(0.1, p, 0.1, nn.ClipGradByValue(0.3)),
        "sgd_clip_norm": lambda p: kinds.SGD(0.1, p, grad_clip=nn.ClipGradByNorm(0.7)),
        "sgd_groups": lambda p: kinds.SGD(
            0.1, [{"params": p[:1]}, {"params": p[1:], "learning_rate": 0.2, "weight_decay": 0.5}]
        ),
        "nesterov": lambda p: kinds.Momentum(0.1, 0.8, p, True, 0.1),
        "adam": lambda p: kinds.Adam(0.1, 0.8, 0.9, 1e-3, p, 0.1),
        "amsgrad": lambda p: kinds.Adam(0.3, 0.5, 0.5, parameters=p, amsgrad=True),
        "adamw": lambda p: kinds.AdamW(
            0.1, parameters=p, weight_decay=0.3, apply_decay_param_fun=lambda name: name == p[0].name
        ),
        "adamax": lambda p: kinds.Adamax(0.1, parameters=p),
        "rmsprop": lambda p: kinds.RMSProp(0.05, 0.9, 1e-3, 0.5, True, p),
        "adagrad": lambda p: kinds.Adagrad(0.1, parameters=p, initial_accumulator_value=0.2),
        "adadelta": lambda p: kinds.Adadelta(0.5, 1e-2, parameters=p),
    }


def optimized(paddle, name, convert=lambda step: step):
    """The parameters after five steps. The second one has a gradient in the second step only."""
    layer = paddle.nn.Linear(2, 2)
    layer.weight.set_value(np.array([[0.5, -1], [2, 0.25]], "float32"))
    layer.bias.set_value(np.array([1, -0.5], "float32"))
    optimizer = optimizers(paddle)[name](layer.parameters())

    def step(with_bias):
        (layer.weight + layer.bias if with_bias else layer.weight).sin().sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    step = convert(step)
    for at in range(5):
        step(at == 1)
    return [value for param in layer.parameters() for value in param.numpy().ravel().tolist()]


def schedules(paddle):
    lr = paddle.optimizer.lr
    return {
        "noam": lr.NoamDecay(16, 4),
        "piecewise": lr.PiecewiseDecay([2, 5], [0.3, 0.2, 0.1]),
        "exponential": lr.ExponentialDecay(0.5, 0.9),
        "natural": lr.NaturalExpDecay(0.5, 0.1),
        "inverse": lr.InverseTimeDecay(0.5, 0.1),
        "polynomial": lr.PolynomialDecay(0.5, 5, power=2.0),
        "polynomial_cycle": lr.PolynomialDecay(0.5, 3, cycle=True),
        "warmup": lr.LinearWarmup(lr.CosineAnnealingDecay(0.5, 4), 3, 0.1, 0.5),
        "step": lr.StepDecay(0.5, 3),
        "multi_step": lr.MultiStepDecay(0.5, [2, 6], 0.5),
        "lambda": lr.LambdaDecay(0.5, lambda epoch: 1 / (epoch + 1)),
        "multiplicative": lr.MultiplicativeDecay(0.5, lambda epoch: 1 / epoch),
        "linear": lr.LinearLR(0.5, 4),
        "cosine": lr.CosineAnnealingDecay(0.5, 4, 0.1),
        "restarts": lr.CosineAnnealingWarmRestarts(0.5, 2, 2, 0.1),
        "one_cycle": lr.OneCycleLR(0.5, 10),
        "three_phases": lr.OneCycleLR(0.5, 10, anneal_strategy="linear", three_phase=True),
        "plateau": lr.ReduceOnPlateau(0.5, patience=1, cooldown=1),
    }


def rates(schedule, name, start=0, stop=10):
    found = []
    for epoch in range(start, stop):
        found.append(schedule())
        schedule.step(max(3.0 - epoch, 1.0)) if name == "plateau" else schedule.step()
    return found


if __name__ == "__main__":
    import paddle

    results = {f"rates/{name}": rates(schedule, name) for name, schedule in schedules(paddle).items()}
    results |= {f"parameters/{name}": optimized(paddle, name) for name in optimizers(paddle)}
    for name in MODELS:
        training = Training(paddle, name)
        results[f"losses/{name}"] = training.losses(training.step)
    lines = [f' "{key}": {json.dumps([float(f"{x:.8g}") for x in row])}' for key, row in results.items()]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
