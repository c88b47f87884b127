"""The Tensor: a cell that holds its present value, an array or (while recording) a Value.

A view is a parent and the op that derives it. A write goes to the root and gives it a new version;
a view that finds itself behind derives its value again. Eager and traced code share these rules.
The functions of the `tensor` package become its methods, in `tensor/methods.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift_runtime.ir import Shape, Value

from .context import changes, context
from .dtypes import PUBLIC, DType
from .tape import Origin


class Size(list[Any]):
    """A shape: a list that also equals the tuple."""

    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, key: Any) -> Any:
        item = list.__getitem__(self, key)
        return Size(item) if type(key) is slice else item

    def __add__(self, other: Any) -> Any:
        return Size([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Size([*other, *self]) if isinstance(other, list | tuple) else NotImplemented

    def numel(self) -> Any:
        count = 1
        for size in self:
            count = count * size
        return count


class Tensor:
    _data: Any
    _stop_gradient = True
    _origin: Origin | None = None
    _grad: Tensor | None = None
    # Of a root, or for a view the root's version when the view was derived.
    _version = 0
    # Something else holds the array, so a write must copy it first.
    _shared = False
    # A compiled program holds the array, so a write must be announced.
    _watched = False

    # Views
    _root: Tensor | None = None
    _parent: Tensor
    _step: Any
    _contiguous = True
    _detached = False
    # The version at which a method such as `reshape_` gave it another shape. Older views no longer fit.
    _reshaped_at = 0

    # While tracing: what tells it from other tensors at run time. See `tracing/trails.py`.
    _trail: Value | None = None
    _serial: tuple[Any, ...] = ()

    __array_priority__ = 100
    persistable = False

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __add__(self, other: Any) -> Any: ...

        def __eq__(self, other: object) -> Any: ...

        def __ne__(self, other: object) -> Any: ...

        def __neg__(self) -> Any: ...

        def __setitem__(self, key: Any, value: Any) -> None: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = __matmul__ = __add__
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __lshift__ = __rshift__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __add__
        __abs__ = __invert__ = __neg__

    def _present(self) -> Tensor:
        """This tensor with its value up to date. `dispatch.py` defines it."""
        raise NotImplementedError

    @property
    def dims(self) -> Shape:
        """The shape as ops take it: ints and, while recording, symbolic dims."""
        return self._data.shape

    @property
    def np_dtype(self) -> np.dtype:
        return self._data.dtype

    @property
    def shape(self) -> Size:
        shape = self._data.shape
        return Size(shape if type(self._data) is np.ndarray else map(context.recorder.number, shape))

    @property
    def dtype(self) -> DType:
        return PUBLIC[self._data.dtype]

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> Any:
        return self.shape.numel()

    @property
    def stop_gradient(self) -> bool:
        return self._present()._stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if context.recorder:
            context.recorder.set_stop_gradient(self, bool(stop))
        elif self.stop_gradient != bool(stop):
            self._stop_gradient, self._detached = bool(stop), True
            if self._watched:
                changes.note()

    # To Python

    def numpy(self) -> Any:
        """A copy of the values."""
        if context.recorder:
            return context.recorder.array(self)
        return np.array(self._present()._data, order="C")

    def item(self, *position: int) -> Any:
        if context.recorder:
            return context.recorder.item(
                self.reshape([-1])[position] if len(position) == 1 else self[position]
            )
        if not position and self._data.size != 1:
            raise ValueError(f"only a tensor of one element is a Python number; this has shape {self.shape}")
        return self._present()._data.item(*position)

    def tolist(self) -> Any:
        if context.recorder:
            return [row.tolist() for row in self] if self.ndim else self.item()
        return self._present()._data.tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self._data.dtype.kind not in "iub":
            raise TypeError(f"a tensor of {self._data.dtype} cannot be an index or a size")
        return int(self.item())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor of rank 0 has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __hash__(self) -> int:
        if type(self._data) is Value and context.recorder:
            context.recorder.tell_apart(self)
        return id(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.ndim else str(self)

    def __repr__(self) -> str:
        if type(self._data) is not np.ndarray:
            if context.recorder:
                context.recorder.needs_text(self)
            return f"Tensor({self._data.type})"
        values = np.array2string(
            self._present()._data, separator=", ", prefix=" " * 7, floatmode="maxprec_equal"
        )
        facts = (
            f"shape={self.shape}, dtype={self.np_dtype}, place=Place(cpu), stop_gradient={self.stop_gradient}"
        )
        return f"Tensor({facts},\n       {values})"


def root_of(x: Tensor) -> Tensor:
    """The tensor that owns the elements of `x`: itself, unless it is a view."""
    return x if x._root is None else x._root


_new = object.__new__


def wrap(data: Any) -> Tensor:
    """A tensor that owns this array or stands for this Value."""
    tensor = _new(Tensor)
    tensor._data = data
    return tensor
