"""Fourier transforms, frames and spectrograms."""

import numpy as np

from tests.api.table import Table, floats, positive

case = Table()
REAL, CUBE = floats(2, "w"), floats(2, 3, "h")
SOUND, WINDOW = floats(2, 24), positive(6)


def each(names, *arguments, is_complex=False):
    def call(p, x):
        x = p.complex(x, x * x) if is_complex else x
        return [getattr(p.fft, name)(x, *arguments) for name in names.split()]

    return call


case("of_reals", each("fft ifft rfft ihfft"), REAL)
case("of_complex", each("fft ifft irfft hfft", is_complex=True), REAL)
case("shortened", each("fft ifft irfft hfft", 5, -1, "ortho", is_complex=True), REAL)
case("lengthened", each("fft rfft ihfft", 4, 0, "forward"), REAL)
case("two_axes", each("fft2 ifft2 rfft2 ihfft2"), CUBE)
case("two_axes_to_reals", each("irfft2 hfft2", is_complex=True), CUBE)
case("all_axes", each("fftn ifftn rfftn ihfftn"), CUBE)
case("chosen_axes", each("fftn irfftn hfftn", [4, 3], [2, 0], "ortho", is_complex=True), CUBE)
case(
    "shifts",
    lambda p, x: [p.fft.fftshift(x), p.fft.ifftshift(x, 1), p.fft.fftshift(x, [0, 2])],
    CUBE,
    oracle=lambda p, x: [np.fft.fftshift(a := x.numpy()), np.fft.ifftshift(a, 1), np.fft.fftshift(a, [0, 2])],
)
case("frequencies", lambda p: [p.fft.fftfreq(5), p.fft.fftfreq(4, 0.5), p.fft.rfftfreq(5, 2.0)])
case(
    "frames",
    lambda p, x: [p.signal.frame(x, 3, 2), p.signal.frame(x.T, 3, 2, 0), p.signal.frame(x[0], 3, 1, 0)],
    REAL,
)
case("overlap_add", lambda p, x: [p.signal.overlap_add(x, 2), p.signal.overlap_add(x, 1, 0)], CUBE)
case(
    "stft",
    lambda p, x, w: [
        p.signal.stft(x, 8),
        p.signal.stft(x[0], 8, 3, 6, w, pad_mode="constant", normalized=True),
        p.signal.stft(x, 6, window=w, center=False, onesided=False),
    ],
    SOUND,
    WINDOW,
)
case(
    "istft",
    lambda p, x, w: [
        p.signal.istft(p.signal.stft(x, 8), 8),
        p.signal.istft(p.signal.stft(x, 6, 2), 6, 2, window=w, normalized=True, length=20),
    ],
    SOUND,
    WINDOW,
)
