"""From a Model to an ONNX file."""

from __future__ import annotations

import glob
import hashlib
import os
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from graphlift_runtime.ir import INT64, Program, TensorType
from graphlift_runtime.storage import Method, Model, staged
from graphlift_runtime.version import VERSION

from .complex_numbers import as_pairs
from .graph import Wire, describe, element_type, names_read
from .prepare import prepare
from .table import Translator

OPSET, IR_VERSION = 18, 8
# A protobuf message holds less than 2 GiB. This leaves room for the graph.
MAX_INLINE_BYTES = 2**31 - 2**26
# Smaller tensors stay in the graph, where shape inference can read them.
MIN_EXTERNAL_BYTES = 1024
# Offsets of this alignment can be mapped on every system.
ALIGNMENT = 1 << 16


def write_onnx(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model's main method. A failure leaves what was at `path` as it was."""
    proto, arrays = to_onnx(model, model.main)
    path, data_name = Path(path), None
    with staged(path) as draft:
        if sum(array.nbytes for array in arrays.values()) > MAX_INLINE_BYTES:
            large = {
                name: arrays.pop(name) for name in list(arrays) if arrays[name].nbytes >= MIN_EXTERNAL_BYTES
            }
            data_name = _write_external(proto.graph, large, draft)
        proto.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
        draft.write_bytes(proto.SerializeToString())
    for older in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 16}.data"):
        if older.name != data_name:
            older.unlink()


def _write_external(graph: onnx.GraphProto, arrays: dict[str, np.ndarray], beside: Path) -> str:
    """The data file is named by its contents, so an older model stays whole until it is replaced."""
    digest, offsets, draft = hashlib.sha256(), [], beside.with_name(f"{beside.name}.data")
    with draft.open("wb") as file:
        for array in arrays.values():
            file.write(bytes(-file.tell() % ALIGNMENT))
            offsets.append(file.tell())
            data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data
            file.write(data)
            digest.update(b"%d:" % array.nbytes)
            digest.update(data)
    location = f"{beside.name}.{digest.hexdigest()[:16]}.data"
    draft.rename(beside.with_name(location))
    for (name, array), offset in zip(arrays.items(), offsets):
        tensor = graph.initializer.add(name=name, data_type=element_type(array.dtype), dims=array.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": location, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
    return location


def to_onnx(model: Model, method: Method) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """The graph, and apart from it the weights and large constants that it reads."""
    program = prepare(method.program)
    g = Translator(program)
    # One name cannot be both an input and an output, and callers find results by name.
    outputs = [g.wire(name, value.dtype) for name, value in zip(method.output_names, program.outputs)]
    inputs = [g.wire(name, value.dtype) for name, value in zip(method.input_names, program.inputs)]
    weights = [
        g.initializer(str(v.name), as_pairs(array))
        for v, array in zip(program.weights, model.weights_of(method))
    ]
    g.wires.update(zip([*program.inputs, *program.weights], [*inputs, *weights]))
    _define_input_sizes(g, program, inputs)
    for output, value, result in zip(outputs, program.outputs, g.block(program.body)):
        if g.scope.checks and isinstance(value.type, TensorType):
            # Through its shape the result waits for the checks, so that no optimiser takes them for dead.
            shape = g.op("Shape", result, dtype=INT64) * g.after_checks().to(INT64)
            g.add("Reshape", [result, shape], [output], allowzero=1)
        else:
            g.add("Identity", [result], [output])
    graph = g.close(
        program.name,
        [describe(wire.name, value.type, str) for wire, value in zip(inputs, program.inputs)],
        [describe(wire.name, value.type, str) for wire, value in zip(outputs, program.outputs)],
    )
    proto = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="graphlift",
        producer_version=VERSION,
    )
    used = names_read(graph.node)
    return proto, {name: array for name, array in g.initializers.items() if name in used}


def _define_input_sizes(g: Translator, program: Program, inputs: list[Wire]) -> None:
    """ONNX Runtime checks constant sizes, but not that sizes of one name are equal."""
    symbols = {symbol: None for value in program.inputs for symbol, _ in value.bare_symbols()}
    g.define(symbols, program.inputs, inputs)
    for value, wire in zip(program.inputs, inputs):
        for axis, dim in enumerate(value.shape if isinstance(value.type, TensorType) else ()):
            if not isinstance(dim, int) and (extent := g.extent(wire, axis)) is not g.size(dim):
                g.check(extent.equals(g.size(dim)), f"axis {axis} of {value.name} must have the size {dim}")
    for symbol in symbols:
        if symbol.low > 0:
            g.check(g.size(symbol.dim) >= symbol.low, f"the size {symbol} must be at least {symbol.low}")
