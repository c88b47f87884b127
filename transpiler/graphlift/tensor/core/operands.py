"""Makes tensors of Python values, and brings operands to one dtype by Paddle's rules."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, DTYPES, INT64, Poly

from .context import context
from .dispatch import apply
from .dtypes import default_dtype
from .number import Number, as_value
from .tensor import Tensor, wrap

CATEGORIES = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
SCALAR_CATEGORIES = {bool: 0, int: 1, Poly: 1, float: 2, complex: 3}


def constant(array: np.ndarray) -> Tensor:
    """A tensor that takes this array over."""
    return apply(ops.Constant(array)) if context.recorder else wrap(array)


def cast(x: Tensor, dtype: np.dtype) -> Tensor:
    """`x` in `dtype`: `x` itself if it has that dtype."""
    return x if x._data.dtype == dtype else apply(ops.Cast(dtype), x)


def _scalar_category(x: Any) -> int | None:
    if isinstance(x, np.generic):
        return CATEGORIES.get(x.dtype.kind)
    return SCALAR_CATEGORIES.get(x.kind if isinstance(x, Number) else type(x))


def _dtype_of_category(category: int) -> np.dtype:
    return (BOOL, INT64, default_dtype(), np.promote_types(default_dtype(), "c8"))[category]


def as_tensor(x: Any, dtype: np.dtype | None = None) -> Tensor:
    """A tensor for a number, an array or nested sequences; a tensor stays itself if its dtype fits.

    Python floats and lists of floats give the default dtype; NumPy values keep theirs.
    """
    if isinstance(x, Tensor):
        return x if dtype is None else cast(x, dtype)
    if isinstance(x, Number | Poly):
        x = Number(x) if isinstance(x, Poly) else x
        return wrap(as_value(x, _dtype_of_category(SCALAR_CATEGORIES[x.kind]) if dtype is None else dtype))
    if hasattr(type(x), "__graphlift_tensor__"):
        return as_tensor(x.__graphlift_tensor__(), dtype)
    if isinstance(x, list | tuple) and _holds_tensors(x):
        parts = promote(
            *[item if _scalar_category(item) is not None else as_tensor(item, dtype) for item in x]
        )
        stacked = apply(ops.Concat(0), *[apply(ops.Reshape((1, *part.dims)), part) for part in parts])
        return as_tensor(stacked, dtype)
    array = np.array(x, order="C")
    if dtype is None:
        dtype = array.dtype.newbyteorder("=")
        if dtype.kind in "fc" and not isinstance(x, np.ndarray | np.generic):
            dtype = _dtype_of_category(CATEGORIES[dtype.kind])
    if array.dtype.kind not in CATEGORIES or dtype not in DTYPES:
        raise TypeError(f"cannot make a tensor of {type(x).__name__} with dtype {array.dtype}")
    return constant(array if array.dtype == dtype else context.quietly(array.astype, dtype))


def _holds_tensors(items: Any) -> bool:
    kinds = set(map(type, items))
    if any(issubclass(kind, Tensor | Number | Poly) for kind in kinds):
        return True
    return any(issubclass(kind, list | tuple) for kind in kinds) and any(
        _holds_tensors(item) for item in items if isinstance(item, list | tuple)
    )


def result_dtype(*operands: Any) -> np.dtype:
    """The dtype in which tensors and scalars combine.

    The highest category wins (bool, integer, float, complex). Within it, tensors with axes
    decide the width, then those of rank 0, and only then the default for Python scalars.
    """
    ranked: list[tuple[int, int, Any]] = [
        (CATEGORIES[x.np_dtype.kind], 2 if x.ndim else 1, x.np_dtype)
        if isinstance(x, Tensor)
        else (_scalar_category(x) or 0, 0, None)
        for x in operands
    ]
    category, weight = max(entry[:2] for entry in ranked)
    if category == CATEGORIES["c"] and (inexact := [d for c, _, d in ranked if c >= 2 and d is not None]):
        return np.result_type("c8", *inexact)
    if not weight:
        return _dtype_of_category(category)
    return np.result_type(*[dtype for *rank, dtype in ranked if rank == [category, weight]])


def promote(*operands: Any, inexact: bool = False) -> list[Tensor]:
    """The operands as tensors of one dtype. With `inexact`, integers and bools become the default float."""
    if len(operands) == 2 and isinstance(a := operands[0], Tensor):
        b, dtype = operands[1], a._data.dtype
        if dtype.kind == "f" or (dtype.kind == "i" and not inexact):
            if isinstance(b, Tensor) and b._data.dtype == dtype:
                return [a, b]
            if (type(b) is float and dtype.itemsize > 2 and dtype.kind == "f" and abs(b) < 1e38) or (
                type(b) is int and -128 <= b < 128
            ):
                return [a, constant(np.array(b, dtype))]
    given = [
        x if isinstance(x, Tensor) or _scalar_category(x) is not None else as_tensor(x) for x in operands
    ]
    dtype = result_dtype(*given)
    if inexact and dtype.kind not in "fc":
        dtype = default_dtype()
    return [as_tensor(x, dtype) for x in given]
