"""Differentiates Programs: the rules emit nodes, and branches and loops run in reverse."""

from .differentiable import DifferentiableProgram
