"""`paddle.signal`: frames and the short-time Fourier transform."""

from __future__ import annotations

from typing import Any

from graphlift_runtime import ops

from . import fft
from .tensor.api import with_shared_keywords
from .tensor.attribute import is_complex, real
from .tensor.core import Tensor, apply, fixed
from .tensor.creation import ones, zeros
from .tensor.joining import concat


def _check_end(axis: int) -> None:
    if axis not in (0, -1):
        raise ValueError(f"axis must be 0 or -1, not {axis}")


@with_shared_keywords
def frame(x: Tensor, frame_length: int, hop_length: int, axis: int = -1) -> Tensor:
    """`[..., time]` gives `[..., length, frames]`, and `[time, ...]` gives `[frames, length, ...]`."""
    _check_end(axis)
    windows = x.unfold(axis, frame_length, hop_length)
    return windows.mT if axis else windows.moveaxis(-1, 1)


@with_shared_keywords
def overlap_add(x: Tensor, hop_length: int, axis: int = -1) -> Tensor:
    _check_end(axis)
    frames, hop = x.mT if axis else x.moveaxis([0, 1], [-2, -1]), fixed(hop_length)
    count, length = frames.dims[-2:]
    return apply(ops.Fold(((count - 1) * hop + length,), (hop,), (1,)), frames).moveaxis(-1, axis)


def _window(window: Tensor | None, win_length: int | None, n_fft: int, x: Tensor) -> Tensor:
    """The window in the middle of `n_fft` zeros."""
    length = n_fft if win_length is None else win_length
    window = ones([length], real(x).dtype) if window is None else apply(ops.Conform((length,)), window)
    before, after = (zeros([(n_fft - length + extra) // 2], window.dtype) for extra in (0, 1))
    return concat([before, window, after])


@with_shared_keywords
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
) -> Tensor:
    if pad_mode not in ("reflect", "constant"):
        raise ValueError(f"pad_mode must be 'reflect' or 'constant', not {pad_mode!r}")
    if center:
        pad = n_fft // 2
        mirrors = (
            [x.narrow(-1, start, pad).flip(-1) for start in (1, -pad - 1)] if pad_mode == "reflect" else []
        )
        before, after = mirrors or [zeros([*x.dims[:-1], pad], x.dtype)] * 2
        x = concat([before, x, after], -1)
    frames = x.unfold(-1, n_fft, hop_length or n_fft // 4) * _window(window, win_length, n_fft, x)
    transform = fft.rfft if (not is_complex(frames) if onesided is None else onesided) else fft.fft
    return transform(frames, None, -1, "ortho" if normalized else "backward").mT


@with_shared_keywords
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: Any = None,
    return_complex: bool = False,
) -> Tensor:
    if onesided and return_complex:
        raise ValueError("a one-sided spectrum gives a real signal, so return_complex needs onesided=False")
    x = apply(ops.Conform((*x.dims[:-2], n_fft // 2 + 1 if onesided else n_fft, x.dims[-1])), x)
    hop, window = hop_length or n_fft // 4, _window(window, win_length, n_fft, x)
    inverse = fft.ifft if return_complex else fft.irfft
    frames = inverse(x.mT, n_fft, -1, "ortho" if normalized else "backward") * window
    signal = overlap_add(frames.mT, hop) / overlap_add((window * window).expand(frames.dims[-2:]).mT, hop)
    start = n_fft // 2 if center else 0
    return signal[..., start : (-start or None) if length is None else start + length]
