"""The code in the docs runs, and each entry of the page on errors does what it says."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import graphlift as gl
from graphlift import jit
from graphlift.errors import CODES
from graphlift.static import InputSpec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SET_UP, *ENTRIES = re.split(r"^## ", (ROOT / "docs" / "errors.md").read_text("utf-8"), flags=re.M)
ERRORS = {entry.partition("\n")[0]: entry for entry in ENTRIES}


def code_in(text):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if code_in(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_code_of_a_page_runs(page, tmp_path):
    if page.stem.startswith("native"):
        pytest.importorskip("llvmlite")
    (tmp_path / "page.py").write_text(code_in(page.read_text("utf-8")), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_code_has_an_entry():
    assert set(ERRORS) == set(CODES)


@pytest.mark.parametrize("code", ERRORS)
def test_an_error_and_its_fix(code, tmp_path):
    (tmp_path / "entry.py").write_text(code_in(SET_UP + ERRORS[code]), "utf-8")
    names = runpy.run_path(str(tmp_path / "entry.py"))

    def convert(function):
        if code == "no-onnx-op":
            gl.onnx.export(function, tmp_path / "entry", [InputSpec([3])])
        if code in ("handled-failure", "carried-state", "bad-output"):
            jit.save(function, tmp_path / "entry", [InputSpec([3])])
            return jit.load(tmp_path / "entry", backend="numpy")
        return jit.to_static(function, backend="numpy", full_graph=True)

    x = gl.to_tensor([1.0, 3.0, 1.0])
    with pytest.raises(jit.ConversionError) as caught:
        refused = convert(names["refused"])
        for _ in range(20):
            refused(x)
    assert caught.value.code == code

    def first_result(name, converted):
        function = runpy.run_path(str(tmp_path / "entry.py"))[name]
        gl.seed(0)
        return (convert(function) if converted else function)(x).flatten().tolist()

    assert first_result("fixed", converted=True) == pytest.approx(first_result("fixed", converted=False))
