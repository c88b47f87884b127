"""Makes Parameters, and describes how they start and are trained."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..conversion import eager_only
from ..tensor.core import Tensor, fixed, setting
from ..tensor.parameter import Parameter
from .initializer import Constant, Initializer, XavierUniform, global_initializers

_counters: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)


def unique_name(prefix: str) -> str:
    return f"{prefix}_{next(_counters[prefix])}"


@dataclass(eq=False)
class ParamAttr:
    name: str | None = None
    initializer: Any = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    @staticmethod
    def _to_attr(given: Any) -> Any:
        """A ParamAttr for each short form: None, a bool, a name, an initializer. False stays False."""
        if given is None or given is True:
            return ParamAttr()
        if given is False or isinstance(given, ParamAttr):
            return given
        if isinstance(given, list | tuple):
            return [ParamAttr._to_attr(item) for item in given]
        if isinstance(given, str):
            return ParamAttr(name=given)
        if isinstance(given, Initializer):
            return ParamAttr(initializer=given)
        raise TypeError(f"expected a ParamAttr, a name, an initializer or a bool, not {type(given).__name__}")


def new_parameter(
    owner: str, shape: Sequence[int], dtype: Any, attr: Any, is_bias: bool, default_initializer: Any
) -> Parameter | None:
    attr = ParamAttr._to_attr(attr)
    if attr is False:
        return None
    sizes = [int(size) for size in fixed(shape)]
    if min(sizes, default=0) < 0:
        raise ValueError(f"a parameter cannot have shape {sizes}")
    parameter: Any = Parameter(sizes, dtype)
    initializer = (
        attr.initializer or global_initializers["bias" if is_bias else "weight"] or default_initializer
    )
    with setting(recorder=None):  # in static mode too, a parameter gets its values at once
        (initializer or (Constant() if is_bias else XavierUniform()))(parameter)
    parameter.name = attr.name or unique_name(f"{owner}.{'b' if is_bias else 'w'}")
    parameter.trainable = attr.trainable
    parameter.optimize_attr = {"learning_rate": attr.learning_rate}
    parameter.regularizer, parameter.need_clip = attr.regularizer, attr.need_clip
    return parameter


@eager_only
def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Any:
    attr = ParamAttr(name) if attr is None else attr
    return new_parameter(unique_name("create_parameter"), shape, dtype, attr, is_bias, default_initializer)


Tensor.create_parameter = create_parameter  # type: ignore[attr-defined]
