"""Gradients: of eager tensors, of converted and loaded programs, and inside a traced training step."""

from typing import Any

from ..tensor.core import Tensor
from . import hooks, passes, stored
from .modes import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from .passes import backward, grad

__all__ = [
    "PyLayer",
    "PyLayerContext",
    "backward",
    "enable_grad",
    "grad",
    "is_grad_enabled",
    "no_grad",
    "set_grad_enabled",
]

for _name, _method in {
    "backward": passes.tensor_backward,
    "grad": property(stored.get_grad, stored.set_grad),
    "gradient": stored.gradient,
    "clear_grad": stored.clear_grad,
    "clear_gradient": stored.clear_grad,
    "register_hook": hooks.register_hook,
    "retain_grads": hooks.retain_grads,
    "is_leaf": property(hooks.is_leaf),
}.items():
    setattr(Tensor, _name, _method)


def __getattr__(name: str) -> Any:
    if name not in ("PyLayer", "PyLayerContext"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import py_layer  # it loads the rules, which most processes never need

    return getattr(py_layer, name)
