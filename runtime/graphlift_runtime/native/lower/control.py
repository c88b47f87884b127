"""Branches, loops and checks."""

from __future__ import annotations

from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, Node, TensorType, Value
from graphlift_runtime.native.loops.steps import Branch, Loop
from graphlift_runtime.native.lower.blocks import Lowering
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.tensor import Tensor


@rule(ops.Cond)
def _cond(cx: Lowering, node: Node, released: dict[Value, Any], test: Tensor) -> list[Any]:
    written = {
        inner.inputs[0] for block in node.blocks for inner in block.walk() if isinstance(inner.op, ops.Write)
    }
    for value, tensor in released.items():
        if value in written and tensor.as_stored:
            cx.detach(tensor.load.buffer)
    types = [value.type for value in node.outputs]
    bodies = [cx.body(block, released, types) for block in node.blocks]
    outputs, results = cx.ports(node.outputs, node.defines)
    cx.steps.append(Branch(test.expr, bodies, outputs, location=node.location))
    return results


@rule(ops.While)
def _while(cx: Lowering, node: Node, released: dict[Value, Any], *first: Any) -> list[Any]:
    (block,) = node.blocks
    state = [Value(TensorType(BOOL, ())), *block.params]
    types = [value.type for value in state]
    initial = cx.handed(first, types)
    params, carried = cx.ports(state, block.defines)
    cx.outer |= released
    body = cx.body(block, dict(zip(block.params, carried[1:])), types, block.defines)
    outputs, results = cx.ports(node.outputs, node.defines)
    cx.steps.append(Loop(initial, params, body, outputs, location=node.location))
    return results


@rule(ops.Check)
def _check(cx: Context, node: Node, holds: Tensor) -> tuple[()]:
    cx.guard(holds.expr, lambda: node.op.message)
    return ()


@rule(ops.Require)
def _require(cx: Context, node: Node) -> tuple[()]:
    return ()
