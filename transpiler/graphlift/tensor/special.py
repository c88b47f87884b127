"""Special functions, as series in float64."""

from __future__ import annotations

import math

from graphlift_runtime.ir import FLOAT64

from .api import public, public_as
from .core import Tensor, cast
from .math import erf, exp, inexact, log, round, select, sin, sqrt, tan

# The asymptotic series need a large argument, so they run at x + SHIFT and a recurrence steps back.
SHIFT = 10
BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
NEWTON_STEPS = 3


def _reflected(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where `x` is negative, the argument that takes its place there, and the angle in the reflection."""
    x = cast(x, FLOAT64)
    is_negative = x < 0
    return is_negative, select(is_negative, 1 - x, x), math.pi * select(is_negative, x - round(x), 0.25)


@public_as("gammaln")
def lgamma(x: Tensor) -> Tensor:
    is_negative, z, angle = _reflected(x)
    far = z + SHIFT
    total = (far - 0.5) * (log(far) - 1) + (math.log(math.tau) - 1) / 2
    total += sum(b / (n * (n - 1)) / far ** (n - 1) for n, b in BERNOULLI.items())
    total = select(z == math.inf, z, total - sum(log(z + step) for step in range(SHIFT)))
    return cast(select(is_negative, log(math.pi / abs(sin(angle))) - total, total), inexact(x).np_dtype)


@public
def digamma(x: Tensor) -> Tensor:
    is_negative, z, angle = _reflected(x)
    far = z + SHIFT
    total = log(far) - 0.5 / far - sum(b / n / far**n for n, b in BERNOULLI.items())
    total -= sum(1 / (z + step) for step in range(SHIFT))
    total = select(angle == 0, math.nan, total)
    return cast(select(is_negative, total - math.pi / tan(angle), total), inexact(x).np_dtype)


@public
def erfinv(x: Tensor) -> Tensor:
    target = cast(x, FLOAT64)
    # Winitzki's estimate is good to three digits, and each step of Newton's method doubles them.
    fixed_target, shape = target.detach(), 0.147
    tail = (-fixed_target * fixed_target).log1p()
    middle = 2 / (math.pi * shape) + tail / 2
    y = fixed_target.sign() * sqrt(sqrt(middle * middle - tail / shape).maximum(middle) - middle)
    for _ in range(NEWTON_STEPS):
        y = y - (erf(y) - target) * exp(y * y) * (math.sqrt(math.pi) / 2)
    return cast(select(abs(target) == 1, fixed_target * math.inf, y), inexact(x).np_dtype)
