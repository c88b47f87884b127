"""Ways to watch or change a tensor's gradient during the backward pass."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from .. import conversion
from ..tensor.core import Tensor, changes

Hook = Callable[[Tensor], Tensor | None]


class HookHandle:
    def __init__(self, hooks: dict[HookHandle, Hook], hook: Hook) -> None:
        self._hooks = hooks
        hooks[self] = hook

    @conversion.eager_only
    def remove(self) -> bool:
        """Stop calling the hook. False if that was done before."""
        changes.note()
        return self._hooks.pop(self, None) is not None


@conversion.eager_only
def register_hook(tensor: Tensor, hook: Hook) -> HookHandle:
    """Call `hook` with this tensor's gradient. A tensor that it returns takes the gradient's place."""
    from .engine import meeting_point

    if tensor.stop_gradient:
        raise RuntimeError("cannot register a hook on a tensor with stop_gradient=True")
    point: Any = meeting_point(tensor)
    if isinstance(point, Tensor):
        changes.note()
        return HookHandle(vars(point).setdefault("_hooks", {}), hook)
    point.step.hooks = point.step.hooks or {}
    return HookHandle(point.step.hooks.setdefault(point.position, {}), hook)


@conversion.eager_only
def retain_grads(tensor: Tensor) -> None:
    """Have `backward` fill this tensor's `grad` though it is no leaf."""
    from .engine import meeting_point

    if not tensor.stop_gradient and not isinstance(point := meeting_point(tensor), Tensor):
        point.step.retained = {**(point.step.retained or {}), point.position: weakref.ref(tensor)}


def is_leaf(tensor: Tensor) -> bool:
    """Whether no recorded op made this tensor."""
    return tensor.stop_gradient or tensor._present()._origin is None
