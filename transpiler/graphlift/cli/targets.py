"""From `model.py:Net` and its options to a Layer or function, and the spec of its inputs."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import typer

from graphlift_runtime.storage import Model, leaves

from ..jit import StaticFunction
from ..jit.save import layer_of, to_model
from ..nn import Layer
from ..tensor.core import Tensor
from ..tracing.spec import InputSpec
from .faults import Fault, users_code
from .importing import import_file
from .weights import read_weights, set_weights


@dataclass
class Target:
    name: str
    callable: Any
    input_spec: list[Any]

    @property
    def layer(self) -> Layer | None:
        return layer_of(self.callable)

    def to_model(self) -> Model:
        with users_code(f"{self.name} fails on these inputs"):
            return to_model(self.callable, self.input_spec)


def load_target(text: str, init: dict[str, Any], specs: dict[str, InputSpec], weights: Path | None) -> Target:
    file, _, name = text.rpartition(":")
    if not file or not all(part.isidentifier() for part in name.split(".")):
        raise typer.BadParameter(f"expected FILE:NAME, such as model.py:Net, not {text!r}")
    arrays = read_weights(weights) if weights else None
    found = _member(import_file(Path(file)), name, file)
    if inspect.isclass(found) or init or _is_factory(found, specs):
        with users_code(f"cannot build {name} (its arguments are given with --init)"):
            built = found(**init)
        if isinstance(built, Layer):
            found = built
        elif init or inspect.isclass(found):
            raise Fault(f"{name}() gives a {type(built).__name__}, not a Layer")
    if (layer := layer_of(found)) is not None:
        layer.eval()
    if arrays is not None:
        if layer is None:
            raise Fault(f"{name} is a plain function, so it takes no --weights")
        set_weights(layer, arrays)
    return Target(name, found, _arrange(specs, found, name))


def _member(module: ModuleType, name: str, file: str) -> Any:
    try:
        found = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [
            key
            for key, item in vars(module).items()
            if isinstance(item, Layer)
            or (callable(item) and getattr(item, "__module__", "") == module.__name__)
        ]
        raise Fault(
            f"{file} has no `{name}`; it defines {', '.join(own) or 'no Layer or function'}"
        ) from None
    if not callable(found):
        raise Fault(f"{name} is a {type(found).__name__}, not a Layer or a function")
    return found


def _entry(target: Any) -> Any:
    return target.forward if isinstance(target, Layer) else target


def _plain(target: Any) -> Any:
    return entry.function if isinstance(entry := _entry(target), StaticFunction) else entry


def _is_factory(target: Any, specs: dict[str, InputSpec]) -> bool:
    """Whether this is a function that needs no argument, and has none for the inputs."""
    if not inspect.isfunction(target):
        return False
    parameters = inspect.signature(target).parameters.values()
    return all(
        p.name not in specs and (p.default is not p.empty or p.kind == p.VAR_KEYWORD) for p in parameters
    )


def _arrange(specs: dict[str, InputSpec], target: Any, name: str) -> list[Any]:
    """The specs in the order of the parameters, with defaults in the gaps."""
    if not specs and (declared := getattr(_entry(target), "input_spec", None)) is not None:
        return list(declared)
    if getattr(_plain(target), "__func__", None) is Layer.forward:
        raise Fault(f"{name} defines no forward method")
    with users_code(f"cannot tell the parameters of {name}"):
        parameters = inspect.signature(_plain(target)).parameters
    positional = {key: p for key, p in parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD}
    extra = [key for key in specs if key not in positional]
    if extra and all(p.kind != p.VAR_POSITIONAL for p in parameters.values()):
        raise Fault(f"{name} has no positional parameter `{extra[0]}`; it takes ({', '.join(parameters)})")
    # In a spec an array stands for an input, so a default that holds one is kept only by leaving it out.
    unspelled = [key for key, p in positional.items() if key not in specs and _holds_array(p.default)]
    while unspelled and not extra and unspelled[0] in positional and next(reversed(positional)) not in specs:
        positional.popitem()
    missing = [
        k for k, p in positional.items() if k not in specs and (p.default is p.empty or k in unspelled)
    ]
    if missing:
        raise Fault(
            f"{name} needs `{missing[0]}`: describe it, as in --input '{missing[0]}:float32[batch,3]'"
        )
    return [specs.get(key, p.default) for key, p in positional.items()] + [specs[key] for key in extra]


def _holds_array(default: Any) -> bool:
    return any(isinstance(leaf, Tensor | np.ndarray) for _, leaf in leaves(default))
