"""`jit.save`: a Layer or function as a file that runs without its source."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import linecache
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from graphlift_runtime import Predictor
from graphlift_runtime.ir import Program, Value
from graphlift_runtime.optimize import optimize
from graphlift_runtime.storage import (
    MAIN_METHOD,
    SUFFIX,
    Method,
    Model,
    Slot,
    map_leaves,
    write_model,
)

from ..nn import Layer
from ..tensor.core import Tensor, share
from .export import Export, trace_export
from .load import TranslatedLayer
from .static_function import StaticFunction

STORED_CONSTANTS = (bool, int, float, str, type(None))


def save(
    layer: Any,
    path: str | os.PathLike[str],
    input_spec: Sequence[Any] | None = None,
    output_spec: Sequence[Any] | None = None,
) -> None:
    """Write `path + ".glift"`, atomically. See `to_model` for what it holds."""
    file = file_prefix(path).removesuffix(SUFFIX) + SUFFIX
    write_model(to_model(layer, input_spec, output_spec), file)


def file_prefix(path: str | os.PathLike[str]) -> str:
    """`path`, which is about to get a suffix."""
    if os.path.basename(prefix := os.fspath(path)) in ("", os.curdir, os.pardir):
        raise ValueError(f"the path {prefix!r} names a folder; give a file's name too, as in 'out/net'")
    return prefix


def to_model(
    target: Any, input_spec: Sequence[Any] | None = None, output_spec: Sequence[Any] | None = None
) -> Model:
    """A function, or a Layer's `forward` and each of its `to_static` methods that has an input spec.

    Both specs are for `forward`. `output_spec` picks the outputs to keep, by name, position or example.
    """
    if isinstance(target, type) or not callable(target):
        given = f"the class {target.__name__}" if isinstance(target, type) else type(target).__name__
        raise TypeError(f"only a Layer or a function can be exported, not {given}")
    model = (_loaded_model if isinstance(target, TranslatedLayer) else _trace_model)(target, input_spec)
    return model if output_spec is None else model.with_main(_pruned(model.main, output_spec))


def layer_of(target: Any) -> Layer | None:
    """The target if it is a Layer, or the Layer whose method it is."""
    function = target.function if isinstance(target, StaticFunction) else target
    owner = getattr(function, "__self__", target)
    return owner if isinstance(owner, Layer) else None


def _loaded_model(layer: TranslatedLayer, input_spec: Sequence[Any] | None) -> Model:
    """Its saved methods. A spec or a hook changes `forward`, which is then traced again."""
    saved = layer.to_model()
    if input_spec is None and not (layer._forward_pre_hooks or layer._forward_post_hooks):
        return saved
    new = _trace_model(layer, input_spec)
    both = Model(
        saved.methods, saved.weights | new.weights, saved.frozen | new.frozen, saved.source | new.source
    )
    return both.with_main(new.main)


def _trace_model(target: Any, input_spec: Sequence[Any] | None) -> Model:
    if (layer := layer_of(target)) is None:
        layer = Layer()  # a plain function has no modes and no state dict
    with _in_eval_mode(layer):
        exports = _trace_methods(target, input_spec)
        weights = _name_weights(exports.values(), layer.state_dict())
        arrays = {name: share(tensor) for name, tensor in weights.items()}
    methods = {name: _method(export) for name, export in exports.items()}
    frozen = frozenset(name for name, tensor in weights.items() if tensor.stop_gradient)
    source = {
        line: text for export in exports.values() for line, text in _source_lines(export.program).items()
    }
    return Model(methods, arrays, frozen, source)


@contextlib.contextmanager
def _in_eval_mode(layer: Layer) -> Iterator[None]:
    modes = [(each, each.training) for each in layer.sublayers(include_self=True)]
    was_training = layer.training
    layer.eval()
    try:
        yield
    finally:
        if was_training:
            layer.train()  # a subclass may do more in it than set the flags
        for each, mode in modes:
            each.training = mode


def _trace_methods(target: Any, input_spec: Sequence[Any] | None) -> dict[str, Export]:
    if not isinstance(target, Layer):
        return {MAIN_METHOD: trace_export(target, input_spec)}
    members = {name: member for kind in type(target).__mro__[::-1] for name, member in vars(kind).items()}
    others = [
        name
        for name, member in (members | vars(target)).items()
        if name != MAIN_METHOD and isinstance(member, StaticFunction) and member.input_spec is not None
    ]
    if hidden := [name for name in others if name in vars(Predictor)]:
        raise ValueError(f"Predictor's own `{hidden[0]}` would hide the saved method of that name: rename it")
    has_forward = (members | vars(target))[MAIN_METHOD] is not Layer.forward
    exports = {MAIN_METHOD: trace_export(target, input_spec)} if has_forward or not others else {}
    return exports | {name: trace_export(getattr(target, name), None) for name in others}


def _name_weights(exports: Iterable[Export], known: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give each weight its key in the state dict, or a number, and the same one in every method."""
    names = {id(tensor): name for name, tensor in reversed(known.items())}
    unused = (name for number in itertools.count() if (name := f"tensor.{number}") not in known)
    weights: dict[str, Tensor] = {}
    for export in exports:
        for value, tensor in zip(export.program.weights, export.weights):
            value.name = names[id(tensor)] = names.get(id(tensor)) or next(unused)
            weights[value.name] = tensor
    return weights


def _method(export: Export) -> Method:
    program = export.program
    slots = {value: Slot(index) for index, value in enumerate(program.inputs)}
    outputs: list[Value] = []

    def output(leaf: Any) -> Any:
        if not isinstance(leaf, Value):
            return leaf
        outputs.append(leaf)
        return Slot(len(outputs) - 1)

    inputs = map_leaves(
        export.arguments, lambda leaf: slots[leaf] if isinstance(leaf, Value) else _stored(leaf)
    )
    result = map_leaves(export.result, output)
    program.body.results = outputs
    return Method(program, inputs, result)


def _stored(constant: Any) -> Any:
    """What the file keeps of an argument that is fixed in the Program."""
    constant = constant.item() if isinstance(constant, np.generic) else constant
    return constant if isinstance(constant, STORED_CONSTANTS) else f"<{type(constant).__name__}>"


def _source_lines(program: Program) -> dict[tuple[str, int], str]:
    # A bare file name comes from a loaded model, and means nothing in the current folder.
    lines = {node.location[:2] for node in program.body.walk() if node.location}
    return {(file, n): linecache.getline(file, n).rstrip() for file, n in lines if os.path.dirname(file)}


def _pruned(method: Method, output_spec: Sequence[Any]) -> Method:
    if len(output_spec) == len(method.program.outputs) and all(isinstance(x, Tensor) for x in output_spec):
        return method
    kept = [_output_index(method, wanted) for wanted in output_spec]
    body = dataclasses.replace(method.program.body, results=[method.program.outputs[index] for index in kept])
    program = optimize(dataclasses.replace(method.program, body=body), keep_gradients=True)
    return Method(program, method.inputs, Method.flat(program).outputs)


def _output_index(method: Method, wanted: Any) -> int:
    """A tensor stands for the one output that has its dtype and shape."""
    names = method.output_names
    if isinstance(wanted, Tensor):
        found = [index for index, value in enumerate(method.program.outputs) if _could_be(value, wanted)]
        wanted = f"a tensor of shape {wanted.shape} that fits {len(found)} outputs"
    else:
        found = [index for index, name in enumerate(names) if wanted in (index, name)]
    if len(found) != 1:
        raise ValueError(f"output_spec has {wanted}; give names or positions, where the outputs are {names}")
    return found[0]


def _could_be(value: Value, tensor: Tensor) -> bool:
    sizes_fit = all(dim == size or not isinstance(dim, int) for dim, size in zip(value.shape, tensor.dims))
    return sizes_fit and (value.dtype, value.ndim) == (tensor.np_dtype, tensor.ndim)
