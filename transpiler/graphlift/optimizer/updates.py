"""Each optimizer's arithmetic, once, as a pure function of tensors, and the one way to apply it.

A rule takes a parameter, its gradient, the rate and its state, then its settings by name. It gives the
new parameter and the new state. Numeric settings arrive as tensors, so changing one compiles nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift_runtime.backends import Run, compile_program
from graphlift_runtime.ir import FLOAT32, FLOAT64, TensorType

from .. import conversion
from ..tensor.core import Recorder, Tensor, as_tensor, assign, cast, context, present, setting, wrap

Rule = Callable[..., tuple[Tensor, ...]]


def _flushed(x: Tensor) -> Tensor:
    """An average that decays would end among the subnormal numbers, which CPUs are very slow at."""
    return x.masked_fill(x.abs() < float(np.finfo(x.np_dtype).tiny) * 2**10, 0.0)


def _averaged(average: Tensor, keep: Tensor, new: Tensor) -> Tensor:
    return _flushed(keep * average + (1 - keep) * new)


def sgd(param: Tensor, grad: Tensor, rate: Tensor) -> tuple[Tensor, ...]:
    return (param - rate * grad,)


def momentum(
    param: Tensor, grad: Tensor, rate: Tensor, velocity: Tensor, *, momentum: Tensor, use_nesterov: bool
) -> tuple[Tensor, ...]:
    velocity = _flushed(momentum * velocity + grad)
    return param - rate * (grad + momentum * velocity if use_nesterov else velocity), velocity


def adam(
    param: Tensor,
    grad: Tensor,
    rate: Tensor,
    mean: Tensor,
    square: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    *peak: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    decay: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """With a `peak` in its state this is AMSGrad, and with a `decay` it is AdamW."""
    if decay is not None:
        param = param * (1 - rate * decay)
    mean, square = _averaged(mean, beta1, grad), _averaged(square, beta2, grad * grad)
    peak = tuple(before.maximum(square) for before in peak)
    correction = (1 - beta2_power).sqrt()
    scale = (peak[0] if peak else square).sqrt() + epsilon * correction
    param = param - rate * correction / (1 - beta1_power) * (mean / scale)
    return param, mean, square, _flushed(beta1_power * beta1), _flushed(beta2_power * beta2), *peak


def adamax(
    param: Tensor,
    grad: Tensor,
    rate: Tensor,
    mean: Tensor,
    peak: Tensor,
    beta1_power: Tensor,
    *,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
) -> tuple[Tensor, ...]:
    mean, peak = _averaged(mean, beta1, grad), grad.abs().maximum(beta2 * peak + epsilon)
    return param - rate / (1 - beta1_power) * (mean / peak), mean, peak, _flushed(beta1_power * beta1)


def rmsprop(
    param: Tensor,
    grad: Tensor,
    rate: Tensor,
    velocity: Tensor,
    square: Tensor,
    mean: Tensor,
    *,
    rho: Tensor,
    epsilon: Tensor,
    momentum: Tensor,
    centered: bool,
) -> tuple[Tensor, ...]:
    spread = square = _averaged(square, rho, grad * grad)
    if centered:
        mean = _averaged(mean, rho, grad)
        spread = square - mean * mean
    velocity = _flushed(momentum * velocity + rate * grad / (spread + epsilon).sqrt())
    return param - velocity, velocity, square, mean


def adagrad(
    param: Tensor, grad: Tensor, rate: Tensor, total: Tensor, *, epsilon: Tensor
) -> tuple[Tensor, ...]:
    total = total + grad * grad
    return param - rate * grad / (total.sqrt() + epsilon), total


def adadelta(
    param: Tensor, grad: Tensor, rate: Tensor, square: Tensor, moved: Tensor, *, rho: Tensor, epsilon: Tensor
) -> tuple[Tensor, ...]:
    square = _averaged(square, rho, grad * grad)
    move = ((moved + epsilon) / (square + epsilon)).sqrt() * grad
    return param - rate * move, square, _averaged(moved, rho, move * move)


def _updated(rule: Rule, operands: Sequence[Tensor], settings: dict[str, Any]) -> list[Tensor]:
    """The rule's results, after the settings that all optimizers share have been applied."""
    dtype = np.promote_types(operands[0].np_dtype, FLOAT32)
    param, grad, rate, *state = [cast(x, dtype) for x in operands]
    settings = {name: x if type(x) is bool else as_tensor(x, dtype) for name, x in settings.items()}
    rate = rate * settings.pop("rate_scale")
    if "rescale_grad" in settings:
        grad = grad * settings.pop("rescale_grad")
    if "l1" in settings:
        grad = grad + settings.pop("l1") * param.sign()
    if "l2" in settings:
        grad = grad + settings.pop("l2") * param
    results = rule(param, grad, rate, *state, **settings)
    return [
        cast(new.reshape(old.dims), old.np_dtype) for new, old in zip(results, (operands[0], *operands[3:]))
    ]


@functools.cache
def _compiled(
    rule: Rule, layouts: tuple[tuple[np.dtype, bool], ...], flags: tuple[tuple[str, Any], ...]
) -> Run:
    """One fused loop for parameters of every shape. It takes flat operands, then the numeric settings.

    `layouts` has each operand's dtype and whether it is as long as the parameter, rather than one element.
    `flags` has each setting's name, with its value if that is a bool.
    """
    recorder = Recorder(rule.__name__)
    builder = recorder.builder
    length = builder.symbol(name="length").dim
    operands = [wrap(builder.input(TensorType(dtype, (length if whole else 1,)))) for dtype, whole in layouts]
    with setting(recorder=recorder):
        numbers = wrap(builder.input(TensorType(FLOAT64, (len(flags),))))
        settings = {name: numbers[at] if flag is None else flag for at, (name, flag) in enumerate(flags)}
        results = _updated(rule, operands, settings)
    return compile_program(builder.finish([x._data for x in results])).bind(())


@conversion.unconverted
def update(
    rule: Rule, param: Tensor, grad: Tensor, rate: Tensor, state: Sequence[Tensor], settings: dict[str, Any]
) -> None:
    """Apply a rule in place: inside the Program being recorded, or else as one compiled loop."""
    operands, targets = (param, grad, rate, *state), (param, *state)
    if param.np_dtype.kind != "f":
        raise TypeError(f"an optimizer cannot update a parameter of {param.np_dtype}")
    if context.recorder:
        results = _updated(rule, operands, settings)
    else:
        arrays = [present(x)._data for x in operands]
        if any(array.shape != param.dims and array.size != 1 for array in arrays):
            raise ValueError(f"the parameter {param.name} has changed its shape since its optimizer was made")
        layouts = tuple([(array.dtype, array.size != 1) for array in arrays])
        flags = tuple([(name, x if type(x) is bool else None) for name, x in settings.items()])
        numbers = np.array([float(x) for x in settings.values()])
        flat = _compiled(rule, layouts, flags)(*[array.ravel() for array in arrays], numbers)
        results = [wrap(new.reshape(old._data.shape)) for new, old in zip(flat, targets)]
    for target, result in zip(targets, results):
        assign(target, result)
