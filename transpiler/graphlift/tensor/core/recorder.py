"""Turns tensor code into nodes. The tracer extends this; the `static` API uses it as it is."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.errors import Location
from graphlift_runtime.ir import (
    BOOL,
    Dim,
    Effect,
    Op,
    Poly,
    Relation,
    Requirement,
    TensorType,
    Value,
    dims,
    symbols_in,
)

from ...errors import ConversionError
from .context import context
from .number import Number, as_value, number
from .tensor import Tensor, wrap

PACKAGE_FOLDERS = tuple(
    f"{folder}{os.sep}" for folder in (Path(__file__).parents[2], Path(ops.__file__).parents[1])
)
STANDARD_FOLDER = f"{Path(os.__file__).parent}{os.sep}"
# The `_origin` of a recorded result that needs a gradient: it only has to tell that it is no leaf.
RECORDED: Any = "recorded"
MAX_EVALUATED_SIZE = 1 << 16


class Sometimes(NamedTuple):
    """The `_origin` of a recorded result that needs a gradient only on the paths where `flag` holds."""

    flag: Value


def gradient_need(x: Tensor) -> bool | Value:
    return not x._stop_gradient and (x._origin.flag if isinstance(x._origin, Sometimes) else True)


def is_library_file(name: str) -> bool:
    return name.startswith(PACKAGE_FOLDERS)


@functools.cache
def is_user_file(name: str) -> bool:
    """Whether code from this file is neither graphlift's nor the standard library's."""
    frozen = name.removeprefix("<frozen ").removesuffix(">").partition(".")[0]
    is_standard = name.startswith(STANDARD_FOLDER) and "-packages" not in name
    return not (
        is_library_file(name) or is_standard or (name[:1] == "<" and frozen in sys.stdlib_module_names)
    )


def user_location() -> Location | None:
    """The innermost line on the stack that is the user's."""
    frame: Any = sys._getframe(1)
    while frame and not is_user_file(frame.f_code.co_filename):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) if frame else None


class Recorder:
    """While it is `context.recorder`, tensors hold Values and `apply` adds nodes to `builder`."""

    def __init__(self, name: str = "main") -> None:
        self.builder = Builder(name)
        # id of an eager tensor -> (the tensor, its stand-in)
        self.stand_ins: dict[int, tuple[Tensor, Tensor]] = {}
        self._arrays: dict[Value, np.ndarray | None] = {}

    def refuse(self, code: str, cause: str) -> NoReturn:
        raise ConversionError(code, cause, user_location())

    # Nodes

    def emit(self, op: Op, *operands: Value) -> Any:
        self.builder.location = user_location()
        return self.builder.emit(op, *operands)

    def apply(self, op: Op, operands: Sequence[Tensor]) -> Any:
        tensors = [x._present() for x in operands]
        cuts = not context.grad_enabled or (isinstance(op, ops.WithGradientOf) and len(tensors) == 1)
        flows = not all(x._stop_gradient for x in tensors)
        need = flows and not cuts and self._any_need(tensors)
        result = self.emit(op, *[x._data for x in tensors])
        wrapped = []
        for value in result if isinstance(result, tuple) else (result,):
            value = self._with_short_sizes(value)
            is_inexact = flows and value.dtype.kind in "fc"
            if is_inexact and cuts and not isinstance(op, ops.WithGradientOf):
                value = self.emit(ops.WithGradientOf(), value)
            wrapped.append(self.tensor(value, is_inexact and need))
        return tuple(wrapped) if isinstance(result, tuple) else wrapped[0]

    def _any_need(self, tensors: list[Tensor]) -> bool | Value:
        needs = dict.fromkeys(map(gradient_need, tensors))
        flags = [need for need in needs if isinstance(need, Value)]
        return True in needs or functools.reduce(functools.partial(self.emit, ops.Or()), flags)

    def _with_short_sizes(self, value: Value) -> Value:
        """`value` with a symbol of its own for each size whose formula has grown too long."""
        if not isinstance(value.type, TensorType) or not any(map(dims.is_unwieldy, value.shape)):
            return value
        shape = [
            self.emit(ops.Bind(0), self.emit(ops.DimValue(size))).type.data[0]
            if dims.is_unwieldy(size)
            else size
            for size in value.shape
        ]
        return self.emit(ops.Conform(tuple(shape)), value)

    def tensor(self, value: Value, needs_gradient: bool | Value = False) -> Tensor:
        tensor = wrap(value)
        if needs_gradient:
            origin: Any = RECORDED if needs_gradient is True else Sometimes(needs_gradient)
            tensor._stop_gradient, tensor._origin = False, origin
        return tensor

    def check(self, holds: Any, message: str, *errors: type[Exception]) -> None:
        """Fail at run time unless `holds`, a bool or a Number. Plain code would raise one of `errors`."""
        if not isinstance(holds, Number):
            if not holds:
                raise (errors[0] if errors else ValueError)(message)
        elif isinstance(holds.term, Relation):
            self.emit(ops.Require(Requirement(holds.term, message)))
        else:
            self.emit(ops.Check(message), as_value(holds, BOOL))

    # Tensors as cells

    def stand_in(self, tensor: Tensor) -> Tensor:
        """The recorded tensor that takes the place of an eager one."""
        if type(tensor._data) is not np.ndarray:
            return tensor
        if id(tensor) not in self.stand_ins:
            self.stand_ins[id(tensor)] = (tensor, self.capture(tensor))
        return self.stand_ins[id(tensor)][1]

    def capture(self, tensor: Tensor) -> Tensor:
        stand_in = wrap(self.builder.weight(TensorType(tensor.np_dtype, tensor.dims)))
        stand_in._stop_gradient = tensor._stop_gradient
        return stand_in

    def store(self, root: Tensor, value: Tensor, tracks_gradient: bool) -> None:
        """Put a new value in a root. An untracked write leaves the gradient's path as it was."""
        data = value._data
        if tracks_gradient:
            root._stop_gradient, root._origin = (
                value._stop_gradient,
                None if value._stop_gradient else value._origin or RECORDED,
            )
        elif not root._stop_gradient and (data.dtype, data.shape) == (root.np_dtype, root.dims):
            data = self.emit(ops.WithGradientOf(), data, root._data)
        elif not value._stop_gradient:
            data = self.emit(ops.WithGradientOf(), data)
        root._data = data

    def will_write(self, obj: Any) -> None:
        """Called before a tensor changes."""

    def may_share(self, copy: Tensor, source: Tensor, op: Op) -> None:
        """For a copy that is a view of `source` in plain Python, at least on some paths: `op` takes it."""

    def assume_contiguous(self, root: Tensor) -> None:
        """Called for a view that would be a copy if the elements of `root` were not in order."""

    def tell_apart(self, x: Any) -> None:
        """Called when it matters which object `x` is."""

    def set_stop_gradient(self, tensor: Tensor, stop: bool) -> None:
        tensor = self.stand_in(tensor)
        if tensor._present()._stop_gradient != stop:
            # A Value of its own: no gradient passes it, and as a new leaf it is told from its source.
            tensor._data = self.emit(ops.WithGradientOf(), tensor._present()._data)
            tensor._stop_gradient, tensor._origin, tensor._detached = stop, None, True

    # Python values

    number = staticmethod(number)

    def known_array(self, value: Value) -> np.ndarray | None:
        """The elements of `value`, if they follow from constants alone."""
        pending = [value]
        while pending:
            node = (current := pending[-1]).node
            data, array = current.type.data if isinstance(current.type, TensorType) else None, None
            if data and all(isinstance(item, int) for item in data) and current.dtype.kind != "f":
                array = np.array(data, current.dtype).reshape(current.shape)
            elif current not in self._arrays and node and _is_evaluable(node):
                operands = [self._arrays.get(operand, operand) for operand in node.inputs]
                if not any(operand is None for operand in operands):
                    if waiting := [operand for operand in operands if isinstance(operand, Value)]:
                        pending.append(waiting[0])
                        continue
                    array = np.asarray(context.quietly(node.op.kernel, *operands))
            self._arrays.setdefault(pending.pop(), array)
        return self._arrays[value]

    def item(self, tensor: Tensor, evaluate: bool = True) -> Any:
        """The one element of a tensor, as a plain number if it is known and else as a Number."""
        value = tensor._present()._data
        if evaluate and (array := self.known_array(value)) is not None and array.size == 1:
            return array.item()
        if value.dtype.kind == "c":
            self.refuse("needs-value", "a complex tensor is turned into a Python number.")
        if isinstance(size := value.type.size, int) and size != 1:
            raise ValueError(
                f"only a tensor of one element is a Python number; this has shape {list(value.shape)}"
            )
        if (compared := _compared_sizes(value)) is not None:
            return compared
        if value.dtype.kind == "f" and not tensor._stop_gradient:
            value = self.emit(ops.WithGradientOf(), value)
        return number(self.emit(ops.Reshape(()), value) if value.shape else value)

    def verdict(self, relation: Relation) -> bool | None:
        return relation.decide()

    def decide(self, test: Any) -> Any:
        """A plain bool for a Number of kind bool, where the path or the guards can settle it."""
        return test

    def pin(self, x: Any) -> Any:
        """The plain value of a Number, for code that cannot do without it."""
        if isinstance(x, Number):
            self.refuse(
                "needs-value", f"this {x.kind.__name__} depends on a tensor's values or unknown size."
            )
        return x

    def derive(self, function: Callable[..., Any], *operands: Any) -> Any:
        """`function` of Numbers that Python can compute before each run, or `None` if it cannot."""
        return None

    def abbreviate(self, dim: Poly) -> Any:
        computed = self.emit(ops.DimValue(dim))
        computed.type = TensorType(computed.dtype, ())
        return number(computed)

    def shows_unknown_as(self, dim: Dim, other: Dim) -> bool:
        """In a `static` Program an unknown size equals -1, as Paddle writes it."""
        return isinstance(dim, Poly) and other == -1

    def array(self, tensor: Tensor) -> Any:
        self.refuse("needs-value", "a tensor of a static Program has no values until an Executor runs it.")

    def needs_text(self, tensor: Tensor) -> None:
        """Called when a recorded tensor is turned into a string."""

    def number_text(self, x: Number) -> str:
        return str(x.term)


def _is_evaluable(node: Any) -> bool:
    if node.blocks or len(node.outputs) != 1 or not isinstance(node.outputs[0].type, TensorType):
        return False
    size = node.outputs[0].type.size
    is_small = isinstance(node.op, ops.Constant) or (isinstance(size, int) and size <= MAX_EVALUATED_SIZE)
    return is_small and node.effect == Effect.NONE and not symbols_in(node.op)


def _compared_sizes(value: Value) -> Any:
    """The outcome of a comparison between tensors that carry sizes, as a relation."""
    node = value.node
    if not node or not isinstance(node.op, ops.Comparison) or node.inputs[0].dtype.kind != "i":
        return None
    a, b = (operand.type.data[0] if operand.type.data else None for operand in node.inputs)
    if a is None or b is None or (isinstance(a, int) and isinstance(b, int)):
        return None
    name = {"equal": "__eq__", "not_equal": "__ne__", "less": "__lt__", "less_equal": "__le__"}[node.op.name]
    return getattr(Number(a - b), name)(0) if isinstance(a - b, Poly) else getattr(a - b, name)(0)
