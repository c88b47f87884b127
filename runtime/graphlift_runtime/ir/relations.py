"""Comparisons between dims, and the run-time requirements that ops state with them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .dims import Dim, Symbol, is_nonnegative, substitute
from .records import map_dims


@dataclass(frozen=True, slots=True)
class Relation:
    """`dim == 0`, `dim != 0` or `dim >= 0`."""

    dim: Dim
    test: Literal["==", "!=", ">="]

    def decide(self) -> bool | None:
        """Yes, no, or `None` where the answer depends on the symbols."""
        dim = self.dim
        if self.test == ">=":
            if isinstance(dim, int):
                return dim >= 0
            return True if is_nonnegative(dim) else False if is_nonnegative(-dim - 1) else None
        if isinstance(dim, int):
            return (dim == 0) == (self.test == "==")
        if is_nonnegative(dim - 1) or is_nonnegative(-dim - 1):
            return self.test == "!="
        return None

    def holds(self, values: Mapping[Symbol, Dim]) -> bool | None:
        return Relation(substitute(self.dim, values), self.test).decide()

    def negated(self) -> Relation:
        if self.test == ">=":
            return Relation(-self.dim - 1, ">=")
        return Relation(self.dim, "!=" if self.test == "==" else "==")

    def __repr__(self) -> str:
        return f"{self.dim} {self.test} 0"


def equal(a: Dim, b: Dim) -> Relation:
    return Relation(a - b, "==")


def at_most(a: Dim, b: Dim) -> Relation:
    return Relation(b - a, ">=")


@dataclass(frozen=True, slots=True)
class Requirement:
    """A relation that must hold. Each `{}` in `message` stands for a dim or a shape of `details`."""

    relation: Relation
    message: str
    details: tuple[Any, ...] = ()

    def describe(self, values: Mapping[Symbol, Dim] | None = None) -> str:
        text = self.message
        for detail in map_dims(self.details, lambda dim: substitute(dim, values or {})):
            text = text.replace("{}", str(list(detail) if isinstance(detail, tuple) else detail), 1)
        return text

    def __repr__(self) -> str:
        return repr(self.relation)
