"""Every call of the API's table gives Paddle's recorded results in ONNX Runtime."""

import pytest

from tests.api.modes import assert_as_recorded, program_of
from tests.api.table import all_cases
from tests.interop.onnx_tools import model_of, through_onnx


@pytest.mark.parametrize("case", all_cases(), ids=repr)
def test_call(case):
    run = through_onnx(model_of(*program_of(case, symbolic=True)))
    for sizes in case.sizes:
        assert_as_recorded(case, run(*case.arrays(sizes)), sizes)
