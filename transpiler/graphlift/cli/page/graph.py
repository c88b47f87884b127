"""A Program as rows: the edges, then the op, then the source line that made it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphlift_runtime import ops
from graphlift_runtime.errors import Location
from graphlift_runtime.ir import Block, Node, Printer, Program, Value, fields_of
from graphlift_runtime.ir.printer import format_attribute

from ..summary import counted
from .lanes import Lanes
from .markup import Markup, tag


class Graph:
    """Constants and weights get no rows: they are shown where they are used."""

    def __init__(self, program: Program, source: dict[tuple[str, int], str]) -> None:
        self._program, self._source = program, source
        self._weights = set(program.weights)
        self._printer = Printer()
        self._location: Location | None = None

    def render(self) -> Markup:
        return tag(
            "div", self._block(self._program.body, self._program.inputs, "input", "return"), kind="graph"
        )

    def _block(self, block: Block, params: Sequence[Value], opening: str, closing: str) -> Markup:
        nodes = [node for node in block.nodes if not isinstance(node.op, ops.Constant)]
        made = [[param] for param in params] + [list(node.outputs) for node in nodes]
        row_of = {value: row for row, values in enumerate(made) for value in values}
        read: list[list[Value]] = [[] for _ in params] + [_reads(node) for node in nodes] + [block.results]
        lanes = Lanes([{row_of[value] for value in values if value in row_of} for values in read])

        rows = [self._row("div", lanes.row(row), opening, [param], []) for row, param in enumerate(params)]
        rows += [self._node(node, lanes, row) for row, node in enumerate(nodes, start=len(params))]
        rows.append(self._row("div", lanes.row(len(made)), closing, [], self._operands(block.results)))
        return tag("div", *rows, kind="block")

    def _node(self, node: Node, lanes: Lanes, row: int) -> Markup:
        details = self._operands(node.inputs)
        attributes = ", ".join(f"{key}={format_attribute(item)}" for key, item in fields_of(node.op).items())
        if not node.blocks:
            details += [tag("span", attributes, kind="attributes")] if attributes else []
            return self._row("div", lanes.row(row), node.op.name, node.outputs, details, node.location)
        size = counted(sum(1 for block in node.blocks for _ in block.walk()), "op")
        details.insert(0, tag("span", f"({size})", kind="count"))
        heading = self._row("summary", lanes.row(row), node.op.name, node.outputs, details, node.location)
        is_loop = isinstance(node.op, ops.While)
        parts: list[Markup] = []
        for label, block in zip(["each trip"] if is_loop else ["if true", "if false"], node.blocks):
            parts.append(tag("div", tag("div", label, kind="op label"), self._source_line(None), kind="row"))
            parts.append(self._block(block, block.params, "carried", "continue_if" if is_loop else "yield"))
        self._location = None
        body = tag("div", lanes.below(row), tag("div", *parts, kind="blocks"), kind="unfolded")
        return tag("details", heading, body, kind=node.op.name, open="")

    def _row(
        self,
        element: str,
        edges: Markup,
        name: str,
        results: Sequence[Value],
        details: list[Markup],
        location: Location | None = None,
    ) -> Markup:
        declared = [
            tag("span", self._value(value), tag("span", f" {value.type}", kind="type"), kind="result")
            for value in results
        ]
        words = [tag("b", name), *details, *(["\N{RIGHTWARDS ARROW}"] if declared else []), *declared]
        text = tag("div", *[part for word in words for part in (word, " ")], kind="op")
        return tag(element, edges, text, self._source_line(location), kind="row")

    def _operands(self, values: Iterable[Value]) -> list[Markup]:
        return [self._value(value) for value in values]

    def _value(self, value: Value) -> Markup:
        if value.node and isinstance(value.node.op, ops.Constant):
            return tag("span", format_attribute(value.node.op.value), kind="constant", title=value.type)
        if value in self._weights:
            return tag("span", str(value.name), kind="weight", title=value.type)
        return tag("span", self._printer.name(value), kind="value", title=value.type)

    def _source_line(self, location: Location | None) -> Markup:
        if location is None or location == self._location:
            return tag("div", kind="source")
        self._location = location
        text = self._source.get(location[:2], "").strip()
        place = tag("span", location.short, kind="place")
        return tag("div", place, tag("span", text), kind="source first", title=f"in {location.function}")


def _reads(node: Node) -> list[Value]:
    return [*node.inputs, *(value for block in node.blocks for value in block.free_values())]
