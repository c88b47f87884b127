"""How each runner makes a training step: forward, cross entropy, backward and the optimizer's update.

A training workload's models give logits, and its last input holds the labels. `OPTIMIZER` is "Adam",
"AdamW" or "Momentum".
"""

from functools import partial
from types import SimpleNamespace

from runners import THREADS, Deployment, has_convolutions, paddle_feed, torch_feed, torch_twin

RATE, MOMENTUM, BETAS, EPSILON, DECAY = 1e-4, 0.9, (0.9, 0.999), 1e-8, 0.01


def paddle_step(case, convert_model=False, convert_step=False, **options):
    import paddle

    model = case.build("paddle_model")
    model.train()
    optimizer = getattr(paddle.optimizer, case.module.OPTIMIZER)(RATE, parameters=model.parameters())
    if convert_model:
        model = paddle.jit.to_static(model, full_graph=True)

    def step(*batch):
        logits = model(*batch[:-1])
        loss = paddle.nn.functional.cross_entropy(logits, batch[-1])
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    return Deployment(
        paddle.jit.to_static(step, full_graph=True, **options) if convert_step else step, paddle_feed
    )


def graphlift(case, **options):
    yield "default", partial(paddle_step, case, **options)


def paddle_native(case, **options):
    import paddle

    for onednn, threads in ((False, THREADS), (False, 1), (True, THREADS)):
        paddle.set_flags({"FLAGS_use_onednn": onednn})
        paddle.base.core.set_num_threads(threads)
        yield f"threads={threads}" + ",onednn" * onednn, partial(paddle_step, case, **options)


def torch_step(case, channels_last=False, compiled=False):
    import torch

    model = torch_twin(case, channels_last).train().requires_grad_()
    if case.module.OPTIMIZER == "Momentum":
        optimizer = torch.optim.SGD(model.parameters(), RATE, MOMENTUM, fused=True)
    else:
        optimizer = getattr(torch.optim, case.module.OPTIMIZER)(model.parameters(), RATE, fused=True)

    def loss_of(*batch):
        return torch.nn.functional.cross_entropy(model(*batch[:-1]).flatten(0, -2), batch[-1].flatten())

    loss_of = torch.compile(loss_of, dynamic=False) if compiled else loss_of

    def step(*batch):
        loss = loss_of(*batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return Deployment(step, torch_feed)


def torch_eager(case):
    import torch

    for channels_last in (False, True)[: 1 + has_convolutions(case)]:
        for threads in (THREADS, 1):
            torch.set_num_threads(threads)
            label = "channels_last" if channels_last else "plain"
            yield f"{label},threads={threads}", partial(torch_step, case, channels_last)


def torch_compile(case):
    import torch

    torch.compiler.reset()
    torch.set_num_threads(THREADS)
    with torch._inductor.config.patch(freezing=False):
        yield "default", partial(torch_step, case, has_convolutions(case), compiled=True)


def jax_step(case, **options):
    """One jitted function that takes over the buffers of the weights and the optimizer's state."""
    import jax
    import jax.numpy as jnp

    kind = case.module.OPTIMIZER

    def loss_of(w, batch):
        logits, statistics = case.module.jax_forward(w, SimpleNamespace(**case.dims), *batch[:-1])
        picked = jnp.take_along_axis(jax.nn.log_softmax(logits), batch[-1][..., None], -1)
        return -picked.mean(), statistics

    def update(param, grad, mean, square, count):
        if kind == "Momentum":
            mean = MOMENTUM * mean + grad
            return param - RATE * mean, mean, square
        mean, square = BETAS[0] * mean + (1 - BETAS[0]) * grad, BETAS[1] * square + (1 - BETAS[1]) * grad**2
        move = mean / (1 - BETAS[0] ** count) / (jnp.sqrt(square / (1 - BETAS[1] ** count)) + EPSILON)
        return param - RATE * (move + DECAY * param if kind == "AdamW" else move), mean, square

    @partial(jax.jit, donate_argnums=0, compiler_options=options)
    def advance(state, batch):
        slots, count = state[0], state[1] + 1
        w = {name: slot[0] for name, slot in slots.items()}
        (loss, statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(w, batch)
        slots = {name: update(w[name], grads[name], *slot[1:], count) for name, slot in slots.items()}
        slots |= {name: (value, *slots[name][1:]) for name, value in statistics.items()}
        return (slots, count), loss

    first = {name: (jnp.array(w), jnp.zeros(w.shape), jnp.zeros(w.shape)) for name, w in case.weights.items()}
    state = (first, jnp.zeros(()))

    def step(*batch):
        nonlocal state
        state, loss = advance(state, batch)
        return loss.block_until_ready()

    return Deployment(step, lambda arrays: jax.block_until_ready([jax.device_put(a) for a in arrays]))


def jax_jit(case):
    wide = {"xla_cpu_prefer_vector_width": 512}
    yield "default", partial(jax_step, case)
    yield "wide", partial(jax_step, case, **wide)
    yield "wide,no-library", partial(jax_step, case, **wide, xla_cpu_experimental_ynn_fusion_type="")


TRAINERS = {
    "graphlift": partial(graphlift, convert_step=True),
    "graphlift-numpy": partial(graphlift, convert_step=True, backend="numpy"),
    "graphlift-eager": graphlift,
    "paddle-eager": paddle_native,
    "paddle-static": partial(paddle_native, convert_model=True),
    "torch-eager": torch_eager,
    "torch-compile": torch_compile,
    "jax-jit": jax_jit,
}
