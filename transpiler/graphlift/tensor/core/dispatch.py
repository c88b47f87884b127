"""Runs an op on tensors: at once, or into the Program being recorded. Also views and writes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Inference, Op, Shape, Symbol, TensorType

from .context import changes, context, setting
from .tape import LINEAR, Layout, Origin, Step
from .tensor import Tensor, root_of, wrap

_versions = itertools.count(1)
_ndarray = np.ndarray


def apply(op: Op, *operands: Tensor) -> Any:
    """The op's result as a tensor of its own, or a tuple of them."""
    if (recorder := context.recorder) is not None:
        return recorder.apply(op, operands)
    arrays = [x._data if x._root is None else present(x)._data for x in operands]
    result = _compute(op, op.kernel, arrays)
    if type(result) is tuple:
        tensors = tuple([wrap(np.asarray(part)) for part in result])
        record(op, operands, tensors)
        return tensors
    tensor = wrap(result if type(result) is _ndarray else np.asarray(result))
    if arrays and (result is arrays[0] or (result.base is not None and _same_memory(result, arrays[0]))):
        tensor._shared = True
        share(operands[0])
    for operand in operands:
        if not operand._stop_gradient:
            record(op, operands, (tensor,))
            break
    return tensor


def _same_memory(result: np.ndarray, operand: np.ndarray) -> bool:
    return result.base is operand or result.base is operand.base or np.may_share_memory(result, operand)


def _compute(op: Op, kernel: Any, arrays: list[np.ndarray]) -> Any:
    try:
        return context.quietly(kernel, *arrays)
    except (ValueError, IndexError, TypeError) as error:
        failure = error
    # The type rule words the fault as a trace would, with the shapes in it.
    op.infer(Inference(lambda low: Symbol("n", low)), *[TensorType(a.dtype, a.shape) for a in arrays])
    raise failure


def share(tensor: Tensor) -> np.ndarray:
    """The tensor's array, which will keep its present values whatever is written to the tensor."""
    root_of(tensor)._shared = True
    return present(tensor)._data


def record(op: Any, operands: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Put a step on the tape, if a gradient can flow through it."""
    if not context.grad_enabled:
        return
    sources = [None if x._stop_gradient else x if x._origin is None else x._origin for x in operands]
    if type(op) is ops.WithGradientOf:
        sources[0] = None
    inexact = [result._data.dtype.kind in "fc" for result in results]
    if not any(inexact) or all(source is None for source in sources):
        return
    keep = _layout_of_floats if type(op) in LINEAR else share
    step = Step(op, sources, [keep(x) for x in operands], [keep(result) for result in results])
    for position, result in enumerate(results):
        if inexact[position]:
            result._origin, result._stop_gradient = Origin(step, position), False


def _layout_of_floats(x: Tensor) -> np.ndarray | Layout:
    array = x._data
    return Layout(array.dtype, array.shape, array.ndim) if array.dtype.kind in "fc" else share(x)


# Views


def view(x: Tensor, op: Op, contiguous: bool = False) -> Tensor:
    """A `Reshape`, `Transpose`, `Slice` or `WithGradientOf` of `x` that shares its elements.

    `contiguous` says that a slice or transpose leaves them adjacent and in order. Where they are
    not, a reshape that merges or splits axes gives a copy.
    """
    recorder = context.recorder
    if type(op) is ops.Reshape:
        if (recorder or not x._contiguous) and _moves_axes(x.dims, op.shape):
            root = root_of(x)
            if not x._contiguous:
                copy = apply(op, x)
                if recorder and not root._contiguous:  # merged from paths, and on some this would be a view
                    recorder.may_share(copy, x, op)
                return copy
            recorder.assume_contiguous(root)
        contiguous = True
    x = recorder.stand_in(x) if recorder else x
    result = _derive(present(x), op)
    result._parent, result._step = x, op
    result._root = root = root_of(x)
    result._version = root._version
    if not (contiguous and x._contiguous):
        result._contiguous = False
    if type(op) is ops.WithGradientOf or (not context.grad_enabled and not x._stop_gradient):
        result._detached = True
    return result


def _moves_axes(before: Shape, after: Shape) -> bool:
    return [size for size in before if size != 1] != [size for size in after if size != 1]


def _derive(parent: Tensor, op: Op) -> Tensor:
    if context.recorder:
        return context.recorder.apply(op, (parent,))
    result = wrap(_compute(op, op.kernel, [parent._data]))
    if not parent._stop_gradient:
        record(op, (parent,), (result,))
    return result


def lineage(x: Tensor) -> list[Tensor]:
    """The root of `x`, and each view from there down to `x`."""
    line = [x]
    while line[-1]._root is not None:
        if line[-1]._version < line[-1]._parent._reshaped_at:
            cause = "the base of this view was reshaped in place; clone the view before that"
            if context.recorder:  # it may have been on another path
                context.recorder.refuse("unsupported", f"{cause}.")
            raise RuntimeError(cause)
        line.append(line[-1]._parent)
    return line[::-1]


def present(x: Tensor) -> Tensor:
    """`x` with the writes to its root taken in."""
    recorder = context.recorder
    if recorder:
        x = recorder.stand_in(x)
    if x._root is None or x._version == x._root._version:
        return x
    parent, *views = lineage(x)
    for stale in views:
        with setting(grad_enabled=not stale._detached):
            fresh = _derive(parent, stale._step)
        if stale._detached:
            fresh._origin, fresh._stop_gradient = stale._origin, stale._stop_gradient
        # A recorded value may belong to a branch that ends before the view does, so it is not kept.
        if not recorder:
            stale._data, stale._origin, stale._stop_gradient = (
                fresh._data,
                fresh._origin,
                fresh._stop_gradient,
            )
            stale._version, fresh = x._root._version, stale
        parent = fresh
    return parent


Tensor._present = present  # type: ignore[method-assign, assignment]


# Writes


def write(target: Tensor, op: ops.Write, *operands: Tensor) -> None:
    """Replace part of `target` in place."""
    if context.recorder or _needs_gradient(target, *operands):
        assign(target, apply(op, target, *operands))
        return
    arrays = [present(x)._data for x in operands]
    root, *views = lineage(target)
    array = root._data
    if root._shared or not (array.flags.writeable and array.flags.c_contiguous):
        array = root._data = np.array(array, order="C")
        root._shared = False
    touch(root)
    for step in views:
        array = step._step.kernel(array)
    _compute(op, op.update, [array, *arrays])


def assign(target: Tensor, value: Tensor) -> None:
    """Replace all of `target` in place. Unless `target` is a view, its shape and dtype may change."""
    recorder = context.recorder
    target = recorder.stand_in(target) if recorder else target
    tracks = _needs_gradient(target, value)
    if target._root is not None and not recorder and not tracks:
        write(target, ops.SetValue(tuple(ops.Span(0, size) for size in target.dims)), value)
        return
    root, *views = lineage(target)
    if tracks and any(step._detached for step in views):
        raise RuntimeError("cannot write a value that needs a gradient into a detached view; clone it first")
    if tracks and not root._stop_gradient and root._origin is None:
        raise ValueError(
            "a leaf tensor that needs a gradient cannot be written in place, except under no_grad()"
        )
    for step in reversed(views):
        value = _write_back(step, value)
    value = present(value)
    if recorder:
        recorder.store(root, value, tracks)
    else:
        root._data, root._shared = share(value), True
        if tracks:
            result = apply(ops.Conform(value.dims), value)  # a step of its own, in case `value` is a leaf
            root._origin, root._stop_gradient = result._origin, result._stop_gradient
    touch(root)


def _write_back(step: Tensor, value: Tensor) -> Tensor:
    """The parent's value, given a new one for its view."""
    match step._step:
        case ops.Slice(index):
            return apply(ops.SetValue(index), step._parent, value)
        case ops.Transpose(order):
            return apply(ops.Transpose(tuple(map(order.index, range(len(order))))), value)
    return apply(ops.Reshape(step._parent.dims), value)


def _needs_gradient(*tensors: Tensor) -> bool:
    return context.grad_enabled and not all(present(x)._stop_gradient for x in tensors)


def touch(root: Tensor) -> None:
    """Announce a new value in a root, to its views and to compiled programs."""
    root._version = next(_versions)
    if root._watched:
        root._watched = False
        changes.note()
