"""Expressions: the value of one element, as a function of its index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlift_runtime.ir import FLOAT16, INT64, Dim, Shape
from graphlift_runtime.native.llvm import U64, Type, Value
from graphlift_runtime.native.loops.layout import Layout


@dataclass(eq=False, slots=True)
class Buffer:
    """Memory for `size` elements. Once read, it changes only under a new name: see `Take`."""

    dtype: np.dtype
    size: Dim


@dataclass(eq=False, slots=True)
class Expr:
    dtype: np.dtype
    args: tuple[Expr, ...] = field(default=(), init=False)
    # Roughly the instructions it takes, with shared parts counted at each use.
    cost: int = field(default=0, init=False)


@dataclass(eq=False, slots=True)
class Const(Expr):
    value: Any


class Position(Expr):
    """The int64 that `layout` gives for the index. Without strides, that is a dim."""

    __slots__ = ("layout",)

    def __init__(self, layout: Layout) -> None:
        self.dtype, self.args, self.cost, self.layout = INT64, (), 0, layout


class Load(Expr):
    """The element of `buffer` at `layout`, moved along by the int64 `indirect` if there is one."""

    __slots__ = ("buffer", "layout")

    def __init__(self, buffer: Buffer, layout: Layout, indirect: Expr | None = None) -> None:
        self.dtype, self.buffer, self.layout = buffer.dtype, buffer, layout
        self.args, self.cost = ((indirect,), indirect.cost + 3) if indirect else ((), 1)


class Apply(Expr):
    """`function` of machine values, which may be any mix of scalars and vectors. It cannot fail."""

    __slots__ = ("function", "own_cost")

    def __init__(self, function: Callable[..., Value], dtype: np.dtype, *args: Expr, cost: int = 1) -> None:
        self.dtype, self.function, self.args, self.own_cost = dtype, function, args, cost
        self.cost = cost + sum(arg.cost for arg in set(args))


def has_arithmetic(dtype: np.dtype) -> bool:
    return dtype != FLOAT16 and dtype.kind != "c"


def machine_type(dtype: np.dtype) -> Type:
    """A dtype without arithmetic travels as an integer of its size."""
    return Type.of(dtype) if has_arithmetic(dtype) else U64.as_kind("u", 8 * dtype.itemsize)


def walk(roots: Iterable[Expr]) -> Iterator[Expr]:
    """Each distinct expression under `roots`, once."""
    seen, stack = set(), list(roots)
    while stack:
        if (expr := stack.pop()) not in seen:
            seen.add(expr)
            stack += expr.args
            yield expr


def loads(roots: Iterable[Expr]) -> Iterator[Load]:
    return (expr for expr in walk(roots) if isinstance(expr, Load))


def rewriter(change: Callable[[Load | Position], Expr]) -> Callable[[Expr], Expr]:
    """A function that applies `change` to each load and position, and keeps shared parts shared."""
    done: dict[Expr, Expr] = {}

    def rewrite(expr: Expr) -> Expr:
        if expr not in done:
            args = map(rewrite, expr.args)
            if isinstance(expr, Apply):
                done[expr] = Apply(expr.function, expr.dtype, *args, cost=expr.own_cost)
            elif isinstance(expr, Load):
                done[expr] = change(Load(expr.buffer, expr.layout, *args) if expr.args else expr)
            else:
                done[expr] = change(expr) if isinstance(expr, Position) else expr
        return done[expr]

    return rewrite


def relayout(change: Callable[[Layout], Layout]) -> Callable[[Expr], Expr]:
    """A function that applies `change` to every layout in an expression."""
    return rewriter(
        lambda leaf: (
            Load(leaf.buffer, change(leaf.layout), *leaf.args)
            if isinstance(leaf, Load)
            else Position(change(leaf.layout))
        )
    )


def reshaper(layouts: Iterable[Layout], old: Shape, new: Shape) -> Callable[[Expr], Expr] | None:
    """A function that reshapes expressions with these layouts, if strides can express them all."""
    reshaped = {}
    for layout in layouts:
        if (changed := layout.reshaped(old, new)) is None:
            return None
        reshaped[layout] = changed
    return relayout(reshaped.__getitem__)
