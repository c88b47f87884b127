"""Optimizers, schedules and whole training runs against results recorded from Paddle 3.3.1."""

import json

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn
from tests.training import scenarios
from tests.training.scenarios import Training

PADDLE = json.loads(scenarios.RECORDED.read_text())


@pytest.mark.parametrize("mode", ["eager", "model", "step"])
@pytest.mark.parametrize("name", scenarios.MODELS)
def test_losses_follow_paddle(name, mode):
    training = Training(gl, name)
    if mode == "model":
        training.model = jit.to_static(training.model, full_graph=True)
    step = jit.to_static(training.step, full_graph=True) if mode == "step" else training.step
    with jit.cache_scope() as cache:
        losses = training.losses(step)
    np.testing.assert_allclose(losses, PADDLE[f"losses/{name}"], rtol=1e-4)
    # The first step finds no gradients and the others find cleared ones; the rate changes nothing.
    assert cache.translations <= {"eager": 0, "model": 1, "step": 2}[mode]


@pytest.mark.parametrize("name", scenarios.MODELS)
def test_resuming_gives_the_same_losses(name, tmp_path):
    first, second = Training(gl, name), Training(gl, name)
    first.losses(first.step, stop=7)
    gl.save(first.model.state_dict(), str(tmp_path / "net.pdparams"))
    gl.save(first.optimizer.state_dict(), str(tmp_path / "net.pdopt"))
    second.model.set_state_dict(gl.load(str(tmp_path / "net.pdparams")))
    second.optimizer.set_state_dict(gl.load(str(tmp_path / "net.pdopt")))
    assert second.losses(second.step, start=7) == first.losses(first.step, start=7)


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("name", scenarios.optimizers(gl))
def test_optimizers_follow_paddle(name, converted):
    def convert(step):
        return jit.to_static(step, full_graph=True, backend="numpy") if converted else step

    np.testing.assert_allclose(
        scenarios.optimized(gl, name, convert), PADDLE[f"parameters/{name}"], atol=1e-5
    )


@pytest.mark.parametrize("name", scenarios.schedules(gl))
def test_schedules_follow_paddle_and_resume(name):
    first, second = scenarios.schedules(gl)[name], scenarios.schedules(gl)[name]
    rates = scenarios.rates(first, name, stop=4)
    second.set_state_dict(first.state_dict())
    rates += scenarios.rates(second, name, start=4)
    np.testing.assert_allclose(rates, PADDLE[f"rates/{name}"], rtol=1e-7, atol=1e-12)


def test_batch_norm_statistics_and_dropout_in_a_converted_step():
    def trained(convert):
        gl.seed(0)
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5), nn.BatchNorm1D(8))
        optimizer, x = gl.optimizer.SGD(0.1, model.parameters()), gl.randn([16, 3])

        @convert
        def step():
            model(x).sin().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
            optimizer.clear_grad(set_to_zero=False)

        for rate in (0.1, 0.5, 0.2):
            optimizer.set_lr(rate)
            step()
        return np.concatenate([param.numpy().ravel() for param in model.parameters()])

    with jit.cache_scope() as cache:
        np.testing.assert_allclose(trained(jit.to_static(full_graph=True)), trained(lambda f: f), atol=1e-5)
    assert cache.translations == 1


@pytest.mark.parametrize("set_to_zero", [False, True])
def test_a_parameter_in_an_untaken_branch_is_left_alone(set_to_zero):
    def trained(convert):
        a, b = (nn.Parameter(gl.ones([2])) for _ in range(2))
        optimizer = gl.optimizer.AdamW(0.1, parameters=[a, b], weight_decay=0.5)

        @convert
        def step(x):
            (a * x if x.sum() > 0 else b * x).sum().backward()
            optimizer.step()
            optimizer.clear_grad(set_to_zero)

        for sign in (1, 1, -1, 1, -1):
            step(gl.full([2], sign, "float32"))
        return a.tolist() + b.tolist()

    assert trained(jit.to_static(full_graph=True)) == pytest.approx(trained(lambda f: f), rel=1e-5)


def test_state_that_does_not_fit_changes_nothing():
    def stepped(outputs):
        layer = nn.Linear(2, outputs)
        optimizer = gl.optimizer.Adam(parameters=layer.parameters())
        layer(gl.ones([2])).backward()
        optimizer.step()
        return optimizer

    optimizer = stepped(3)
    before = [value.tolist() for value in optimizer.state_dict().values()]
    saved = {key: value * 2 for key, value in stepped(3).state_dict().items()}
    saved.popitem()
    with pytest.raises(ValueError, match="the saved state has no .*beta2_pow_acc_0"):
        optimizer.set_state_dict(saved)
    with pytest.raises(ValueError, match=r"has shape \[2, 4\], but \[2, 3\] is needed"):
        optimizer.set_state_dict(stepped(4).state_dict())
    assert [value.tolist() for value in optimizer.state_dict().values()] == before


def test_a_parameter_that_has_changed_its_shape():
    param = nn.Parameter(gl.ones([2]))
    optimizer = gl.optimizer.Momentum(parameters=[param])
    param.data = gl.ones([5])
    param.sum().backward()
    with pytest.raises(ValueError, match="has changed its shape"):
        optimizer.step()


@pytest.mark.parametrize(
    "options, message",
    [
        (lambda p: {}, "parameters must be a list"),
        (lambda p: {"parameters": p, "beta1": 1.0}, "beta1 must be at least 0 and below 1"),
        (lambda p: {"parameters": p, "learning_rate": "0.1"}, "must be a number or an LRScheduler"),
        (lambda p: {"parameters": [{"params": p, "lr": 0.1}]}, "has no setting 'lr'"),
        (lambda p: {"parameters": [{"params": p}, {"params": p}]}, "more than one"),
    ],
)
def test_bad_optimizer_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gl.optimizer.Adam(**options(nn.Linear(1, 1).parameters()))
