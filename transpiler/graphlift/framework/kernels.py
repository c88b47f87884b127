"""`paddle._C_ops`, Paddle's C++ kernels. Model files import it at the top; graphlift has none of them."""

from .absent import lacking

__getattr__ = lacking("_C_ops")
