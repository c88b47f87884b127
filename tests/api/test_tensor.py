"""What the table cannot show: errors, keywords, in-place writes, copies, and the stated differences."""

import copy
import pickle

import numpy as np
import pytest

import graphlift as gl
from graphlift_runtime.backends import compile_program
from graphlift_runtime.errors import RunError
from tests.api.modes import record_program


@pytest.fixture
def x():
    return gl.to_tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: gl.polygamma, AttributeError, "paddle.polygamma"),
        (lambda x: gl.tensor.math.polygamma, AttributeError, "polygamma"),
        (lambda x: gl.linalg.lu, AttributeError, "paddle.linalg.lu"),
        (lambda x: x.sum(axes=1), TypeError, "'axes'"),
        (lambda x: x.max(dim=1), TypeError, "'dim'"),
        (lambda x: x.split(2, dim=0), TypeError, "'dim'"),
        (lambda x: x.sum(axis=0, dim=1), ValueError, "both 'axis' and its alias 'dim'"),
        (lambda x: x.sum(2), ValueError, "axis 2 is out of range"),
        (lambda x: x.sum([0, -2]), ValueError, "repeat"),
        (lambda x: x + gl.ones([2]), ValueError, r"\[2, 3\] and \[2\]"),
        (lambda x: x @ x, ValueError, r"\[2, 3\] and \[2, 3\]"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: x.bool() @ x.bool().T, TypeError, "bools"),
        (lambda x: x & x, TypeError, "float32"),
        (lambda x: x.reshape([4, -1]), ValueError, r"cannot reshape \[2, 3\]"),
        (lambda x: x.reshape([-1, -1]), ValueError, "only one size may be -1"),
        (lambda x: x.reshape([-2, 3]), ValueError, "negative"),
        (lambda x: x.transpose([0, 0]), ValueError, "does not order"),
        (lambda x: x.expand([2, 2]), ValueError, "cannot broadcast"),
        (lambda x: x.split(2, 1), ValueError, "2 equal parts"),
        (lambda x: x.split([1, 1], 1), ValueError, "do not add up"),
        (lambda x: x.crop([1, 1], [-1, 0]), ValueError, "leaves axis 0"),
        (lambda x: gl.concat([x, x.T]), ValueError, "cannot join"),
        (lambda x: gl.stack([]), ValueError, "at least one"),
        (lambda x: x.gather(gl.to_tensor([2])), IndexError, "out of"),
        (lambda x: x.gather(x), TypeError, "integers"),
        (lambda x: x.topk(4), ValueError, "cannot take 4"),
        (lambda x: gl.einsum("ij,ij,k->q", x, x, x[0]), ValueError, "result label"),
        (lambda x: gl.einsum("ij,ij", x, x.T), ValueError, "'i' has the sizes 2 and 3"),
        (lambda x: gl.arange(0, 3, 0), ValueError, "step"),
        (lambda x: gl.zeros([-1]), ValueError, "negative"),
        (lambda x: gl.inverse(gl.ones([2, 2])), ValueError, "Singular"),
        (lambda x: x.astype(gl.bfloat16), NotImplementedError, "bfloat16"),
        (lambda x: x.view("int32"), NotImplementedError, "another dtype"),
        (lambda x: x.cuda(), ValueError, "CPU only"),
        (lambda x: x.to("gpu:0"), ValueError, "CPU only"),
        (lambda x: gl.ones([1], device="gpu"), ValueError, "CPU only"),
        (lambda x: gl.CUDAPlace(0), ValueError, "CPU only"),
        (lambda x: x.set_value(np.ones(3)), ValueError, r"expected shape \[2, 3\]"),
        (lambda x: x[0].add_(x), ValueError, r"expected shape \[3\]"),
        (lambda x: x.long().divide_(x), TypeError, "cannot be written"),
        (lambda x: x.requires_grad_().add_(x), ValueError, "leaf"),
    ],
)
def test_errors_name_their_cause(x, call, error, words):
    with pytest.raises(error, match=words):
        call(x)
    assert x.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_shared_keywords(x):
    target = gl.empty([1])
    made = gl.arange(3.0, out=target, requires_grad=True, device=gl.CPUPlace(), pin_memory=False)
    assert made is target and target.tolist() == [0, 1, 2] and target.requires_grad
    values, indices = gl.empty([1]), gl.empty([1])
    gl.topk(x, 1, out=(values, indices))
    assert (values.tolist(), indices.tolist()) == ([[3], [6]], [[2], [2]])
    assert gl.concat([x, x], 1, "a name").shape == [2, 6]
    assert gl.zeros([2], "int32", "a name").dtype == gl.int32


def test_mixing_with_numpy_and_none(x):
    assert (np.ones(3, "float32") + x).tolist() == (x + np.float64(1)).tolist() == [[2, 3, 4], [5, 6, 7]]
    assert (np.float32(2) * x).dtype == gl.float32
    assert (x == None) is False and (x != None) is True  # noqa: E711
    assert (gl.to_tensor([200], "uint8") < 300).item() and (gl.to_tensor([0], "uint8") > -1).item()
    assert (gl.to_tensor([1], "int32") + gl.to_tensor([0.5])).tolist() == [1.5]


def test_views_and_copies(x):
    copies = [
        x.clone(),
        x.cast("float32"),
        gl.to_tensor(x),
        x.expand([2, 3]),
        x.flip([]),
        x.unstack()[0],
        x.T.contiguous(),
    ]
    views = [
        x.detach(),
        x.data,
        x.view([6]),
        x.T,
        x.squeeze(),
        x.narrow(0, 0, 1),
        x.astype("float32"),
        x.value(),
        x.get_tensor(),
        x.pin_memory(),
    ]
    array = x.numpy()
    x[0, 0] = 9
    assert {each.flatten()[0].item() for each in copies} == {array[0, 0]} == {1}
    assert {each.flatten()[0].item() for each in views} == {9}
    assert x.is_contiguous() and not x.T.is_contiguous() and x.data_ptr() == x.detach().data_ptr()


def test_a_view_does_not_outlive_the_shape_of_its_base(x):
    row = x[1]
    x.reshape_([3, 2])
    assert x[1].tolist() == [3, 4]
    with pytest.raises(RuntimeError, match="reshaped in place"):
        row.tolist()


def test_squeeze_of_an_unknown_size_is_checked_at_run_time():
    program, _ = record_program(lambda x: x.squeeze(0), ("float32", ["n", 2]))
    run = compile_program(program, "numpy").bind([])
    assert run(np.ones((1, 2), "float32"))[0].shape == (2,)
    with pytest.raises(RunError, match="squeeze"):
        run(np.ones((3, 2), "float32"))


@pytest.mark.parametrize(
    ("source", "shape", "expected"),
    [
        ([0, 5, 8], [0, 0, 2, 4], [0, 5, 2, 4]),
        ([2, 3, 0], [0, 0, -1], [2, 3, 0]),
        ([1, 0, 4], [0, -1], [0, 4]),
        ([2, 0, 4], [0, 4], [0, 4]),
        ([2, 3, 0], [0, 0], [0, 0]),
    ],
)
def test_zero_in_the_new_shape_of_an_empty_tensor(source, shape, expected):
    assert gl.ones(source).reshape(shape).shape == expected


def test_arrays_and_dlpack_cross_as_copies(x):
    arrays = [
        np.asarray(x),
        np.asarray(x, "int32"),
        np.from_dlpack(x),
        gl.from_dlpack(gl.to_dlpack(x)),
        gl.from_dlpack(x),
    ]
    x.zero_()
    assert all(each.tolist() == [[1, 2, 3], [4, 5, 6]] for each in arrays)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_duplicates_keep_kind_and_values_and_no_history(x, duplicate):
    weight = gl.nn.Parameter(x, need_clip=False)
    twin, product = duplicate(weight), duplicate((weight * 2)[0])
    weight.zero_()
    assert (
        type(twin) is type(weight) and twin.tolist() == x.tolist() and twin.trainable and not twin.need_clip
    )
    assert product.tolist() == [2, 4, 6] and product.is_leaf


def test_parameter(x):
    weight = gl.nn.Parameter(x, name="w")
    weight.fill_(2)
    assert (weight.name, weight.persistable, weight.stop_gradient, weight.is_leaf) == ("w", True, False, True)
    assert weight.sum().item() == 12 and x[0, 0].item() == 1 and type(weight + 1) is gl.Tensor
    frozen = gl.nn.Parameter([2, 1], "float64", trainable=False)
    assert (frozen.tolist(), frozen.dtype, frozen.stop_gradient) == ([[0], [0]], gl.float64, True)
    assert x.name == x.name != gl.ones([1]).name


def test_dtypes_and_places(x):
    assert [gl.half, gl.float, gl.double, gl.long, gl.cdouble] == [
        gl.float16,
        gl.float32,
        gl.float64,
        gl.int64,
        gl.complex128,
    ]
    for name in "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128".split():
        assert getattr(x, name)().dtype is getattr(gl, name) and x.astype(name).numpy().dtype == name
    assert x.int16().dtype is gl.int16 and x.complex64().dtype is gl.complex64
    assert (gl.e, gl.pi, gl.inf, gl.newaxis) == (np.e, np.pi, np.inf, None) and np.isnan(gl.nan)
    assert isinstance(x.dtype, gl.dtype) and isinstance(x.shape, gl.Size)
    assert x.place == gl.CPUPlace() and x.place.is_cpu_place() and x.device == "cpu" and not x.is_cuda
    assert not x.is_dist() and not x.is_sparse() and (x.requires_grad_() * 2).detach_().stop_gradient
    assert gl.Tensor(2, 3).shape == [2, 3] and gl.Tensor().shape == [0]
