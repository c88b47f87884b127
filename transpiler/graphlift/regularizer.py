"""Penalties on the size of a parameter, which an optimizer adds to its gradient."""

from __future__ import annotations


class WeightDecayRegularizer:
    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._coeff})"


class L1Decay(WeightDecayRegularizer):
    """Adds `coeff * sign(parameter)`."""


class L2Decay(WeightDecayRegularizer):
    """Adds `coeff * parameter`."""
