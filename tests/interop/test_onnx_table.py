"""Every call of the API's table gives Paddle's recorded results in ONNX Runtime."""

from dataclasses import replace

import numpy as np
import pytest

from graphlift.errors import ConversionError
from graphlift.interop.onnx.complex_numbers import as_pairs
from tests.api.modes import assert_same, program_of, record_of
from tests.api.table import all_cases, tensors_in
from tests.interop.onnx_tools import IS_OLD, model_of, through_onnx

NEED_VECTORS = {"linalg.svd", "linalg.eigh", "linalg.pinv"}


def with_real_edges(case):
    """The case with pairs of reals in place of its complex inputs and outputs."""
    is_complex = [np.dtype(each.dtype).kind == "c" for each in case.inputs]

    def call(p, *inputs):
        results = case.call(p, *[p.as_complex(x) if flag else x for x, flag in zip(inputs, is_complex)])
        return [p.as_real(x) if x.is_complex() else x for x in tensors_in(p, results)]

    inputs = [
        replace(each, shape=(*each.shape, 2), dtype=np.finfo(each.dtype).dtype.name) if flag else each
        for each, flag in zip(case.inputs, is_complex)
    ]
    return replace(case, call=call, inputs=inputs)


@pytest.mark.parametrize("case", all_cases(), ids=repr)
def test_call(case):
    if IS_OLD and repr(case) == "tensor_math.edges":
        pytest.skip("this ONNX Runtime's erf drops NaN")
    model = model_of(*program_of(with_real_edges(case), symbolic=True))
    if repr(case) in NEED_VECTORS:
        with pytest.raises(ConversionError, match="only the values export"):
            through_onnx(model)
        return
    run = through_onnx(model)
    for sizes, expected in zip(case.sizes, record_of(case.table)[case.name], strict=True):
        results = run(*map(as_pairs, case.arrays(sizes)))
        assert_same(results, [as_pairs(array) for array in expected], case.tolerance)
