"""Recognises the chains of ops that one kernel can do better."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from graphlift_runtime import ops
from graphlift_runtime.ir import Block, Node, Op, Value, dims, symbols_in
from graphlift_runtime.native.dense.channels_last import FEW_CHANNELS
from graphlift_runtime.native.dense.formula import Formula
from graphlift_runtime.native.loops.arithmetic import FUNCTIONS
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.optimize import constant_of

# For each value, the nodes of its own block that use it, at any depth. None stands for the block's results.
Readers: TypeAlias = dict[Value, set[Node | None]]
_MOST_TRACED_DEPTH = 12


class Chain(NamedTuple):
    """A formula of the result of `source` and of some `operands`."""

    source: Node
    formula: Formula
    operands: list[Value]


def readers_in(block: Block) -> Readers:
    readers: Readers = {value: set() for node in block.nodes for value in node.outputs}
    uses: list[tuple[Value, Node | None]] = [(value, None) for value in block.results]
    for node in block.nodes:
        uses += [(value, node) for value in node.inputs]
        uses += [(value, node) for nested in node.blocks for value in nested.free_values()]
    for value, reader in uses:
        readers.get(value, set()).add(reader)
    return readers


def chain_before(
    reader: Node, kind: type[Op], readers: Readers, operands: Sequence[Value] = ()
) -> Chain | None:
    """The elementwise ops from an op of `kind` to the first operand of `reader`, if they serve nothing else.

    Their operands are numbered on from those given.
    """
    result, outside = reader.inputs[0], list(operands)
    nodes: list[Node] = []
    seen: set[Node] = set()

    def follows(value: Value, depth: int) -> bool:
        node = value.node
        if not node or value.shape != result.shape or depth > _MOST_TRACED_DEPTH:
            return False
        if node not in seen:
            seen.add(node)
            is_source = isinstance(node.op, kind) and not nodes
            is_step = type(node.op) in FUNCTIONS and value.dtype.kind in "fb"
            if is_source or is_step and any([follows(x, depth + 1) for x in node.inputs]):
                nodes.append(node)
        return node in nodes

    def name(value: Value) -> int | str:
        if value.node in nodes:
            return nodes.index(value.node)
        if (number := constant_of(value)) is not None and number.size == 1 and number.dtype == result.dtype:
            return number.item().hex()
        outside.append(value)
        return -len(outside)

    if not follows(result, 0) or nodes[0].outputs[0].dtype != result.dtype:
        return None
    if not all(readers[node.outputs[0]] <= {reader, *nodes} for node in nodes):
        return None
    return Chain(nodes[0], tuple((node.op, tuple(map(name, node.inputs))) for node in nodes[1:]), outside)


def scores_under(product: Node, readers: Readers) -> Chain | None:
    """The way from a matmul to the scores, if `product` takes their softmax and nothing else does."""
    weights = product.inputs[0]
    if weights.node and weights.node.op == ops.Softmax(weights.ndim - 1) and readers[weights] == {product}:
        return chain_before(weights.node, ops.Matmul, readers)
    return None


def bottleneck_under(last: Node, readers: Readers) -> tuple[Chain, Chain] | None:
    """The ways from a 1x1 convolution to a depthwise one, and from that to the 1x1 convolution `last`."""
    after = chain_before(last, ops.Conv, readers) if _is_pointwise(last) else None
    before = after and chain_before(after.source, ops.Conv, readers, after.operands)
    if not (after and before and _is_pointwise(before.source)):
        return None
    filters = after.source.inputs[1]
    is_depthwise = filters.shape[:2] == (after.source.op.groups, 1)
    is_per_channel = all(x.type.size == dims.product(x.shape[-3:-2]) for x in before.operands)
    return (before, after) if is_depthwise and is_per_channel else None


def _is_pointwise(conv: Node) -> bool:
    filters = conv.inputs[1]
    is_plain = conv.op == ops.Conv((1, 1), ((0, 0), (0, 0)), (1, 1))
    return (
        is_plain and filters.shape[2:] == (1, 1) and not symbols_in(filters.shape) and 0 not in filters.shape
    )


def is_transposed(x: Value) -> bool:
    """Whether `x` is a view whose last axis was not the last."""
    while x.node and isinstance(x.node.op, ops.Slice | ops.Expand | ops.Conform):
        x = x.node.inputs[0]
    return bool(x.node and isinstance(x.node.op, ops.Transpose) and x.node.op.order[-1] != x.ndim - 1)


def product_under(fold: Node, readers: Readers) -> Node | None:
    """The `[channels * window, depth] @ [batch, depth, positions]` that `fold` adds up, if there is one."""
    chain = [fold]
    for kind in (ops.Transpose, ops.Reshape, ops.Matmul):
        value = chain[-1].inputs[0]
        if not value.node or readers[value] != {chain[-1]} or not isinstance(value.node.op, kind):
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
