"""The Tensor, and all that a tensor function is made of.

A function is plain Python over `apply`, `view`, `write` and `assign`, so it runs eagerly, traces,
differentiates and exports with no further code. To keep it so:

- Take shapes from `x.dims` and size arguments through `to_dim` or `to_dims`. A symbolic dim has
  `+ - * // %` and `dims.minimum` and `dims.maximum`; its `==` means "proven equal"; it has no `<`.
- Never branch on a size that may be symbolic. State checks with `require`. Where a branch or a
  constant is unavoidable, use `holds` or `fixed`, which specialise the trace or refuse an export.
- A scalar argument may be a `Number`: hand it to `promote` or `as_tensor` rather than to `float`.
- Ops take operands of one dtype that they support, and eager mode does not check that.
"""

from .context import changes, context, setting
from .dispatch import apply, assign, present, record, share, view, write
from .dtypes import DType, default_dtype, set_default_dtype, to_dtype
from .indexing import get_item, positions_of, set_item, span_of
from .lists import TensorList
from .number import Number
from .operands import as_tensor, cast, constant, promote, result_dtype
from .recorder import Recorder
from .sizes import fixed, holds, presumed, require, to_dim, to_dims, to_number
from .tensor import Size, Tensor, root_of, wrap
