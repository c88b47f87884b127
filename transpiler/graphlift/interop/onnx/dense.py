"""Matrix products, convolution and pooling."""

from __future__ import annotations

import math
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, FLOAT64, Node, Shape, Value, dims, symbols_in

from .graph import Wire
from .layout import padded
from .table import PATTERNS, Translator, maps

MAX_POOL_RANK = 3


@maps(ops.Matmul)
def matmul(g: Translator, node: Node, a: Wire, b: Wire) -> Wire:
    if a.dtype == FLOAT64:  # or ONNX Runtime 1.23 fuses a transposed operand into a kernel that it lacks
        a, b = (g.reshape(x, value.shape) for x, value in zip((a, b), node.inputs))
    return g.op("MatMul", a, b)


def _window_attributes(op: Any, pads: Any, window: Shape) -> dict[str, Any]:
    widths = [pair[side] for side in (0, 1) for pair in pads]
    return {"strides": op.strides, "pads": widths, "kernel_shape": window}


@maps(ops.Conv, takes=lambda op, x, filters: x.dtype != FLOAT64)
def conv(g: Translator, node: Node, x: Wire, filters: Wire, *bias: Wire) -> Wire:
    op, pads = node.op, node.op.pads
    if symbols_in(pads):
        x, pads = padded(g, x, ((0, 0), (0, 0), *pads), 0), ((0, 0),) * len(pads)
    attributes = _window_attributes(op, pads, node.inputs[1].shape[2:])
    return g.op("Conv", x, filters, *bias, dilations=op.dilations, group=op.groups, **attributes)


def _has_pool_kernel(op: ops.Pool, x: Value) -> bool:
    return set(op.dilations) == {1} and x.dtype != FLOAT64 and len(op.size) <= MAX_POOL_RANK


@maps(ops.Pool, takes=_has_pool_kernel)
def pool(g: Translator, node: Node, x: Wire) -> Wire:
    op, pads, shape = node.op, node.op.pads, node.inputs[0].shape
    lead = len(shape) - len(op.size)
    if lead != 2:
        x = g.reshape(x, (dims.product(shape[:lead]), 1, *shape[lead:]))
    if symbols_in(pads) or any(max(pair) >= size for pair, size in zip(pads, op.size)):
        x, pads = padded(g, x, ((0, 0), (0, 0), *pads), op.fill), ((0, 0),) * len(pads)
    attributes = _window_attributes(op, pads, op.size)

    def mean(x: Wire) -> Wire:
        return g.op("AveragePool", x, count_include_pad=1, **attributes)

    # ONNX Runtime's MaxPool passes NaN over, so a mean that is NaN in just those windows brings it back.
    if op.combine == "add":
        result = mean(x) * math.prod(op.size)
    elif x in g.rectified:
        result = g.op("MaxPool", x, **attributes) + g.op("Min", mean(x), 0)
    else:  # It also gives the least finite float for minus infinity. Doubling that overflows, as it should.
        result = g.op("MaxPool", x * 0.5, **attributes) * 2 + g.op("Min", mean(g.op("Relu", x)), 0)
    return result if lead == 2 else g.reshape(result, node.outputs[0].shape)


def _with_bias(g: Translator, node: Node) -> Wire | None:
    """A convolution or a product of two matrices, plus one number for each channel."""
    if not isinstance(node.op, ops.Add) or node.outputs[0].dtype != FLOAT32:
        return None
    product, bias = node.inputs
    source = product.node
    if not source or not isinstance(source.op, ops.Conv | ops.Matmul) or g.users[product] != [node]:
        return None
    channels, operands = product.shape[1], [g.wires[value] for value in source.inputs]
    if (1,) * (product.ndim - bias.ndim) + bias.shape != (1, channels, *[1] * (product.ndim - 2)):
        return None
    if isinstance(source.op, ops.Conv):
        return conv(g, source, *operands, g.reshape(g.wires[bias], (channels,)))
    return g.op("Gemm", *operands, g.wires[bias]) if product.ndim == 2 else None


PATTERNS.append(_with_bias)
