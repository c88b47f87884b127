"""Finds slices that cut a tensor into pieces, as `split`, `unbind` and unrolled loops do.

The tensor's gradient is then those of the pieces joined, with no zeros to fill and add to.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Node, Value


class Tiling(NamedTuple):
    """`pieces` are in their order along `axis`."""

    whole: Value
    axis: int
    pieces: list[Node]


def tilings(nodes: Iterable[Node]) -> dict[Node, Tiling]:
    """Each tiling, under the piece that comes first among `nodes`."""
    cuts: dict[tuple[Value, int], dict[Dim, tuple[Node, Dim]]] = {}
    for node in nodes:
        if isinstance(node.op, ops.Slice):
            (whole,) = node.inputs
            spans = [entry if isinstance(entry, ops.Span) else ops.Span(entry, 1) for entry in node.op.index]
            axes = [axis for axis, span in enumerate(spans) if span != ops.Span(0, whole.shape[axis])]
            if len(axes) == 1 and (span := spans[axes[0]]).step == 1:
                cuts.setdefault((whole, axes[0]), {}).setdefault(span.start, (node, span.start + span.size))
    found = {}
    for (whole, axis), starts in cuts.items():
        in_program_order = [node for node, _ in starts.values()]
        pieces: list[Node] = []
        position: Dim = 0
        while position != whole.shape[axis] and position in starts:
            piece, position = starts.pop(position)
            pieces.append(piece)
        if pieces and position == whole.shape[axis]:
            found[min(pieces, key=in_program_order.index)] = Tiling(whole, axis, pieces)
    return found
