"""When each value of a block is last needed."""

from __future__ import annotations

from collections.abc import Iterable

from ..ir import Block, Node, Value


def last_uses(block: Block, inherited: Iterable[Value] = ()) -> dict[Node | None, list[Value]]:
    """The values that die at each node: the block's own, and `inherited` ones that nothing else needs.

    Those that are never used die at once, under `None` if no node made them. Results do not die.
    """
    last: dict[Value, Node | None] = dict.fromkeys([*inherited, *block.params])
    for node in block.nodes:
        nested = [value for inner in node.blocks for value in inner.free_values()]
        last.update({value: node for value in (*node.inputs, *nested) if value in last})
        last.update(dict.fromkeys(node.outputs, node))
    results = set(block.results)
    deaths: dict[Node | None, list[Value]] = {node: [] for node in (None, *block.nodes)}
    for value, dies_at in last.items():
        if value not in results:
            deaths[dies_at].append(value)
    return deaths
