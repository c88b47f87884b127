"""Reads and writes of part of a tensor. Indices are checked first, so the loops that use them cannot fail."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import BOOL, INT64, Dim, Node, Shape, dims
from graphlift_runtime.native.kernels.nonzero import SPARE_POSITIONS, emit_nonzero
from graphlift_runtime.native.llvm import Value
from graphlift_runtime.native.loops.arithmetic import COMBINERS
from graphlift_runtime.native.loops.expr import Apply, Const, Expr, Load, Position
from graphlift_runtime.native.loops.layout import Layout, estimate
from graphlift_runtime.native.loops.steps import Invoke
from graphlift_runtime.native.lower.context import Context, rule
from graphlift_runtime.native.lower.tensor import Tensor, dim_expr


def wrapped(position: Value, size: Value) -> Value:
    """A position that may count from the end, counted from the start."""
    return position.builder.select(position < 0, position + size, position)


def from_start(cx: Context, position: Dim, size: Dim) -> Dim:
    if isinstance(position, int) and position < 0:
        return position + size
    if dims.is_nonnegative(position):
        return position
    return cx.define(Apply(wrapped, INT64, dim_expr(position), dim_expr(size)))


def _region(cx: Context, x: Tensor, index: ops.Index) -> Tensor:
    starts = [
        e.start if isinstance(e, ops.Span) else from_start(cx, e, size) for e, size in zip(index, x.shape)
    ]
    spans = {axis: entry for axis, entry in enumerate(index) if isinstance(entry, ops.Span)}

    def narrow(layout: Layout) -> Layout:
        strides = tuple(layout.strides[axis] * span.step for axis, span in spans.items())
        return Layout(layout.shifted(starts).offset, strides)

    return x.viewed(tuple(span.size for span in spans.values()), narrow)


@rule(ops.Slice)
def _slice(cx: Context, node: Node, x: Tensor) -> Tensor:
    return _region(cx, x, node.op.index)


@rule(ops.SetValue)
def _set_value(cx: Context, node: Node, x: Tensor, value: Tensor) -> Tensor:
    index = node.op.index
    if _covers_most(index, x.shape):
        result = _surroundings(cx, x, index)
    else:
        result, value = cx.writable(x, x.shape, value)
    cx.write(_region(cx, result, index), value)
    return result


def _covers_most(index: ops.Index, shape: Shape) -> bool:
    """Whether a region is a block that leaves only a thin border."""
    sizes = [entry.size for entry in index if isinstance(entry, ops.Span) and entry.step == 1]
    gaps = [whole - size for whole, size in zip(shape, sizes)]
    is_thin = all(isinstance(gap, int) and 8 * gap <= estimate(whole) for gap, whole in zip(gaps, shape))
    return len(sizes) == len(shape) and is_thin


def _surroundings(cx: Context, x: Tensor, block: Any) -> Tensor:
    """A new tensor with all of `x` that is outside `block`.

    What goes inside can then be written as it is computed, even if it is computed from `x`.
    """
    result = inside = Tensor.unwritten(x.dtype, x.shape)
    for axis, span in enumerate(block):
        stop = span.start + span.size
        for start, size in ((0, span.start), (stop, x.shape[axis] - stop)):
            if size != 0:
                cx.write(inside.along(axis, start, size), x.along(axis, start, size))
        x, inside = (tensor.along(axis, span.start, span.size) for tensor in (x, inside))
    return result


def _counts(index: Tensor) -> bool:
    """Whether `index` is 0, 1, 2 and so on, as for the axes that `take_along_axis` leaves alone."""
    return (
        isinstance(index.expr, Position)
        and index.expr.layout.offset == 0
        and index.expr.layout.is_row_major(index.shape)
    )


def _is_in_range(cx: Context, index: Tensor, size: Dim) -> bool:
    """Whether `index` holds positions that an op made, and that are known to be below `size`."""
    limit = cx.limits.get(index.load.buffer) if index.is_view else index.size if _counts(index) else None
    return limit is not None and dims.is_nonnegative(size - limit)


def _checked(cx: Context, x: Tensor, axis: int, indices: Sequence[Tensor]) -> list[Tensor]:
    """The indices, once each is known to be in range, unless together they pick nothing."""
    indices = [cx.computed(index) for index in indices]
    count = dims.product(_picks(indices))
    for position, index in enumerate(indices, axis):
        if _is_in_range(cx, index, x.shape[position]):
            continue
        # `i` and `~i` are in range together, so the greatest of whichever is not negative decides.
        folded = Tensor(index.shape, Apply(lambda i: i ^ (i >> 63), INT64, index.expr))
        worst = cx.scalar(folded if index.size == 1 else cx.reduce(folded, range(index.rank), "max"))
        size = dim_expr(x.shape[position])
        holds = Apply(
            lambda worst, size, count: (worst < size) | count.eq(0), BOOL, worst, size, dim_expr(count)
        )
        if index.size == 1:
            cx.guard(
                holds,
                f"index {{}} is out of range for axis {position} of size {{}}".format,
                cx.scalar(index),
                size,
            )
        else:
            cx.guard(holds, f"an index is out of range for axis {position} of size {{}}".format, size)
    return indices


def _picks(indices: Sequence[Tensor]) -> Shape:
    rank = max(index.rank for index in indices)
    columns = zip(*[(1,) * (rank - index.rank) + index.shape for index in indices])
    return tuple(dims.broadcast(*column) for column in columns)


def _picked(cx: Context, x: Tensor, axis: int, indices: Sequence[Tensor]) -> Tensor:
    """The elements of the view `x` that checked indices name."""
    picks, after = _picks(indices), range(axis + len(indices), x.rank)
    shape = (*x.shape[:axis], *picks, *x.shape[after.start :])

    def everywhere(dim: Dim) -> Expr:
        return Position(Layout(dim, (0,) * len(shape)))

    offset: Expr = Const(INT64, 0)
    layout = x.load.layout.picked([*range(axis), *[None] * len(picks), *after])
    for position, index in enumerate(indices, axis):
        wrap = (lambda i, size: i) if _is_in_range(cx, index, x.shape[position]) else wrapped
        counts, step = _counts(index) and index.size != 1, x.load.layout.strides[position]
        index = cx.broadcast(cx.reshape(index, (*index.shape, *[1] * len(after))), shape)
        if counts and isinstance(
            index.expr, Position
        ):  # a stride does as well, and lets threads share the rows
            strides = (own + step * more for own, more in zip(layout.strides, index.expr.layout.strides))
            layout = Layout(layout.offset, tuple(strides))
            continue
        size, stride = everywhere(x.shape[position]), everywhere(step)
        offset = Apply(lambda o, i, s: i * s + o, INT64, offset, Apply(wrap, INT64, index.expr, size), stride)
    return Tensor(shape, Load(x.load.buffer, layout, offset))


@rule(ops.Gather)
def _gather(cx: Context, node: Node, x: Tensor, *indices: Tensor) -> Tensor:
    axis = node.op.axis
    checked = _checked(cx, x, axis, indices)
    return _picked(cx, cx.in_memory(x), axis, checked)


@rule(ops.Scatter)
def _scatter(cx: Context, node: Node, x: Tensor, value: Tensor, *indices: Tensor) -> Tensor:
    axis = node.op.axis
    checked = _checked(cx, x, axis, indices)
    if x.as_stored:
        result, value, *checked = cx.writable(x, x.shape, value, *checked)
    else:
        result = cx.copy(x)
    place = _picked(cx, result, axis, checked)
    if node.op.combine != "set":
        operand = cx.broadcast(value, place.shape).expr
        value = Tensor(place.shape, Apply(COMBINERS[node.op.combine], x.dtype, place.expr, operand))
    cx.write(place, value, is_ordered=True)
    return result


@rule(ops.Nonzero)
def _nonzero(cx: Context, node: Node, mask: Tensor) -> Tensor:
    mask = Tensor.of(cx.stored(mask))
    positions, count = Tensor.unwritten(INT64, (mask.size + SPARE_POSITIONS,)), Tensor.unwritten(INT64, ())
    outputs = [cx.stored(positions), cx.stored(count)]
    cx.steps.append(Invoke(emit_nonzero, node, [(mask.load, mask.shape)], outputs, location=node.location))
    cx.limits[positions.load.buffer] = mask.size
    return positions.along(0, 0, cx.define(count.expr, node.defines[0]))
