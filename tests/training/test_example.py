import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/train_digits.py"


def test_digits_are_learnt_and_predicted_from_the_saved_file(tmp_path, monkeypatch, capsys):
    pytest.importorskip("sklearn")
    monkeypatch.setattr(sys, "argv", ["train_digits", "--epochs", "8", "--output", str(tmp_path / "digits")])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert float(re.search(r"reads ([\d.]+)%", capsys.readouterr().out)[1]) > 90
