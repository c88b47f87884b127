"""`paddle.linalg`."""

from .tensor import FUNCTIONS as _FUNCTIONS

__all__ = """
    cholesky cholesky_solve cond corrcoef cov cross det diagonal eigh eigvalsh inv matmul matrix_norm
    matrix_power matrix_rank matrix_transpose multi_dot norm pinv qr slogdet solve svd svdvals
    triangular_solve vecdot vector_norm
""".split()
globals().update({name: _FUNCTIONS[name] for name in __all__})


def __getattr__(name: str) -> None:
    raise AttributeError(f"graphlift does not have 'paddle.linalg.{name}'")
