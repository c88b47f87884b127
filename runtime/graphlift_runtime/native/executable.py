"""A compiled Program, and its binding to weights."""

from __future__ import annotations

import ctypes
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from graphlift_runtime.errors import Location
from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import INT64, ListType, Node, Program
from graphlift_runtime.native.emit.entry import ENTRY, Entry, emit_entry
from graphlift_runtime.native.llvm import Builder, Target
from graphlift_runtime.native.loops.steps import Callback
from graphlift_runtime.native.lower import Lowered
from graphlift_runtime.native.lower.items import flatten, unflatten
from graphlift_runtime.native.recipe import recipe_of
from graphlift_runtime.native.support.bridge import array_at
from graphlift_runtime.native.support.library import builtin_function, load, support_addresses
from graphlift_runtime.native.support.pacing import PACING_WORDS
from graphlift_runtime.native.support.workspace import ALIGNMENT

Run = Callable[..., tuple[Any, ...]]
_PROFILED_SECONDS = 0.1


class Executable:
    """`prepare` turns the Program's weights into those of `main`, which `lowered` computes."""

    def __init__(self, prepare: Program, main: Program, lowered: Lowered, target: Target) -> None:
        self._prepare, self._main, self._lowered, self._target = prepare, main, lowered, target
        self._preparer = Interpreter(prepare)
        self._code = _Code(main, lowered, target, is_timed=False)

    @property
    def fallbacks(self) -> list[Node]:
        """The nodes that call back to NumPy."""
        return [step.node for step in self._lowered.body.walk() if isinstance(step, Callback)]

    def bind(self, weights: Sequence[np.ndarray] = ()) -> Run:
        """Do the work that depends on the weights alone. They must not change while the result is used."""
        return self._bind(self._code, weights)

    def profile(self, weights: Sequence[np.ndarray], inputs: Sequence[Any]) -> dict[Location, float]:
        """The seconds that one run spends on each source line. A fused loop counts as its last line."""
        timer = self._timed_code.entry.timer
        assert timer
        ticks = np.zeros(len(timer.shares), np.int64)
        run = self._bind(self._timed_code, weights, ticks)
        inputs = [
            np.array(x) if position in self._main.updates.values() else x for position, x in enumerate(inputs)
        ]
        run(*inputs)
        ticks[:], runs, start = 0, 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < _PROFILED_SECONDS or not runs:
            run(*inputs)
            runs += 1
        seconds: dict[Location, float] = defaultdict(float)
        for shares, fraction in zip(timer.shares, ticks / max(ticks.sum(), 1)):
            for location, share in shares.items():
                if location:
                    seconds[location] += float(share * fraction * elapsed / runs)
        return dict(seconds)

    @cached_property
    def _timed_code(self) -> _Code:
        return _Code(self._main, self._lowered, self._target, is_timed=True)

    def _bind(self, code: _Code, weights: Sequence[np.ndarray], ticks: np.ndarray | None = None) -> Run:
        lowered, main = self._lowered, self._main
        prepared = self._preparer.evaluate(weights)
        arrays = [
            _aligned(array, value.dtype) if value.node else np.require(array, value.dtype, ["C", "A"])
            for array, value in zip(prepared, self._prepare.outputs)
        ]
        sizes = [arrays[position].shape[axis] for position, axis in lowered.weights.symbols.values()]
        arrays += [_aligned(array, array.dtype) for array in lowered.constants.values()]
        sources = dict(zip(lowered.bound, arrays))
        arrays += [_aligned(copy.of(sources[copy.source]), copy.source.dtype) for copy in lowered.transposes]
        dtypes = [np.dtype(t.buffer.dtype.name) for t in (*lowered.inputs.tensors, *lowered.body.results)]
        dispatch = code.dispatch
        written = set(lowered.in_place.results.values())
        words = [code.idle.ctypes.data, code.pacing.ctypes.data, id(dispatch)]
        words += [0 if ticks is None else ticks.ctypes.data, *map(id, dtypes)]
        words += [position in written for position in range(len(lowered.inputs.tensors))]
        table = np.array([*words, *(array.ctypes.data for array in arrays), *sizes], np.uint64)
        run = builtin_function(code.library[ENTRY], (table, arrays, dtypes, dispatch, code, ticks))
        if any(isinstance(value.type, ListType) for value in (*main.inputs, *main.outputs)):
            return lambda *inputs: tuple(unflatten(run(*flatten(inputs, main.inputs)), main.outputs))
        return run


class _Code:
    """Machine code, and the workspaces that its calls share."""

    def __init__(self, program: Program, lowered: Lowered, target: Target, is_timed: bool) -> None:
        self._lowered, self._target, self._is_timed = lowered, target, is_timed
        self._entry: Entry | None = None
        self.library = load(f"{is_timed} {recipe_of(program)}", target, self._write, [ENTRY])
        self.idle, self.pacing = np.zeros(1, np.uint64), np.zeros(PACING_WORDS, np.uint64)
        discard = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(support_addresses()["graphlift_discard"])
        weakref.finalize(self, discard, self.idle.ctypes).atexit = False

    @property
    def entry(self) -> Entry:
        """Python's side of the code. After a hit in the cache, it is rebuilt only if it is needed."""
        if self._entry is None:
            self._write()
        assert self._entry
        return self._entry

    def dispatch(self, address: int) -> None:
        words = array_at(address, INT64, [self.entry.word_count])
        self.entry.handlers[words[0] - 1](words[1:])

    def _write(self) -> Builder:
        b = Builder(self._target)
        self._entry = emit_entry(b, self._lowered, self._is_timed)
        return b


def _aligned(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`array`, row-major and at the start of a cache line."""
    if array.flags.c_contiguous and array.dtype == dtype and array.ctypes.data % ALIGNMENT == 0:
        return array
    memory = np.empty(array.size * dtype.itemsize + ALIGNMENT, np.uint8)
    aligned = np.ndarray(array.shape, dtype, memory, -memory.ctypes.data % ALIGNMENT)
    aligned[...] = array
    return aligned
