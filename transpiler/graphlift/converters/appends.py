"""`history.append(x)` on an outside list that the function does not otherwise look at.

Such a list grows with each call, so a guard on its contents would never hold twice. The appends are
replayed after the run instead. If the list is read after all, the trace starts again without this.
"""

from __future__ import annotations

from typing import Any

from ..tracing.outside import BLIND_APPENDS
from ..tracing.structure import is_constant
from ..tracing.tracer import Tracer
from ..tracing.values import Pending
from .attributes import get_attr, unread_attribute
from .base import converter, type_of
from .text import report, report_last


@converter(lambda value, name: value.append)
def append_to_name(tracer: Tracer, value: Any, name: str) -> Any:
    return _blind_append(tracer, value) or get_attr(tracer.settle(value, f"`{name}`"), "append")


@converter(lambda obj, name: getattr(obj, name).append)
def append_to_attr(tracer: Tracer, obj: Any, name: str) -> Any:
    return _blind_append(tracer, unread_attribute(tracer, obj, name)) or get_attr(
        get_attr(obj, name), "append"
    )


def _blind_append(tracer: Tracer, pending: Any) -> Any:
    is_unread = isinstance(pending, Pending) and type(pending.real) is list and not pending.fetched
    if not is_unread or BLIND_APPENDS in tracer.settings.declined:
        return None
    if (target := tracer.outside.unread_list(pending.real, pending.source)) is None:
        return None
    tracer.gambles.append(BLIND_APPENDS)

    def append(value: Any) -> None:
        if not tracer.regions:
            report_last(tracer, list.append, target, value)
        elif _is_immutable(value):
            report(tracer, list.append, target, value)
        else:
            pending.get()

    return append


def _is_immutable(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_immutable, value))
    return is_constant(value) or type_of(value) in (bool, int, float, str)
