"""Runs the work on weights, such as packing, on several threads: NumPy lets the GIL go as it copies."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import Block, Program, Value
from graphlift_runtime.native.launch.layouts import aligned
from graphlift_runtime.optimize import remove_dead

_LEAST_SHARED_ELEMENTS = 1 << 20


class Share(NamedTuple):
    """One thread's part of a Program, with the positions that its inputs and outputs have in the whole."""

    program: Program
    inputs: list[int]
    outputs: list[int]


def shares_of(prepare: Program, threads: int) -> list[Share]:
    sizes = [value.type.size if value.node else 0 for value in prepare.outputs]
    count = max(min(threads, sum(sizes) // _LEAST_SHARED_ELEMENTS), 1)
    groups, loads = [list[int]() for _ in range(count)], [0] * count
    for position in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        least = loads.index(min(loads))
        groups[least].append(position)
        loads[least] += sizes[position]
    return [_share(prepare, outputs) for outputs in groups]


def _share(whole: Program, outputs: list[int]) -> Share:
    body = Block(nodes=list(whole.body.nodes), results=[whole.outputs[at] for at in outputs])
    part = remove_dead(replace(whole, body=body))
    used = part.used_values()
    inputs = [position for position, value in enumerate(whole.inputs) if value in used]
    return Share(replace(part, inputs=[whole.inputs[at] for at in inputs]), inputs, outputs)


def _laid_out(array: np.ndarray, value: Value) -> np.ndarray:
    """A weight that is used as it is gets no copy just to start on a cache line."""
    return aligned(array, value.dtype) if value.node else np.require(array, value.dtype, ["C", "A"])


class Preparer:
    def __init__(self, shares: Sequence[Share]) -> None:
        self._shares, self._interpreters = shares, [Interpreter(share.program) for share in shares]

    def __call__(self, weights: Iterable[np.ndarray]) -> list[np.ndarray]:
        """The outputs of all the shares. No weight is held here for longer than it is needed."""
        results: dict[int, np.ndarray] = {}
        failures: list[BaseException] = []

        def run(share: Share, interpreter: Interpreter, arguments: Iterator[np.ndarray]) -> None:
            try:
                arrays = map(_laid_out, interpreter.evaluate(arguments), share.program.outputs)
                results.update(zip(share.outputs, arrays))
            except BaseException as error:
                failures.append(error)

        own, *others = zip(self._shares, self._interpreters, self._dealt(list(weights)))
        threads = [threading.Thread(target=run, args=job) for job in others]
        for thread in threads:
            thread.start()
        run(*own)
        for thread in threads:
            thread.join()
        if failures:
            raise failures[0]
        return [results[position] for position in range(len(results))]

    def _dealt(self, weights: list[np.ndarray]) -> list[Iterator[np.ndarray]]:
        return [iter([weights[position] for position in share.inputs]) for share in self._shares]
