"""`paddle._typing`: the names that model files use in their annotations."""

from collections.abc import Sequence
from typing import Any

from ..tensor.core import Tensor

Size1 = Size2 = Size3 = Size4 = SizeN = int | Sequence[int]
ShapeLike = Sequence[int | Tensor | None] | Tensor
DTypeLike = ParamAttrLike = PlaceLike = TensorLike = Any
DataLayout0D = DataLayout1D = DataLayout2D = DataLayout3D = DataLayoutND = str
