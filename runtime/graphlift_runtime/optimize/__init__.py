"""Passes from Program to Program."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import Program, Type
from .dead_code import remove_dead
from .decompose import decompose
from .hoist import hoist
from .rewriter import Rewriter, placeholder
from .simplify import Simplifier, constant_of, simplify
from .weights import split_weights


def optimize(program: Program, keep_gradients: bool = False) -> Program:
    """A folded, deduplicated copy without dead code. Unless `keep_gradients`, it is for running only."""
    return hoist(remove_dead(simplify(program, keep_gradients)))


def specialize(program: Program, input_types: Sequence[Type]) -> Program:
    """A copy for inputs of narrower types, with its shape arithmetic folded and dead branches dropped."""
    return hoist(remove_dead(Simplifier(keep_gradients=True).rewrite(program, input_types)))
