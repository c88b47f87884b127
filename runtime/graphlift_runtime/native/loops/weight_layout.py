"""Weights that are reduced along short rows are transposed once, when they are bound.

Each lane of a vector then carries a whole reduction, and no row ends by combining lanes.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from graphlift_runtime.native.loops.expr import Buffer, Expr, Load, Position, rewriter
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.loops.nest import Nest
from graphlift_runtime.native.loops.steps import Body, bodies_of

_LONGEST_ROW, _FEWEST_ROWS, _LARGEST = 256, 8, 1 << 18
_ALIGNED_ELEMENTS = 16


class Transposed(NamedTuple):
    """The transpose of `source` as a row-major matrix of `columns` columns, with rows `pitch` apart."""

    source: Buffer
    columns: int
    pitch: int


def transpose_weights(body: Body, bound: Collection[Buffer], copies: dict[Transposed, Buffer]) -> None:
    """`bound` buffers are the same on every call. The transposes that the steps now read go in `copies`."""
    for position, step in enumerate(body.steps):
        for nested in bodies_of(step):
            transpose_weights(nested, bound, copies)
        if isinstance(step, Nest) and step.reduced == {len(step.shape) - 1} and len(step.shape) > 1:
            body.steps[position] = _transposed(step, bound, copies)


def _transposed(nest: Nest, bound: Collection[Buffer], copies: dict[Transposed, Buffer]) -> Nest:
    *outer, rows, columns = nest.shape
    if not isinstance(rows, int) or not isinstance(columns, int):
        return nest
    matrix = Layout(0, (*[0] * len(outer), columns, 1))

    def is_matrix(load: Load) -> bool:
        return load.buffer in bound and (load.layout, load.buffer.size) == (matrix, rows * columns)

    def change(leaf: Load | Position) -> Expr:
        if not isinstance(leaf, Load) or not is_matrix(leaf):
            return leaf
        pitch = rows + -rows % _ALIGNED_ELEMENTS
        copy = copies.setdefault(Transposed(leaf.buffer, columns, pitch), Buffer(leaf.dtype, columns * pitch))
        return Load(copy, Layout(0, (*matrix.strides[:-2], 1, pitch)))

    runs_down = all(not a.args and (is_matrix(a) or a.layout.strides[-2] in (0, 1)) for a in nest.accesses)
    pays = columns <= _LONGEST_ROW and rows >= _FEWEST_ROWS and rows * columns <= _LARGEST
    return nest.rewritten(rewriter(change)) if runs_down and pays else nest
