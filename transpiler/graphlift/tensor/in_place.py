"""The functions and methods whose names end in `_`: they put their result in their first argument."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from graphlift_runtime import ops

from . import diagonals, gather, random, search, special, stat  # noqa: F401 (they fill FUNCTIONS)
from .api import FUNCTIONS, with_shared_keywords
from .axes import expanded
from .core import Tensor, apply, as_tensor, assign, cast, context, present, root_of, setting, to_dtype, wrap
from .core.dispatch import touch
from .core.operands import CATEGORIES
from .creation import full_like

Function = Callable[..., Tensor]

SAME_TYPE = """
    abs acos acosh add addmm asin asinh atan atanh baddbmm bitwise_and bitwise_invert bitwise_left_shift
    bitwise_not bitwise_or bitwise_right_shift bitwise_xor ceil clamp clip copysign cos cosh cumprod cumsum
    digamma div divide equal erf erfinv exp expm1 floor floor_divide floor_mod frac gammaln greater_equal
    greater_than hypot index_add index_fill index_put ldexp lerp less less_equal less_than lgamma log log10
    log1p log2 logical_and logical_not logical_or logical_xor logit masked_fill masked_scatter mod mul
    multiply nan_to_num neg not_equal pow put_along_axis reciprocal remainder renorm round rsqrt scale scatter
    scatter_add sigmoid sin sinc sinh sqrt square sub subtract tan tanh tril triu trunc
""".split()
NEW_SHAPE = ["flatten", "reshape", "squeeze", "t", "transpose", "unsqueeze"]
VIEW_FIELDS = ("_data", "_origin", "_stop_gradient", "_parent", "_step", "_contiguous", "_detached")


def store(x: Tensor, value: Tensor) -> Tensor:
    """Put `value` in `x`, which keeps its shape and dtype."""
    if CATEGORIES[value.np_dtype.kind] > CATEGORIES[x.np_dtype.kind]:
        raise TypeError(f"a result of {value.np_dtype} cannot be written into a tensor of {x.np_dtype}")
    assign(x, cast(value if value.dims == x.dims else apply(ops.Conform(x.dims), value), x.np_dtype))
    return x


def _storing(function: Function) -> Function:
    return lambda x, *args, **keywords: store(x, function(x, *args, **keywords))


def _reshaping(function: Function) -> Function:
    def reshape_in_place(x: Tensor, *args: Any, **keywords: Any) -> Tensor:
        recorder = context.recorder
        cell = recorder.stand_in(x) if recorder else present(x)
        if cell._root is None:
            assign(cell, function(cell, *args, **keywords))
        else:
            # The view moves one step down, under a twin of itself. A trace could not undo that
            # for a view from outside the present branch or loop.
            if recorder and cell._data.node not in recorder.builder.block.nodes:
                recorder.refuse("unsupported", "a view from outside this block is reshaped in place.")
            if recorder:
                recorder.will_write(cell._root)
            twin = wrap(None)
            vars(twin).update(vars(cell))
            result = function(twin, *args, **keywords)
            if result._root is None:
                raise ValueError("this view is not contiguous, so it cannot take that shape in place")
            for field in VIEW_FIELDS:
                setattr(cell, field, getattr(result, field))
            touch(cell._root)
        cell._reshaped_at = root_of(cell)._version
        return x

    return reshape_in_place


def _filling(function: Function) -> Function:
    """The old values play no part, so a parameter may be filled outside `no_grad`."""

    @functools.wraps(function)
    def fill(x: Tensor, *args: Any, **keywords: Any) -> Tensor:
        value = cast(function(x, *args, **keywords), x.np_dtype)
        is_leaf = not x.stop_gradient and present(x)._origin is None
        with setting(grad_enabled=context.grad_enabled and not is_leaf):
            return store(x, value)

    return fill


def _zero(x: Tensor) -> Tensor:
    return full_like(x, 0)


def _fill(x: Tensor, value: Any) -> Tensor:
    return full_like(x, value)


def _copy(x: Tensor, other: Any, blocking: bool = True, non_blocking: bool = False) -> Tensor:
    return expanded(as_tensor(other), x.dims)


def _uniform(x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0) -> Tensor:
    return random.uniform(x.dims, x.np_dtype, min, max, seed)


def _normal(x: Tensor, mean: Any = 0.0, std: Any = 1.0) -> Tensor:
    return random.randn_like(x) * std + mean


def _log_normal(x: Tensor, mean: float = 1.0, std: float = 2.0) -> Tensor:
    return _normal(x, mean, std).exp()


def _bernoulli(x: Tensor, p: Any = 0.5) -> Tensor:
    return random.bernoulli(x, p)


def _exponential(x: Tensor, lam: float = 1.0) -> Tensor:
    return random.standard_exponential(x.dims, x.np_dtype) / lam


def _cauchy(x: Tensor, loc: float = 0, scale: float = 1) -> Tensor:
    return ((random.rand_like(x) - 0.5) * math.pi).tan() * scale + loc


def where_(condition: Tensor, x: Tensor, y: Any) -> Tensor:
    return store(x, search.where(condition, x, y))


def cast_(x: Tensor, dtype: Any) -> Tensor:
    if present(x)._root is not None:
        raise ValueError("a view cannot change its dtype in place; use astype")
    assign(x, cast(x, to_dtype(dtype)))
    return x


def increment(x: Tensor, value: float = 1.0) -> Tensor:
    return store(x, x + as_tensor(value, x.np_dtype))


_FILLS: list[Function] = [
    _zero,
    _fill,
    _copy,
    _uniform,
    _normal,
    _log_normal,
    _bernoulli,
    _exponential,
    _cauchy,
]
METHODS = {f"{fill.__name__[1:]}_": _filling(with_shared_keywords(fill)) for fill in _FILLS}
METHODS["fill_diagonal_"] = _storing(with_shared_keywords(diagonals.fill_diagonal))

FUNCTIONS.update({f"{name}_": _storing(FUNCTIONS[name]) for name in SAME_TYPE})
FUNCTIONS.update({f"{name}_": _reshaping(FUNCTIONS[name]) for name in NEW_SHAPE})
FUNCTIONS.update({f.__name__: with_shared_keywords(f) for f in (where_, cast_, increment)})
FUNCTIONS.update({name: METHODS[name] for name in ("bernoulli_", "cauchy_", "log_normal_", "normal_")})
