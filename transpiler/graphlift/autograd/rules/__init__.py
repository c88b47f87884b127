"""The gradient of each op, written in ordinary ops: so it runs eagerly, traces, and differentiates again."""

from . import dense, elementwise, linalg, movement, reductions
from .table import RULES, SPARSE_RULES, filled, pull_back
