"""NumPy on arrays whose values are in the graph. Whatever is not here needs the values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift_runtime.ir import DTYPES

from ..tensor.core import Number, Tensor, as_tensor, cast, root_of
from ..tracing.tracer import Tracer
from ..tracing.values import Array

# NumPy's name -> the tensor method that computes the same.
REDUCTIONS = {name: name for name in ("sum", "prod", "mean", "max", "min", "any", "all", "argmax", "argmin")}
REDUCTIONS |= {"amax": "max", "amin": "min"}
ELEMENTWISE = {
    name: name for name in "sqrt exp log tanh sin cos floor ceil sign isnan isinf isfinite".split()
}
ELEMENTWISE |= {"absolute": "abs", "maximum": "maximum", "minimum": "minimum", "negative": "neg"}


def is_setting(tracer: Tracer, x: Any) -> bool:
    """An outside array that is no argument is taken to stay the same, so NumPy itself works on it."""
    return isinstance(x, Array) and x in tracer.outside and id(x.tensor) not in tracer.outside.arguments


def _sample(x: Any) -> Any:
    """A value from which NumPy derives the same dtype as from `x`."""
    if isinstance(x, Array):
        return np.ones((1,) * x.tensor.ndim, x.tensor.np_dtype)
    return x.kind(1) if isinstance(x, Number) else np.ones(1, x.dtype) if isinstance(x, np.ndarray) else x


def _result(tensor: Tensor, dtype: Any = None) -> Array:
    return Array(tensor if dtype is None else cast(tensor, dtype), is_scalar=not tensor.ndim)


def _tensor(x: Any, dtype: np.dtype) -> Tensor:
    return as_tensor(x.tensor if isinstance(x, Array) else x, dtype)


def _is_operand(x: Any) -> bool:
    is_plain = isinstance(x, np.ndarray | np.generic) and x.dtype in DTYPES
    return is_plain or isinstance(x, Array | Number | bool | int | float)


def _elementwise(tracer: Tracer, plain: Callable[..., Any], traced: Callable[..., Any], operands: Any) -> Any:
    is_traced = any(isinstance(x, Array) and not is_setting(tracer, x) for x in operands)
    if not is_traced or not all(map(_is_operand, operands)):
        return plain(*[x if isinstance(x, Tensor) else tracer.concrete(x) for x in operands])
    samples = list(map(_sample, operands))
    with np.errstate(all="ignore"):
        dtype = plain(*samples).dtype
    common = np.result_type(*samples) if dtype.kind == "b" else dtype
    return _result(traced(*[_tensor(x, common) for x in operands]), dtype)


def operate(tracer: Tracer, name: str, *operands: Any) -> Any:
    """A unary or binary operator, with at least one Array among the operands."""
    function = getattr(operator, f"__{name}__")
    if any(isinstance(x, Tensor) for x in operands):
        return function(*[x.tensor if isinstance(x, Array) else x for x in operands])
    if name in ("floordiv", "mod", "matmul", "pow"):  # these fail, or do not, in ways of NumPy's own
        return function(*map(tracer.concrete, operands))
    return _elementwise(tracer, function, function, operands)


def update(tracer: Tracer, array: Array, value: Array) -> Array:
    """The write of an augmented assignment."""
    if array.is_scalar:
        return value
    _expect_own(tracer, array)
    if not isinstance(value, Array) or not np.can_cast(
        value.tensor.np_dtype, array.tensor.np_dtype, "same_kind"
    ):
        tracer.refuse("needs-value", "this update of a NumPy array cannot be traced.")
    array.tensor[...] = value.tensor
    return array


def _expect_own(tracer: Tracer, array: Array) -> None:
    root = root_of(array.tensor)
    if root in tracer.outside:
        tracer.refuse(
            "unsupported", f"the NumPy array `{tracer.outside.source(root).label}` is written in place."
        )


def _key(tracer: Tracer, key: Any) -> Any:
    parts = [
        part.tensor if isinstance(part, Array) else part
        for part in (key if isinstance(key, tuple) else (key,))
    ]
    picks = [
        part
        for part in parts
        if isinstance(part, list | np.ndarray | Tensor) and np.ndim(_sample_index(part))
    ]
    if picks and len(parts) > 1:
        tracer.refuse("needs-value", "this mix of NumPy indices cannot be traced.")
    return tuple(parts)


def _sample_index(part: Any) -> Any:
    return np.ones((1,) * part.ndim) if isinstance(part, Tensor) else [0] if isinstance(part, list) else part


def get_item(tracer: Tracer, array: Array, key: Any) -> Any:
    if is_setting(tracer, array) and not isinstance(key, Number | Array | Tensor):
        return tracer.concrete(array)[tracer.concrete(key)]
    picked = array.tensor[_key(tracer, key)]
    return Array(picked) if picked.ndim else _result(picked.clone())


def set_item(tracer: Tracer, array: Array, key: Any, value: Any) -> None:
    _expect_own(tracer, array)
    array.tensor[_key(tracer, key)] = _tensor(value, array.tensor.np_dtype)


def reduce(tracer: Tracer, name: str, array: Array, axis: Any = None, *more: Any, **options: Any) -> Any:
    if more or set(options) - {"keepdims"} or is_setting(tracer, array):
        return getattr(np, name)(tracer.concrete(array), axis, *more, **options)
    dtype = getattr(np, name)(_sample(array)).dtype
    x = cast(array.tensor, dtype) if name in ("sum", "prod", "mean", "any", "all") else array.tensor
    return _result(getattr(x, REDUCTIONS[name])(axis=axis, keepdim=options.get("keepdims", False)), dtype)


def attribute(tracer: Tracer, array: Array, name: str) -> Any:
    tensor = array.tensor
    match name:
        case "shape":
            return tuple(tensor.shape)
        case "dtype":
            return tensor.np_dtype
        case "ndim" | "size":
            return getattr(tensor, name)
    if not is_setting(tracer, array):
        if name in REDUCTIONS:
            return functools.partial(reduce, tracer, name, array)
        if name in METHODS:
            return functools.partial(METHODS[name], array)
    return getattr(tracer.concrete(array), name)


def _reshape(array: Array, *shape: Any) -> Array:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], list | tuple) else shape
    if any(isinstance(size, int) and size == 0 for size in sizes):  # in Paddle, 0 copies a size
        raise NotImplementedError("a traced NumPy array cannot be reshaped to an empty one")
    return Array(array.tensor.reshape(list(sizes)))


METHODS: dict[str, Callable[..., Any]] = {
    "item": lambda array, *position: array.tensor.item(*position),
    "tolist": lambda array: array.tensor.tolist(),
    "astype": lambda array, dtype: Array(cast(array.tensor, np.dtype(dtype)).clone(), array.is_scalar),
    "copy": lambda array: Array(array.tensor.clone(), array.is_scalar),
    "flatten": lambda array: Array(array.tensor.reshape([-1]).clone()),
    "reshape": _reshape,
}


def call(tracer: Tracer, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """A NumPy function on tensors, Arrays or Numbers; `NotImplemented` if it needs their values."""
    name, first = function.__name__, arguments[0] if arguments else None
    if isinstance(first, Tensor):
        first = tracer.array(first) if name in ("array", "asarray") else None
    elif (
        isinstance(first, list | tuple) and first and all(isinstance(x, Number | int | float) for x in first)
    ):
        if name in ("array", "asarray", *REDUCTIONS) and any(isinstance(x, Number) for x in first):
            first = Array(as_tensor(first, np.result_type(*map(_sample, first))))
    if isinstance(first, Array) and name in REDUCTIONS:
        return reduce(tracer, name, first, *arguments[1:], **keywords)
    if isinstance(first, Array) and name in ("array", "asarray") and len(arguments) + len(keywords) <= 2:
        dtype = [*arguments[1:], keywords.get("dtype")][0]
        if not is_setting(tracer, first) and set(keywords) <= {"dtype"}:
            result = first.tensor if dtype is None else cast(first.tensor, np.dtype(dtype))
            return first if name == "asarray" and result is first.tensor else Array(result.clone())
    if name in ELEMENTWISE and not keywords and any(isinstance(x, Array) for x in arguments):
        return _elementwise(
            tracer, function, lambda x, *rest: getattr(x, ELEMENTWISE[name])(*rest), arguments
        )
    return NotImplemented
