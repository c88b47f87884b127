"""Facts about tensors and dtypes, and the parts of complex numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import INT32, INT64, dims

from .api import public, public_as
from .axes import copied
from .core import Tensor, apply, as_tensor, default_dtype, promote, to_dtype
from .creation import zeros_like
from .joining import stack
from .math import atan2, cos, select, sign, sin


@public
def shape(input: Tensor) -> Tensor:
    return as_tensor(input.dims, INT64)


@public
def rank(input: Tensor) -> Tensor:
    return as_tensor(input.ndim, INT32)


@public
def numel(x: Tensor) -> Tensor:
    return as_tensor(dims.product(x.dims), INT64)


@public
def is_empty(x: Tensor) -> Tensor:
    return numel(x) == 0


@public
def tolist(x: Tensor) -> Any:
    return x.tolist()


@public
def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


@public
def is_floating_point(x: Tensor) -> bool:
    return x.np_dtype.kind == "f"


@public
def is_integer(x: Tensor) -> bool:
    return x.np_dtype.kind in "iu"


@public
def is_complex(x: Tensor) -> bool:
    return x.np_dtype.kind == "c"


@public
def get_default_dtype() -> str:
    return default_dtype().name


class finfo:
    """The limits of a float dtype, as Python numbers."""

    def __init__(self, dtype: Any) -> None:
        facts = np.finfo(to_dtype(dtype))
        self.bits, self.dtype = facts.bits, facts.dtype.name
        self.min, self.max, self.eps = float(facts.min), float(facts.max), float(facts.eps)
        self.tiny = self.smallest_normal = float(facts.tiny)
        self.resolution = 10.0**-facts.precision


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, dtype: Any) -> None:
        facts = np.iinfo(to_dtype(dtype))
        self.bits, self.dtype, self.min, self.max = facts.bits, facts.dtype.name, facts.min, facts.max


@public
def complex(real: Tensor, imag: Tensor) -> Tensor:
    return apply(ops.Complex(), *promote(real, imag, inexact=True))


@public
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    return complex(abs * cos(angle), abs * sin(angle))


@public
def real(x: Tensor) -> Tensor:
    return apply(ops.Real(), x) if is_complex(x) else copied(x)


@public
def imag(x: Tensor) -> Tensor:
    return apply(ops.Imag(), x) if is_complex(x) else zeros_like(x)


@public
def isreal(x: Tensor) -> Tensor:
    return imag(x) == 0


@public
def conj(x: Tensor) -> Tensor:
    return complex(real(x), -imag(x)) if is_complex(x) else copied(x)


@public
def angle(x: Tensor) -> Tensor:
    return atan2(imag(x), real(x))


@public
def sgn(x: Tensor) -> Tensor:
    return x / select(x == 0, 1, abs(x)) if is_complex(x) else sign(x)


@public_as("view_as_real")
def as_real(x: Tensor) -> Tensor:
    return stack([real(x), imag(x)], -1)


@public_as("view_as_complex")
def as_complex(x: Tensor) -> Tensor:
    pairs = apply(ops.Conform((*x.dims[:-1], 2)), x)
    return complex(pairs[..., 0], pairs[..., 1])
