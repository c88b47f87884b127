"""Gradients: of eager tensors, of converted and loaded programs, and inside a traced training step."""

from .modes import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__all__ = ["enable_grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]
