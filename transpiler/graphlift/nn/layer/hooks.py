"""Functions that run before and after a Layer's `forward`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .registry import Registry

if TYPE_CHECKING:
    from .layers import Layer

Hook = Callable[..., Any]
_ids = itertools.count()


class HookRemoveHelper:
    """Registers a hook, and takes it away again on `remove`."""

    def __init__(self, hooks: Registry, hook: Hook, prepend: bool = False) -> None:
        self._hooks = hooks
        # An unpickled Layer brings ids that this process has not handed out.
        self._hook_id = next(key for key in _ids if key not in hooks)
        hooks[self._hook_id] = hook
        hooks.move_to_end(self._hook_id, last=not prepend)

    def remove(self) -> None:
        self._hooks.pop(self._hook_id, None)


class WithOptions:
    """A hook that also takes the keyword arguments, or that runs even if `forward` raises."""

    def __init__(self, hook: Hook, with_kwargs: bool, always_call: bool = False) -> None:
        self.hook, self.with_kwargs, self.always_call = hook, with_kwargs, always_call

    def __call__(self, *args: Any) -> Any:
        return self.hook(*args)


def call_with_hooks(layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    pending = list(layer._forward_post_hooks.values())
    if not any([_always_runs(hook) for hook in pending]):
        return _call(layer, args, kwargs, pending)
    try:
        return _call(layer, args, kwargs, pending)
    except Exception:
        for hook in filter(_always_runs, pending):
            _call_post_hook(hook, layer, args, kwargs, None)
        raise


def _call(layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any], pending: list[Hook]) -> Any:
    """Run the pre-hooks, `forward`, and then each post-hook as it is taken off `pending`."""
    for hook in list(layer._forward_pre_hooks.values()):
        if _takes_kwargs(hook):
            replaced = hook(layer, args, kwargs)
            if replaced is not None:
                args, kwargs = replaced
        else:
            replaced = hook(layer, args)
            if replaced is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
    outputs = layer.forward(*args, **kwargs)
    while pending:
        replaced = _call_post_hook(pending.pop(0), layer, args, kwargs, outputs)
        if replaced is not None:
            outputs = replaced
    return outputs


def _call_post_hook(hook: Hook, layer: Layer, args: Any, kwargs: Any, outputs: Any) -> Any:
    return hook(layer, args, kwargs, outputs) if _takes_kwargs(hook) else hook(layer, args, outputs)


def _takes_kwargs(hook: Hook) -> bool:
    return isinstance(hook, WithOptions) and hook.with_kwargs


def _always_runs(hook: Hook) -> bool:
    return isinstance(hook, WithOptions) and hook.always_call
