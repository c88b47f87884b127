"""`paddle.fft`: every transform is built from the complex one along one axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift_runtime import ops
from graphlift_runtime.ir import Dim, at_most, dims

from .tensor.api import with_shared_keywords
from .tensor.attribute import imag, real
from .tensor.axes import listed, part, positions, to_axis
from .tensor.core import Tensor, apply, as_tensor, cast, require, to_dim, to_dims
from .tensor.creation import dtype_or
from .tensor.joining import concat
from .tensor.manipulation import flip, roll
from .tensor.math import inexact

# The power of the length that divides the forward transform. The inverse takes the rest.
NORMS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}


def _resized(x: Tensor, axis: int, size: Dim) -> Tensor:
    x = part(x, axis, 0, dims.minimum(size, x.dims[axis]))
    pads = tuple((0, size - n if at == axis else 0) for at, n in enumerate(x.dims))
    return x if x.dims[axis] == size else apply(ops.Pad(pads), x, as_tensor(0, x.np_dtype))


def _complex(x: Tensor, size: Dim | None, axis: int, norm: str, inverse: bool) -> Tensor:
    if norm not in NORMS:
        raise ValueError(f"norm must be one of {', '.join(NORMS)}, not {norm!r}")
    x = cast(x, np.promote_types(inexact(x).np_dtype, "c8"))
    x = apply(ops.Fourier(axis, inverse), x if size is None else _resized(x, axis, size))
    power = 1 - NORMS[norm] if inverse else NORMS[norm]
    return x * (1 / x.shape[axis] ** power) if power else x


def _from_real(x: Tensor, size: Dim | None, axis: int, norm: str, inverse: bool) -> Tensor:
    if x.np_dtype.kind == "c":
        raise TypeError("this transform takes a real tensor, not a complex one")
    whole = _complex(x, size, axis, norm, inverse)
    return part(whole, axis, 0, whole.dims[axis] // 2 + 1)


def _to_real(x: Tensor, size: Dim | None, axis: int, norm: str, inverse: bool) -> Tensor:
    size = 2 * (x.dims[axis] - 1) if size is None else size
    require(at_most(1, size), "a transform needs at least one point")
    # The real parts are even and the imaginary parts odd, so one real signal carries both (Hartley's form).
    half, pairs = _resized(x, axis, size // 2 + 1), (size - 1) // 2
    even, odd = part(real(half), axis, 1, pairs), part(imag(half), axis, 1, pairs)
    first, middle = part(real(half), axis, 0, 1), part(real(half), axis, pairs + 1, size // 2 - pairs)
    signal = concat([first, even + odd, middle, flip(even - odd, axis)], axis)
    spectrum = _complex(signal, None, axis, norm, inverse)
    return real(spectrum) - imag(spectrum)


def _family(last: Callable[..., Tensor], inverse: bool) -> list[Callable[..., Tensor]]:
    """The transform along one, two and any number of axes. `last` handles the last of them."""

    def along_many(x: Tensor, s: Any = None, axes: Any = None, norm: str = "backward") -> Tensor:
        count = len(axes) if axes is not None else x.ndim if s is None else len(s)
        axes = [to_axis(axis, x.ndim) for axis in (range(-count, 0) if axes is None else listed(axes))]
        sizes = [None] * count if s is None else to_dims(s)
        steps = list(zip([*[_complex] * (count - 1), last], sizes, axes, strict=True))
        for transform, size, axis in steps if last is _to_real else steps[::-1]:
            x = transform(x, size, axis, norm, inverse)
        return x

    def along_two(x: Tensor, s: Any = None, axes: Any = (-2, -1), norm: str = "backward") -> Tensor:
        return along_many(x, s, axes, norm)

    def along_one(x: Tensor, n: Any = None, axis: int = -1, norm: str = "backward") -> Tensor:
        return along_many(x, None if n is None else [n], [axis], norm)

    return [with_shared_keywords(function) for function in (along_one, along_two, along_many)]


fft, fft2, fftn = _family(_complex, inverse=False)
ifft, ifft2, ifftn = _family(_complex, inverse=True)
rfft, rfft2, rfftn = _family(_from_real, inverse=False)
irfft, irfft2, irfftn = _family(_to_real, inverse=True)
hfft, hfft2, hfftn = _family(_to_real, inverse=False)
ihfft, ihfft2, ihfftn = _family(_from_real, inverse=True)


@with_shared_keywords
def fftfreq(n: Any, d: float = 1.0, dtype: Any = None) -> Tensor:
    size = to_dim(n)
    return cast((positions(size) + size // 2) % size - size // 2, dtype_or(dtype)) / (n * d)


@with_shared_keywords
def rfftfreq(n: Any, d: float = 1.0, dtype: Any = None) -> Tensor:
    return cast(positions(to_dim(n) // 2 + 1), dtype_or(dtype)) / (n * d)


def _shifted(x: Tensor, axes: Any, direction: int) -> Tensor:
    axes = listed(range(x.ndim) if axes is None else axes)
    return roll(x, [direction * (x.dims[axis] // 2) for axis in axes], axes)


@with_shared_keywords
def fftshift(x: Tensor, axes: Any = None) -> Tensor:
    return _shifted(x, axes, 1)


@with_shared_keywords
def ifftshift(x: Tensor, axes: Any = None) -> Tensor:
    return _shifted(x, axes, -1)
