"""Static mode: tensor functions add to a Program, and compute nothing until an Executor runs it."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from graphlift_runtime import ir

from ..tensor.core import Recorder, Tensor, context, default_dtype, setting, to_dtype, wrap


class StaticRecorder(Recorder):
    def __init__(self) -> None:
        super().__init__()
        # The eager tensor behind each weight.
        self.captured: dict[ir.Value, Tensor] = {}

    def capture(self, tensor: Tensor) -> Tensor:
        stand_in = super().capture(tensor)
        self.captured[stand_in._data] = tensor
        return stand_in

    def store(self, root: Tensor, value: Tensor, tracks_gradient: bool) -> None:
        block, old = self.builder.block, root._data
        if block is not self.builder.program.body and old not in block.params and old.node not in block.nodes:
            raise NotImplementedError(
                "a branch or loop of a static Program cannot write into a tensor from outside it: "
                "return the new value instead"
            )
        super().store(root, value, tracks_gradient)


class Program:
    """The ops recorded so far. Any of its tensors can be fetched."""

    def __init__(self) -> None:
        self.recorder = StaticRecorder()

    def giving(self, outputs: Sequence[ir.Value]) -> ir.Program:
        whole = self.recorder.builder.program
        return dataclasses.replace(whole, body=dataclasses.replace(whole.body, results=list(outputs)))

    def all_parameters(self) -> list[Tensor]:
        return [tensor for tensor in self.recorder.captured.values() if tensor.persistable]

    def __repr__(self) -> str:
        return repr(self.recorder.builder.program)


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.main, self.startup = Program(), Program()


_defaults = _Defaults()


def default_main_program() -> Program:
    return _defaults.main


def default_startup_program() -> Program:
    """It stays empty, since parameters get their values when they are made."""
    return _defaults.startup


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Record into `main_program` for the length of a `with` block."""
    if not isinstance(main_program, Program):
        raise TypeError(f"program_guard takes a static.Program, not {type(main_program).__name__}")
    before = _defaults.main, _defaults.startup
    _defaults.main, _defaults.startup = main_program, startup_program or _defaults.startup
    try:
        with setting(recorder=main_program.recorder):
            yield
    finally:
        _defaults.main, _defaults.startup = before


def enable_static() -> None:
    context.recorder = _defaults.main.recorder


def disable_static(place: Any = None) -> None:
    if not in_dynamic_mode():
        context.recorder = None


def in_dynamic_mode() -> bool:
    """False in static mode alone: a converted function sees what the plain one would."""
    return not isinstance(context.recorder, StaticRecorder)


def data(name: str, shape: Sequence[int | None], dtype: Any = None, lod_level: int = 0) -> Tensor:
    """An input of the current Program, fed by name. `None` or -1 is any size."""
    if in_dynamic_mode():
        raise RuntimeError("static.data needs static mode: call enable_static(), or use program_guard")
    if lod_level:
        raise NotImplementedError("static.data does not support lod_level")
    builder = context.recorder.builder
    if any(value.name == name for value in builder.program.inputs):
        raise ValueError(f"the Program already has an input called {name!r}")
    if any(size is not None and size < -1 for size in shape):
        raise ValueError(f"the shape {list(shape)} has a negative size")
    sizes = tuple(builder.symbol().dim if size in (None, -1) else int(size) for size in shape)
    tensor: Any = wrap(builder.input(ir.TensorType(to_dtype(dtype or default_dtype()), sizes), name))
    tensor.name = name
    return tensor
