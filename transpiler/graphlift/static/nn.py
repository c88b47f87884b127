"""Branches and loops as functions. Eagerly and under `to_static` they are plain `if` and `while`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, Block, Value
from graphlift_runtime.storage import leaves, map_leaves

from ..conversion import converted
from ..interop.loops import loop
from ..tensor.core import as_tensor, context, wrap
from ..tensor.core.recorder import user_location
from .program import in_dynamic_mode

Branch = Callable[[], Any] | None


@converted
def cond(
    pred: Any, true_fn: Branch = None, false_fn: Branch = None, name: Any = None, return_names: Any = None
) -> Any:
    """`true_fn() if pred else false_fn()`."""
    if not in_dynamic_mode():
        return _record_cond(pred, true_fn, false_fn)
    if pred:
        return None if true_fn is None else true_fn()
    return None if false_fn is None else false_fn()


@converted
def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: Any = None,
) -> list[Any]:
    """`loop_vars = body(*loop_vars)` for as long as `cond(*loop_vars)` holds."""
    state = list(loop_vars)
    if not in_dynamic_mode():
        return _record_loop(cond, body, state)
    while cond(*state):
        state = _next_state(body(*state), len(state))
    return state


@converted
def _next_state(given: Any, count: int) -> list[Any]:
    state = list(given) if isinstance(given, list | tuple) else [given]
    if len(state) != count:
        raise ValueError(f"the body of a loop over {count} values gives {len(state)}")
    return state


def _record_cond(pred: Any, true_fn: Branch, false_fn: Branch) -> Any:
    builder = context.recorder.builder
    test = _test(pred)
    blocks, results = (Block(), Block()), []
    for block, function in zip(blocks, (true_fn, false_fn)):
        with builder.inside(block):
            results.append(function() if function else None)
            block.results = _values(results[-1])
    _check_alike(results[0], results[1], "the two sides of a branch give")
    builder.location = user_location()
    return _refilled(results[0], builder.cond(test, *blocks))


def _record_loop(cond: Callable[..., Any], body: Callable[..., Any], state: list[Any]) -> list[Any]:
    builder = context.recorder.builder

    def trip(*carried: Value) -> list[Value]:
        after = _next_state(body(*_refilled(state, carried)), len(state))
        _check_alike(state, after, "a loop takes and gives")
        results = [_test(cond(*after)), *_values(after)]
        builder.location = user_location()
        return results

    return _refilled(state, loop(builder, _test(cond(*state)), _values(state), trip))


def _test(pred: Any) -> Value:
    return context.recorder.emit(ops.Reshape(()), as_tensor(pred, BOOL)._present()._data)


def _values(tree: Any) -> list[Value]:
    return [as_tensor(leaf)._present()._data for _, leaf in leaves(tree) if leaf is not None]


def _refilled(tree: Any, values: Sequence[Value]) -> Any:
    remaining = iter(values)
    return map_leaves(tree, lambda leaf: None if leaf is None else wrap(next(remaining)))


def _check_alike(a: Any, b: Any, subject: str) -> None:
    first, second = ([path for path, leaf in leaves(tree) if leaf is not None] for tree in (a, b))
    if first != second:
        raise ValueError(f"{subject} values that are nested differently")
