"""Each op, once: its attributes, type rule, NumPy kernel, decomposition and effect."""

from ..ir import Op
from .constant import Constant, scalar
from .control import REPORTS, Check, Cond, Report, Require, While
from .dense import Conv, Matmul, Pool
from .elementwise import (
    Abs,
    Acos,
    Add,
    And,
    Asin,
    Atan2,
    Cast,
    Ceil,
    Comparison,
    Complex,
    Cos,
    Div,
    Elementwise,
    Equal,
    Erf,
    Exp,
    Expm1,
    Floor,
    FloorDiv,
    Imag,
    Less,
    LessEqual,
    Log,
    Log1p,
    Maximum,
    Minimum,
    Mod,
    Mul,
    Neg,
    Not,
    NotEqual,
    Or,
    Pow,
    Real,
    Round,
    ShiftLeft,
    ShiftRight,
    Sigmoid,
    Sign,
    Sin,
    Sqrt,
    Sub,
    Tan,
    Tanh,
    Trunc,
    Where,
    WithGradientOf,
    Xor,
)  # fmt: skip
from .indexing import Gather, Index, Nonzero, Scatter, SetValue, Slice, Span, Write
from .layout import Concat, Conform, Expand, Fold, Pad, Reshape, Transpose, Windows
from .linalg import Cholesky, Eigh, Fourier, Lapack, Qr, Slogdet, Solve, Svd
from .lists import ListAppend, ListConcat, ListDelete, ListGet, ListLength, ListOf, ListSet
from .reductions import (
    AllTrue,
    AnyTrue,
    ArgMax,
    ArgMin,
    ArgReduce,
    Argsort,
    Cumulate,
    Max,
    Min,
    Normalize,
    Peak,
    Prod,
    Reduce,
    Softmax,
    Sum,
)  # fmt: skip
from .sources import Bind, DimValue, Iota, Seed, Uniform
