"""`einsum`, as transposes and matrix products."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from graphlift_runtime.ir import equal

from .api import public
from .axes import reshaped
from .core import Tensor, promote, require
from .diagonals import diagonal
from .linalg import grouped, matmul

SUBSCRIPTS = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


class Term(NamedTuple):
    """A tensor, with a label for each axis. Under `...` an axis is labelled by its distance from the end."""

    tensor: Tensor
    labels: list[Any]

    def axes(self, labels: list[Any]) -> list[int]:
        return [self.labels.index(label) for label in labels]

    def sizes(self, labels: list[Any]) -> list[Any]:
        return [self.tensor.dims[axis] for axis in self.axes(labels)]


def _labels(subscripts: str, hidden: int) -> list[Any]:
    if not SUBSCRIPTS.fullmatch(subscripts):
        raise ValueError(f"einsum: '{subscripts}' is not letters with at most one '...'")
    before, dots, after = subscripts.partition("...")
    return [*before, *range(-hidden if dots else 0, 0), *after]


def _parse(equation: str, operands: list[Tensor]) -> tuple[list[Term], list[Any]]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    if len(given := left.split(",")) != len(operands):
        raise ValueError(f"einsum: '{equation}' needs {len(given)} operands, not {len(operands)}")
    hidden = [x.ndim - len(subscripts.replace("...", "")) for x, subscripts in zip(operands, given)]
    terms = [Term(x, _labels(subscripts, count)) for x, subscripts, count in zip(operands, given, hidden)]
    for term, subscripts in zip(terms, given):
        if len(term.labels) != term.tensor.ndim:
            raise ValueError(f"einsum: '{subscripts}' does not fit the shape {list(term.tensor.dims)}")
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    wanted = _labels(right, max(hidden))
    if len(set(wanted)) < len(wanted) or not {label for term in terms for label in term.labels} >= set(
        wanted
    ):
        raise ValueError(f"einsum: each result label of '{equation}' must come once, and from an operand")
    return terms, wanted


def _simplified(term: Term) -> Term:
    """Without repeated labels, and without axes of size 1, which broadcast."""
    x, labels = term
    for label in dict.fromkeys(labels):
        while len(axes := [axis for axis, each in enumerate(labels) if each == label]) > 1:
            x = diagonal(x, 0, *axes[:2])
            labels = [*(each for axis, each in enumerate(labels) if axis not in axes[:2]), label]
    kept = [axis for axis, size in enumerate(x.dims) if size != 1]
    return Term(reshaped(x, [x.dims[axis] for axis in kept]), [labels[axis] for axis in kept])


def _summed(term: Term, needed: set[Any]) -> Term:
    x, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return Term(x.sum(axes, x.np_dtype), [label for label in labels if label in needed]) if axes else term


def _contracted(a: Term, b: Term, needed: set[Any]) -> Term:
    a, b = _summed(a, needed | {*b.labels}), _summed(b, needed | {*a.labels})
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label not in needed]
    rows, columns = ([label for label in x.labels if label not in y.labels] for x, y in ((a, b), (b, a)))
    left = grouped(a.tensor, *[[axis] for axis in a.axes(batch)], a.axes(rows), a.axes(inner))
    right = grouped(b.tensor, *[[axis] for axis in b.axes(batch)], b.axes(inner), b.axes(columns))
    for label, *sizes in zip(inner, a.sizes(inner), b.sizes(inner)):
        require(equal(*sizes), f"einsum: the label '{label}' has the sizes {sizes[0]} and {sizes[1]}")
    product = matmul(left, right) if inner else left * right
    return Term(
        reshaped(product, [*product.dims[:-2], *a.sizes(rows), *b.sizes(columns)]), batch + rows + columns
    )


@public
def einsum(equation: str, *operands: Any) -> Tensor:
    given = operands[0] if len(operands) == 1 and isinstance(operands[0], list | tuple) else operands
    terms, wanted = _parse(equation, promote(*given))
    result, *waiting = map(_simplified, terms)
    while waiting:
        # Taking a term that shares a label keeps outer products for last.
        other = waiting.pop(
            max(range(len(waiting)), key=lambda at: len({*waiting[at].labels} & {*result.labels}))
        )
        result = _contracted(result, other, {*wanted, *(label for term in waiting for label in term.labels)})
    result = _summed(result, {*wanted})
    return grouped(
        result.tensor, *[result.axes([label]) if label in result.labels else [] for label in wanted]
    )
