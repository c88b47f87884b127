"""`graphlift export`: targets, weights, the check against the original, and bad input."""

import codecs
import os
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import graphlift as gl
from graphlift.cli import targets
from graphlift_runtime import Predictor, ops
from graphlift_runtime.storage import read_model
from tests.interop.paddle_model_records import FILE, read_records

X = "--input 'x:float32[batch,3]'"
WEIGHTS = {"fc.weight": np.float32([[1, 0], [0, 1], [1, 1]]), "fc.bias": np.float32([0, 10])}
SAVERS = {
    "w.npz": lambda state, path: np.savez(path, **state),
    "w.safetensors": safetensors.numpy.save_file,
    "w.pdparams": lambda state, path: gl.save(state, path),
}
DOUBLE = "def f(x):\n\t'''加倍'''\n\tif x.sum() > 0:\n\t\tx = x * 2\n\treturn x\n"


def predict(*inputs):
    return Predictor("out.glift", "numpy")(*inputs).tolist()


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("file", SAVERS)
def test_a_layer_with_weights(graphlift, net, file):
    SAVERS[file](WEIGHTS, file)
    status, out, err = graphlift(f"export net.py:Net {X} --weights {file} -o out.glift")
    assert (status, out[:15]) == (0, "wrote out.glift")
    assert err == "checked: the same results as the original on x[2, 3]; x[1, 3]; x[3, 3]\n"
    assert predict([[0, 0, 0], [1, 2, 3]]) == [[-4, -15], [4, 15]]


@pytest.mark.parametrize(
    "target", ["Net --init width=5", "build", "build --init width=5", "net", "net.forward"]
)
def test_each_kind_of_target(graphlift, net, target):
    write("net.py", f"{net}\ndef build(width=5):\n    return Net(width)\n\nnet = Net(5)\n")
    status, _, err = graphlift(f"export net.py:{target} {X} -o new/folder/out.glift")
    assert status == 0 and "no --weights were given" in err
    assert read_model("new/folder/out.glift").weights["fc.weight"].shape == (3, 5)


def test_inputs_go_by_name_and_defaults_stay(graphlift):
    write("m.py", "def f(a, scale=10, b=None):\n    print('noise')\n    return a * scale - b\n")
    status, out, _ = graphlift("export m.py:f --input 'b:int64[]' --input 'a:int64[?]' -o out.glift")
    assert status == 0 and out.startswith("wrote") and predict([1, 2], 10, 3) == [7, 17]


def test_a_default_that_is_an_array_is_no_input(graphlift):
    write("m.py", "import paddle\ndef f(x, mask=paddle.arange(2), k=3):\n    return x * mask * k\n")
    line = "export m.py:f --input 'x:int64[2]' -o out.glift"
    assert graphlift(line).status == 0 and predict([5, 5]) == [0, 15]
    assert "f needs `mask`" in graphlift(f"{line} --input 'k:int64[]'").err


@pytest.mark.parametrize(
    "change, message",
    [
        ({"count": np.int64([2**32])}, "`count` holds 4294967296"),
        ({"fc.bias": np.float64([1e300, 0])}, "`fc.bias` holds 1e+300"),
        ({"fc.bias": np.uint16([16256, 0])}, "`fc.bias` has dtype uint16"),  # the bits of bfloat16
        ({"tied": np.float32([0, 11])}, "`fc.bias` and `tied` differ"),
    ],
)
def test_weights_never_change_on_the_way_in(graphlift, net, change, message):
    more = "net = Net()\nnet.tied = net.fc.bias\nnet.register_buffer('count', paddle.ones([1], 'int32'))\n"
    write("net.py", net + more)
    state = {"fc.weight": WEIGHTS["fc.weight"].astype(">f8", "F"), "fc.bias": [0.0, 10], "count": [7]}
    line = f"export net.py:net {X} --weights w.npz --no-compare -o out.glift"
    np.savez("w.npz", **state)
    assert graphlift(line).status == 0 and predict([[1, 2, 3]]) == [[4, 15]]
    np.savez("w.npz", **state | change)
    assert message in graphlift(line).err


def test_a_function_without_inputs(graphlift):
    write("m.py", "import paddle\ndef f():\n    return paddle.arange(3)\n")
    assert graphlift("export m.py:f -o out.glift").status == 0 and predict() == [0, 1, 2]


def test_a_model_that_paddle_saved(graphlift, tmp_path):
    saved = next(record for record in read_records(FILE) if record.name == "programs.convolutional")
    assert graphlift(f"export '{saved.write(tmp_path)}' -o out.glift").status == 0
    inputs, (expected,) = saved.runs[0]
    np.testing.assert_allclose(predict(*inputs), expected, rtol=1e-4, atol=1e-6)


def test_a_decorated_function_needs_no_input(graphlift):
    spec = "[{'a': gl.static.InputSpec([None]), 'b': gl.static.InputSpec([])}, 3]"
    decorator = f"import graphlift as gl\n@gl.jit.to_static(input_spec={spec})\n"
    write("m.py", decorator + "def f(d, k):\n    return d['a'] * k + d['b']")
    assert graphlift("export m.py:f -o out.glift").status == 0
    assert predict({"a": [1, 2], "b": 1}) == [4, 7]


@pytest.mark.parametrize(
    "name, content",
    [
        ("crlf.py", DOUBLE.replace("\n", "\r\n")),
        ("bom.py", codecs.BOM_UTF8 + DOUBLE.encode()),
        ("gbk.py", f"# -*- coding: gbk -*-\n{DOUBLE}".encode("gbk")),
        ("my models/模型 v1.2.py", DOUBLE),
        ("types.py", DOUBLE),
        ("script.py", f"{DOUBLE}if __name__ == '__main__':\n\traise SystemExit(3)"),
    ],
    ids=lambda item: item if str(item).endswith(".py") else "",
)
def test_model_files_as_people_save_them(graphlift, name, content):
    write(name, content)
    assert graphlift(f"convert '{name}' -o converted.py").status == 0
    for file in (name, "converted.py"):
        assert graphlift(f"export '{file}:f' --input 'x:float32[?]' -o out.glift").status == 0
        assert (predict([1, 2]), predict([-1])) == ([2, 4], [-1])


@pytest.mark.parametrize("init", [None, "", "from .parts import f"])
@pytest.mark.parametrize(
    "file, origin",
    [
        ("zoo/m.py", "parts"),
        ("zoo/m.py", ".parts"),
        ("zoo/m.py", "zoo.parts"),
        ("zoo/deeper/m.py", "..parts"),
        ("zoo/../zoo/m.py", ".parts"),
        ("v1.2/m.v2.py", ".parts"),
        ("json/m.py", ".parts"),
    ],
)
def test_a_model_imports_its_neighbours(graphlift, file, origin, init):
    folder = file.partition("/")[0]
    write(f"{folder}/parts.py", DOUBLE)
    write(file, f"from {origin} import f")
    if init is not None:
        write(f"{folder}/__init__.py", init)
    assert graphlift(f"export {file}:f --input 'x:float32[?]' -o out.glift").status == 0
    assert predict([1]) == [2]


def test_a_script_that_reads_its_arguments_and_changes_folder(graphlift, net, tmp_path):
    write("zoo/m.py", f"import argparse, os\nargparse.ArgumentParser().parse_args()\nos.chdir('zoo')\n{net}")
    np.savez("w.npz", **WEIGHTS)
    assert graphlift(f"export zoo/m.py:Net {X} --weights w.npz -o out.glift").status == 0
    os.chdir(tmp_path)
    assert predict([[1, 2, 3]]) == [[4, 15]]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only names that are text")
def test_a_file_name_that_is_not_text(graphlift):
    name = os.fsdecode(b"caf\xe9")
    write(f"{name}.py", DOUBLE)
    assert graphlift(f"export '{name}.py:f' {X} -o '{name}.glift'").status == 0
    assert graphlift(f"show '{name}.glift' --html out.html").status == 0
    assert "caf?.py:3" in Path("out.html").read_text("utf-8")


@pytest.mark.skipif(os.name != "posix", reason="needs permissions and pipes")
def test_a_private_file_stays_private_and_a_pipe_stays_a_pipe(graphlift, net):
    Path("out.glift").touch(0o600)
    assert graphlift(f"export net.py:Net {X} --no-compare -o out.glift").status == 0
    assert stat.S_IMODE(Path("out.glift").stat().st_mode) == 0o600
    os.mkfifo("pipe.glift")
    assert "cannot be replaced" in graphlift(f"export net.py:Net {X} -o pipe.glift").err
    assert Path("pipe.glift").is_fifo()
    assert "net.py/out.glift: Not a directory" in graphlift(f"export net.py:Net {X} -o net.py/out.glift").err


def test_onnx(graphlift, net):
    onnxruntime = pytest.importorskip("onnxruntime")
    np.savez("w.npz", **WEIGHTS)
    status, _, err = graphlift(f"export net.py:Net {X} --weights w.npz -o out.onnx")
    assert status == 0 and "the same results" in err
    (y,) = onnxruntime.InferenceSession("out.onnx").run(None, {"x": np.float32([[1, 2, 3]])})
    assert y.tolist() == [[4, 15]]


def test_onnx_names(graphlift, tmp_path):
    pytest.importorskip("onnxruntime")
    write("m.py", "def f(x):\n    assert x.max() < 9\n    return {'x': x * 2}\n\ndef g(x):\n    pass\n")
    assert "the same results" in graphlift(f"export m.py:f {X} -o out.onnx").err
    content = Path("out.onnx").read_bytes()
    assert b"m.py:2: " in content and tmp_path.name.encode() not in content
    assert "must give a tensor" in graphlift(f"export m.py:g {X} -o out.onnx").err


def test_narrowing_drops_the_dead_branch(graphlift, net):
    np.savez("w.npz", **WEIGHTS)
    graphlift(f"export net.py:Net {X} --weights w.npz -o any.glift")
    assert graphlift("export any.glift --input 'x:float32[1,3]' -o out.glift").status == 0
    assert "cond" in str(read_model("any.glift").main.program)
    assert "cond" not in str(read_model("out.glift").main.program)
    assert predict([[1, 2, 3]]) == [[4, 15]]
    for spec in ("x:float32[n,3]", "x:float32[1,4]", "x:float64[1,3]", "x:float32[1]"):
        status, _, err = graphlift(f"export out.glift --input '{spec}' -o wider.glift")
        assert status == 1 and "must narrow x:float32[1,3]" in err


def test_narrowing_follows_a_name_to_other_inputs(graphlift):
    write("m.py", "def f(a, b):\n    return a + b\n")
    graphlift("export m.py:f --input 'a:float32[n]' --input 'b:float32[n]' -o any.glift")
    graphlift("export any.glift --input 'b:float32[4]' -o out.glift")
    assert [value.shape for value in read_model("out.glift").main.program.inputs] == [(4,), (4,)]
    assert (
        graphlift("export any.glift --input 'a:float32[2]' --input 'b:float32[4]' -o out.glift").status == 1
    )


# The check


def test_a_difference_names_the_first_line_and_leaves_the_old_file(graphlift, monkeypatch):
    def with_a_wrong_op(*arguments):
        model = to_model(*arguments)
        for node in model.main.program.body.walk():
            node.op = ops.Cos() if node.op == ops.Sin() else node.op
        return model

    to_model = targets.to_model
    monkeypatch.setattr(targets, "to_model", with_a_wrong_op)
    loop = "    y = x * 3\n    while y.abs().max() > 1:\n        y = y / 2\n"
    write("m.py", f"def f(x):\n{loop}    y = y.sin()\n    return y + 1\n")
    write("out.glift", "older")
    status, out, err = graphlift(f"export m.py:f {X} -o out.glift")
    assert (status, out) == (1, "") and "On x[2, 3], output `out0` is " in err
    assert err.endswith("m.py:5:\n      y = y.sin()\n")
    assert Path("out.glift").read_text() == "older" and len(list(Path().iterdir())) == 2


def test_seeded_values_that_the_model_cannot_take_are_passed_over(graphlift, monkeypatch):
    monkeypatch.setattr("graphlift.cli.samples.MAX_RUNS_OF_A_LINE", 500)
    write("m.py", "def f(x):\n    while x.min() < 10:\n        x = x * 2\n    return x.reshape([-1, 32])\n")
    status, _, err = graphlift("export m.py:f --input 'x:float32[?,?]' -o out.glift")
    assert status == 0 and "on x[2, 32]; x[1, 64]; x[1, 224]" in err


def test_a_model_that_needs_real_data_asks_for_an_example(graphlift):
    write("m.py", "def f(x):\n    assert x.sum() == 42, 'not the answer'\n    return x + 1\n")
    line = "export m.py:f --input 'x:int64[?]' -o out.glift"
    status, _, err = graphlift(line)
    assert status == 1 and "--example" in err and "not the answer" in err and not Path("out.glift").exists()
    np.save("x.npy", [40, 2])
    assert graphlift(f"{line} --example x=x.npy").status == 0 and predict([42]) == [43]


def test_a_random_model_is_not_said_to_match(graphlift):
    write("m.py", "import paddle\ndef f(x):\n    return x + paddle.rand(x.shape)\n")
    status, _, err = graphlift(f"export m.py:f {X} -o out.glift")
    assert status == 0 and "not compared" in err


# Bad input

FAULTY_FILES = {
    "syntax.py": "def f(x):\n    return x +\n",
    "imports.py": "import absent_package\n",
    "quits.py": "import sys\nsys.exit(0)\n",
    "clock.py": "import time\ndef f(x):\n    return x * time.time()\n",
    "state.py": "import paddle\ntotal = paddle.zeros([])\ndef f(x):\n    return total.add_(x.sum())\n",
    "builtin.py": "f = max\n",
    "junk.npz": "junk",
    "junk.safetensors": "junk",
    "junk.pdparams": "junk",
}


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (f"absent.py:Net {X}", 1, "there is no file absent.py"),
        (f"syntax.py:f {X}", 1, "syntax.py:2\n      return x +"),
        (f"imports.py:f {X}", 1, "No module named 'absent_package'"),
        (f"quits.py:f {X}", 1, "SystemExit"),
        (f"clock.py:f {X}", 1, "[unknown-call]"),
        (f"state.py:f {X}", 1, "state.py:3, in f"),
        (f"net.py:nn.Layer {X}", 1, "defines no forward method"),
        (f"builtin.py:f {X}", 1, "cannot tell the parameters of f"),
        (f"net.py:Nett {X}", 1, "has no `Nett`; it defines Net"),
        (f"net.py:Net {X} --init depth=3", 1, "unexpected keyword argument 'depth'"),
        ("net.py:Net", 1, "Net needs `x`"),
        ("net.py:Net --input 'y:float32[3]'", 1, "no positional parameter `y`; it takes (x)"),
        ("net.py:Net --input 'x:float32[2,4]'", 1, "net.py:11\n      y = self.fc(x)"),
        (f"net.py:Net {X} --example x=[1,2]", 1, "has shape [2]; the model takes [batch, 3]"),
        (f"net.py:Net {X} --weights absent.npz", 1, "there is no file absent.npz"),
        (f"net.py:Net {X} --weights junk.npz", 1, "cannot read weights from junk.npz"),
        (f"net.py:Net {X} --weights junk.safetensors", 1, "cannot read weights from junk.safetensors"),
        (f"net.py:Net {X} --weights junk.pdparams", 1, "cannot read weights from junk.pdparams"),
        (f"net.py:Net {X} --weights other.npz", 1, "`fc.bias` is missing"),
        (f"net.py:Net {X} --weights other.npz", 1, "`head` is not in the model"),
        (f"net.py:Net {X} --weights other.npz", 1, "`fc.weight` has shape [2, 3]; the model has [3, 2]"),
        (f"net.py {X}", 2, "expected FILE:NAME"),
        ("net.py:Net --input x", 2, "expected NAME:DTYPE[SIZES]"),
        ("net.py:Net --input 'x:float[3]'", 2, "the dtype must be one of"),
        ("net.py:Net --input 'x:float32[1.5]'", 2, "the size '1.5'"),
        ("net.py:Net --input 'x:float32[9999999999,9999999999]'", 2, "1,099,511,627,776 elements"),
        (f"net.py:Net {X} {X}", 2, "`x` is given twice"),
        (f"net.py:Net {X} --init width=wide", 2, "Python literal"),
        (f"net.py:Net {X} --weights net.py", 2, "must end in .pdparams"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_file(graphlift, net, arguments, status, message):
    for name, text in {**FAULTY_FILES, "out.glift": "older"}.items():
        write(name, text)
    np.savez("other.npz", **{"fc.weight": np.zeros((2, 3)), "head": np.zeros(1)})
    before = set(Path().iterdir())
    outcome = graphlift(f"export {arguments} -o out.glift")
    assert (outcome.status, outcome.out) == (status, "") and message in outcome.err
    assert Path("out.glift").read_text() == "older" and set(Path().iterdir()) == before
