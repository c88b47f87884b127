"""Builds HTML in which every plain string is escaped, so that a model's text stays text."""

from __future__ import annotations

import html


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, /, *children: str, **attributes: object) -> Markup:
    """`kind` sets the class, and `_` in an attribute's name stands for `-`."""
    rendered = "".join(
        f' {"class" if key == "kind" else key.replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else html.escape(child) for child in children)
    return Markup(f"<{name}{rendered}>{inner}</{name}>")
