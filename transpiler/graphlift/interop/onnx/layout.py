"""Ops that make tensors or rearrange their elements."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from graphlift_runtime import ops
from graphlift_runtime.ir import FLOAT32, INT64, Node, Shape, dims

from .graph import Wire
from .table import Translator, maps

SEED_BITS = 24


@maps(ops.Constant)
def constant(g: Translator, node: Node) -> Wire:
    return g.constant(node.op.value)


@maps(ops.Iota)
def iota(g: Translator, node: Node) -> Wire:
    return g.iota(node.op.size)


@maps(ops.DimValue)
def dim_value(g: Translator, node: Node) -> Wire:
    g.check_fits(node.op.dim)
    return g.scalar(node.op.dim)


@maps(ops.Bind)
def bind(g: Translator, node: Node, x: Wire) -> Wire:
    if node.defines and node.op.low is not None:
        g.check(x >= node.op.low, f"a size must be at least {node.op.low}")
    return x


@maps(ops.Seed)
def seed(g: Translator, node: Node) -> Wire:
    halves = [g.wire("random", FLOAT32) for _ in range(2)]
    for half in halves:
        g.add("RandomUniform", [], [half], dtype=TensorProto.FLOAT, high=2.0**SEED_BITS, shape=[1])
    return g.reshape(halves[0].to(INT64) * 2**SEED_BITS + halves[1].to(INT64), ())


@maps(ops.Reshape, widens=False)
def reshape(g: Translator, node: Node, x: Wire) -> Wire:
    before, after = node.inputs[0].shape, node.op.shape
    if len(before) != len(after) and [dim for dim in after if dim != 1] == list(before):
        return g.op("Unsqueeze", x, g.ints(axis for axis, dim in enumerate(after) if dim == 1))
    return g.reshape(x, after)


@maps(ops.Transpose, widens=False)
def transpose(g: Translator, node: Node, x: Wire) -> Wire:
    return g.op("Transpose", x, perm=node.op.order)


@maps(ops.Expand, widens=False)
def expand(g: Translator, node: Node, x: Wire) -> Wire:
    return g.expand(x, node.op.shape)


@maps(ops.Concat, widens=False)
def concat(g: Translator, node: Node, *parts: Wire) -> Wire:
    return g.op("Concat", *parts, axis=node.op.axis)


def padded(g: Translator, x: Wire, pads: Any, fill: Any) -> Wire:
    return g.op("Pad", x, g.sizes([pair[side] for side in (0, 1) for pair in pads]), fill)


@maps(ops.Pad)
def pad(g: Translator, node: Node, x: Wire, fill: Wire) -> Wire:
    return padded(g, x, node.op.pads, fill)


def _window_positions(g: Translator, op: Any, space: Shape, windows: Shape) -> Wire:
    """For each element of `windows`, which is `[*counts, *size]`, its position in the flattened `space`."""
    positions = g.constant(np.zeros((), INT64))
    for axis, (count, step) in enumerate(zip(windows, (*op.strides, *op.dilations))):
        apart = step * dims.product(space[axis % len(space) + 1 :])
        positions += g.reshape(g.iota(count) * g.size(apart), (count, *[1] * (len(windows) - axis - 1)))
    return positions


@maps(ops.Windows, widens=False)
def windows(g: Translator, node: Node, x: Wire) -> Wire:
    shape, lead = node.inputs[0].shape, node.inputs[0].ndim - len(node.op.size)
    positions = _window_positions(g, node.op, shape[lead:], node.outputs[0].shape[lead:])
    return g.op("Gather", g.reshape(x, (*shape[:lead], dims.product(shape[lead:]))), positions, axis=lead)


@maps(ops.Fold)
def fold(g: Translator, node: Node, x: Wire) -> Wire:
    space, shape = node.op.shape, node.inputs[0].shape
    lead, windows = shape[: -2 * len(space)], shape[-2 * len(space) :]
    flat = (dims.product(lead), dims.product(windows))
    positions = g.expand(g.reshape(_window_positions(g, node.op, space, windows), flat[1:]), flat)
    zeros = g.expand(g.constant(0, x.dtype), (flat[0], dims.product(space)))
    total = g.op("ScatterElements", zeros, positions, g.reshape(x, flat), axis=1, reduction="add")
    return g.reshape(total, node.outputs[0].shape)
