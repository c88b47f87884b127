"""`convert`, `run`, `show`, `check` and `bench`."""

import html.parser
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit
from graphlift.static import InputSpec

X = "--input 'x:float32[batch,3]'"


@pytest.fixture
def saved(tmp_path):
    def pick(x, ids):
        return {"file": x[ids], "parts": [x.sum(), ids * 2]}

    jit.save(pick, tmp_path / "pick", [InputSpec([None, 2]), InputSpec([None], "int32")])


def test_convert_gives_a_module_that_behaves_the_same(graphlift):
    head = '#!/usr/bin/env python\n"""Notes."""\nfrom __future__ import annotations\n'
    body = """
def f(x: Unknown):
    while x[0] < 5:
        if x[1] > 0:
            x[0] = x[0] + x[1]
    return x
"""
    Path("m.py").write_text(head + body)
    printed = graphlift("convert m.py").out
    assert graphlift("convert m.py -o out/m.py").status == 0 and Path("out/m.py").read_text() == printed
    assert printed.startswith("#!/usr/bin/env python\n") and "set_value(" in printed
    assert not re.search(r"^\s*(if|while) ", printed, re.MULTILINE)
    module = runpy.run_path("out/m.py")
    assert module["__doc__"] == "Notes." and module["f"](gl.to_tensor([0, 2])).tolist() == [6, 2]


def test_convert_refuses_bad_input(graphlift):
    Path("m.py").write_text("x = 1\n")
    assert graphlift("convert m.py -o ./m.py").status == 2 and Path("m.py").read_text() == "x = 1\n"
    for content in (b"def f(:\n", b"x = '\xff'\n", b"x\0", b"# coding: none\n", b"break\n"):
        Path("bad.py").write_bytes(content)
        status, _, err = graphlift("convert bad.py -o out.py")
        assert status == 1 and err.startswith("error: cannot read bad.py") and not Path("out.py").exists()
    assert "No such file" in graphlift("convert absent.py").err


@pytest.mark.parametrize("dtype, order", [("<f4", "C"), (">f4", "C"), ("<f8", "F"), ("<f2", "C")])
def test_run_takes_npy_files_as_numpy_saves_them(graphlift, saved, dtype, order):
    np.save("x.npy", np.array([[1, 2], [3, 4]], dtype, order=order))
    np.save("ids.npy", np.int64([1]))
    assert graphlift("run pick.glift --input x=x.npy --input ids=ids.npy -o out.npz").status == 0
    with np.load("out.npz") as results:
        assert {k: v.tolist() for k, v in results.items()} == {
            "file": [[3, 4]],
            "parts.0": 10,
            "parts.1": [2],
        }


def test_run_keeps_outputs_whose_names_clash(graphlift):
    def f(x):
        return {"a": [x + n for n in range(x.shape[0])], "a.0": -x}

    jit.save(f, "f", [InputSpec([None])])
    assert graphlift("run f --input x=[4] --backend numpy -o out.npz").status == 0
    with np.load("out.npz") as results:
        assert {k: v.tolist() for k, v in results.items()} == {"a.0": [4], "a.0#1": [-4]}


def test_run_prints_the_outputs(graphlift, saved):
    out = graphlift("run pick --input x=[[1,2]] --input ids=[0] --backend numpy").out
    assert out == "file: float32[1, 2]\n[[1. 2.]]\nparts.0: float32[]\n3.0\nparts.1: int32[1]\n[0]\n"


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("--input ids=[0]", 1, "no value for `x`"),
        ("--input ids=[0] --input x=[1,2]", 1, "has shape [2]"),
        ("--input ids=[0.5] --input x=[[1,2]]", 1, "has dtype float64; the model takes int32"),
        ("--input ids=[4294967296] --input x=[[1,2]]", 1, "holds 4294967296"),
        ("--input ids=[5] --input x=[[1,2]]", 1, "test_commands.py:"),
        ("--input x=absent.npy", 1, "absent.npy: No such file"),
        ("--input x=~nobody-at-all/x.npy", 1, "x.npy: No such file"),
        ("--input x=objects.npy", 1, "not a .npy file of numbers"),
        ("--input x=cut.npy", 1, "not a .npy file of numbers"),
        ("--method decode", 1, "no method `decode`; it has forward"),
        ("--input x=x.csv", 2, "give a .npy file"),
        ("--input x.npy", 2, "expected NAME=VALUE"),
    ],
)
def test_run_names_bad_input(graphlift, saved, arguments, status, message):
    np.save("objects.npy", np.array([{}]))
    np.save("cut.npy", np.zeros((9, 2)))
    Path("cut.npy").write_bytes(Path("cut.npy").read_bytes()[:-8])
    outcome = graphlift(f"run pick.glift {arguments} -o out.npz")
    assert (outcome.status, outcome.out) == (status, "") and message in outcome.err
    assert not Path("out.npz").exists()


def test_show(graphlift, net):
    graphlift(f"export net.py:Net {X} --no-compare -o net.glift")
    out = graphlift("show net.glift").out
    for line in (r"x +float32\[batch, 3\]", r"out0 +float32\[batch, 2\]", r"fc.bias +float32\[2\] +8 bytes"):
        assert re.search(line, out)
    assert re.search(r"while .*# net.py:14", out)


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.text += text


def test_the_page_stands_alone_and_keeps_text_as_text(graphlift, net):
    markup = '</div><img src=x onerror="alert(1)"><script>alert(2)</script>'
    Path("net.py").write_text(
        net.replace("y / 2", f"y / 2  # {markup}").replace("return y", f"return {{{markup!r}: y}}")
    )
    graphlift(f"export net.py:Net {X} --no-compare -o net.glift")
    assert graphlift("show net.glift --html net.html").status == 0
    page = Page(Path("net.html").read_text(encoding="utf-8"))
    assert page.text.count(markup) >= 2 and "img" not in page.tags
    assert (page.tags.count("script"), page.tags.count("details")) == (1, 2)
    assert page.attributes.isdisjoint({"src", "href", "onerror"})


def test_check_lists_every_obstacle(graphlift, net):
    assert graphlift(f"check net.py:Net {X}")[:2] == (0, "Net can be exported\n")
    Path("m.py").write_text(
        "import random, time\ndef f(x):\n    x = x * time.time()\n    return x + random.random()\n"
    )
    status, out, err = graphlift(f"check m.py:f {X}")
    assert status == 1 and "2 obstacles" in err and re.findall(r"m\.py:(\d)", out) == ["3", "4"]


def test_bench_shows_each_backend_and_the_lines(graphlift, net, monkeypatch):
    pytest.importorskip("llvmlite")
    monkeypatch.setattr("graphlift.cli.bench.TIMED_SECONDS", 0)
    status, out, _ = graphlift(f"bench net.py:Net {X}")
    assert status == 0 and re.findall(r"^  (\w+) +[\d.]+ [um]?s +[\d.]+x", out, re.M) == [
        "eager",
        "interpreter",
        "native",
    ]
    assert re.search(r"net.py:11 +y = self.fc\(x\)", out) and "fall back to NumPy\n  none" in out


@pytest.mark.parametrize("command", ["", "convert", "export", "run", "show", "check", "bench"])
def test_help(graphlift, command):
    status, out, _ = graphlift(f"{command} --help")
    assert status == 0 and out.startswith(f"Usage: graphlift {command}")
