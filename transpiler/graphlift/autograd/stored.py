"""The gradient that a tensor stores, eagerly and while a training step is traced."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift_runtime import ops

from ..tensor.core import Tensor, apply, assign, constant, context, setting
from ..tensor.core.tape import CLEARED


def stored_grad(tensor: Tensor) -> Any:
    """A tensor, `None`, or `CLEARED`."""
    return context.recorder.grad_of(tensor) if context.recorder else tensor._grad


def store_grad(tensor: Tensor, grad: Any) -> None:
    if context.recorder:
        context.recorder.set_grad(tensor, grad)
    else:
        tensor._grad = grad


def get_grad(tensor: Tensor) -> Tensor | None:
    """What backward passes have added up for this tensor, or `None` before the first."""
    if (grad := stored_grad(tensor)) is CLEARED:
        grad = apply(ops.Expand(tensor.dims), constant(np.zeros((), tensor.np_dtype)))
        store_grad(tensor, grad)
    return grad


def set_grad(tensor: Tensor, grad: Tensor | None) -> None:
    if grad is not None and not isinstance(grad, Tensor):
        raise TypeError(f"a gradient must be a Tensor or None, not {type(grad).__name__}")
    if grad is not None and (grad.dims, grad.np_dtype) != (tensor.dims, tensor.np_dtype):
        raise ValueError(
            f"a gradient of {grad.np_dtype}{list(grad.dims)} does not fit "
            f"a tensor of {tensor.np_dtype}{list(tensor.dims)}"
        )
    store_grad(tensor, grad)


def clear_grad(tensor: Tensor, set_to_zero: bool = True) -> None:
    """Make the gradient zeros, or `None`. A tensor that has none yet keeps `None`."""
    if stored_grad(tensor) is not None:
        store_grad(tensor, CLEARED if set_to_zero else None)


def accumulate(tensor: Tensor, grad: Tensor) -> None:
    total = stored_grad(tensor)
    with setting(grad_enabled=False):
        if total is None or total is CLEARED:
            store_grad(tensor, own_copy(grad))
        else:
            assign(total, total + grad)


def own_copy(grad: Tensor) -> Tensor:
    """A tensor that may be written to: one gradient often reaches several tensors."""
    return apply(ops.Conform(grad.dims), grad)


def gradient(tensor: Tensor) -> Any:
    """The gradient as an array, or `None`."""
    grad = get_grad(tensor)
    return None if grad is None else grad.numpy()
