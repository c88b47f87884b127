"""Special functions, as series in float64."""

from __future__ import annotations

import math
from collections.abc import Sequence

from graphlift_runtime.ir import FLOAT64

from .api import public, public_as
from .core import Tensor, cast
from .math import inexact, log, round, select, sin, sqrt, tan

# The asymptotic series need a large argument, so a small x runs at x + SHIFT and a recurrence steps back.
SHIFT = 10
BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
# Chebyshev fits of erfinv(x) / x / sqrt(w + 2) in (1.5 w - 10) / (w + 10), where w is -log(1 - x * x).
ERFINV_32 = (
    *(0.820912533272, 0.195486913586, -0.0826124983544, -0.000838633246629, 0.0623415497828),
    *(-0.0555228240465, -0.00992305578553, 0.0467701744066, -0.00847647238286, -0.034442108846),
    *(0.0172947334038, 0.0196466404488, -0.0155861697172, -0.011505273836, 0.00866651758406),
    *(0.00644712044744, -0.00101516027724, -0.00109710009895),
)
ERFINV_64 = (
    *(0.820912533331275, 0.19548691504630225, -0.08261251713101507, -0.0008387791181468736),
    *(0.06234246647805155, -0.055518228910991764, -0.009939178769314595, 0.04670116198354708),
    *(-0.008349476730916884, -0.03387476810380678, 0.016862752339359337, 0.016993587258650692),
    *(-0.015427366908114568, -0.004588973239011601, 0.01132064258870274, -0.002946212430133814),
    *(-0.006673422064679636, 0.005620646002407756, 0.0029132200575353265, -0.005266685052411901),
    *(-0.0003014958890185861, 0.0036583640178385487, -0.0010494946580651714, -0.002047504307802129),
    *(0.0013316841467819647, 0.0009274108983538593, -0.000984602784191247, -0.00032784838497468456),
    *(0.0005030177091610683, 8.326066616043987e-05, -0.0001758531039274399, -1.3109717696686512e-05),
    *(3.818862746259447e-05, 9.032320446936141e-07, -3.888741007248973e-06),
)


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The constant term comes first. Split into even and odd terms, a long one has no long chain."""
    if len(coefficients) > 10:
        return _polynomial(x * x, coefficients[::2]) + _polynomial(x * x, coefficients[1::2]) * x
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


def _reflected(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where `x` is negative, the argument that takes its place there, and the angle in the reflection."""
    x = cast(x, FLOAT64)
    is_negative = x < 0
    return is_negative, select(is_negative, 1 - x, x), math.pi * select(is_negative, x - round(x), 0.25)


def _shifted(z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where `z` is too small for a series, `z` with 1 elsewhere, and the argument of the series."""
    is_small = z < SHIFT
    return is_small, select(is_small, z, 1), select(is_small, z + SHIFT, z)


def _step_pairs(z: Tensor) -> list[Tensor]:
    """The factors of `z * (z + 1) * ... * (z + SHIFT - 1)`, multiplied in pairs from both ends."""
    ends = z * (z + (SHIFT - 1))
    return [ends, *(ends + step * (SHIFT - 1 - step) for step in range(1, SHIFT // 2))]


@public_as("gammaln")
def lgamma(x: Tensor) -> Tensor:
    is_negative, z, angle = _reflected(x)
    is_small, near, far = _shifted(z)
    inverse = 1 / far
    series = _polynomial(inverse * inverse, [b / (n * (n - 1)) for n, b in BERNOULLI.items()]) * inverse
    total = (far - 0.5) * (log(far) - 1) + (math.log(math.tau) - 1) / 2 + series
    steps = select(is_small, math.prod(_step_pairs(near)), 1)
    total -= log(steps)
    return cast(select(is_negative, log(math.pi / abs(sin(angle))) - total, total), inexact(x).np_dtype)


@public
def digamma(x: Tensor) -> Tensor:
    is_negative, z, angle = _reflected(x)
    is_small, near, far = _shifted(z)
    inverse = 1 / far
    series = _polynomial(inverse * inverse, [b / n for n, b in BERNOULLI.items()]) * inverse
    steps = (2 * near + (SHIFT - 1)) * sum(1 / pair for pair in _step_pairs(near))
    total = select(angle == 0, math.nan, log(far) - (series + 0.5) * inverse - select(is_small, steps, 0))
    return cast(select(is_negative, total - math.pi / tan(angle), total), inexact(x).np_dtype)


@public
def erfinv(x: Tensor) -> Tensor:
    wide, dtype = cast(x, FLOAT64), inexact(x).np_dtype
    w = -log((1 - wide) * (1 + wide))
    y = (
        wide
        * sqrt(w + 2)
        * _polynomial((1.5 * w - 10) / (w + 10), ERFINV_64 if dtype == FLOAT64 else ERFINV_32)
    )
    return cast(select(w == math.inf, wide.detach() * math.inf, y), dtype)
