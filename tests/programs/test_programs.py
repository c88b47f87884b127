"""Programs in the style of real model code convert whole, and do what they do as plain Python."""

import importlib
from pathlib import Path

import pytest

from tests.programs.harness import check

MODULES = [
    importlib.import_module(f"tests.programs.{f.stem}")
    for f in sorted(Path(__file__).parent.glob("set_*.py"))
]
PROGRAMS = [
    pytest.param(make, mode, id=f"{mode}-{module.__name__.rpartition('_')[2]}-{name}")
    for module in MODULES
    for name, make in vars(module).items()
    if hasattr(make, "shapes")
    for mode in ("native", "export" if make.export else "spec")
]


@pytest.mark.parametrize(("make", "mode"), PROGRAMS)
def test_program(make, mode, tmp_path):
    check(make, mode, tmp_path)
