"""What a trace did to the outside, as steps that do it again after each run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..tensor.core import Tensor, assign, setting, wrap
from ..tensor.core.dispatch import touch
from .guards import cell_contents
from .outside import Input, Shadow, Variable
from .plans import Outcome, Plan, Planner
from .structure import is_unchanged, same_constant, take_apart
from .values import items_of

if TYPE_CHECKING:
    from .tracer import Tracer


class Effect(NamedTuple):
    """`commit(*values)`, with a value from each plan. All values are made before anything is committed."""

    commit: Callable[..., None]
    plans: tuple[Plan, ...]


def changed_variables(tracer: Tracer) -> list[Variable]:
    def has_changed(variable: Variable) -> bool:
        now, initial = cell_contents(variable.cell), variable.initial
        return now is not initial and not (initial.fetched and same_constant(now, initial.value))

    return list(filter(has_changed, tracer.outside.variables.values()))


def changed_shadows(tracer: Tracer) -> list[Shadow]:
    return [s for s in tracer.outside.shadows.values() if not is_unchanged(s.initial, take_apart(s.copy))]


def plan_writes(tracer: Tracer, planner: Planner) -> list[Input]:
    """The outside tensors that were written. Their new values are the first outputs, in the same order."""
    written = [given for given in tracer.outside.inputs.values() if given.written]
    for given in written:
        now = given.stand_in
        if given.assumed_contiguous:
            if not given.real._contiguous:
                cause = f"`{given.source.label}` is reshaped and written, but its elements are not in order."
                tracer.refuse("maybe-aliased", cause)
            tracer.guards.check(given.source, "{}._contiguous", "the elements of {} are in order")
        planner.output(now._data, not now._stop_gradient and now._origin is not None)
    return written


def plan_effects(tracer: Tracer, planner: Planner) -> list[Effect]:
    effects = []
    for variable in changed_variables(tracer):
        value: Any = cell_contents(variable.cell)
        plans = (planner.outside(variable.owner.code), planner.plan(variable.name), planner.plan(value))
        effects.append(Effect(variable.store, plans))
    effects += [_plan_refill(shadow, planner) for shadow in changed_shadows(tracer)]
    for key, given in list(tracer.outside.inputs.items()):
        now = given.stand_in
        if key in tracer.gradients and now._grad is not given.real._grad:
            effects.append(
                Effect(setattr, (planner.plan(now), planner.plan("_grad"), planner.plan(now._grad)))
            )
        if (
            isinstance(given.real, Tensor)
            and now._stop_gradient != given.real._stop_gradient
            and not now._origin
        ):
            planner.exposes_new_leaf |= not now._stop_gradient
            effects.append(
                Effect(setattr, tuple(map(planner.plan, (now, "stop_gradient", now._stop_gradient))))
            )
    return effects


def _plan_refill(shadow: Shadow, planner: Planner) -> Effect:
    target = planner.plan(shadow.copy)
    if items_of(shadow.copy):
        return Effect(list.__setitem__, (target, planner.plan(slice(None)), planner.items(shadow.copy)))
    layout, parts = take_apart(shadow.copy)  # type: ignore[misc]
    keys, values = planner.plan(layout.keys), [planner.plan(part) for part in parts]

    def contents(outcome: Outcome) -> list[Any]:
        return [value(outcome) for value in values]

    return Effect(
        lambda obj, keys, parts: layout._replace(keys=keys).fill(obj, parts), (target, keys, contents)
    )


def commit_writes(targets: Iterable[Tensor], values: Iterable[np.ndarray | Tensor]) -> None:
    """Store results: the arrays of a plain run, or the tensors of one that gradients flow through."""
    for target, value in zip(targets, values):
        if type(value) is np.ndarray and target._root is None:
            target._data, target._shared = value, False
            touch(target)
        else:
            value = value if isinstance(value, Tensor) else wrap(value)
            with setting(grad_enabled=not value._stop_gradient):
                assign(target, value)
