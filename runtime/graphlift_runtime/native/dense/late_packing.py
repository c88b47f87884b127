"""An operand that is packed on every call for one product is packed by that product's own threads."""

from __future__ import annotations

from graphlift_runtime.ir import Block, Node
from graphlift_runtime.native.dense.matmul import PackedMatmul, PackingMatmul
from graphlift_runtime.native.dense.patterns import readers_in
from graphlift_runtime.native.launch.layouts import Pack
from graphlift_runtime.native.loops.layout import estimate

# With more rows, several blocks of them would each pack the same panel.
_MOST_ROWS = 600


def pack_in_products(block: Block) -> None:
    """Edits `block`. Weights and what was hoisted out of it are packed elsewhere, and stay so."""
    readers, absorbed = readers_in(block), set[Node]()
    for node in block.nodes:
        for nested in node.blocks:
            pack_in_products(nested)
        if isinstance(node.op, PackedMatmul) and estimate(node.op.shape[-2]) <= _MOST_ROWS:
            left, packed = node.inputs
            if readers.get(packed) == {node} and packed.node and isinstance(packed.node.op, Pack):
                absorbed.add(packed.node)
                node.op, node.inputs = PackingMatmul(node.op.shape), (left, *packed.node.inputs)
    block.nodes = [node for node in block.nodes if node not in absorbed]
