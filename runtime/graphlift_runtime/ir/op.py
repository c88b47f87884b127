"""What every op defines, and what its type rule may ask for."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from .dims import Dim, Poly, Symbol, broadcast
from .relations import Relation, Requirement, equal
from .types import Shape

# `emit(op, *operands)` gives the result: a Value while building, or an array while computing.
Emit: TypeAlias = Callable[..., Any]
OPS: dict[str, type[Op]] = {}


class Effect(enum.IntEnum):
    NONE = 0
    RAISES = 1  # may fail on some data: never dropped or run early, though a repeat is redundant
    OBSERVED = 2  # each run counts


class Inference:
    """Collects what one type rule leaves to run time: fresh symbols, requirements and broadcasts."""

    def __init__(self, new_symbol: Callable[[int | None], Symbol]) -> None:
        self._new_symbol = new_symbol
        self.defines: list[Symbol] = []
        self.requires: list[Requirement] = []
        self.expansions: dict[int, Shape] = {}

    def fresh(self, low: int | None = 0) -> Poly:
        self.defines.append(self._new_symbol(low))
        return self.defines[-1].dim

    def require(
        self, relation: Relation, message: str, *details: Any, error: type[Exception] = ValueError
    ) -> None:
        """Raise now if `relation` cannot hold; if that is unknown, have it checked at run time."""
        if verdict := relation.decide():
            return
        requirement = Requirement(relation, message, details)
        if verdict is False:
            raise error(requirement.describe())
        self.requires.append(requirement)

    def same(self, a: Dim, b: Dim, message: str, *details: Any) -> Dim:
        """Require that two dims are equal, and give the simpler one."""
        if a != b:
            self.require(equal(a, b), message, *details)
        return b if isinstance(b, int) else a

    def stretch(self, position: int, shape: Shape, target: Shape, kept: Shape = ()) -> None:
        """Broadcast the operand of shape `shape + kept` to `target + kept`.

        Ops stretch only dims that are literally 1. Where a dim might be 1 at run time, the builder
        puts an `expand` in front, so that no other op has to know.
        """
        pairs = list(zip(shape, target[len(target) - len(shape) :]))
        if len(shape) > len(target) or any(
            isinstance(a, int) and isinstance(b, int) and a not in (1, b) for a, b in pairs
        ):
            raise ValueError(f"cannot broadcast shape {list(shape)} to {list(target)}")
        if any(a != 1 and a != b for a, b in pairs):
            self.expansions[position] = (*(1 if a == 1 else b for a, b in pairs), *kept)

    def broadcast(self, *operands: Shape, first: int = 0, keep: int = 0) -> Shape:
        """The common shape of the operands from position `first`, less their last `keep` axes."""
        shapes = [shape[: len(shape) - keep] for shape in operands]
        if len(set(shapes)) == 1:
            return shapes[0]
        rank = max(map(len, shapes))
        columns = list(zip(*[(1,) * (rank - len(shape)) + shape for shape in shapes]))
        if any(len({dim for dim in column if isinstance(dim, int)} - {1}) > 1 for column in columns):
            listed = " and ".join(str(list(shape)) for shape in operands)
            raise ValueError(f"shapes {listed} cannot be broadcast together")
        target = tuple(broadcast(*column) for column in columns)
        for position, (shape, whole) in enumerate(zip(shapes, operands), start=first):
            self.stretch(position, shape, target, whole[len(shape) :])
        return target


class Op:
    """An operation and its attributes. Subclasses are dataclasses, named in snake case.

    `infer` rejects every operand type and attribute that `kernel` cannot take, so a backend may
    trust the types of a Program, even one read from a file.
    """

    __slots__ = ()
    name: ClassVar[str]
    infer: Callable[..., Any]  # (Inference, *operand types) -> a type, or a tuple of them
    kernel: Callable[..., Any]  # (*arrays) -> an array (it may be a view), or a tuple of them

    # Optional. (emit, *operands) -> the result, in simpler ops.
    decompose: Callable[..., Any]
    # Optional. (*object arrays of dims) -> the result's dims, for tensors that carry data.
    infer_data: Callable[..., Any]
    # Optional. Like `kernel`, but it overwrites its first operand, which must be dead.
    update: Callable[..., Any]

    def __init_subclass__(cls, abstract: bool = False) -> None:
        cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if not abstract and cls.__module__.startswith("graphlift_runtime.ops."):
            OPS[cls.name] = cls

    def effect(self, *operands: Any) -> Effect:
        return Effect.NONE
