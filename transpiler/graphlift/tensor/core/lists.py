"""How `concat` and `stack` see a Python list that a tensor loop has grown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, Value

from .context import context
from .tensor import Tensor


@dataclass(frozen=True, eq=False)
class TensorList:
    """Tensors of one dtype and rank, whose number is known only at run time."""

    value: Value
    length: Dim
    needs_gradient: bool

    @property
    def rank(self) -> int:
        return self.value.ndim

    def join(self, axis: int, stack: bool) -> Tensor:
        """`concat` or `stack` along an axis that is not negative."""
        recorder = context.recorder
        joined = recorder.emit(ops.ListConcat(axis, stack), self.value)
        each = 1 if stack else self.value.shape[axis]
        if each is not None:
            shape = (*joined.shape[:axis], self.length * each, *joined.shape[axis + 1 :])
            joined = recorder.emit(ops.Conform(shape), joined)
        if self.needs_gradient and not context.grad_enabled:
            joined = recorder.emit(ops.WithGradientOf(), joined)
        return recorder.tensor(joined, self.needs_gradient and context.grad_enabled)

    def _refuse(self, *arguments: Any) -> Iterator[Tensor]:
        return context.recorder.refuse("needs-value", "the length of this list is known only at run time.")

    __iter__ = __len__ = __getitem__ = _refuse
