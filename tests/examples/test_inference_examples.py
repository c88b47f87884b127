"""The examples that export a model. Those on real weights download them, and need the `examples` extra."""

import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphlift as gl
from graphlift import jit
from graphlift_runtime import Predictor

EXAMPLES = Path(__file__).parents[2] / "examples"
FEATURES = np.random.default_rng(0).normal(size=(6, 4)).astype("float32")


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def example(name, *packages):
    for package in packages:
        pytest.importorskip(package)
    return runpy.run_path(str(EXAMPLES / name))


@pytest.fixture(scope="module")
def decoder_file(tmp_path_factory):
    """The file that the commands in the example's docstring write."""
    folder = tmp_path_factory.mktemp("decoder")
    for line in example("decoder.py")["__doc__"].splitlines():
        if line.strip().startswith("graphlift "):
            words = [word.replace("examples/", f"{EXAMPLES}/") for word in shlex.split(line)]
            printed = python("-m", *words, cwd=folder)
    assert "tokens: int64[2, " in printed
    return folder / "out" / "decoder.glift"


@pytest.mark.parametrize("features", [FEATURES, FEATURES[:1] / 10])
def test_the_decoder(decoder_file, features):
    expected = example("decoder.py")["Decoder"]()(gl.to_tensor(features))
    got = Predictor(decoder_file)(features)
    assert {key: x.tolist() for key, x in got.items()} == {key: x.tolist() for key, x in expected.items()}


def test_the_converted_decoder(tmp_path):
    python("-m", "graphlift", "convert", EXAMPLES / "decoder.py", "-o", tmp_path / "converted.py")
    modules = example("decoder.py"), runpy.run_path(str(tmp_path / "converted.py"))
    plain, converted = (module["Decoder"]()(gl.to_tensor(FEATURES))["tokens"].tolist() for module in modules)
    assert converted == plain


def test_gpt2_generates_what_transformers_does(tmp_path):
    gpt2 = example("gpt2.py", "huggingface_hub", "tokenizers")
    jit.save(gpt2["pretrained"](), tmp_path / "gpt2", gpt2["INPUT_SPEC"])
    tokenizer = gpt2["load_tokenizer"]()
    (tokens,) = Predictor(tmp_path / "gpt2")([tokenizer.encode("A compiler is a program that").ids], 8)
    assert tokenizer.decode(tokens) == " is used to compile and run programs that"


def test_resnet18_names_what_is_in_a_picture(tmp_path):
    example("resnet18.py", "huggingface_hub", "PIL")
    picture = Path(pytest.importorskip("sklearn.datasets").__file__).with_name("images") / "china.jpg"
    assert "bell cote" in python(EXAMPLES / "resnet18.py", picture, cwd=tmp_path).splitlines()[1]


def test_ray_decodes_every_row(decoder_file, tmp_path):
    pytest.importorskip("ray.data")
    # Keep Ray on this machine: it binds to loopback, reports no usage, and, given a cluster
    # configuration in the home folder, does not ask the network which cloud it is in.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    environment = {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0"}
    environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    arguments = [decoder_file, "--rows", "600", "--actors", "1"]
    printed = python(EXAMPLES / "ray_batch_inference.py", *arguments, env=os.environ | environment)
    features = np.random.default_rng(0).uniform(-1, 1, (600, 4))
    assert f"decoded 600 rows into {Predictor(decoder_file)(features)['lengths'].sum()} tokens" in printed
