"""Settings, utilities, and what the GPU and multi-process names do in one CPU process."""

import collections
import hashlib

import pytest

import graphlift as gl

Pair = collections.namedtuple("Pair", "first second")


def test_nests():
    nest = {"b": [1, Pair(2, 3)], "a": (4,)}
    assert gl.utils.flatten(nest) == [4, 1, 2, 3] and gl.utils.flatten("ab") == ["ab"]
    doubled = gl.utils.map_structure(lambda x, y: x + y, nest, nest)
    assert list(doubled.items()) == [("b", [2, Pair(4, 6)]), ("a", (8,))] and doubled["b"][1].second == 6
    with pytest.raises(ValueError, match="4 leaves, not 1"):
        gl.utils.pack_sequence_as(nest, [0])


def test_utilities(tmp_path):
    assert gl.utils.unique_name.generate("fc") != gl.utils.unique_name.generate("fc")
    assert gl.utils.try_import("hashlib") is hashlib
    with pytest.raises(ImportError, match="no_such_package"):
        gl.utils.try_import("no_such_package")
    url = "https://models.invalid/net.pdparams"
    with pytest.raises(FileNotFoundError, match="downloads nothing"):
        gl.utils.download.get_path_from_url(url, tmp_path)
    (tmp_path / "net.pdparams").write_bytes(b"x")
    assert gl.utils.download.get_path_from_url(url, tmp_path, hashlib.md5(b"x").hexdigest()).endswith(
        "net.pdparams"
    )
    with pytest.raises(ValueError, match="checksum"):
        gl.utils.download.get_path_from_url(url, tmp_path, "0")


def test_settings():
    gl.set_flags({"FLAGS_prim_all": True})
    assert gl.get_flags("FLAGS_prim_all") == {"FLAGS_prim_all": True}
    with pytest.raises(ValueError, match="not a flag"):
        gl.set_flags({"prim_all": True})
    gl.set_default_dtype("float64")
    try:
        assert (
            gl.get_default_dtype() == "float64"
            and gl.to_tensor(1.0).dtype == gl.rand([1]).dtype == gl.float64
        )
    finally:
        gl.set_default_dtype(gl.float32)
    with gl.LazyGuard():
        assert gl.create_parameter([2], "float32", is_bias=True).tolist() == [0, 0]
    assert gl.common_ops_import.convert_dtype(gl.int32) == "int32" and gl.version.full_version == "3.3.1"
    assert gl.disable_signal_handler() is None


def test_only_the_cpu():
    assert gl.get_device() == "cpu" and gl.set_device("cpu") == gl.framework._current_expected_place()
    tests = [
        gl.is_compiled_with_cuda,
        gl.is_compiled_with_rocm,
        gl.is_compiled_with_xpu,
        gl.is_compiled_with_distribute,
    ]
    assert not any(test() for test in tests) and not gl.is_compiled_with_custom_device("npu")
    assert gl.get_cuda_rng_state() == [] and gl.device.cuda.device_count() == 0
    for refused in (gl.set_device, gl.CUDAPinnedPlace, gl.CustomPlace, gl.IPUPlace, gl.XPUPlace):
        with pytest.raises(ValueError, match="CPU only"):
            refused("gpu")


def test_mixed_precision_is_off():
    weight = gl.nn.Parameter(gl.ones([1]))
    optimizer, scaler = gl.optimizer.SGD(0.25, parameters=[weight]), gl.amp.GradScaler(init_loss_scaling=1024)
    with gl.amp.auto_cast(level="O1"), gl.autocast("cpu"):
        loss = (weight * weight).sum()
        assert loss.dtype == gl.float32 and not gl.is_autocast_enabled()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    assert weight.tolist() == [0.5]


def test_a_world_of_one_process():
    x, gathered = gl.to_tensor([[1.0, 2.0]]), []
    gl.distributed.all_reduce(x, gl.distributed.ReduceOp.SUM)
    gl.distributed.all_gather(gathered, x)
    assert [each.tolist() for each in gathered] == [[[1, 2]]]
    assert (gl.distributed.get_rank(), gl.distributed.get_world_size()) == (0, 1)
    fleet = gl.distributed.fleet
    layer = fleet.meta_parallel.ColumnParallelLinear(2, 3, has_bias=True, gather_output=False)
    wrapped, expected = gl.DataParallel(layer), (x @ layer.weight).tolist()
    assert wrapped(x).tolist() == fleet.utils.recompute(layer, x, use_reentrant=False).tolist() == expected
    assert list(wrapped.state_dict()) == ["weight", "bias"]
    loss = fleet.meta_parallel.ParallelCrossEntropy()(x, gl.to_tensor([[1]]))
    assert loss.shape == [1, 1] and loss.item() == pytest.approx(0.3132617)


def test_absent_names_can_be_subclassed_and_say_so_when_called():
    class Pipeline(gl.distributed.fleet.meta_parallel.PipelineLayer):
        pass

    for refused in (Pipeline, gl.incubate.nn.functional.fused_rms_norm):
        with pytest.raises(
            NotImplementedError, match="graphlift does not have (PipelineLayer|fused_rms_norm)"
        ):
            refused()
