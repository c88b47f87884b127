"""Every public name outside `nn` is exercised, and the manual's list of names is current."""

import ast

import pytest

from scripts.list_api import MANUAL, names_of, updated_manual
from tests.api.table import FOLDER


@pytest.fixture(scope="module")
def mentioned():
    """The attributes that the tests use, and the names that they hand to `each` and `in_place`."""
    names = {"install_as_paddle"}  # test_alias.py calls it in other processes
    for node in (
        n for path in FOLDER.parent.glob("*/*.py") for n in ast.walk(ast.parse(path.read_text("utf-8")))
    ):
        if isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.Call) and (helper := getattr(node.func, "id", "")) in ("each", "in_place"):
            words = getattr(node.args[0], "value", "").split()
            names.update(word + "_" * (helper == "in_place") for word in words)
    return names


@pytest.mark.parametrize("owner", ["paddle", "paddle.Tensor", "paddle.linalg", "paddle.fft", "paddle.signal"])
def test_every_name_is_exercised(owner, mentioned):
    assert sorted(set(names_of(owner)) - mentioned) == []


def test_the_manual_lists_every_name():
    assert MANUAL.read_text("utf-8") == updated_manual(), "run scripts/list_api.py"
