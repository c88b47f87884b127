"""Every case gives Paddle's recorded results, in every way of running it."""

import pytest

import graphlift
from graphlift_runtime.errors import RunError
from tests.api.modes import assert_as_recorded, assert_same, compiled, record_of
from tests.api.table import SIZES, all_cases, cases_of, table_names

each_case = pytest.mark.parametrize("case", all_cases(), ids=repr)


@pytest.mark.parametrize("table", table_names())
def test_record_is_current(table):
    assert list(record_of(table)) == [case.name for case in cases_of(table)], "run scripts/record_paddle.py"


@each_case
def test_eager(case):
    for sizes in case.sizes:
        assert_as_recorded(case, case.run(graphlift, sizes), sizes)


@each_case
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_fixed_sizes(case, backend):
    assert_as_recorded(case, compiled(case, backend, symbolic=False)(*case.arrays()))


@pytest.mark.parametrize("case", [case for case in all_cases() if case.is_symbolic], ids=repr)
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_symbolic_sizes(case, backend):
    run = compiled(case, backend, symbolic=True)
    for sizes in SIZES:
        assert_as_recorded(case, run(*case.arrays(sizes)), sizes)


@pytest.mark.parametrize("case", [case for case in all_cases() if case.is_symbolic], ids=repr)
def test_smallest_sizes(case):
    """With one size at 0 or 1, the symbolic Program gives what eager mode gives, or both fail."""
    run = compiled(case, "numpy", symbolic=True)
    names = {size for each in case.inputs for size in each.shape if isinstance(size, str)}
    for sizes in (
        {**SIZES[0], name: least} for name in sorted(names) for least in (case.least, case.least + 1)
    ):
        try:
            expected = case.run(graphlift, sizes)
        except (ValueError, IndexError, ZeroDivisionError):
            with pytest.raises(RunError):
                run(*case.arrays(sizes))
        else:
            assert_same(run(*case.arrays(sizes)), expected, case.tolerance)
