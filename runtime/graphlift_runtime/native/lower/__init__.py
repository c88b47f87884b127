"""From a Program to the steps of the loop IR. Each module registers the rules for a family of ops."""

from graphlift_runtime.native.lower import (
    control,
    elementwise,
    fourier,
    indexing,
    layout,
    linalg,
    lists,
    reductions,
    sources,
)
from graphlift_runtime.native.lower.program import Lowered, decompose_for_lowering, lower_program
