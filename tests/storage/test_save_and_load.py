"""`jit.save`, and the Layer that `jit.load` gives."""

import copy

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit, nn
from graphlift.static import InputSpec
from graphlift_runtime import ModelError, RunError

SPEC = [InputSpec(["batch", 3])]


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        gl.seed(0)
        self.first, self.norm, self.second = nn.Linear(3, 4), nn.BatchNorm1D(4), nn.Linear(4, 2)
        self.drop = nn.Dropout(0.5)

    def forward(self, x):
        hidden = self.drop(self.norm(self.first(x)))
        while hidden.abs().sum() > 1:
            hidden = hidden / 2
        return {"hidden": hidden, "scores": self.second(hidden)}


def batch(size):
    return gl.to_tensor(np.random.default_rng(size).normal(size=(size, 3)), "float32")


def assert_close(got, expected):
    np.testing.assert_allclose(got.numpy(), expected.numpy(), rtol=1e-5, atol=1e-6)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "new folder" / "net"
    jit.save(Net(), path, SPEC)
    return path


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_a_loaded_model_gives_the_eval_results(path, backend):
    loaded, net = jit.load(path, backend), Net().eval()
    for size in (0, 1, 5):
        assert_close(loaded(batch(size))["scores"], net(batch(size))["scores"])
    assert loaded.state_dict().keys() == net.state_dict().keys()


def test_saving_leaves_the_modes_as_they_were(tmp_path):
    net = Net()
    net.norm.eval()
    jit.save(net, tmp_path / "net", SPEC)
    assert (net.training, net.drop.training, net.norm.training) == (True, True, False)


def test_saving_twice_gives_the_same_bytes(path, tmp_path):
    jit.save(Net(), tmp_path / "again.glift", SPEC)
    assert (tmp_path / "again.glift").read_bytes() == path.with_suffix(".glift").read_bytes()


@pytest.mark.parametrize(
    "convert", [lambda layer: layer, lambda layer: jit.to_static(layer, full_graph=True)]
)
def test_a_loaded_model_trains_as_the_original_does(path, convert):
    models = [convert(jit.load(path)), Net().eval()]
    for model in models:
        optimizer = gl.optimizer.SGD(0.5, parameters=model.parameters())
        for size in (2, 3, 4):
            model(batch(size))["scores"].square().sum().backward()
            optimizer.step()
            optimizer.clear_grad()
    for name, expected in models[1].state_dict().items():
        assert_close(models[0].state_dict()[name], expected)
    with gl.no_grad():
        assert_close(*[model(batch(5))["scores"] for model in models])


def test_new_weights_are_used_and_saved(path, tmp_path):
    loaded = jit.load(path)
    untouched = copy.deepcopy(loaded)
    before = loaded(batch(2))["scores"]
    with gl.no_grad():
        loaded.state_dict()["second.bias"][0] = 5
    jit.save(loaded, tmp_path / "tuned")
    for model in (loaded, jit.load(tmp_path / "tuned")):
        assert_close(model(batch(2))["scores"], before + gl.to_tensor([5.0, 0.0]))
    assert_close(untouched(batch(2))["scores"], before)


def test_a_loaded_model_exports_inside_another(path, tmp_path):
    class Outer(nn.Layer):
        def __init__(self):
            super().__init__()
            self.inner = jit.load(path)

        def forward(self, x):
            return self.inner(x * 2)["scores"].sum(-1)

    jit.save(Outer(), tmp_path / "outer", [InputSpec([None, None])])
    outer = jit.load(tmp_path / "outer")
    assert_close(outer(batch(3)), Net().eval()(batch(3) * 2)["scores"].sum(-1))
    assert "inner.first.weight" in outer.state_dict()
    with pytest.raises(RunError, match=r"expected shape \[3, 3\], got \[3, 2\]"):
        outer(batch(3)[:, :2])


def test_inputs_and_weights_are_checked(path):
    loaded = jit.load(path)
    with pytest.raises(ModelError, match="dtype float64"):
        loaded(batch(2).astype("float64"))
    with pytest.raises(ModelError, match=r"takes \[batch, 3\]"):
        loaded(gl.ones([2, 4]))
    with pytest.raises(ModelError, match="has become float64"):
        loaded.astype("float64")(batch(2))


def test_a_list_grown_in_a_loop_comes_back_as_a_list(tmp_path):
    def halves(x):
        found = []
        while x.sum() > 1:
            x = x / 2
            found.append(x)
        return found

    jit.save(halves, tmp_path / "halves", [InputSpec([1])])
    loaded = jit.load(tmp_path / "halves")
    joined = jit.to_static(lambda x: gl.concat(loaded(x)) + len(loaded(x)), full_graph=True)
    assert [x.item() for x in loaded(gl.to_tensor([8.0]))] == [4, 2, 1]
    assert joined(gl.to_tensor([8.0])).tolist() == [7, 5, 4]


@pytest.mark.parametrize("choose", [lambda out: ["hidden"], lambda out: [0], lambda out: [out["hidden"]]])
def test_output_spec_drops_outputs_and_their_weights(choose, tmp_path):
    net = jit.to_static(Net().eval(), input_spec=SPEC)
    outputs = net(batch(2))
    jit.save(net, tmp_path / "net", output_spec=choose(outputs))
    loaded = jit.load(tmp_path / "net")
    assert_close(loaded(batch(2)), outputs["hidden"])
    assert "second.weight" not in loaded.state_dict()


def test_bad_arguments_write_nothing(tmp_path):
    with pytest.raises(ValueError, match="the outputs are"):
        jit.save(Net(), tmp_path / "net", SPEC, output_spec=["logits"])
    with pytest.raises(ValueError, match="names a folder"):
        jit.save(Net(), f"{tmp_path}/", SPEC)
    assert not list(tmp_path.iterdir())


def test_a_numbered_weight_takes_no_name_of_the_state_dict(tmp_path):
    outside = gl.to_tensor([10.0])

    class Numbered(nn.Layer):
        def __init__(self):
            super().__init__()
            self.tensor = nn.ParameterList([gl.create_parameter([1], "float32", is_bias=True)])

        def forward(self, x):
            return x * self.tensor[0] + outside

    jit.save(Numbered(), tmp_path / "net.json", [InputSpec([1])])
    assert jit.load(tmp_path / "net.json", "numpy")(gl.ones([1])).tolist() == [10]


def test_a_loaded_model_keeps_its_methods_under_a_new_spec(tmp_path):
    class Two(Net):
        @jit.to_static(input_spec=SPEC)
        def encode(self, x):
            return self.first(x)

    jit.save(Two(), tmp_path / "any", SPEC)
    jit.save(jit.load(tmp_path / "any"), tmp_path / "fixed", [InputSpec([2, 3])])
    fixed, net = jit.load(tmp_path / "fixed", "numpy"), Net().eval()
    assert_close(fixed.encode(batch(5)), net.first(batch(5)))
    assert_close(fixed(batch(2))["scores"], net(batch(2))["scores"])
    with pytest.raises(ModelError, match="has shape"):
        fixed(batch(5))


def test_a_hook_on_a_loaded_model_is_not_dropped(path, tmp_path):
    loaded, scale = jit.load(path, "numpy"), gl.to_tensor(3.0)
    loaded.register_forward_post_hook(lambda layer, inputs, result: result["scores"] * scale)
    with pytest.raises(ValueError, match="needs an input_spec"):
        jit.save(loaded, tmp_path / "net")
    jit.save(loaded, tmp_path / "net", SPEC)
    assert_close(jit.load(tmp_path / "net", "numpy")(batch(2)), Net().eval()(batch(2))["scores"] * 3)


def test_what_cannot_be_saved_is_named(tmp_path):
    class Runs(Net):
        run = jit.to_static(lambda self, x: x, SPEC)

    for target, name, message in [
        (Net, "net", "not the class Net"),
        (Net().state_dict(), "net", "not OrderedDict"),
        (Runs(), "net", "`run` would hide"),
        (Net(), ".", "names a folder"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            jit.save(target, f"{tmp_path}/{name}", SPEC)
    assert list(tmp_path.iterdir()) == []
