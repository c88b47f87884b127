"""Matches the arguments of a call to a saved method's inputs, and checks them against its spec."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .errors import ModelError
from .ir import Dim, Value
from .storage import Method, Slot, Tree, leaves, map_leaves


class Signature:
    """A call passes the model's own arguments, nested as at export, or the inputs one by one.

    An argument that was a constant at export may be left out; if it is given, it must be the same.
    """

    def __init__(self, method: Method) -> None:
        self._method = method
        self._inputs = method.program.inputs
        self._by_name = {name: Slot(index) for index, name in enumerate(method.input_names)} | method.inputs

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        """What was given for each input of the Program."""
        if not kwargs and len(args) == len(self._inputs) and all(map(_is_array, args)):
            return args
        found: dict[int, Any] = {}
        parameters = iter(self._method.inputs.items())
        for given in args:
            takers = (entry for entry in parameters if not _is_array(given) or _has_slots(entry[1]))
            if not (taker := next(takers, None)):
                raise ModelError(f"too many arguments: the model takes {self}")
            self._match(*taker, given, found)
        for name, given in kwargs.items():
            if name not in self._by_name:
                raise ModelError(f"there is no input `{name}`: the model takes {self}")
            self._match(name, self._by_name[name], given, found)
        if missing := [f"`{value.name}`" for index, value in enumerate(self._inputs) if index not in found]:
            raise ModelError(f"no value for {', '.join(missing)}: the model takes {self}")
        return [found[index] for index in range(len(found))]

    def _match(self, name: str, tree: Tree, given: Any, found: dict[int, Any]) -> None:
        if isinstance(tree, Slot):
            if tree.index in found:
                raise ModelError(f"input `{name}` is given twice")
            found[tree.index] = given
        elif isinstance(tree, dict):
            if not isinstance(given, Mapping) or not given.keys() <= tree.keys():
                raise ModelError(f"input `{name}` must be a dict with the keys {list(tree)}")
            for key, item in given.items():
                self._match(f"{name}[{key!r}]", tree[key], item, found)
        elif isinstance(tree, list | tuple):
            if not isinstance(given, list | tuple) or len(given) != len(tree):
                raise ModelError(f"input `{name}` must be a list or tuple of {len(tree)} items")
            for index, item in enumerate(given):
                self._match(f"{name}[{index}]", tree[index], item, found)
        elif _is_array(given) or given != tree:
            raise ModelError(f"`{name}` was fixed at {tree!r} when the model was exported, not {given!r}")

    def arrays(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[np.ndarray]:
        """A checked array for each input of the Program."""
        arrays = list(map(to_array, self.bind(args, kwargs), self._inputs))
        self.check_shapes([array.shape for array in arrays])
        return arrays

    def check_shapes(self, shapes: Sequence[tuple[Dim, ...]]) -> None:
        """Fail where a shape is known not to fit. Sizes of one name must agree."""
        sizes: dict[Dim, tuple[Dim, Value]] = {}
        for shape, value in zip(shapes, self._inputs):
            spec = value.type.shape
            if shape == spec:
                continue
            if len(shape) != len(spec) or any(map(_differ, shape, spec)):
                raise ModelError(
                    f"input `{value.name}` has shape {list(shape)}; the model takes {list(spec)}"
                )
            for size, dim in zip(shape, spec):
                first, owner = sizes.setdefault(dim, (size, value))
                if _differ(size, first):
                    raise ModelError(
                        f"input `{value.name}` has shape {list(shape)}, which makes `{dim}` {size}, "
                        f"but `{owner.name}` makes it {first}"
                    )

    def nest(self, outputs: Sequence[Any]) -> Any:
        """The Program's outputs in the structure that the model returned."""
        return map_leaves(
            self._method.outputs, lambda leaf: outputs[leaf.index] if type(leaf) is Slot else leaf
        )

    def __str__(self) -> str:
        return ", ".join(map(describe, self._inputs)) or "no inputs"


def describe(value: Value) -> str:
    """As the command line spells it: `x:float32[batch,3]`."""
    return f"{value.name}:{value.dtype}[{','.join(map(str, value.shape))}]"


def to_array(given: Any, value: Value) -> np.ndarray:
    if type(given) is np.ndarray and given.dtype == value.type.dtype:
        return given
    return convert_array(given, value.type.dtype, f"input `{value.name}`")


def convert_array(given: Any, dtype: np.dtype, subject: str) -> np.ndarray:
    """`given` in `dtype`. Floats may change width; an integer must stay the same number."""
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ModelError(f"{subject} is not an array: {error}") from None
    kinds = array.dtype.kind.replace("u", "i") + dtype.kind.replace("u", "i")
    is_untyped = not _is_array(given) and (kinds in ("if", "ic", "fc") or array.size == 0)
    if kinds[0] != kinds[1] and not is_untyped:
        raise ModelError(f"{subject} has dtype {array.dtype.name}; the model takes {dtype}")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype)
    is_kept = converted == array if kinds[0] in "bi" else np.isinf(converted) == np.isinf(array)
    if not np.all(is_kept):
        lost = array[~np.asarray(is_kept)].flat[0]
        raise ModelError(f"{subject} holds {lost}, which does not fit the model's {dtype}")
    return converted


def _is_array(given: Any) -> bool:
    return hasattr(given, "dtype") and hasattr(given, "ndim") and not isinstance(given, np.generic)


def _has_slots(tree: Tree) -> bool:
    return any(isinstance(leaf, Slot) for _, leaf in leaves(tree))


def _differ(a: Dim, b: Dim) -> bool:
    return type(a) is int and type(b) is int and a != b
