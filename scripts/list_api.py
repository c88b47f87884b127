"""Bring the list of names at the end of `docs/api.md` up to date: `python scripts/list_api.py`."""

from __future__ import annotations

import functools
import textwrap
from pathlib import Path

import graphlift

MANUAL = Path(__file__).parents[1] / "docs" / "api.md"
HEADING = "## Names\n"
OWNERS = """
    paddle paddle.Tensor paddle.linalg paddle.fft paddle.signal paddle.nn paddle.nn.functional
    paddle.nn.initializer paddle.nn.utils paddle.vision.ops paddle.autograd paddle.optimizer
    paddle.optimizer.lr paddle.regularizer paddle.io paddle.distribution
""".split()


def names_of(owner: str) -> list[str]:
    """Its public names, less submodules and what a module only imports for its own use."""
    source = functools.reduce(getattr, owner.split(".")[1:], graphlift)
    if hasattr(source, "__all__"):
        return sorted(source.__all__)
    names = [name for name in dir(source) if not name.startswith("_") and name != "annotations"]
    if source is graphlift.Tensor:
        return [name for name in names if name not in ("dims", "np_dtype")]
    members = {name: getattr(source, name) for name in names}
    home = source.__name__
    is_package = hasattr(source, "__path__")
    return [
        name
        for name, member in members.items()
        if not isinstance(member, type(graphlift))
        and (
            source is graphlift
            or getattr(member, "__module__", "").startswith("graphlift" if is_package else home)
        )
    ]


def updated_manual() -> str:
    sections, functions = [], set(names_of("paddle"))
    for owner in OWNERS:
        names, note = names_of(owner), ""
        if owner == "paddle.Tensor":
            names = [name for name in names if name not in functions]
            note = "Each function above that takes a tensor first is also a method. Besides those:\n\n"
        listed = textwrap.fill(", ".join(f"`{name}`" for name in names), 110)
        sections.append(f"\n### {owner}\n\n{note}{listed}\n")
    return MANUAL.read_text("utf-8").partition(HEADING)[0] + HEADING + "".join(sections)


if __name__ == "__main__":
    MANUAL.write_text(updated_manual(), "utf-8")
