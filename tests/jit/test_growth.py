"""The work of tracing, and the Program, grow with the source and not with trips or nesting."""

import cProfile
import runpy
import textwrap

import pytest

import graphlift as gl
from graphlift import jit
from graphlift.tracing.tracer import Tracer


def emitted(source, tmp_path, monkeypatch, *arguments):
    """How many ops the tracer emits, those of discarded rounds included."""
    path = tmp_path / f"source_{len(source)}.py"
    path.write_text(source)
    function, count, emit = runpy.run_path(str(path))["f"], [0], Tracer.emit

    def counted(*given):
        count[0] += 1
        return emit(*given)

    with monkeypatch.context() as patch:
        patch.setattr(Tracer, "emit", counted)
        result = jit.to_static(function, backend="numpy", full_graph=True)(*arguments)
    assert result.tolist() == pytest.approx(function(*arguments).tolist())
    return count[0]


def sequential_ifs(count):
    return (
        "def f(x):\n"
        + "".join(f"    if x.sum() > {n}:\n        x = x - 1\n" for n in range(count))
        + "    return x\n"
    )


def nested_loops(depth):
    loops = "".join(f"{'    ' * (n + 1)}for i{n} in range(n):\n" for n in range(depth))
    return f"def f(x, n):\n{loops}{'    ' * (depth + 1)}x = x + 1\n    return x\n"


def test_sequential_branches(tmp_path, monkeypatch):
    few, many = (emitted(sequential_ifs(n), tmp_path, monkeypatch, gl.full([1], 90.0)) for n in (50, 200))
    assert many <= 4.2 * few


def test_nested_loops(tmp_path, monkeypatch):
    few, many = (
        emitted(nested_loops(n), tmp_path, monkeypatch, gl.ones([1]), gl.to_tensor(2)) for n in (4, 8)
    )
    assert many <= 4 * few  # doubling at each level would give 16


def test_a_long_python_loop_becomes_one_while():
    def f(x, count):
        steps = []
        for step in range(count):
            x = x * 0.5 + step
            steps.append(x)
        return gl.stack(steps)

    sizes = []
    for count in (200, 5000):
        with jit.options(dynamic_shapes=False):
            converted = jit.to_static(f, backend="numpy", full_graph=True)
            assert converted(gl.ones([2]), count)[-1].tolist() == f(gl.ones([2]), count)[-1].tolist()
        assert converted.concrete_program.outputs[0].shape == (count, 2)
        sizes.append(len(list(converted.concrete_program.body.walk())))
    assert sizes[0] == sizes[1] < 40


# A statement to repeat, with `#` for its number.
REPEATED = {
    "branches": "if x.sum() > #:\n    x = x * 0.5",
    "loops": "while x.sum() > #:\n    x = x * 0.5",
    "writes after branches": "if x.sum() > #:\n    x = x * 0.5\nx[0] = #",
    "indexed layers": "x = layers[#](x)",
    "attributes and branches": "layers[#].last = x = x + 1\nif x.sum() > #:\n    x = x * 0.5",
    "variables": "v# = x + #\nif v#.sum() > 0:\n    v# = v# * 2\nx = v#",
}


def python_calls(statement, count, tmp_path):
    """The work of converting, tracing and running a function once."""
    body = "".join(f"{statement}\n".replace("#", str(n)) for n in range(count))
    path = tmp_path / f"repeated_{count}.py"
    path.write_text("def f(x, layers):\n" + textwrap.indent(f"x = x + 1\n{body}return x\n", "    "))
    function = jit.to_static(runpy.run_path(str(path))["f"], backend="numpy", full_graph=True)
    layers, profile = gl.nn.LayerList([gl.nn.Linear(2, 2) for _ in range(count)]), cProfile.Profile()
    with gl.no_grad():
        profile.runcall(function, gl.ones([2]), layers)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("name", REPEATED)
def test_work_is_linear(name, tmp_path):
    _, few, many = (python_calls(REPEATED[name], count, tmp_path) for count in (1, 20, 100))
    assert many <= 5.2 * few
