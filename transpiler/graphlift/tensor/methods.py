"""Gives Tensor its operators, and the tensor functions as methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift_runtime.ir import Poly

from . import in_place, linalg, logic, math
from .api import FUNCTIONS
from .core import Number, Tensor

# These do not take a tensor first, or their name is taken by an attribute.
NOT_METHODS = frozenset(
    """
    add_n arange as_tensor asarray assign block_diag broadcast_shape broadcast_shapes broadcast_tensors
    cartesian_prod cat column_stack complex concat concatenate dstack einsum empty eye from_dlpack from_numpy
    full gaussian get_default_dtype get_rng_state hstack linspace log_normal logspace manual_seed meshgrid
    multi_dot multiplex normal ones rand randint randn randperm range row_stack seed set_rng_state shape stack
    standard_normal to_tensor tolist tril_indices triu_indices uniform vstack zeros
    """.split()
)
OPERANDS = (Tensor, float, int, Number, Poly, np.ndarray, np.generic, complex, list, tuple)
ARITHMETIC: dict[str, Callable[..., Tensor]] = {
    "add": math.plus,
    "sub": math.minus,
    "mul": math.times,
    "truediv": math.over,
    "floordiv": math.floor_divide,
    "mod": math.remainder,
    "pow": math.pow,
    "matmul": linalg.matmul,
    "and": logic.bitwise_and,
    "or": logic.bitwise_or,
    "xor": logic.bitwise_xor,
    "lshift": logic.bitwise_left_shift,
    "rshift": logic.bitwise_right_shift,
}
COMPARISONS: dict[str, Callable[..., Tensor]] = {
    "eq": logic.equal,
    "ne": logic.not_equal,
    "lt": logic.less_than,
    "le": logic.less_equal,
    "gt": logic.greater_than,
    "ge": logic.greater_equal,
}
UNARY = {"neg": math.neg, "pos": math.positive, "abs": math.abs, "invert": logic.bitwise_not}


def _operator(function: Callable[..., Tensor], reflected: bool = False) -> Callable[[Tensor, Any], Any]:
    function = getattr(function, "__wrapped__", function)

    def operate(x: Tensor, y: Any) -> Any:
        if not isinstance(y, OPERANDS) and not hasattr(type(y), "__graphlift_tensor__"):
            return NotImplemented
        return function(y, x) if reflected else function(x, y)

    return operate


def attach() -> None:
    members: dict[str, Any] = {
        name: f for name, f in FUNCTIONS.items() if name.islower() and name not in NOT_METHODS
    }
    members |= in_place.METHODS
    members |= {f"__{name}__": _operator(function) for name, function in (ARITHMETIC | COMPARISONS).items()}
    members |= {f"__r{name}__": _operator(function, reflected=True) for name, function in ARITHMETIC.items()}
    members |= {f"__{name}__": function for name, function in UNARY.items()}
    for name, member in members.items():
        setattr(Tensor, name, member)
