"""`save` and `load` speak Paddle's format, run nothing from a file, and never half-write one."""

import collections
import io
import pickle

import numpy as np
import pytest

import graphlift as gl

VALUES = np.arange(6, dtype="float32").reshape(2, 3)


def loaded(content, protocol=4, **options):
    return gl.load(io.BytesIO(pickle.dumps(content, protocol)), **options)


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def test_a_state_dict_is_written_as_paddle_writes_it(tmp_path):
    path = tmp_path / "new folder" / "net.pdparams"
    gl.save({"weight": gl.nn.Parameter(VALUES, name="linear_0.w_0")}, path)
    expected = {"weight": VALUES, "StructuredToParameterName@@": {"weight": "linear_0.w_0"}}
    np.testing.assert_equal(pickle.loads(path.read_bytes()), expected)
    ((key, weight),) = gl.load(str(path)).items()
    assert (key, weight.name, weight.tolist()) == ("weight", "linear_0.w_0", VALUES.tolist())
    np.testing.assert_equal(gl.load(path, return_numpy=True, keep_name_table=True), expected)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_round_trip_of_a_checkpoint(protocol):
    x, file = gl.to_tensor(VALUES), io.BytesIO()
    plain = {"epoch": 3, "best": np.float32(0.5), "tags": ("a", None, b"b", {1}), "array": VALUES.T}
    gl.save({"model": collections.OrderedDict(w=x.T, step=x[0, 1]), **plain}, file, protocol)
    restored = gl.load(io.BytesIO(file.getvalue()))
    model = restored.pop("model")
    model["w"][0, 0] = 7
    assert model["w"].tolist() == [[7, 3], [1, 4], [2, 5]] and model["step"].tolist() == 1
    assert type(restored["array"]) is np.ndarray
    np.testing.assert_equal(restored, plain)


def test_the_other_forms_that_paddle_writes():
    pieces = {"w@@.0": VALUES[0], "w@@.1": VALUES[1]}
    split = {**pieces, "UnpackBigParamInfor@@": {"w": {"OriginShape": (2, 3), "slices": list(pieces)}}}
    tensors = [
        loaded(Call(tuple, ("name", VALUES))),
        loaded(Call(eval, "data", {"data": VALUES})),
        loaded({"w": VALUES.astype(">f4")}, 2)["w"],
        loaded(split, 2)["w"],
        loaded((VALUES.view("uint32") >> 16).astype("uint16")),
    ]
    assert all(x.dtype == gl.float32 and x.tolist() == VALUES.tolist() for x in tensors)


def test_nothing_in_a_file_is_run(tmp_path):
    marker = tmp_path / "marker"
    for content in (Call(open, str(marker), "w"), Call(eval, f"open({str(marker)!r}, 'w')"), np.array([{}])):
        with pytest.raises(ValueError, match="cannot load"):
            loaded(content)
    assert not marker.exists()


@pytest.mark.parametrize("content", [b"", b"not a pickle", pickle.dumps({"w": VALUES})[:-20]])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "bad.pdparams").write_bytes(content)
    with pytest.raises(ValueError, match="bad.pdparams"):
        gl.load(tmp_path / "bad.pdparams")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "net.pdparams"
    gl.save([1], path)
    with pytest.raises(TypeError, match="state_dict"):
        gl.save({"net": gl.nn.Linear(1, 1)}, path)
    with pytest.raises(ValueError, match="protocol"):
        gl.save([2], path, protocol=99)
    assert gl.load(path) == [1] and list(tmp_path.iterdir()) == [path]
