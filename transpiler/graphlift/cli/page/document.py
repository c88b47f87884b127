"""The page round the graphs: headings, tables, and the style and script, inlined."""

from __future__ import annotations

from importlib import resources

from graphlift_runtime.storage import Model

from ..summary import Rows, counted, input_rows, output_rows, totals, weight_rows
from .graph import Graph
from .markup import Markup, tag


def render_page(model: Model, title: str) -> str:
    sections = [tag("header", tag("h1", title), tag("p", totals(model)))]
    for name, method in model.methods.items():
        tables = [_card("Inputs", input_rows(method)), _card("Outputs", output_rows(method))]
        buttons = [tag("button", f"{verb} all", data_open=verb == "Unfold") for verb in ("Fold", "Unfold")]
        has_blocks = any(node.blocks for node in method.program.body.nodes)
        heading = tag("div", tag("h3", "Graph"), *(buttons if has_blocks else ()), kind="bar")
        graph = tag("div", heading, Graph(method.program, model.source).render(), kind="card")
        sections.append(tag("section", tag("h2", name), tag("div", *tables, kind="cards"), graph))
    if model.weights:
        weights = _card(counted(len(model.weights), "tensor"), weight_rows(model))
        sections.append(tag("section", tag("h2", "Weights"), weights))
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", title),
        tag("style", _asset("page.css")),
    )
    body = tag("body", *sections, tag("script", _asset("page.js")))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _card(heading: str, rows: Rows) -> Markup:
    table = tag("table", *[tag("tr", *[tag("td", cell) for cell in row]) for row in rows])
    return tag("div", tag("h3", heading), table, kind="card")


def _asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath(name).read_text(encoding="utf-8"))
