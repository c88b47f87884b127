"""What a Layer registers, saves, loads and announces."""

import copy
import pickle

import numpy as np
import pytest

import graphlift as gl
from graphlift import nn
from graphlift.tensor.core import changes


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 3)
        self.norm = nn.BatchNorm1D(3)
        self.again = self.first
        self.gain = self.create_parameter([1], default_initializer=nn.initializer.Constant(2.0))
        self.register_buffer("count", gl.zeros([1]))
        self.scratch = gl.ones([2])

    def forward(self, x):
        return self.norm(self.first(x)) * self.gain


def values(layer):
    return {name: tensor.tolist() for name, tensor in layer.state_dict().items()}


def test_state_has_shared_layers_under_each_name_and_no_assigned_tensors():
    own, norm = ["gain", "count"], ["norm.weight", "norm.bias", "norm._mean", "norm._variance"]
    assert list(Net().state_dict()) == [
        *own,
        "first.weight",
        "first.bias",
        *norm,
        "again.weight",
        "again.bias",
    ]


def test_traversals_visit_each_member_once():
    net = nn.Sequential(Net())
    assert [name for name, _ in net.named_sublayers()] == ["0", "0.first", "0.norm"]
    assert [name for name, _ in net.named_buffers()] == ["0.count", "0.scratch"]
    assert len(net.parameters()) == 7
    assert len(list(net.named_parameters(remove_duplicate=False))) == 9
    assert net.get_parameter("0.first.bias") is net[0].again.bias
    order = []
    net.apply(lambda layer: order.append(type(layer).__name__))
    assert order == ["Linear", "BatchNorm1D", "Net", "Sequential"]


def test_an_attribute_moves_between_registries():
    net = Net()
    net.scratch = nn.Parameter(gl.ones([2]))
    assert "scratch" in net._parameters and "scratch" not in net._buffers
    net.first = None
    assert net.first is None and "first.weight" not in net.state_dict()
    net.plain = 1
    net.plain = nn.ReLU()
    assert "plain" not in vars(net) and "plain" in dir(net)
    del net.plain
    assert not hasattr(net, "plain")


@pytest.mark.parametrize(
    "action, error, words",
    [
        (lambda net: setattr(net, "gain", gl.ones([1])), TypeError, "Net.gain must be a Parameter or None"),
        (lambda net: setattr(net, "norm", 3), TypeError, "must be a Layer"),
        (lambda net: setattr(net, "count", 3), TypeError, "must be a Tensor"),
        (lambda net: net.register_buffer("gain", None), KeyError, "already has"),
        (lambda net: net.add_parameter("a.b", None), KeyError, "has a dot"),
        (lambda net: net.to("gpu"), Exception, "CPU"),
        (lambda net: net.missing, AttributeError, "'Net' object has no attribute 'missing'"),
        (lambda net: setattr(object.__new__(Net), "inner", net), ValueError, "super"),
    ],
)
def test_misuse_is_named(action, error, words):
    with pytest.raises(error, match=words):
        action(Net())


def test_loading_copies_and_reports_what_did_not_fit():
    source, net = Net(), Net()
    state = {**source.state_dict(), "gain": np.zeros(2), "extra": 0}
    del state["count"]
    with pytest.warns(UserWarning, match="not loaded"):
        assert net.set_state_dict(state) == (["gain", "count"], ["gain", "extra"])
    loaded = values(net)
    assert loaded["first.weight"] == source.first.weight.tolist() and loaded["gain"] == [2.0]
    source.first.weight.set_value(np.zeros((2, 3), "float32"))
    assert values(net) == loaded


def test_a_failed_load_changes_nothing():
    net = Net()
    before, state = values(net), Net().state_dict()
    with pytest.raises(RuntimeError, match="extra is unexpected"):
        net.load_state_dict({**state, "extra": 0})
    with pytest.raises(TypeError):
        net.set_state_dict({**state, "norm.bias": np.array(["a", "b", "c"])})
    assert values(net) == before


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_keep_sharing_and_are_independent(duplicate):
    net = Net()
    twin = duplicate(net)
    assert twin.again is twin.first and values(twin) == values(net)
    twin.gain.set_value(np.ones(1, "float32"))
    assert net.gain.item() == 2 and not twin.gain.stop_gradient and twin.norm._mean.stop_gradient


def test_casting_keeps_parameters_and_integers():
    net = Net()
    net.steps, weight = gl.zeros([1], "int64"), net.first.weight
    assert net.to(dtype="float64").first.weight is weight
    assert (weight.dtype, net.count.dtype, net.steps.dtype) == (gl.float64, gl.float64, gl.int64)
    assert net(gl.ones([2, 2], "float64")).dtype == gl.float64 and not weight.stop_gradient


@pytest.mark.parametrize(
    "change",
    [
        lambda net: net.eval(),
        lambda net: setattr(net, "rate", 0.5),
        lambda net: delattr(net, "norm"),
        lambda net: net._sub_layers.pop("norm"),
        lambda net: net._sub_layers.update(more=None),
        lambda net: net._buffers.setdefault("more", None),
        lambda net: net._parameters.clear(),
        lambda net: net.register_forward_pre_hook(print),
    ],
)
def test_changes_are_announced(change):
    net = Net()
    before = changes.count
    change(net)
    assert changes.count != before


def test_what_changes_nothing_is_not_announced():
    net = Net().eval()
    before = changes.count
    net.eval()
    net.first, net.gain = net.first, net.gain
    net(gl.ones([1, 2]))
    assert changes.count == before


def test_hooks_run_in_order_and_can_be_removed():
    layer = nn.Identity()
    layer.register_forward_pre_hook(lambda _, args: args[0] + "a")
    layer.register_forward_pre_hook(
        lambda _, args, kwargs: ((kwargs["input"] + "b",), {}), prepend=True, with_kwargs=True
    )
    last = layer.register_forward_post_hook(lambda _, args, out: out + "c")
    assert layer(input="") == "bac"
    last.remove()
    assert layer(input="") == "ba"


def test_a_hook_can_ask_to_run_after_a_failure():
    layer, seen = nn.Layer(), []
    layer.register_forward_post_hook(lambda *_: seen.append("plain"))
    layer.register_forward_post_hook(lambda _, args, out: seen.append((args, out)), always_call=True)
    with pytest.raises(NotImplementedError, match="no forward"):
        layer(1)
    assert seen == [((1,), None)]


def test_parameters_are_named_as_in_paddle():
    layer = nn.Conv2DTranspose(1, 1, 1, bias_attr=gl.ParamAttr("shift", learning_rate=0.1, trainable=False))
    assert (
        layer.full_name().startswith("conv2d_transpose_") and layer.weight.name == f"{layer.full_name()}.w_0"
    )
    assert (layer.bias.name, layer.bias.optimize_attr, layer.bias.stop_gradient) == (
        "shift",
        {"learning_rate": 0.1},
        True,
    )


def test_repr_nests():
    assert repr(nn.Sequential(("inner", nn.LayerList([nn.Linear(1, 2)])))).splitlines() == [
        "Sequential(",
        "  (inner): LayerList(",
        "    (0): Linear(in_features=1, out_features=2)",
        "  )",
        ")",
    ]


def test_lists_renumber():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Sigmoid()
    layers = nn.LayerList([a, c])
    layers.insert(1, b)
    assert list(layers[1:]) == [b, c] and layers.pop(0) is a
    layers[-1] = a
    assert dict(layers.named_children()) == {"0": b, "1": a}
    with pytest.raises(TypeError):
        layers.insert(0, "not a layer")
    assert list(layers) == [b, a]


def test_appending_never_replaces():
    chain = nn.Sequential(nn.ReLU(), nn.Tanh())
    del chain[0]
    assert [type(layer) for layer in chain.append(nn.Sigmoid())] == [nn.Tanh, nn.Sigmoid]


def test_dicts_and_parameter_containers_register_their_entries():
    weight = gl.create_parameter([2], "float32")
    holder = nn.LayerDict({"list": nn.ParameterList([weight])})
    holder.update([("dict", nn.ParameterDict({"w": weight})), ("gone", nn.Linear(1, 1))])
    holder.pop("gone")
    assert list(holder.state_dict()) == ["list.0", "dict.w"]
    assert "dict" in holder and holder["dict"]["w"] is holder["list"][0] is weight


def test_sync_batch_norm_takes_over_the_state():
    net = Net().eval()
    before, names, mean = net(gl.ones([1, 2])).tolist(), list(net.state_dict()), net.norm._mean
    net = nn.SyncBatchNorm.convert_sync_batchnorm(net)
    assert isinstance(net.norm, nn.SyncBatchNorm) and net.norm._mean is mean
    assert net(gl.ones([1, 2])).tolist() == before and list(net.state_dict()) == names


def test_weight_norm_can_be_folded_back():
    layer, x = nn.Linear(3, 2), gl.to_tensor([[1.0, -2.0, 0.5]])
    before = layer(x).numpy()
    nn.utils.weight_norm(layer)
    layer.weight_g.set_value(layer.weight_g * 2)
    nn.utils.remove_weight_norm(layer)
    assert list(layer.state_dict()) == ["bias", "weight"]
    np.testing.assert_allclose(layer(x).numpy(), 2 * before, 1e-5, 1e-6)


def test_spectral_norm_converges_in_training():
    gl.seed(0)
    layer = nn.utils.spectral_norm(nn.Conv1D(2, 3, 2), n_power_iterations=40)
    layer(gl.ones([1, 2, 4]))
    assert np.linalg.norm(layer.weight.numpy().reshape(3, 4), 2) == pytest.approx(1, abs=1e-4)


def test_parameters_round_trip_through_a_vector():
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(gl.arange(6.0), layer.parameters())
    assert layer.bias.tolist() == [4, 5]
    assert nn.utils.parameters_to_vector(layer.parameters()).tolist() == list(range(6))


def test_members_by_path():
    net, relu = nn.Sequential(Net()), nn.ReLU()
    net.set_sublayer("0.norm", relu, strict=True)
    assert net.get_sublayer("0.norm") is relu and net.get_buffer("0.count") is net.buffers()[0]
    assert list(net.modules()) == [net, *net.children(), net[0].first, relu] == net.sublayers(True)
    with pytest.raises(AttributeError, match="0.gain is not a Layer"):
        net.set_sublayer("0.gain", relu, strict=True)


def test_a_state_hook_edits_what_is_saved_but_not_what_is_loaded():
    layer = nn.Linear(1, 1)
    layer.register_state_dict_hook(lambda state: {"w": state["weight"]})
    assert list(layer.state_dict()) == ["w"]
    assert layer.set_dict({"weight": [[2.0]], "bias": [1.0]}) == ([], [])
    assert layer.double().cpu()(gl.ones([1], "float64")).item() == 3
    assert layer.half().weight.dtype == gl.float16


def test_gradients_are_cleared_and_switched_off():
    layer = nn.Linear(1, 1)
    layer(gl.ones([1])).backward()
    layer.clear_gradients()
    assert layer.bias.grad.tolist() == [0]
    layer.zero_grad()
    assert layer.bias.grad is None and layer.requires_grad_(False)(gl.ones([1])).stop_gradient


def test_other_spellings_are_the_same_classes():
    assert (nn.Module, nn.ModuleList, nn.ModuleDict) == (nn.Layer, nn.LayerList, nn.LayerDict)
    assert nn.HuberLoss is nn.SmoothL1Loss
    for name in "Conv1d Conv2d Conv3d AdaptiveMaxPool2d LPPool1d ReflectionPad2d ReplicationPad2d".split():
        assert getattr(nn, name) is getattr(nn, name[:-1] + "D")
