"""The values that exist only while tracing, besides tensors and Numbers.

Converters know them. Any other code that touches one makes the trace give up, so that a stand-in is
never taken for the real thing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from graphlift_runtime.ir import Dim, Value

from ..tensor.core import Tensor, context


class Opaque:
    """Refuses every use that no converter has caught."""

    def refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise context.recorder.refuse(
            "needs-value", "this value depends on a tensor, and reaches code that needs it."
        )

    __bool__ = __len__ = __iter__ = __index__ = __float__ = __str__ = __format__ = __array__ = refuse
    __eq__ = __ne__ = __lt__ = __gt__ = __hash__ = __call__ = __getitem__ = refuse  # type: ignore[assignment]


@dataclass(eq=False)
class Choice(Opaque):
    """One of several values that do not merge, picked at run time: `options[tag]`."""

    tag: Dim
    options: list[Any]


@dataclass(eq=False)
class Unusable:
    """What is left where paths could not be merged. It matters only if it is read."""

    code: str
    cause: str


@dataclass(eq=False)
class Pending:
    """An outside value that is read, and guarded, only once somebody needs it."""

    fetch: Callable[[], Any]
    real: Any = None
    source: Any = None
    fetched: bool = False

    def get(self) -> Any:
        if not self.fetched:
            self.value, self.fetched = self.fetch(), True
        return self.value


@dataclass(eq=False)
class Items(Opaque):
    """The contents of a list whose length is known only at run time.

    The list stays the same Python object, with this as its one element, so every alias sees it.
    `element` is the Form of each item, and `columns` has a Program list for each tensor or number in it.
    """

    length: Dim
    element: Any
    columns: list[Value]

    def __bool__(self) -> bool:  # type: ignore[override]
        return True


def items_of(x: Any) -> Items | None:
    return x[0] if type(x) is list and len(x) == 1 and type(x[0]) is Items else None


@dataclass(eq=False)
class Text(Opaque):
    """A string made from run-time values: `function(*arguments)`, called after the run."""

    function: Callable[..., str]
    arguments: tuple[Any, ...]

    def __str__(self) -> str:  # type: ignore[override]
        return self.function(*context.recorder.concrete(self.arguments))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(str(self))

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        return str(self) == (str(other) if isinstance(other, Text) else other)


@dataclass(eq=False)
class Array(Opaque):
    """A NumPy array whose values are in the graph: from `Tensor.numpy()`, or from outside.

    Of rank 0 and with `is_scalar`, it is a NumPy scalar.
    """

    tensor: Tensor
    is_scalar: bool = False

    @property
    def kind(self) -> type:
        return self.tensor.np_dtype.type if self.is_scalar else np.ndarray

    def __graphlift_tensor__(self) -> Tensor:
        return self.tensor.clone()
