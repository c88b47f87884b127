"""How to run a nest: which axis goes in vectors, how wide, and in what order the loops go."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from graphlift_runtime.ir import Symbol, dims
from graphlift_runtime.native.llvm import Target
from graphlift_runtime.native.llvm.memory import MOST_SHUFFLED_STRIDE
from graphlift_runtime.native.loops.expr import Apply, Load, Position, walk
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.native.loops.nest import Nest

# In instructions, as `Expr.cost` is: starting a loop, and combining the lanes of a reduction.
_LOOP_COST, _ACROSS_LANES_COST = 3, 14
# Loops with no more iterations than this may stay inside the vector loop.
_TINY = 8
_LEAST_UNKNOWN = 64


class Plan(NamedTuple):
    """The nest's kept axes come first. `unroll` vectors go side by side, each with its own accumulators."""

    nest: Nest
    axis: int | None
    lanes: int
    unroll: int


def plan_nest(nest: Nest, target: Target, known: Mapping[Symbol, int]) -> Plan:
    # A size that is not known may be large, and then it matters most.
    least = [1 if dims.symbols_of(size) <= known.keys() else _LEAST_UNKNOWN for size in nest.shape]
    sizes = [max(estimate(size, known), floor) for size, floor in zip(nest.shape, least)]
    options = [
        (axis, _lanes(nest, axis, target))
        for axis in reversed(range(len(sizes)))
        if _may_vectorise(nest, axis)
    ]
    axis, lanes = min([*options, (None, 1)], key=lambda option: _cost(nest, sizes, target, *option))
    order = sorted(range(len(sizes)), key=lambda other: other in nest.reduced)
    if axis is None:
        return Plan(nest.picked(order), None, 1, 1)
    alike = [other for other in order if (other in nest.reduced) == (axis in nest.reduced)]
    inside = dims.product(nest.shape[other] for other in alike if other > axis)
    if not isinstance(inside, int) or inside > _TINY:
        order.remove(axis)
        order.insert(order.index(alike[-1]) + 1, axis)
    accumulators = sum(2 if "arg" in write.reduction else 1 for write in nest.writes if write.reduction)
    unroll = 1
    if accumulators and nest.cost <= 12:
        unroll = 4 if 4 * accumulators <= target.registers // 2 else 1
    # A vector or two left over would take as long as a whole block, since each step waits for the last.
    if unroll > 1 and isinstance(extent := nest.shape[axis], int) and extent <= (unroll + 2) * lanes:
        unroll += 2
    return Plan(nest.picked(order), order.index(axis), lanes, unroll)


def _may_vectorise(nest: Nest, axis: int) -> bool:
    """Lanes must write different elements, which a scatter along `axis` need not."""
    places = [write.place for write in nest.writes if not write.reduction]
    return all(place.layout.strides[axis] != 0 and not _index_moves(place, axis) for place in places)


def _index_moves(access: Load, axis: int) -> bool:
    return any(isinstance(e, Load | Position) and e.layout.strides[axis] != 0 for e in walk(access.args))


def _lanes(nest: Nest, axis: int, target: Target) -> int:
    # Index arithmetic does not count: it is mostly scalar.
    sizes = [access.dtype.itemsize for access in nest.accesses]
    sizes += [write.value.dtype.itemsize for write in nest.writes]
    lanes = max(target.vector_bytes // max(min(size for size in sizes if size >= min(max(sizes), 4)), 2), 1)
    extent = nest.shape[axis]
    return min(lanes, 1 << max(extent - 1, 0).bit_length()) if isinstance(extent, int) else lanes


def _cost(nest: Nest, sizes: list[int], target: Target, axis: int | None, lanes: int) -> float:
    """Instructions for each element."""
    arithmetic = sum(expr.own_cost for expr in nest.exprs if isinstance(expr, Apply)) + len(nest.writes)
    if axis is None:
        return arithmetic + len(nest.accesses)
    memory = sum(_access_cost(load, axis, lanes, True) for load in nest.loads)
    memory += sum(
        _access_cost(w.place, axis, lanes, target.has_masks) for w in nest.writes if not w.reduction
    )
    row = -(-sizes[axis] // lanes) * (arithmetic + memory) + _LOOP_COST
    if axis in nest.reduced:
        others = math.prod(sizes[other] for other in nest.reduced if other != axis)
        row += _ACROSS_LANES_COST * sum(bool(write.reduction) for write in nest.writes) / others
    return row / sizes[axis]


def _access_cost(access: Load, axis: int, lanes: int, can_shuffle: bool) -> float:
    stride = access.layout.strides[axis]
    if _index_moves(access, axis):
        return 2.5 * lanes
    if stride in (0, 1, -1):
        return 1
    is_near = isinstance(stride, int) and 0 < stride <= MOST_SHUFFLED_STRIDE
    return 2 * estimate(stride) if can_shuffle and is_near else 1.5 * lanes
