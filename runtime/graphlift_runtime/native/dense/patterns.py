"""Recognises the chains of ops that one kernel can do better."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from graphlift_runtime import ops
from graphlift_runtime.ir import Block, Node, Op, Value, dims
from graphlift_runtime.native.dense.attention import ADJUSTERS
from graphlift_runtime.native.dense.channels_last import FEW_CHANNELS
from graphlift_runtime.native.loops.layout import estimate


class Scores(NamedTuple):
    """`queries @ keys`, and then some ops: each with the position of the scores among its operands."""

    queries: Value
    keys: Value
    adjustments: tuple[tuple[Op, int], ...] = ()
    operands: tuple[Value, ...] = ()


def scores_under(weights: Value, private: Collection[Value]) -> Scores | None:
    """The scores that `weights` is the softmax of, if only `private` values lie between."""

    def trace(value: Value) -> Scores | None:
        node = value.node
        if not node or value not in private or (value.dtype, value.shape) != (weights.dtype, weights.shape):
            return None
        if isinstance(node.op, ops.Matmul):
            return Scores(node.inputs[0], node.inputs[1])
        for position, operand in enumerate(node.inputs if type(node.op) in ADJUSTERS else ()):
            if scores := trace(operand):
                others = node.inputs[:position] + node.inputs[position + 1 :]
                adjustments = (*scores.adjustments, (node.op, position))
                return Scores(scores.queries, scores.keys, adjustments, scores.operands + others)
        return None

    if weights.node and weights in private and weights.node.op == ops.Softmax(weights.ndim - 1):
        return trace(weights.node.inputs[0])
    return None


def used_once(block: Block) -> set[Value]:
    """The values that `block` makes and then uses exactly once."""
    uses = Counter(block.results)
    for node in block.walk():
        uses.update([*node.inputs, *(value for nested in node.blocks for value in nested.results)])
    made = {value for node in block.nodes for value in node.outputs}
    return {value for node in block.nodes for value in node.inputs if value in made and uses[value] == 1}


def is_transposed(x: Value) -> bool:
    """Whether `x` is a view whose last axis was not the last."""
    while x.node and isinstance(x.node.op, ops.Slice | ops.Expand | ops.Conform):
        x = x.node.inputs[0]
    return bool(x.node and isinstance(x.node.op, ops.Transpose) and x.node.op.order[-1] != x.ndim - 1)


def product_under(fold: Node, private: Collection[Value]) -> Node | None:
    """The `[channels * window, depth] @ [batch, depth, positions]` that `fold` adds up, if there is one."""
    chain = [fold]
    for kind in (ops.Transpose, ops.Reshape, ops.Matmul):
        value = chain[-1].inputs[0]
        if value not in private or not value.node or not isinstance(value.node.op, kind):
            return None
        chain.append(value.node)
    _, transpose, _, product = chain
    shape, middle = fold.inputs[0].shape, 2 + len(fold.op.shape)
    if transpose.op.order != (0, 1, *range(middle, 2 * middle - 2), *range(2, middle)):
        return None
    sizes = shape[1] * dims.product(shape[middle:]), dims.product(shape[2:middle])
    (filters, x), result = product.inputs, product.outputs[0]
    is_plain = dims.product(filters.shape[:-2]) == 1 and filters.shape[-1] == x.shape[-2]
    is_plain &= result.shape[-2:] == sizes and dims.product(x.shape[:-2]) == shape[0]
    return product if is_plain and estimate(shape[1]) >= FEW_CHANNELS else None


def windows_in(matrix: Value) -> tuple[Value, int] | None:
    """The windows that `matrix` is a reshape of, and how many of their axes make its rows."""
    if not (matrix.node and isinstance(matrix.node.op, ops.Reshape)):
        return None
    view = source = matrix.node.inputs[0]
    if source.node and isinstance(source.node.op, ops.Transpose):
        source = source.node.inputs[0]
    if source.node and isinstance(source.node.op, ops.Windows):
        for split in range(1, view.ndim - 1):
            is_known = all(isinstance(size, int) and size for size in view.shape[split + 1 :])
            sizes = dims.product(view.shape[:split]), dims.product(view.shape[split:])
            if is_known and matrix.shape[-2:] == sizes:
                return view, split
    return None
