"""Paddle's switches for its optimiser."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class BuildStrategy:
    """Accepted as Paddle code sets it. None of its switches changes a result, and graphlift always fuses."""

    build_cinn_pass: bool = False
