"""A quick part of `scripts/stdlib_conformance.py`."""

import pytest

from scripts.stdlib_conformance import FORMS, differences, outcomes


@pytest.mark.parametrize("module", ["textwrap", "fractions", "shlex"])
def test_cpythons_tests_end_the_same_way(module):
    pytest.importorskip(f"test.test_{module}")
    expected = outcomes(module, "original")
    assert "passed" in expected.values()
    for form in FORMS:
        assert differences(expected, outcomes(module, form)) == {}
