"""The fast Fourier transform, as one nest for each factor of the length.

A stage splits the axis into `[radix, rest]`, transforms along `radix`, and leaves `[rest, radix]`, so the
last one leaves the frequencies in order (Stockham's scheme). Fusion then keeps each row in cache from the
first stage to the last, and shares the rows among threads.
"""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Node, dims
from graphlift_runtime.native.loops.expr import Const
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.lower.complex_numbers import Pair
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.tensor import Tensor

# The most points that one stage transforms in registers.
_MOST_RADIX = 16


@rule(ops.Fourier)
def _fourier(cx: Context, node: Node, x: Tensor) -> Any:
    axis, sign = node.op.axis, 1 if node.op.inverse else -1
    if (radices := _radices(x.shape[axis])) is None:
        return NotImplemented
    # The axis after `axis` gathers the factors that are done.
    shape = (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :])
    parts = [cx.reshape(Tensor(x.shape, part), shape) for part in Pair.of(x.expr).parts]
    for radix in radices:
        parts = _stage(cx, parts, axis, radix, sign)
    return Tensor(x.shape, Pair(*(cx.reshape(part, x.shape).expr for part in parts)).joined())


def _radices(length: Dim) -> list[int] | None:
    """Small factors of a known length, if it has no others. Each leaves at least as much as it takes."""
    if not isinstance(length, int) or length < 1:
        return None
    if length <= _MOST_RADIX:
        return [length]
    radix = max(n for n in range(1, _MOST_RADIX + 1) if length % n == 0 and n * n <= length)
    rest = _radices(length // radix) if radix > 1 else None
    return rest and [radix, *rest]


def _stage(cx: Context, parts: Sequence[Tensor], axis: int, radix: int, sign: int) -> list[Tensor]:
    """The real and imaginary parts go from `[..., length, done, ...]` to `[..., rest, radix * done, ...]`."""
    dtype, before, (length, done, *after) = parts[0].dtype, parts[0].shape[:axis], parts[0].shape[axis:]
    assert isinstance(length, int)
    rest = length // radix
    shape = (*before, rest, done, *after)
    points = [Pair(*(part.along(axis, k * rest, rest).expr for part in parts)) for k in range(radix)]
    values = _transformed(points, sign)
    if rest > 1:
        turns = np.exp(sign * 2j * np.pi / length * np.outer(range(radix), range(rest)))
        turns = turns.reshape(radix, rest, *[1] * (1 + len(after)))
        tables = [cx.constant(part.astype(dtype)) for part in (turns.real, turns.imag)]
        for k in range(1, radix):
            values[k] *= Pair(*(cx.broadcast(table.at(0, k), shape).expr for table in tables))

    # Where only `rest` can fill a vector, the results are written along it, and transposed afterwards.
    is_narrow = rest > 1 and dims.product((done, *after)) == 1
    at = axis if is_narrow else axis + 1
    results = [Tensor.unwritten(dtype, (*shape[:at], radix, *shape[at:])) for _ in parts]
    writes = tuple(
        Write(result.at(at, k).load, part)
        for k, value in enumerate(values)
        for result, part in zip(results, value.parts)
    )
    cx.steps.append(Nest(shape, writes, location=cx.location).squeezed())
    if is_narrow:
        order = [*range(axis), axis + 1, axis, *range(axis + 2, len(shape) + 1)]
        results = [cx.copy(result.transposed(order)) for result in results]
    return [cx.reshape(result, (*before, rest, radix * done, *after)) for result in results]


def _transformed(points: Sequence[Pair], sign: int) -> list[Pair]:
    """The transform of a few points, by Cooley and Tukey's recursion on the least factor of their count."""
    count = len(points)
    if count == 1:
        return list(points)
    factor = next(n for n in range(2, count + 1) if count % n == 0)
    groups = [_transformed(points[start::factor], sign) for start in range(factor)]
    if factor == 2:
        pairs = [(even, _turned(odd, sign * k, count)) for k, (even, odd) in enumerate(zip(*groups))]
        return [even + odd for even, odd in pairs] + [even - odd for even, odd in pairs]
    terms = [
        [_turned(group[k % len(group)], sign * j * k, count) for j, group in enumerate(groups)]
        for k in range(count)
    ]
    return [sum(rest, first) for first, *rest in terms]


def _turned(z: Pair, steps: int, count: int) -> Pair:
    """`z` times a root of unity: `steps` of the `count` that make a whole turn."""
    quarters, remainder = divmod(4 * steps, count)
    if remainder:
        root = cmath.rect(1, cmath.tau * (steps % count) / count)
        return z * Pair(Const(z.real.dtype, root.real), Const(z.real.dtype, root.imag))
    z = z.times_i() if quarters & 1 else z
    return -z if quarters & 2 else z
