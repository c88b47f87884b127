"""A compiled Program, and its binding to weights."""

from __future__ import annotations

import ctypes
import pickle
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift_runtime.errors import Location
from graphlift_runtime.ir import INT64, ListType, Node, Program
from graphlift_runtime.native.launch.binding import ENTRY, Binding
from graphlift_runtime.native.launch.lists import flatten, unflatten
from graphlift_runtime.native.launch.preparing import Preparer
from graphlift_runtime.native.launch.recipe import whole_recipe_of
from graphlift_runtime.native.llvm import Builder, Target, host_target
from graphlift_runtime.native.support.bridge import array_at
from graphlift_runtime.native.support.cache import cached
from graphlift_runtime.native.support.library import builtin_function, load, support_addresses
from graphlift_runtime.native.support.pacing import PACING_WORDS
from graphlift_runtime.optimize import optimize

if TYPE_CHECKING:
    from graphlift_runtime.native.emit.entry import Entry
    from graphlift_runtime.native.pipeline import Plan

Run = Callable[..., tuple[Any, ...]]
_PROFILED_SECONDS = 0.1


def compile_program(program: Program, target: Target | None = None) -> Executable:
    return Executable(program, target or host_target())


def _planned(program: Program, target: Target) -> Plan:
    from graphlift_runtime.native.pipeline import plan_program  # a warm start never pays for this import

    return plan_program(optimize(program), target)


class Executable:
    """With a warm cache the Program is not even planned, until a run fails or calls back to NumPy."""

    def __init__(self, program: Program, target: Target) -> None:
        self._program, self._target = program, target
        self._plan = cache(partial(_planned, program, target))
        if recipe := whole_recipe_of(program):
            stored = cached(target, recipe, lambda: pickle.dumps(self._plan().binding(target)))
            self._binding: Binding = pickle.loads(stored)
        else:
            self._binding = self._plan().binding(target)
        self._preparer = Preparer(self._binding.shares)
        self._code = _Code(self._binding.recipe, self._plan, target, is_timed=False)

    @property
    def fallbacks(self) -> list[Node]:
        """The nodes that call back to NumPy."""
        return self._plan().fallbacks

    def bind(self, weights: Iterable[np.ndarray] = ()) -> Run:
        """Do the work that depends on the weights alone. They must not change while the result is used."""
        return self._bind(self._code, weights)

    def profile(self, weights: Sequence[np.ndarray], inputs: Sequence[Any]) -> dict[Location, float]:
        """The seconds that one run spends on each source line. A fused loop counts as its last line."""
        timer = self._timed_code.entry.timer
        assert timer
        ticks = np.zeros(len(timer.shares), np.int64)
        run = self._bind(self._timed_code, weights, ticks)
        inputs = [
            np.array(x) if position in self._program.updates.values() else x
            for position, x in enumerate(inputs)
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
        return _Code(self._binding.recipe, self._plan, self._target, is_timed=True)

    def _bind(self, code: _Code, weights: Iterable[np.ndarray], ticks: np.ndarray | None = None) -> Run:
        binding, main = self._binding, self._program
        arrays, dtypes = binding.arrays(self._preparer(weights)), list(map(np.dtype, binding.dtypes))
        sizes = [arrays[position].shape[axis] for position, axis in binding.sizes]
        dispatch = code.dispatch
        words = [code.idle.ctypes.data, code.pacing.ctypes.data, id(dispatch)]
        words += [0 if ticks is None else ticks.ctypes.data, *map(id, dtypes), *binding.is_written]
        table = np.array([*words, *(array.ctypes.data for array in arrays), *sizes], np.uint64)
        run = builtin_function(code.library[ENTRY], (table, arrays, dtypes, dispatch, code, ticks))
        if any(isinstance(value.type, ListType) for value in (*main.inputs, *main.outputs)):
            return lambda *inputs: tuple(unflatten(run(*flatten(inputs, main.inputs)), main.outputs))
        return run


class _Code:
    """Machine code, and the workspaces that its calls share."""

    def __init__(self, recipe: str, plan: Callable[[], Plan], target: Target, is_timed: bool) -> None:
        self._plan, self._target, self._is_timed = plan, target, is_timed
        self._entry: Entry | None = None
        self.library = load(f"{is_timed} {recipe}", target, self._write, [ENTRY])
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
        self._entry = self._plan().write(b, self._is_timed)
        return b
