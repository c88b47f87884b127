"""`onnx.export` as users call it: names, refusals and files."""

import numpy as np
import onnx
import pytest

import graphlift as gl
from graphlift import nn
from graphlift.errors import ConversionError
from graphlift.interop.onnx import write
from graphlift.static import InputSpec
from tests.interop.onnx_tools import RUN_FAILURES, open_onnx

ROWS = InputSpec(["batch", 3], "float32")
X = np.arange(6, dtype="float32").reshape(2, 3)


def exported(folder, target, *spec):
    gl.onnx.export(target, folder / "net", list(spec))
    return open_onnx(folder / "net.onnx"), onnx.load(folder / "net.onnx").graph


def declared(items):
    return {i.name: [d.dim_param or d.dim_value for d in i.type.tensor_type.shape.dim] for i in items}


def test_names_of_inputs_outputs_and_sizes(tmp_path):
    _, graph = exported(tmp_path, lambda x, y: (x + y, gl.concat([x, y])), ROWS, ROWS)
    assert declared(graph.input) == {"x": ["batch", 3], "y": ["batch", 3]}
    assert declared(graph.output) == {"out0": ["batch", 3], "out1": ["2 * batch", 3]}


def test_an_output_keeps_its_key_even_if_an_input_has_that_name(tmp_path):
    run, graph = exported(tmp_path, lambda x: {"x": x * 2, "same": x, "again": x}, ROWS)
    assert [item.name for item in graph.output] == ["x", "same", "again"]
    np.testing.assert_array_equal(run(X), [X * 2, X, X])


def test_sizes_of_one_name_must_be_equal(tmp_path):
    run, _ = exported(tmp_path, lambda x, y: x + y, ROWS, ROWS)
    with pytest.raises(RUN_FAILURES):
        run(X, X[:1])


def test_a_loop_that_fills_a_list(tmp_path):
    def halvings(x):
        steps = [x]
        while x.sum() > 1:
            x = x / 2 if x.max() < 3 else x / 4
            steps.append(x)
        return gl.stack(steps)

    run, graph = exported(tmp_path, halvings, ROWS)
    assert "Loop" in {node.op_type for node in graph.node}
    for x in (X, X[:0], X * 100):
        np.testing.assert_array_equal(run(x)[0], halvings(gl.to_tensor(x)).numpy())


def test_a_raise_stops_the_endless_loop_after_it(tmp_path):
    def grow(x):
        if x.sum() <= 0:
            raise ValueError("nothing to grow")
        while x.sum() < 100:
            x = x * 2
        return x

    run, _ = exported(tmp_path, grow, ROWS)
    assert run(X)[0].sum() == 120
    with pytest.raises(RUN_FAILURES, match=r"test_onnx_export\.py:\d+: .*nothing to grow"):
        run(X * 0)


def test_each_run_draws_anew(tmp_path):
    run, _ = exported(tmp_path, lambda x: x[0, 0] + gl.rand([500]), ROWS)
    first, second = run(X)[0], run(X)[0]
    assert 0.4 < first.mean() < 0.6 and (first != second).mean() > 0.99


def test_layers_become_the_ops_that_onnx_runtime_is_fast_at(tmp_path):
    gl.seed(0)
    layers = nn.Conv2D(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16, 5), nn.LayerNorm(5), nn.Softmax()
    net = nn.Sequential(*layers)
    run, graph = exported(tmp_path, net, InputSpec([None, 3, 4, 4], "float32"))
    kinds = [node.op_type for node in graph.node if node.op_type not in ("Reshape", "Unsqueeze", "Identity")]
    assert kinds == ["Conv", "Relu", "Gemm", "LayerNormalization", "Softmax"]
    x = gl.randn([2, 3, 4, 4])
    np.testing.assert_allclose(run(x.numpy())[0], net(x).numpy(), atol=1e-5)


def test_every_obstacle_is_listed_and_nothing_is_written(tmp_path):
    def noisy(x):
        print(x)
        return gl.linalg.svd(x)[0], gl.fft.fft(x)

    with pytest.raises(ConversionError) as caught:
        gl.onnx.export(noisy, tmp_path / "net", [ROWS])
    line = noisy.__code__.co_firstlineno
    listed = [
        entry.removeprefix(f"{__file__}:").partition(" (")[0] for entry in caught.value.cause.split("\n")
    ]
    assert listed == [f"{line + 1}: report", f"{line + 2}: svd", f"{line + 2}: an output"]
    assert not list(tmp_path.iterdir())


def test_large_weights_go_beside_the_file_and_old_ones_are_removed(tmp_path, monkeypatch):
    gl.seed(0)
    for limit, suffixes in ((100, [".data", ".onnx"]), (100, [".data", ".onnx"]), (10**6, [".onnx"])):
        monkeypatch.setattr(write, "MAX_INLINE_BYTES", limit)
        net = nn.Sequential(nn.Linear(3, 300), nn.Linear(300, 2))
        run, _ = exported(tmp_path, net, ROWS)
        assert sorted(file.suffix for file in tmp_path.iterdir()) == suffixes
        np.testing.assert_allclose(run(X)[0], net(gl.to_tensor(X)).numpy(), atol=1e-5)


def test_a_failed_write_leaves_the_old_model_whole(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(write, "MAX_INLINE_BYTES", 100)
    exported(tmp_path, nn.Linear(3, 300), ROWS)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        gl.onnx.export(nn.Linear(3, 300), tmp_path / "net", [ROWS])
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
