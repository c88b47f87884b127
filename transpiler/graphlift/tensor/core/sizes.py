"""Sizes as tensor functions take them: ints, Numbers, symbolic dims or integer tensors."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from graphlift_runtime.ir import Dim, Poly, Relation, Shape

from .context import context
from .number import Number, as_dim, number
from .tensor import Tensor


def to_dim(size: Any) -> Dim:
    """A size for an op's attributes. While recording it may stay symbolic."""
    if type(size) is int or isinstance(size, Poly):
        return size
    if isinstance(size, Tensor):
        if size.np_dtype.kind not in "iub":
            raise TypeError(f"a tensor of {size.np_dtype} cannot be an index or a size")
        size = size.item()
    if isinstance(size, np.ndarray):
        size = size.item()
    return as_dim(size) if isinstance(size, Number) else operator.index(size)


def to_dims(sizes: Any) -> Shape:
    """A shape, given as a sequence of sizes, a tensor of them, or one size."""
    if isinstance(sizes, list | tuple | range):
        return tuple([size if type(size) is int else to_dim(size) for size in sizes])
    if isinstance(sizes, Tensor | np.ndarray) and sizes.ndim:
        return tuple([to_dim(size) for size in sizes])
    return (to_dim(sizes),)


def to_number(x: Any) -> Any:
    """What users see of a dim or a one-element tensor: a plain number, or a Number while recording."""
    return x.item() if isinstance(x, Tensor) else Number(x) if isinstance(x, Poly) else x


def fixed(x: Any) -> Any:
    """The plain value of an argument that must be constant, such as an axis or a stride.

    If it is symbolic, the trace is specialised to its present value, or else refused.
    """
    if isinstance(x, list | tuple):
        return [fixed(item) for item in x]
    if isinstance(x, Tensor) and x.ndim:
        return fixed(x.tolist())
    x = to_number(x)
    return context.recorder.pin(x) if isinstance(x, Number) else x


def holds(relation: Relation) -> bool:
    """The outcome of a test on sizes, for code that has to branch on it. See `fixed`."""
    verdict = relation.decide()
    return bool(number(relation)) if verdict is None else verdict


def presumed(relation: Relation, outcome: bool, message: str) -> bool:
    """Like `holds`, but where no guard can settle the test, the program checks that it gives `outcome`."""
    if (verdict := relation.decide()) is not None:
        return verdict
    if not isinstance(settled := context.recorder.decide(number(relation)), Number):
        return settled
    require(relation if outcome else relation.negated(), message)
    return outcome


def require(relation: Relation, message: str, error: type[Exception] = ValueError) -> None:
    """Raise `error` unless `relation` holds: now if that is certain, else when the program runs."""
    verdict = relation.decide()
    if verdict is None:
        context.recorder.check(number(relation), message, error)
    elif not verdict:
        raise error(message)
