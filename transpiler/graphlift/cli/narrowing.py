"""`graphlift export` from a saved model: fixes or renames some of its open sizes."""

from __future__ import annotations

from graphlift_runtime.ir import Dim, Symbol, TensorType, dims
from graphlift_runtime.optimize import specialize
from graphlift_runtime.signature import describe
from graphlift_runtime.storage import Method, Model

from ..tensor.core import to_dtype
from ..tracing.spec import InputSpec
from .faults import Fault


def narrow(model: Model, specs: dict[str, InputSpec]) -> Model:
    """A size that is fixed in one input is fixed in all that share its name. `?` leaves a size as it is."""
    method = model.main
    inputs = dict(zip(method.input_names, method.program.inputs))
    narrowed: dict[Symbol, Dim] = {}
    for name, spec in specs.items():
        if name not in inputs:
            raise Fault(
                f"there is no input `{name}`: the model takes {', '.join(map(describe, inputs.values()))}"
            )
        value = inputs[name]
        fits = (to_dtype(spec.dtype), len(spec.shape)) == (value.dtype, value.ndim)
        for size, dim in zip(spec.shape, value.shape):
            if size is not None:
                wanted = Symbol(size).dim if isinstance(size, str) else size
                symbol = dims.as_symbol(dim)
                fits = fits and wanted == (narrowed.setdefault(symbol, wanted) if symbol else dim)
        if not fits:
            raise Fault(
                f"--input for `{name}` must narrow {describe(value)}, and keep sizes of one name equal"
            )
    types = [
        TensorType(value.dtype, tuple(dims.substitute(dim, narrowed) for dim in value.shape))
        for value in inputs.values()
    ]
    return model.with_main(Method(specialize(method.program, types), method.inputs, method.outputs))
