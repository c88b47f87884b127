"""Runs the work on weights, such as packing, on several threads: NumPy lets the GIL go as it copies."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from graphlift_runtime.interpreter import Interpreter
from graphlift_runtime.ir import Block, Program
from graphlift_runtime.native.loops.layout import estimate
from graphlift_runtime.optimize import remove_dead

_LEAST_SHARED_ELEMENTS = 1 << 20


class Preparer:
    def __init__(self, prepare: Program, threads: int) -> None:
        sizes = [estimate(value.type.size) if value.node else 0 for value in prepare.outputs]
        count = max(min(threads, sum(sizes) // _LEAST_SHARED_ELEMENTS), 1)
        shares, loads = [list[int]() for _ in range(count)], [0] * count
        for position in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
            least = loads.index(min(loads))
            shares[least].append(position)
            loads[least] += sizes[position]
        self._parts = [_Part(prepare, share) for share in shares]

    def __call__(self, weights: Iterable[np.ndarray]) -> list[np.ndarray]:
        """The outputs of `prepare`. No weight is held here for longer than it is needed."""
        results: dict[int, np.ndarray] = {}
        failures: list[BaseException] = []

        def run(part: _Part, arguments: Iterator[np.ndarray]) -> None:
            try:
                results.update(zip(part.outputs, part.interpreter.evaluate(arguments)))
            except BaseException as error:
                failures.append(error)

        own, *others = zip(self._parts, self._dealt(list(weights)))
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
        return [iter([weights[position] for position in part.inputs]) for part in self._parts]


class _Part:
    """The work for some `outputs` of a Program, which takes some of its `inputs`. Both are positions."""

    def __init__(self, program: Program, outputs: list[int]) -> None:
        body = Block(nodes=list(program.body.nodes), results=[program.outputs[at] for at in outputs])
        part = remove_dead(replace(program, body=body))
        used = part.used_values()
        self.inputs = [position for position, value in enumerate(program.inputs) if value in used]
        self.outputs = outputs
        self.interpreter = Interpreter(replace(part, inputs=[program.inputs[at] for at in self.inputs]))
