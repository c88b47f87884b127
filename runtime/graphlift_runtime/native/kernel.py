"""How an op gets a kernel of its own, where fused loops will not do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from graphlift_runtime.ir import Dim, Node, Op
from graphlift_runtime.native.llvm import Builder, Index, Type, Value


@dataclass(frozen=True)
class View:
    """A tensor in memory. Strides count elements, and may be zero or negative."""

    pointer: Value
    dims: tuple[Index, ...]
    strides: tuple[Index, ...]

    def at(self, *index: Index) -> Value:
        """The address of an element. Axes left out are at zero."""
        pointer = self.pointer
        for position, stride in zip(index, self.strides):
            pointer = pointer + position * stride
        return pointer


class Call(Protocol):
    """One use of a kernel, while its code is being written."""

    b: Builder
    node: Node
    inputs: Sequence[View]

    @property
    def outputs(self) -> Sequence[View]:
        """The results, row-major and unwritten. A kernel with an epilogue uses `store` instead."""

    def dim(self, dim: Dim) -> Index:
        """The value of a dim. If it overflows, the run fails before the kernel starts."""

    def scratch(self, element: Type, count: Dim) -> Value:
        """Room for `count` elements, aligned to 64 bytes, until the kernel ends."""

    def store(self, index: Sequence[Index], value: Value, mask: Value | None = None) -> None:
        """Finish elements of the result: apply the fused epilogue, and write them.

        `value` is a scalar, or a vector that runs along the last axis from `index`.
        """

    def expect(self, index: Sequence[Index]) -> None:
        """Start fetching the memory that a later `store` at `index` will touch. Any index is safe."""

    def store_flat(self, row: Index, column: Index, value: Value, mask: Value | None = None) -> None:
        """`store`, where `row` counts through all axes but the last in row-major order."""


@dataclass(frozen=True)
class Kernel:
    emit: Callable[[Call], None]
    accepts: Callable[[Node], bool]
    contiguous_axes: Callable[[Node], Sequence[int]]
    has_epilogue: bool


KERNELS: dict[type[Op], Kernel] = {}
Emitter = TypeVar("Emitter", bound=Callable[[Call], None])


def _all_axes(node: Node) -> list[int]:
    return [value.ndim for value in node.inputs]


def kernel(
    op: type[Any],
    accepts: Callable[[Node], bool] = lambda node: True,
    contiguous_axes: Callable[[Node], Sequence[int]] = _all_axes,
    has_epilogue: bool = False,
) -> Callable[[Emitter], Emitter]:
    """Register the function that writes the code of `op`.

    A node that it does not accept is decomposed, or else calls back to NumPy. `contiguous_axes` says,
    for each operand, how many trailing axes must be row-major; an operand is copied only if they are not.
    """

    def register(emit: Emitter) -> Emitter:
        KERNELS[op] = Kernel(emit, accepts, contiguous_axes, has_epilogue)
        return emit

    return register
