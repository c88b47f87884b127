"""The `.glift` file: what is written comes back, and what is damaged or edited is refused."""

import cProfile
import errno
import json
import pstats
import re
import subprocess
import sys
import typing

import numpy as np
import pytest
import safetensors.numpy

from graphlift_runtime import ModelError, Predictor, ops
from graphlift_runtime.builder import Builder
from graphlift_runtime.errors import Location
from graphlift_runtime.ir import DTYPES, FLOAT32, OPS, Block, Poly, Symbol, TensorType
from graphlift_runtime.storage import Method, Model, Slot, container, limits, read_model, write_model
from graphlift_runtime.storage.attributes import annotations_of
from tests.fuzz import saved_files


def scaled(factor=2.0, file="/home/someone/project/net.py"):
    """`x[:, :2] * weight + factor`, for `x` of shape [n, 3]."""
    builder = Builder()
    builder.location = Location(file, 7, "forward")
    n = Symbol("n").dim
    x = builder.input(TensorType(FLOAT32, (n, 3)), "x")
    weight = builder.weight(TensorType(FLOAT32, (2,)), "scale")
    y = builder.emit(ops.Mul(), builder.emit(ops.Slice((ops.Span(0, n), ops.Span(0, 2))), x), weight)
    program = builder.finish([builder.emit(ops.Add(), y, builder.constant(factor, FLOAT32))])
    return Model({"forward": Method.flat(program)}, {"scale": np.float32([10, 20])}, source={(file, 7): "y"})


@pytest.fixture
def path(tmp_path):
    write_model(scaled(), tmp_path / "net.glift")
    return tmp_path / "net.glift"


def edited(path, change):
    """Apply `change` to the program in the file, and make the checksum right again."""
    table, data = saved_files.split(path.read_bytes())
    change(table["__metadata__"]["model"]["methods"]["forward"]["program"])
    path.write_bytes(saved_files.join(table, data))
    return path


@pytest.mark.parametrize("seed", range(120))
def test_random_programs_come_back_the_same(seed, tmp_path):
    model, _ = saved_files.random_model(seed)
    write_model(model, tmp_path / "net.glift")
    loaded = read_model(tmp_path / "net.glift")
    before, after = (re.sub(r"\bd\d+", "d", str(each.main.program)) for each in (model, loaded))
    assert after == before
    for name, array in model.weights.items():
        np.testing.assert_array_equal(loaded.weights[name], array, strict=True)


def test_every_attribute_has_an_annotation_that_the_reader_knows():
    def known(annotation):
        if typing.get_origin(annotation) is typing.Literal:
            return True
        if arguments := typing.get_args(annotation):
            return all(known(argument) for argument in arguments if argument is not ...)
        if hasattr(annotation, "__dataclass_fields__"):
            return all(map(known, annotations_of(annotation).values()))
        return annotation in (bool, int, float, str, type(None), Poly, np.dtype, np.ndarray, typing.Any)

    assert [name for name, op in OPS.items() if not known(op)] == []


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 1)], ids=str)
def test_every_dtype_is_stored(dtype, shape, tmp_path):
    array = np.full(shape, 1 + 2j if dtype.kind == "c" else 1, dtype)
    builder = Builder()
    program = builder.finish([builder.weight(TensorType(dtype, shape), "w"), builder.constant(array)])
    weights = {"odd": np.zeros(3, np.uint8), "w": array}
    write_model(Model({"forward": Method.flat(program)}, weights), tmp_path / "net.glift")
    for result in Predictor(tmp_path / "net", "numpy")():
        np.testing.assert_array_equal(result, array, strict=True)


def test_structure_and_constants_are_kept(tmp_path):
    model = scaled()
    model.main.outputs = {"y": (Slot(0), None), 3: ["text", True, 2, -np.inf]}
    write_model(model, tmp_path / "net.glift")
    assert read_model(tmp_path / "net.glift").main.outputs == model.main.outputs


def test_the_safetensors_library_reads_the_file(path):
    np.testing.assert_array_equal(safetensors.numpy.load_file(path)["scale"], [10, 20])


def test_weights_are_mapped_and_read_only(path):
    flags = read_model(path).weights["scale"].flags
    assert not flags.owndata and not flags.writeable


def test_a_constant_is_stored_once(tmp_path):
    builder, table = Builder(), np.arange(10_000, dtype=np.float32)
    program = builder.finish([builder.constant(table), builder.constant(table.copy())])
    write_model(Model({"forward": Method.flat(program)}, {}), tmp_path / "net.glift")
    assert (tmp_path / "net.glift").stat().st_size < 1.1 * table.nbytes


@pytest.mark.parametrize("file", ["/home/someone/project/net.py", r"C:\Users\someone\net.py"])
def test_the_exporters_folders_stay_out_of_the_file(file, path, tmp_path):
    write_model(scaled(file=file), tmp_path / "other.glift")
    assert (tmp_path / "other.glift").read_bytes() == path.read_bytes()
    assert b"someone" not in path.read_bytes()
    assert read_model(path).source == {("net.py", 7): "y"}


def wide(count):
    """A branch, a loop and a `concat`, each of `count` values with sizes of their own."""
    builder = Builder()
    test = builder.constant(False)
    xs = [builder.input(TensorType(FLOAT32, (1, Symbol(f"n{n}").dim)), f"x{n}") for n in range(count)]
    merged = builder.cond(test, Block(results=xs), Block(results=[*xs[1:], xs[0]]))
    body = builder.loop_body([TensorType(FLOAT32, (1, None))] * count)
    body.results = [test, *body.params]
    program = builder.finish([builder.emit(ops.Concat(0), *builder.loop(test, merged, body))])
    return Model({"forward": Method.flat(program)}, {})


def deep(count):
    builder = Builder()
    x, test = builder.input(TensorType(FLOAT32, (Symbol("n").dim,)), "x"), builder.constant(False)
    for _ in range(count):
        (x,) = builder.cond(test, Block(results=[x]), Block(results=[builder.emit(ops.Concat(0), x, x)]))
    return Model({"forward": Method.flat(builder.finish([x]))}, {})


@pytest.mark.parametrize("model", [wide, deep])
def test_the_calls_to_save_and_load_grow_as_the_program_does(model, path):
    def calls(built):
        with cProfile.Profile() as profile:
            write_model(built, path)
            read_model(path)
        return pstats.Stats(profile).total_calls

    assert calls(model(400)) < 11 * calls(model(40))


# Damage


def test_every_truncation_and_flipped_byte_is_refused(path):
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in range(len(whole))]
    for number, content in enumerate(
        [*flipped, *(whole[:end] for end in range(0, len(whole), 7)), whole * 2]
    ):
        damaged = path.with_name(f"{number}.glift")
        damaged.write_bytes(content)
        with pytest.raises(ModelError):
            read_model(damaged)


def test_a_newer_file_asks_for_an_upgrade(path):
    path.write_bytes(path.read_bytes().replace(b'"graphlift":"1"', b'"graphlift":"2"'))
    with pytest.raises(ModelError, match="format version 2.*upgrade"):
        read_model(path)


def test_other_files_are_named_for_what_they_are(tmp_path):
    safetensors.numpy.save_file({"w": np.zeros(2)}, tmp_path / "weights.glift")
    (tmp_path / "empty.glift").touch()
    for name, message in [
        ("weights", "no graphlift program"),
        ("empty", "not a graphlift"),
        ("no", "no saved"),
    ]:
        with pytest.raises(ModelError, match=message):
            Predictor(tmp_path / name)


def nested_conds(depth):
    block = {}
    for _ in range(depth):
        block = {"nodes": [{"op": "cond", "inputs": [0], "blocks": [block, {}]}]}
    return block


def repeated_squares(program):
    program["body"]["nodes"] += [
        {"op": "dim_value", "attributes": {"dim": {"add": ["n", 1]}}, "outputs": [None]}
    ]
    program["body"]["nodes"] += [{"op": "mul", "inputs": [k, k], "outputs": [None]} for k in range(6, 66)]


def first_node(program):
    return program["body"]["nodes"][0]


EDITS = {
    "unknown": lambda p: first_node(p).update(op="os.system"),
    "slice leaves axis 1": lambda p: first_node(p)["attributes"]["index"][1].update(size=4),
    "expected int, found bool": lambda p: first_node(p)["attributes"]["index"][1].update(step=True),
    "64 bits": lambda p: first_node(p)["attributes"]["index"][1].update(step=2**64),
    "'m' is missing": lambda p: first_node(p)["attributes"]["index"][0].update(size="m"),
    "out of range": lambda p: first_node(p).update(inputs=[-1]),
    "does not take float64": lambda p: p["inputs"][0].update(dtype="float64"),
    "does not fit its program": lambda p: p["body"].update(results=[]),
    "not an identifier": lambda p: p["inputs"][0].update(shape=["n // 2", 3]),
    "33 axes": lambda p: p["inputs"][0].update(shape=[1] * 33),
    "elements in one tensor": lambda p: p["inputs"][0].update(shape=[2**40, 3]),
    "101 levels": lambda p: p.update(body=nested_conds(101)),
    "200,001 ops": lambda p: p.update(body={"nodes": [{}] * (limits.MAX_OPS + 1)}),
    "too complex": repeated_squares,
}


@pytest.mark.parametrize("message", EDITS)
def test_an_edited_program_is_refused(message, path):
    with pytest.raises(ModelError, match=message):
        read_model(edited(path, EDITS[message]))


def test_a_value_cannot_leave_its_branch(path):
    def leak(program):
        program["inputs"][0].update(dtype="bool", shape=[])
        inner = {"nodes": [{"op": "not", "inputs": [0], "outputs": [None]}]}
        program["body"] = {"nodes": [{"op": "cond", "inputs": [0], "blocks": [inner, {}]}], "results": [2]}

    with pytest.raises(ModelError, match="not in scope"):
        read_model(edited(path, leak))


def test_a_bool_is_zero_or_one(path):
    table, data = saved_files.split(path.read_bytes())
    table["scale"].update(dtype="BOOL", shape=[8])
    path.write_bytes(saved_files.join(table, data))
    with pytest.raises(ModelError, match="does not hold bools"):
        read_model(path)


def test_mutants_are_refused_or_run(tmp_path):
    outcomes = [saved_files.check(seed, tmp_path, backends=()) for seed in range(200)]
    assert 50 < outcomes.count("refused") < 175


# Failed saves


def test_a_model_past_a_limit_is_not_written(path):
    before, builder = path.read_bytes(), Builder()
    program = builder.finish([builder.input(TensorType(FLOAT32, (1,) * 33), "x")])
    with pytest.raises(ModelError, match="cannot be saved.*33 axes"):
        write_model(Model({"forward": Method.flat(program)}, {}), path)
    assert path.read_bytes() == before


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(container.zlib, "crc32", fail)
    with pytest.raises(OSError, match="No space"):
        write_model(scaled(3.0), path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_kill_leaves_the_old_file(path):
    before = path.read_bytes()
    script = f"""
import os, zlib
from graphlift_runtime.storage import read_model, write_model
model = read_model({json.dumps(str(path))})
zlib.crc32 = lambda *arguments: os._exit(9)
write_model(model, {json.dumps(str(path))})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert path.read_bytes() == before
