"""The call of a kernel that has loops of its own."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from graphlift_runtime.ir import Dim, Shape, dims
from graphlift_runtime.native.emit.point import Point
from graphlift_runtime.native.emit.storage import Storage
from graphlift_runtime.native.kernel import View
from graphlift_runtime.native.llvm import Index, Type, Value
from graphlift_runtime.native.loops.expr import Buffer, Expr, Load
from graphlift_runtime.native.loops.layout import Layout
from graphlift_runtime.native.loops.nest import Nest, Write
from graphlift_runtime.native.loops.steps import Invoke, Stored
from graphlift_runtime.native.support.workspace import ALIGNMENT


def emit_invoke(storage: Storage, step: Invoke) -> None:
    b, size = storage.b, storage.frame.dim(sum(output.size for output in step.outputs))
    if isinstance(size, int) and not size:
        return
    with b.outlined(), b.when(b.compare("gt", size, 0)):
        call = _Call(storage, step)
        step.emit(call)
    storage.release(call.scratch_buffers)


def _whole(tensor: Stored) -> Load:
    return Load(tensor.buffer, Layout.row_major(tensor.shape))


class _Call:
    """See `native.kernel.Call`."""

    def __init__(self, storage: Storage, step: Invoke) -> None:
        self.b, self.node, self._storage, self._step = storage.b, step.node, storage, step
        self.inputs: Sequence[View] = [self._view(load, shape) for load, shape in step.inputs]
        self.scratch_buffers: list[Buffer] = []

    @property
    def outputs(self) -> Sequence[View]:
        return [self._view(_whole(output), output.shape) for output in self._step.outputs]

    def dim(self, dim: Dim) -> Index:
        return self._storage.frame.dim(dim)

    def scratch(self, element: Type, count: Dim) -> Value:
        self.scratch_buffers.append(Buffer(np.dtype("uint8"), dims.maximum(count * element.size, ALIGNMENT)))
        self._storage.allocate(self.scratch_buffers[-1])
        return self.b.view(self._storage.pointer(self.scratch_buffers[-1]), element)

    def store(self, index: Sequence[Index], value: Value, mask: Value | None = None) -> None:
        self._finish(self._epilogue, index, value, mask)

    def expect(self, index: Sequence[Index]) -> None:
        epilogue, point = self._epilogue, Point(self._storage, index)
        result = self._step.outputs[0].buffer
        loads = [
            load for load in epilogue.loads if load.buffer is not result and 0 not in load.layout.strides[-2:]
        ]
        for access in (*loads, *(write.place for write in epilogue.writes)):
            if not access.args:
                self.b.prefetch(point.address(access), 2)

    def store_flat(self, row: Index, column: Index, value: Value, mask: Value | None = None) -> None:
        if self._flat_epilogue:
            self._finish(self._flat_epilogue, (row, column), value, mask)
            return
        index = [column]
        for size in map(self.dim, reversed(self._epilogue.shape[1:-1])):
            index.insert(0, row % size)
            row = row // size
        self.store([row, *index], value, mask)

    @functools.cached_property
    def _epilogue(self) -> Nest:
        (output,) = self._step.outputs
        return self._step.epilogue or Nest(output.shape, (Write(_whole(output), _whole(output)),))

    @functools.cached_property
    def _flat_epilogue(self) -> Nest | None:
        shape = self._epilogue.shape
        return self._epilogue.reshaped((dims.product(shape[:-1]), *shape[-1:]))

    def _finish(self, epilogue: Nest, index: Sequence[Index], value: Value, mask: Value | None) -> None:
        known: dict[Expr, Value] = {
            x: value for x in epilogue.loads if x.buffer is self._step.outputs[0].buffer
        }
        Point(self._storage, index, len(index) - 1, value.type.lanes, mask, known=known).write(
            epilogue.writes
        )

    def _view(self, load: Load, shape: Shape) -> View:
        pointer = self._storage.pointer(load.buffer) + self.dim(load.layout.offset)
        # No index moves along an axis of size 1, so it may as well look row-major.
        strides = [
            dims.product(shape[axis + 1 :]) if shape[axis] == 1 else stride
            for axis, stride in enumerate(load.layout.strides)
        ]
        return View(pointer, tuple(map(self.dim, shape)), tuple(map(self.dim, strides)))
