"""Operators for detection models."""

from . import ops
